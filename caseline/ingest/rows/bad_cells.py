"""The cells that put a load in error.

A report is stored and logged, so it names their rows alone. Their values are shown only to a person who is waiting.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from caseline.core.base import words
from caseline.core.base.report import Report
from caseline.ingest.readers import Table
from caseline.ingest.rows import paths

_MOST_LISTED = 1000


class BadCell(NamedTuple):
    """One cell that is in error."""

    row: int
    column: str
    value: str
    problem: str


@dataclass
class BadCells:
    """Collects the errors of one table."""

    report: Report
    _rows: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _problems: list[tuple[str, set[int], str]] = field(default_factory=list)

    def add(self, column: str, rows: Iterable[int], problem: str) -> None:
        if distinct := set(rows):
            self.report.errors.append(f"Column `{column}`, {words.rows(distinct, most=_MOST_LISTED)}: {problem}.")
            self._rows[column] |= distinct
            self._problems.append((column, distinct, problem))

    def each(self, table: Table) -> list[BadCell]:
        """Every bad cell, in the order of the rows."""
        table, bad = paths.expand(table, list(self._rows))[0], []
        for column, rows, problem in self._problems:
            value = table.text(column) if column in table.frame.columns else pl.lit("")
            wrong = table.frame.select(row=table.rows, value=value).filter(pl.col("row").is_in(rows))
            bad += [BadCell(row, column, text, problem) for row, text in wrong.iter_rows()]
        return sorted(bad, key=lambda cell: cell.row)

    def values(self, table: Table) -> list[str]:
        """A line for each wrong value, with the rows that have it."""
        lines = []
        for column in (column for column in self._rows if column in table.frame.columns):
            every = table.frame.select(value=table.text(column), row=table.rows)
            wrong = every.filter(pl.col("row").is_in(self._rows[column]), pl.col("value") != "")
            for value, rows in wrong.group_by("value", maintain_order=True).agg("row").head(_MOST_LISTED).iter_rows():
                lines.append(f"`{column}` is {words.quoted([value])} in {words.rows(rows, most=_MOST_LISTED)}.")
        return lines
