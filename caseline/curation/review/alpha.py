"""Krippendorff's alpha: 1 if reviewers always agree, and 0 if they agree no more than chance would have them."""

import polars as pl


def nominal(votes: pl.DataFrame) -> float | None:
    """`votes` has a `unit` and a `value`. None if no unit has two votes, or all votes are the same."""
    pairable = _pairable(votes)
    total = pairable.height
    alike = pairable.group_by("unit", "value").agg(alike=pl.len().cast(pl.Float64))
    size, squares = pl.col("alike").sum(), (pl.col("alike") ** 2).sum()
    observed = alike.group_by("unit").agg(unlike=(size**2 - squares) / (size - 1))["unlike"].sum()
    unlike_pairs = total**2 - sum(number**2 for number in pairable["value"].unique_counts())
    return 1 - float(observed) * (total - 1) / unlike_pairs if unlike_pairs else None


def ordinal(votes: pl.DataFrame) -> float | None:
    """For values that are places on a scale. Their ordinal distance is the distance of their mean ranks."""
    ranked = _pairable(votes).with_columns(rank=pl.col("value").rank("average"))
    spread = ((pl.col("rank") - pl.col("rank").mean()) ** 2).sum()
    weighted = spread * pl.len() / (pl.len() - 1)
    if ranked["value"].n_unique() < 2:
        return None
    return 1 - float(ranked.group_by("unit").agg(within=weighted)["within"].sum() / ranked.select(weighted).item())


def _pairable(votes: pl.DataFrame) -> pl.DataFrame:
    return votes.select("unit", "value").drop_nulls().filter(pl.len().over("unit") > 1)
