"""The one rule of who may see which case. Every read passes through it."""

import polars as pl

from caseline.base.access import Actor
from caseline.dataset import sides
from caseline.store.history import History

OPEN = ~pl.col("holdout") & ~pl.col("withheld")
"""The cases that give no holdout case away. Only these go into splits, the pipeline's files and Dagster's records."""


def withheld(history: History, version: int) -> pl.Expr:
    """Marks the dev cases that are twins of a holdout case, present or past."""
    guarded = sides.guarded_twins(history, version).implode()
    return (~pl.col("holdout") & pl.col("twin").is_in(guarded)).fill_null(False).alias("withheld")


def visible(rows: pl.DataFrame, actor: Actor, history: History, version: int) -> pl.DataFrame:
    """The rows that the actor may know of: all for a person, the open ones for an API key.

    The rows need `holdout` and `twin`. An API key gets other cases only from a holdout run of its own.
    """
    if not actor.is_key:
        return rows
    return rows.with_columns(withheld(history, version)).filter(OPEN).select(rows.columns)
