"""Plants wrong labels in a table with `text` and `category`."""

import numpy as np
import polars as pl

SHARE = 0.05


def flipped(rows: pl.DataFrame, seed: int, neighbours: dict[str, str] | None = None) -> pl.DataFrame:
    """The rows with an `id` and their `truth`. A flip is to any other label, or else to the label's neighbour."""
    chance = np.random.default_rng(seed)
    names, given = rows["category"].unique().sort().to_list(), rows["category"].to_list()
    places = chance.choice(rows.height, round(rows.height * SHARE), replace=False)
    for place, step in zip(places, chance.integers(1, len(names), len(places)), strict=True):
        other = names[(names.index(given[place]) + step) % len(names)]
        given[place] = neighbours[given[place]] if neighbours else other
    return rows.with_columns(id=pl.format("r{}", pl.int_range(pl.len())), truth="category", category=pl.Series(given))
