"""Brings a stable split in line with new fractions or options, by moving as few cases as it can."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from caseline.core.settings.split import SETS
from caseline.datasets.splits.assign import SET, assign

_ROUTES = [("val", "test"), ("train", "test"), ("train", "val"), ("test", "val"), ("val", "train"), ("test", "train")]


def regrouped(placed: pl.DataFrame) -> pl.DataFrame:
    """Each group in one set: the last of train, val and test that any of its cases is in. Pinned cases stay."""
    return placed.with_columns(set=pl.when("pinned").then("set").otherwise(pl.col("set").max().over("group")))


def resized(placed: pl.DataFrame, targets: Sequence[int], seed: int, *, confirmed: bool) -> pl.DataFrame:
    """Move whole groups until each set has as many cases of each stratum as a new split would give it.

    `placed` is in the seed's order. Unless `confirmed`, no group with a `tested` case goes into train.
    """
    fresh = assign(placed.with_columns(set=pl.when("pinned").then("set")), targets, seed)
    lacking = _sizes(fresh)
    lacking.subtract(_sizes(placed))
    groups = placed.group_by("group", maintain_order=True).agg(
        pl.col("stratum", "set").first(),
        pl.col("tested").any(),
        size=pl.len(),
        is_fixed=pl.col("pinned").any() | (pl.col("set").n_unique() > 1),
    )
    moved: dict[object, str] = {}
    for source, target in _ROUTES:
        movable = groups.filter(~pl.col("is_fixed"), set=source)
        if target == "train" and not confirmed:
            movable = movable.filter(~pl.col("tested"))
        if SETS.index(source) < SETS.index(target):  # A new split would put the last of the seed's order in test.
            movable = movable.reverse()
        for group, stratum, size in movable.select("group", "stratum", "size").iter_rows():
            if group not in moved and size <= min(lacking[stratum, target], -lacking[stratum, source]):
                moved[group] = target
                lacking[stratum, target] -= size
                lacking[stratum, source] += size
    new_set = pl.col("group").replace_strict(moved, default=None, return_dtype=pl.String).cast(SET)
    return placed.with_columns(set=pl.coalesce(new_set, "set"))


def _sizes(placed: pl.DataFrame) -> Counter[tuple[object, str]]:
    return Counter({(stratum, name): size for stratum, name, size in placed.group_by("stratum", "set").len().rows()})
