"""Puts cases into sets. A pure function of the cases, the sizes and the seed."""

from collections.abc import Sequence

import polars as pl

from caseline.core.model.fingerprints import sha256
from caseline.core.settings.split import SETS
from caseline.datasets.splits.counts import apportion

SET = pl.Enum(SETS)


def assign(cases: pl.DataFrame, targets: Sequence[int], seed: int) -> pl.DataFrame:
    """Give each case a `set`, and return them in the seed's order.

    Cases with the same `group` stay together, and each set gets its share of each `stratum`. A case that has a
    `set` already keeps it and draws its group along, and the others fill what the sets still lack.
    """
    cases = cases.sort(seed_order(seed)).with_row_index("place")
    if cases["set"].has_nulls() and cases["set"].count():
        cases = cases.with_columns(set=pl.coalesce("set", pl.col("set").min().over("group")))
    free = cases.filter(pl.col("set").is_null())
    if free.is_empty():
        return cases.drop("place")
    lacking = [max(0, target - (cases["set"] == name).sum()) for name, target in zip(SETS, targets, strict=True)]
    needs = dict(zip(SETS, apportion(free.height, [int(n) for n in lacking]), strict=True))
    groups = free.group_by("group").agg(pl.col("place").min(), pl.col("stratum").first(), size=pl.len().cast(pl.Int64))
    groups = groups.sort("place", descending=True).with_columns(set=pl.lit(None, SET))
    for name in ("test", "val"):
        taken = _take(_in_turn(groups.filter(pl.col("set").is_null()), cases, name, needs[name]), needs[name])
        groups = groups.with_columns(
            set=pl.when(pl.col("place").is_in(taken.implode())).then(pl.lit(name, SET)).otherwise("set")
        )
    groups = groups.with_columns(pl.col("set").fill_null("train"))
    if any(groups.filter(set=name)["size"].sum() != need for name, need in needs.items()):
        from caseline.datasets.splits.repair import repair  # The solver is slow to import, and rarely needed.

        groups = repair(groups, list(needs.values()), targets)
    placed = free.select("place", "group").join(groups.select("group", "set"), on="group", maintain_order="left")
    return cases.with_columns(cases["set"].clone().scatter(placed["place"], placed["set"])).drop("place")


def seed_order(seed: int) -> pl.Expr:
    """What cases are sorted by, within each set too."""
    return sha256(f"{seed}:" + pl.col("id"))


def _in_turn(groups: pl.DataFrame, cases: pl.DataFrame, name: str, need: int) -> pl.DataFrame:
    """The groups in the order in which a set takes them: always from the stratum that is furthest behind."""
    strata = cases.group_by("stratum").agg(total=pl.len(), has=(pl.col("set") == name).sum())
    if strata.height == 1:
        return groups
    size = pl.col("size")
    before = pl.col("has") + size.cum_sum().over("stratum") - size
    spare = pl.len().over("stratum") > (2 if name == "test" else 1)
    absent = (before == 0) & spare & (strata.height <= need + strata["has"].sum())
    turn = pl.when(absent).then(0.0).otherwise((before + size / 2) / pl.col("total"))
    groups = groups.join(strata, on="stratum", nulls_equal=True, maintain_order="left")
    return groups.sort(turn, maintain_order=True)


def _take(groups: pl.DataFrame, need: int) -> pl.Series:
    """The places of the first groups that fit."""
    taken = [groups["place"].clear()]
    while (groups := groups.filter(pl.col("size") <= need)).height:
        head = groups.filter(pl.col("size").cum_sum() <= need)
        taken.append(head["place"])
        need -= int(head["size"].sum())
        groups = groups[head.height :]
    return pl.concat(taken)
