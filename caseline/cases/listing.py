"""Cases as users read them."""

import polars as pl

from caseline import cells
from caseline.cases.snapshot import Snapshot
from caseline.store import evidence

FIELDS = (
    *("id", "input", "expected", "metadata", "failure_class", "evidence", "trace_id", "source", "release"),
    *("prompt", "added", "holdout", "version", "from_evidence"),
)
JSON_FIELDS = ("input", "expected", "metadata", "source", "prompt")


def newest_first(index: pl.DataFrame) -> pl.DataFrame:
    return index.sort("added", "version", descending=True)


def read(snapshot: Snapshot, index: pl.DataFrame) -> pl.DataFrame:
    """The indexed cases with all their fields."""
    cases = snapshot.fetch(index, FIELDS).select(FIELDS)
    return cases.with_columns(evidence=evidence.get(snapshot.dataset.project.store, cases["evidence"]))


def json_lines(rows: pl.DataFrame) -> list[str]:
    """One object for each row. Columns that hold JSON text are spliced in as they are."""

    def cell(name: str) -> pl.Expr:
        return pl.col(name).fill_null("null") if name in JSON_FIELDS else cells.encode(pl.col(name))

    return rows.select(cells.pack({name: cell(name) for name in rows.columns}, sort=False)).to_series().to_list()
