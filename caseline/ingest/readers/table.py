"""What every file format is read into."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from caseline.core.base import cells


@dataclass(frozen=True)
class Table:
    """A file's rows, before any column has a role.

    `frame` has one String column per column of the file. With `typed`, each value is a JSON cell and null
    means that the row lacks the key. Without it, each value is plain text and an empty cell is "".
    """

    frame: pl.DataFrame
    rows: pl.Series
    """Each row's number as its author sees it: the spreadsheet row, JSONL line or place in a list."""
    format: str
    """For people, such as "CSV, semicolons, UTF-8"."""
    typed: bool = False
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    empty_rows: list[int] = field(default_factory=list)
    """The numbers of the empty rows among the data. If there are any, the last notice tells of them."""
    empty_rows_notice: str | None = None
    """The notice of empty rows among the data, which a load shows as a warning."""
    under: str | None = None
    """The key of the list that the rows were taken from, if the file is an object around them."""
    beside: dict[str, bytes] = field(default_factory=dict)
    """That object's other members, as JSON."""
    sheet: str | None = None
    """The sheet that the rows were taken from, if the file is a workbook."""

    @cached_property
    def _columns(self) -> dict[str, pl.Expr]:
        """By place, since `pl.col` reads `*` and `^…$` as patterns."""
        return {name: pl.nth(place) for place, name in enumerate(self.frame.columns)}

    def cell(self, column: str) -> pl.Expr:
        """A column as JSON cells."""
        values = self._columns[column]
        return values if self.typed else cells.encode(values)

    def text(self, column: str) -> pl.Expr:
        """A column as plain text, with "" where it is empty, null or absent."""
        values = self._columns[column]
        return cells.decode(values.replace("null", None)).fill_null("") if self.typed else values
