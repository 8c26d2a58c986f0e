"""Rows that come from no file, as a Parquet file, so that they are stored, typed and merged like an upload."""

import io

import polars as pl

from caseline.core.base.errors import UnreadableFileError
from caseline.datasets.context import ProjectContext
from caseline.ingest.readers import check_size


def as_parquet(project: ProjectContext, location: str, rows: pl.DataFrame) -> bytes:
    """The same rows give the same bytes. A table may be empty for a moment while it is rebuilt, so that is refused."""
    if rows.is_empty():
        raise empty(location)
    buffer = io.BytesIO()
    rows.rechunk().write_parquet(buffer, compression="lz4", statistics=False)
    check_size(buffer.tell(), location, project.settings.limits)
    return buffer.getvalue()


def empty(location: str) -> UnreadableFileError:
    return UnreadableFileError(f"{location} has no rows, so its cases stay as they are.")
