"""A Delta table on a disk or in a bucket."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError
from upath import UPath

from caseline.core.base import failures, hashing
from caseline.core.base.errors import SettingsError, StorageError, UnreadableFileError
from caseline.core.settings.sources import DeltaSource
from caseline.datasets.context import ProjectContext
from caseline.ingest.sources import frames
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile
from caseline.store import files


def list_files(project: ProjectContext, source: DeltaSource) -> list[SourceFile]:
    """One version of the table, as one file."""
    if "://" in source.delta and not source.delta.startswith(("s3://", "gs://")):
        raise UnreadableFileError(f"{source.location} is not read. Give a folder, or an s3:// or gs:// URL.")
    with _reaching(source):
        path = files.locate(project.root, source.delta)
        if _whole(path).startswith(_whole(project.storage)):
            raise UnreadableFileError(
                f"{source.location} is in Caseline's own store, and may hold a holdout. Use `dataset: KEY` instead."
            )
        options = files.engine_options(path)
        table = DeltaTable(str(path), version=source.version, storage_options=options or None)
        # A table that is made anew starts at version 0 again, with another id.
        token = hashing.of_values(table.metadata().id, table.version())

    def read() -> bytes:
        with _reaching(source):
            rows = pl.read_delta(table, storage_options=options or None)
        return frames.as_parquet(project, source.location, rows)

    return [SourceFile(f"{source.location}.parquet", token, partial(project.fetch_once, source.location, token, read))]


def _whole(path: UPath) -> str:
    return (Path(path.path).resolve().as_posix() if files.is_local(path) else str(path)).rstrip("/") + "/"


@contextmanager
def _reaching(source: DeltaSource) -> Iterator[None]:
    """The libraries' messages differ from one try to the next, and may hold a signed URL."""
    remedy = "Check the path, the credentials and any `version`."
    try:
        with failures.storage_errors():
            try:
                yield
            except TableNotFoundError:
                raise MissingSourceError(f"{source.location}: there is no Delta table. Check the path.") from None
            except (DeltaError, pl.exceptions.PolarsError):
                raise UnreadableFileError(f"{source.location} cannot be read as a Delta table. {remedy}") from None
    except SettingsError as error:
        raise UnreadableFileError(f"{source.location} cannot be read: {error}") from None
    except StorageError:
        raise UnreadableFileError(f"{source.location} cannot be read. {remedy}") from None
