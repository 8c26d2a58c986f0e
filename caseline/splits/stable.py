"""The record that keeps each case in its set while a dataset grows."""

from collections.abc import Sequence

import polars as pl

from caseline.context import DatasetContext
from caseline.splits.assign import SET, assign
from caseline.store.log import Log


def assign_stably(dataset: DatasetContext, cases: pl.DataFrame, targets: Sequence[int], seed: int) -> pl.DataFrame:
    """A case that this seed has placed stays, even after a removal, and so does a twin that takes its place."""

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        past = present.filter(seed=str(seed)).select("seq", "id", "twin", pl.col("set").cast(SET)).collect().sort("seq")
        known = cases.with_columns(pinned=pl.col("set").is_not_null())
        for key in ("id", "twin"):
            earlier = past.select(key, earlier="set").unique(key, keep="first")
            known = (
                known.join(earlier, on=key, how="left").with_columns(set=pl.coalesce("set", "earlier")).drop("earlier")
            )
        placed = assign(known, targets, seed)
        new = placed.filter(~pl.col("pinned")).join(past, on="id", how="anti")
        return new.select("id", "twin", "set", seed=pl.lit(str(seed))), placed

    return Log(dataset.folder / "assignments", dict.fromkeys(["seed", "id", "twin", "set"], pl.String)).change(decide)
