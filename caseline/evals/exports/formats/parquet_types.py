"""The Arrow types of JSON values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import pyarrow as pa

from caseline.core.base import cells

_MOST_NESTED_KEYS = 32
"""Objects with more keys than this between them are data, not columns."""
_EXACT_FLOAT = 2**53


@dataclass
class Typer:
    """Finds the one Arrow type that holds some JSON values unchanged. Failing that, they become JSON text."""

    as_text: list[str] = field(default_factory=list)

    def series(self, objects: Sequence[Any], name: str) -> pl.Series:
        return pl.Series(name, pa.array(*self.struct(objects, name)))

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
