"""What the runs so far say of each case."""

from dataclasses import dataclass

import polars as pl

from caseline.datasets import case_records
from caseline.datasets.case_records import STATES, State
from caseline.datasets.query import Query
from caseline.datasets.splits.selection import select
from caseline.operations.caller import Caller, operation

_ORDER = pl.Enum(["always_fails", "flaky", "mixed", "always_passes", "untried"])


@dataclass(frozen=True)
class CaseRecord:
    """One case's results in the runs since it last changed."""

    id: str
    state: State
    since: int
    """The version that last changed its input, answer or grading."""
    runs: int
    passed: int
    """The runs in which all of its trials passed."""
    failed: int
    trials: int
    passes: int
    recent: list[bool]
    """Whether it passed in each of its last 20 runs, oldest first."""
    holdout: bool


@operation()
def every(
    caller: Caller, key: str, query: Query, state: State | None = None, offset: int = 0, limit: int | None = None
) -> tuple[pl.DataFrame, int, dict[str, int]]:
    """List each case's results in the runs since it last changed, and its state. Those that fail most come first.

    Some rows of `CaseRecord`, how many there are, and how many of the query's cases are in each state.
    """
    snapshot = caller.snapshot(key, query.version)
    chosen = select(snapshot, query, caller.actor).index.select("id", "holdout")
    records = case_records.of(snapshot).join(chosen, on="id", maintain_order="left")
    counts = dict.fromkeys(STATES, 0) | dict(records["state"].value_counts().rows())
    if state is not None:
        records = records.filter(state=state)
    share = pl.col("passes") / pl.col("trials")
    records = records.sort(pl.col("state").cast(_ORDER), share, -pl.col("runs").cast(pl.Int64), maintain_order=True)
    return records.slice(offset, limit), records.height, counts


@operation()
def inputs(caller: Caller, key: str, query: Query) -> dict[str, str]:
    """The inputs of some cases by id, to show beside their records."""
    snapshot = caller.snapshot(key, query.version)
    return dict(snapshot.fetch(select(snapshot, query, caller.actor).index, ["input"]).select("id", "input").rows())
