"""Column operations on JSON text.

A *cell* is one JSON value as compact text: `"billing"`, `17`, `[1,"x"]`. A case's input, expected answer and
metadata are compact JSON objects of cells with sorted keys. Values are spliced as text and never pass
through a float or an inferred type, so each keeps the spelling and type that it was given.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

SLICE = 20_000
"""How many rows of content to work on at once. Each operation copies its column, so this bounds the memory."""
_MOST_PATTERNS = 30  # Each key's pattern scans the object again, so with more keys one parse is quicker.
# polars' own JSON functions parse a value and write it again, which respells numbers (`1.50`, `1e3`) and loses the
# difference between `"17"` and `17`. A pattern returns the cell as it is written, without a Python call for each row.
_SCALAR = r'"(?:[^"\\]|\\.)*"|[^"\[\]{},]+'
_TEXT = r'"(?:\s|\\[nrt])*(?:[^"\\\s]|\\[^nrt])(?:[^"\\]|\\.)*"'
_LIST_AT_START = r'^\[(?:"(?:[^"\\]|\\.)*",?)*\]'
LIST_OF_TEXTS = rf"^\[{_TEXT}(?:,{_TEXT})*\]$"
"""Matches a cell that is a list of strings, none of them blank."""


def dumps(value: Any) -> str:
    """One Python value as a cell. Escapes agree with `encode`."""
    return msgspec.json.encode(value).decode()


def loads(cell: str | None) -> Any:
    """A cell as a Python value."""
    return None if cell is None else json.loads(cell)


def split(text: str | None) -> dict[str, str]:
    """The cells of one object, as they are written."""
    members = msgspec.json.decode(text or "{}", type=dict[str, msgspec.Raw])
    return {key: bytes(cell).decode() for key, cell in members.items()}


def join(members: Mapping[str, str]) -> str:
    """One object from its cells."""
    return "{" + ",".join(f"{dumps(key)}:{members[key]}" for key in sorted(members)) + "}"


def plain(text: str | None) -> str:
    """An input or an expected answer as people read it: the value alone, or one `key: value` line for each."""
    values = {key: loads(cell) if cell.startswith('"') else cell for key, cell in split(text).items()}
    return "\n".join(value if len(values) == 1 else f"{key}: {value}" for key, value in values.items())


def encode(text: pl.Expr) -> pl.Expr:
    """Plain text as string cells. Null gives the cell `null`."""
    return _inner(pl.struct(v=text).struct.json_encode(), '{"v":')


def decode(cell: pl.Expr) -> pl.Expr:
    """Cells as plain text: a string's content, or the JSON text of any other value."""
    return cell.map_batches(_decode, return_dtype=pl.String, is_elementwise=True)


def is_string(cell: pl.Expr) -> pl.Expr:
    return cell.str.starts_with('"')


def as_string(cell: pl.Expr) -> pl.Expr:
    """Cells as string cells: `17` becomes `"17"`."""
    other = pl.when(~is_string(cell)).then(cell)
    return pl.when(~is_string(cell)).then(encode(other)).otherwise(cell)


def pack(members: Mapping[str, pl.Expr], *, sort: bool = True) -> pl.Expr:
    """Objects from columns of cells. A null leaves its key out."""
    keys = sorted(members) if sort else list(members)
    if not keys:
        return pl.lit("{}")
    pairs = [pl.lit(f"{dumps(key)}:") + members[key] for key in keys]
    return pl.concat_str(pl.lit("{"), pl.concat_str(pairs, separator=",", ignore_nulls=True), pl.lit("}"))


def unpack(objects: pl.Series, keys: Sequence[str]) -> dict[str, pl.Series]:
    """Columns of cells from objects that have exactly these keys. A null object gives nulls."""
    if len(keys) == 1:
        only = _inner(pl.first(), "{" + dumps(keys[0]) + ":")
        return {keys[0]: objects.to_frame().select(only).to_series()}
    if len(keys) > _MOST_PATTERNS:
        rows = [split(text) for text in objects]
        return {key: pl.Series(objects.name, [row.get(key) for row in rows], pl.String) for key in keys}
    return {key: member(objects, key) for key in keys}


def member(objects: pl.Series, key: str) -> pl.Series:
    """One key's cell from objects with any keys. A missing key gives null."""
    name = dumps(key)
    pattern = rf'^\{{(?:"(?:[^"\\]|\\.)*":(?:{_SCALAR}),)*?{pl.escape_regex(name)}:({_SCALAR})[,}}]'
    found = objects.str.extract(pattern)
    # No regular expression can step over nested values.
    nested = (found.is_null() & objects.str.contains(name, literal=True)).arg_true()
    if nested.is_empty():
        return found
    return found.scatter(nested, parsed_member(objects[nested], key))


def parsed_member(objects: pl.Series, key: str) -> pl.Series:
    """The same as `member`, and quicker where the values are lists or objects."""
    found = objects.clear(len(objects))
    if objects.null_count() == len(objects):
        return found
    before, after = objects.str.splitn(f"{dumps(key)}:", 2).struct.unnest().get_columns()
    # If no other object opens before the key, a pattern can take a list of texts without parsing.
    is_own_key = (before == "{") | (before.str.ends_with(",") & (before.str.count_matches('{"', literal=True) == 1))
    found = after.str.extract(_LIST_AT_START, 0).zip_with(is_own_key.fill_null(False), found).alias(objects.name)
    at = (after.is_not_null() & found.is_null()).arg_true()
    if at.is_empty():
        return found
    decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    raw = [bytes(decode(text).get(key, b"")) or None for text in objects[at].to_list()]
    return found.scatter(at, pl.Series(raw, dtype=pl.Binary).cast(pl.String))


def _inner(objects: pl.Expr, opening: str) -> pl.Expr:
    return objects.str.slice(len(opening)).str.head(-1)


def _decode(cells: pl.Series) -> pl.Series:
    cells = cells.alias("")  # Series methods read a column name like `^…$` as a pattern.
    strings = cells.str.starts_with('"')
    text = cells.str.slice(1).str.head(-1).zip_with(strings.fill_null(False), cells)
    escaped = (strings & cells.str.contains("\\", literal=True)).arg_true()
    if escaped.is_empty():
        return text
    return text.scatter(escaped, cells[escaped].str.json_decode(pl.String))
