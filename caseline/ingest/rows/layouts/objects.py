"""A table's rows as Python objects, for the layouts that rewrite them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.report import Report
from caseline.ingest.readers import Table

Row = dict[str, Any]


def rows_of(table: Table) -> Iterator[tuple[int, Row]]:
    """Each row, with its number."""
    header = table.frame.columns
    for start in range(0, table.frame.height, cells.SLICE):
        piece = table.frame.slice(start, cells.SLICE).select(
            table.cell(name).alias(str(n)) for n, name in enumerate(header)
        )
        for number, values in zip(table.rows.slice(start, cells.SLICE), piece.iter_rows(), strict=True):
            yield (
                number,
                {name: cells.loads(cell) for name, cell in zip(header, values, strict=True) if cell is not None},
            )


def rewritten(table: Table, rewrite: Callable[[Row, int], list[Row]], report: Report) -> Table:
    """The table of what `rewrite` makes of each row and its number. Its `ValueError` is an error of that row."""
    rows: list[dict[str, str]] = []
    numbers: list[int] = []
    failed: dict[str, list[int]] = defaultdict(list)
    for number, row in rows_of(table):
        try:
            new_row = rewrite(row, number)
        except ValueError as error:
            failed[str(error)].append(number)
            continue
        rows += ({name: cells.dumps(value) for name, value in one.items()} for one in new_row)
        numbers += [number] * len(new_row)
    report.errors += [f"In {words.rows(places)}: {cause}." for cause, places in failed.items()]
    header = dict.fromkeys(name for row in rows for name in row)
    frame = pl.DataFrame({name: [row.get(name) for row in rows] for name in header}, dict.fromkeys(header, pl.String))
    return replace(table, frame=frame, rows=pl.Series(numbers, dtype=pl.Int64), typed=True)
