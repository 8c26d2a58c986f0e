"""A table as the choice of roles looks at it: columns by their plain names, and some of their values."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model.fingerprints import EMPTY_CELLS
from caseline.ingest.readers import Table
from caseline.ingest.rows import chats, literals, paths
from caseline.ingest.rows.layouts.names import plain

_LOOKED_AT = 200


class Sample:
    """Columns and the paths into them, opened as they are asked for."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.header = table.frame.columns
        self.top = {name: name for name in self.header}
        """The columns as candidates for a role, each under its own name."""
        self._cells: dict[str, pl.Series] = {}
        self._members: dict[str, list[str]] = {}
        self._by_plain = {plain(name): name for name in reversed(self.header)}

    def find(self, names: str) -> str | None:
        """The column or path for the first of `a|b|c.d` that the table has, as the file spells it."""
        if names in self.header:
            return names
        return next(filter(None, map(self._find, names.split("|"))), None)

    def cells(self, column: str) -> pl.Series:
        if column not in self._cells:
            table = self.table if column in self.header else paths.expand(self.table, [column])[0]
            self._cells[column] = paths.column_cells(table, column)
        return self._cells[column]

    def filled(self, column: str) -> pl.Series:
        return self.cells(column).filter(~self.cells(column).is_in([*EMPTY_CELLS, "[]", "{}", '"[]"', '"{}"']))

    def values(self, column: str) -> list[Any]:
        """Values from all over a column, without the empty ones. Lists and objects in text are parsed."""
        filled = self.filled(column)
        return [literals.parsed(cells.loads(cell)) for cell in filled.gather_every(1 + len(filled) // _LOOKED_AT)]

    def holds(self, column: str, kind: type) -> bool:
        values = self.values(column)
        return bool(values) and all(isinstance(value, kind) for value in values)

    def distinct(self, columns: Sequence[str]) -> int:
        """How many different rows these columns have."""
        return pl.DataFrame({str(place): self.cells(column) for place, column in enumerate(columns)}).n_unique()

    def chats(self, column: str) -> list[list[chats.Message]]:
        return [chat for chat in map(chats.as_chat, self.values(column)) if chat]

    def ends_in_answer(self, column: str) -> bool:
        """Whether most values are chats in which the assistant has the last word."""
        ended = sum(chat[-1]["role"] == "assistant" for chat in self.chats(column))
        return ended > 0 and ended * 2 >= len(self.values(column))

    def parts(self, name: str) -> dict[str, str]:
        """What an object holds, as column and key: its members, or the columns that a CSV file made of them."""
        column = self.find(name)
        if column:
            return {path: path.removeprefix(f"{column}.") for path in self._inside(column) if self.holds(column, dict)}
        starts = tuple(one + mark for one in name.split("|") for mark in "._")
        return {
            column: column[len(start) :]
            for column in self.header
            for start in starts
            if column.casefold().startswith(start) and column[len(start) :]
        }

    def rows(self, columns: Sequence[str]) -> list[list[Any]]:
        """Some rows of these columns."""
        step = 1 + self.table.frame.height // _LOOKED_AT
        sampled = (self.cells(column).gather_every(step) for column in columns)
        return [[cells.loads(cell) for cell in row] for row in zip(*sampled, strict=True)]

    def _find(self, name: str) -> str | None:
        if name in self.header or name in self._cells:
            return name
        parent, dot, last = name.rpartition(".")
        if not dot:
            return self._by_plain.get(plain(name))
        column = self._find(parent)
        inside = self._inside(column, by_place=last.isdigit()) if column else []
        return next((path for path in inside if plain(path[len(column or "") :]) == plain(last)), None)

    def _inside(self, column: str, *, by_place: bool = False) -> list[str]:
        if column not in self._members or by_place:
            is_nested = any(isinstance(value, dict | list) for value in self.values(column))
            members = paths.members(self.cells(column), by_place=by_place)[0] if is_nested else {}
            self._cells |= {f"{column}.{key}": values for key, values in members.items()}
            self._members[column] = [f"{column}.{key}" for key in members]
        return self._members[column]
