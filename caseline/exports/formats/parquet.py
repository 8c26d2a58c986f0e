"""Cases as Parquet, with real nested columns. All files of one export have one schema."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa

from caseline.base import cells, words
from caseline.exports.formats.base import Format
from caseline.model.shape import Shape
from caseline.settings.grading import Policy

_OBJECTS = ("input", "expected", "grading", "metadata")
_MOST_NESTED_KEYS = 32
"""Objects with more keys than this between them are data, not columns."""
_EXACT_FLOAT = 2**53


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.DataFrame:
    """Adds `nested`, the row to write, and `as_text`, the paths of the values that no one type can hold."""
    typer, columns = _Typer(), [cases["id"]]
    for name in _OBJECTS:
        objects = [None if text is None else msgspec.json.decode(text) for text in cases[name]]
        if any(objects):
            values, kind = typer.struct(objects, name)
            columns.append(pl.Series(name, pa.array(values, kind)))
    nested = pl.struct(*map(pl.lit, columns), "failure_class")
    return cases.with_columns(nested=nested, as_text=pl.lit(words.listing(f"`{path}`" for path in typer.as_text)))


def content(cases: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    cases["nested"].struct.unnest().write_parquet(buffer)
    return buffer.getvalue()


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    paths = cases["as_text"][0]
    return [f"No one Parquet type holds all values of {paths}, so they are JSON text."] if paths else []


@dataclass
class _Typer:
    """Finds the one Arrow type that holds some JSON values unchanged. Failing that, they become JSON text."""

    as_text: list[str] = field(default_factory=list)

    def column(self, values: Sequence[Any], path: str) -> tuple[Sequence[Any], pa.DataType]:
        present = [value for value in values if value is not None]
        kinds = set(map(type, present))
        if kinds <= {str}:
            return values, pa.string()
        if kinds == {bool}:
            return values, pa.bool_()
        if kinds == {int} and all(-(2**63) <= value < 2**63 for value in present):
            return values, pa.int64()
        if kinds <= {int, float} and all(abs(value) <= _EXACT_FLOAT for value in present if type(value) is int):
            return values, pa.float64()
        if kinds == {list}:
            items, kind = self.column([item for value in present for item in value], f"{path}[]")
            rest = iter(items)
            return [None if value is None else [next(rest) for _ in value] for value in values], pa.list_(kind)
        # A struct would give each call the arguments of all others, as nulls.
        is_data = kinds == {dict} and path.endswith((".arguments", ".parameters", ".input_schema", ".inputSchema"))
        if (
            kinds == {dict}
            and not is_data
            and 0 < len({key for value in present for key in value}) <= _MOST_NESTED_KEYS
        ):
            return self.struct(values, path)
        if not is_data:
            self.as_text.append(path)
        return [None if value is None else cells.dumps(value) for value in values], pa.string()

    def struct(self, objects: Sequence[Any], path: str) -> tuple[Sequence[Any], pa.DataType]:
        keys = dict.fromkeys(key for given in objects for key in given or ())
        columns = {key: self.column([(given or {}).get(key) for given in objects], f"{path}.{key}") for key in keys}
        rows = zip(objects, *(values for values, _ in columns.values()), strict=True)
        typed = [None if given is None else dict(zip(keys, members, strict=True)) for given, *members in rows]
        return typed, pa.struct({key: kind for key, (_, kind) in columns.items()})


FORMAT = Format(
    content=content,
    suffix=".parquet",
    media_type="application/vnd.apache.parquet",
    image_files=True,
    prepare=prepare,
    warnings=warnings,
)
