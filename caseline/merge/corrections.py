"""A row that nearly matches one removed in the same load is its correction, and keeps its side."""

import polars as pl

from caseline.cases.shape import Shape


def keep_sides(added: pl.DataFrame, removed: pl.DataFrame, shape: Shape, least: float) -> pl.DataFrame:
    """Fill `holdout` where an added case has a match, with the holdout if it has one on each side."""
    from caseline.quality import near  # Its libraries are slow to import.

    both = pl.concat(frame.select("twin", "input", holdout=False) for frame in (added, removed))
    matches = near.search(both, shape, least)
    sides = (
        removed.select("twin", side="holdout")
        .join(matches.nodes, on="twin")
        .group_by("node")
        .agg(pl.col("side").any())
        .join(matches.links, left_on="node", right_on="a")
        .join(matches.nodes, left_on="b", right_on="node")
        .group_by("twin")
        .agg(pl.col("side").any())
    )
    found = added.join(sides, on="twin", how="left", maintain_order="left")
    return found.with_columns(holdout=pl.coalesce("holdout", "side")).drop("side")
