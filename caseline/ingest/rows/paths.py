"""Column names that are dotted paths, such as `inputs.question`, `answers.text` or `turns.0`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from caseline.core.base import cells
from caseline.core.settings.sources import Column
from caseline.ingest.readers import Table
from caseline.ingest.readers.json_rows import ITEMS
from caseline.ingest.rows import literals
from caseline.ingest.rows.roles import find_column

EVERY = ".*"
"""Ends a name that stands for all of a column's members."""
_MOST_MEMBERS = 200
"""An object with more keys than this over all rows is a look-up table, and is not spread into columns."""


def expand(table: Table, names: Collection[str]) -> tuple[Table, dict[str, str]]:
    """The table with a column for each path among the names, and the short name of each new column.

    A column that a path leads into is replaced by its members, so that what no path names is kept as metadata.
    """
    short: dict[str, str] = {}
    for name in names:
        while not find_column(name, table.frame.columns) and (parent := parent_of(name, table.frame.columns)):
            step = name[len(parent) + 1 :].partition(".")[0]
            values = column_cells(table, parent)
            inner, rest = members(values, by_place=step.isdigit(), wanted=step)
            new = {f"{parent}.{key}": column for key, column in inner.items()}
            new = {path: column for path, column in new.items() if path not in table.frame.columns}
            if not any(_leads_to(name, path) for path in new):
                break
            is_named = any(find_column(other, [parent]) for other in names)
            if is_named:  # It keeps its own role, which may be `skip`, so only what is asked for is taken out.
                new = {path: column for path, column in new.items() if _leads_to(name, path)}
            short |= {path: path.removeprefix(f"{parent}.") if not step.isdigit() else path for path in new}
            table = _with_members(table, parent, new, values if is_named else rest)
    return table, short


def spelled_out(given: Mapping[str, Column], header: Sequence[str]) -> dict[str, Column]:
    """The roles, with a name for each member that `.*` stands for."""
    columns: dict[str, Column] = {}
    for name, column in given.items():
        if name.endswith(EVERY) and name not in header:
            start = name.removesuffix("*")
            columns |= {member: column for member in header if member.startswith(start) and member not in given}
        else:
            columns[name] = column
    return columns


def parent_of(name: str, header: Collection[str]) -> str | None:
    """The longest start of a path that is a column."""
    while "." in name:
        name = name.rpartition(".")[0]
        if column := find_column(name, list(header)):
            return column
    return None


def column_cells(table: Table, column: str) -> pl.Series:
    return table.frame.select(table.cell(column).alias("cell")).to_series()


def members(values: pl.Series, *, by_place: bool = False, wanted: str = "") -> tuple[dict[str, pl.Series], pl.Series]:
    """A column's members as columns, and the cells that these do not replace.

    The members of a list are its items if `by_place`, and otherwise a list for each key of its objects.
    """
    rows = [_members_of(cell, by_place) for cell in values]
    keys = list(dict.fromkeys(key for row in rows for key in row or ()))
    rest = pl.Series([cell if row is None else None for cell, row in zip(values, rows, strict=True)], dtype=pl.String)
    if len(keys) > _MOST_MEMBERS:
        keys, rest = [key for key in keys if key == wanted], values
    return {key: pl.Series([row.get(key) if row else None for row in rows], dtype=pl.String) for key in keys}, rest


def _leads_to(name: str, path: str) -> bool:
    """Whether a name is this path, goes on from it, or stands for it."""
    return name.endswith(EVERY) or bool(find_column(name, [path]) or parent_of(name, [path]))


def _members_of(cell: str | None, by_place: bool) -> dict[str, str] | None:
    if cell in (None, "null", '""'):
        return {}
    if cell.startswith('"'):
        cell = literals.as_cell(cells.loads(cell)) or ""
    if cell.startswith("{"):
        return cells.split(cell)
    if not cell.startswith("["):
        return None
    items = [bytes(item).decode() for item in ITEMS.decode(cell)]
    if by_place:
        return {str(place): item for place, item in enumerate(items)}
    if not all(item.startswith("{") for item in items):
        return None
    objects = [cells.split(item) for item in items]
    keys = dict.fromkeys(key for one in objects for key in one)
    return {key: "[" + ",".join(one.get(key, "null") for one in objects) + "]" for key in keys}


def _with_members(table: Table, parent: str, new: dict[str, pl.Series], rest: pl.Series) -> Table:
    columns: dict[str, pl.Series] = {}
    for name in table.frame.columns:
        if name != parent:
            columns[name] = column_cells(table, name)
            continue
        if rest.count():
            columns[name] = rest
        columns |= new
    return replace(table, frame=pl.DataFrame(columns), typed=True)
