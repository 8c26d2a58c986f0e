"""Cases as Parquet, with real nested columns. All files of one export have one schema."""

import io

import msgspec
import polars as pl

from caseline.core.base import words
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats.base import Format

_OBJECTS = ("input", "expected", "grading", "metadata")


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.DataFrame:
    """Adds `nested`, the row to write, and `as_text`, the paths of the values that no one type can hold."""
    from caseline.evals.exports.formats.parquet_types import Typer  # pyarrow is slow to import.

    typer, columns = Typer(), [cases["id"]]
    for name in _OBJECTS:
        objects = [None if text is None else msgspec.json.decode(text) for text in cases[name]]
        if any(objects):
            columns.append(typer.series(objects, name))
    nested = pl.struct(*map(pl.lit, columns), "failure_class")
    return cases.with_columns(nested=nested, as_text=pl.lit(words.listing(f"`{path}`" for path in typer.as_text)))


def content(cases: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    cases["nested"].struct.unnest().write_parquet(buffer)
    return buffer.getvalue()


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    paths = cases["as_text"][0]
    return [f"No one Parquet type holds all values of {paths}, so they are JSON text."] if paths else []


FORMAT = Format(
    content=content,
    suffix=".parquet",
    media_type="application/vnd.apache.parquet",
    image_files=True,
    prepare=prepare,
    warnings=warnings,
)
