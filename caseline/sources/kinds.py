"""Asks the right module for a source's files."""

from caseline.dataset.context import ProjectContext
from caseline.settings.sources import GalileoSource, LibrarySource, TableSource, UploadSource
from caseline.sources import library, uploads
from caseline.sources.offers import Offer


def offered(project: ProjectContext, source: TableSource, *, settled: bool = False) -> list[Offer]:
    """The source's files. Raises `UnreadableFileError` if it cannot tell."""
    if isinstance(source, LibrarySource):
        return library.offers(project, source)
    if isinstance(source, GalileoSource):
        from caseline.sources import galileo  # Its HTTP client is slow to import.

        return galileo.offers(project, source)
    assert isinstance(source, UploadSource)
    return uploads.offers(project, source.upload, settled=settled)
