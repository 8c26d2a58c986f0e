"""Asks the right module for a source's files."""

from caseline.core.settings.platforms import PlatformSource
from caseline.core.settings.sources import (
    AssetSource,
    DeltaSource,
    GalileoSource,
    LibrarySource,
    SqlSource,
    TableSource,
    UploadSource,
)
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.ingest.sources import asset, library, uploads
from caseline.ingest.sources.source_file import SourceFile


def is_remote(location: str) -> bool:
    """Whether only a network request can tell what is at a source's location."""
    return location.removeprefix("delta:").startswith(("http://", "https://", "s3://", "gs://", "hf://", "galileo:"))


def list_files(
    project: ProjectContext, source: TableSource, *, settled: bool = False, into: DatasetContext | None = None
) -> list[SourceFile]:
    """The source's files, for the dataset that they go `into`. Raises `UnreadableFileError` if it cannot tell."""
    if isinstance(source, LibrarySource):
        return library.list_files(project, source)
    if isinstance(source, GalileoSource):
        from caseline.ingest.sources import galileo  # Its HTTP client is slow to import.

        return galileo.list_files(project, source)
    if isinstance(source, AssetSource):
        return asset.list_files(project, source)
    if isinstance(source, SqlSource):
        from caseline.ingest.sources import sql  # So is DuckDB.

        return sql.list_files(project, source, settled=settled)
    if isinstance(source, DeltaSource):
        from caseline.ingest.sources import delta  # And deltalake.

        return delta.list_files(project, source)
    if isinstance(source, PlatformSource):
        from caseline.ingest.sources import platform

        return platform.list_files(project, source, into)
    assert isinstance(source, UploadSource)
    return uploads.list_files(project, source.upload, settled=settled)
