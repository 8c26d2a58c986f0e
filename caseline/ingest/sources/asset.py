"""The value of a Dagster asset. Only a run of the code location that defines the asset can load it."""

import polars as pl

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.sources import AssetSource
from caseline.datasets.context import ProjectContext
from caseline.ingest.sources import frames
from caseline.ingest.sources.source_file import OutOfReachError, SourceFile


def list_files(project: ProjectContext, source: AssetSource) -> list[SourceFile]:
    """The value as one file. Raises `OutOfReachError` where there is none to load."""
    assets = project.connections.assets

    def load() -> bytes:
        values = assets.value(source.asset) if assets else None
        if values is None:
            raise OutOfReachError(f"{source.location} is read in Dagster, when it is materialized.")
        return frames.as_parquet(project, source.location, _rows(source, values))

    data = project.fetch_once(source.location, assets.mark(source.asset) if assets else "", load)
    return [SourceFile(f"{source.location}.parquet", None, lambda: data)]


def _rows(source: AssetSource, values: list[object]) -> pl.DataFrame:
    import pyarrow as pa  # It is slow to import.

    try:
        return pl.concat([_frame(source, value) for value in values], how="diagonal_relaxed")
    except (pa.ArrowException, pl.exceptions.PolarsError, TypeError, ValueError):  # Their messages quote values.
        raise UnreadableFileError(
            f"{source.location} has a column that mixes types, or two columns of one name. Give each one type and name."
        ) from None


def _frame(source: AssetSource, value: object) -> pl.DataFrame:
    if isinstance(value, pl.LazyFrame):
        return value.collect()
    if isinstance(value, pl.DataFrame):
        return value
    if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "columns"):
        pandas_frame: object = value
        has_named_index = any(getattr(value, "index").names)  # noqa: B009  pandas is no dependency.
        return pl.from_pandas(pandas_frame, include_index=has_named_index)
    if hasattr(value, "__arrow_c_stream__"):
        return pl.DataFrame(value)
    raise UnreadableFileError(
        f"{source.location} is of type `{type(value).__name__}`. Return a table of polars, pandas or Arrow."
    )
