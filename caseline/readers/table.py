"""What every file format is read into."""

from dataclasses import dataclass, field

import polars as pl

from caseline import cells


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

    def cell(self, column: str) -> pl.Expr:
        """A column as JSON cells."""
        values = pl.nth(self.frame.columns.index(column))  # `pl.col` reads `*` and `^…$` as patterns
        return values if self.typed else cells.encode(values)

    def text(self, column: str) -> pl.Expr:
        """A column as plain text, with "" where it is empty, null or absent."""
        values = pl.nth(self.frame.columns.index(column))
        return cells.decode(values.replace("null", None)).fill_null("") if self.typed else values
