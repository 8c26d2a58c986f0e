"""The record that keeps each case in its set while a dataset grows.

What the pipeline has built holds for as long as the seed does. Sets that were handed out before a build, by an
export, a run or a tag, hold only until the split's settings change.
"""

import polars as pl

from caseline.base import hashing
from caseline.dataset.snapshot import Snapshot
from caseline.splits import counts
from caseline.splits.assign import SET
from caseline.store.log import Log


class Assignments(Log):
    """The sets that one seed has given."""

    def __init__(self, snapshot: Snapshot, seed: int) -> None:
        folder, settings = snapshot.dataset.folder, snapshot.settings
        super().__init__(folder.assignments, dict.fromkeys(["seed", "id", "twin", "set"], pl.String), folder)
        self._history = snapshot.past
        request = hashing.of_values(counts.weights(settings), settings.split.stratify, settings.split.group_by)
        self._built, self._handed_out = str(seed), f"{seed}:{request[:16]}"

    def fill(self, cases: pl.DataFrame, rows: pl.LazyFrame | None = None) -> pl.DataFrame:
        """Give a case that has no `set` the one that it had, even before a removal, or else that of a past twin."""
        past = self._past(self.scan() if rows is None else rows)
        for key in ("id", "twin"):
            earlier = past.select(key, earlier="set").unique(key, keep="first")
            joined = cases.join(earlier, on=key, how="left", maintain_order="left")
            cases = joined.with_columns(set=pl.coalesce("set", "earlier")).drop("earlier")
        return cases

    def lacking(self, drawn: pl.DataFrame, rows: pl.LazyFrame, *, built: bool) -> pl.DataFrame | None:
        """The rows that would record these cases' sets, or None if one of them has another set by now."""
        recorded = self.fill(drawn.with_columns(set=pl.lit(None, SET)), rows)
        if (recorded["set"] != drawn["set"]).any():
            return None
        past = self._past(rows)
        new = drawn.join(past.filter(seed=self._built) if built else past, on="id", how="anti")
        return new.with_columns(seed=pl.lit(self._built if built else self._handed_out))

    def _past(self, rows: pl.LazyFrame) -> pl.DataFrame:
        rows = self._history.with_new_twins(rows.filter(pl.col("seed").is_in([self._built, self._handed_out])))
        return rows.with_columns(pl.col("set").cast(SET)).collect().sort(pl.col("seed") != self._built, "seq")
