"""The one rule of who may see which case. Every read passes through it."""

import polars as pl

from caseline.core.base.access import Actor
from caseline.datasets import holdouts
from caseline.datasets.context import DatasetContext
from caseline.datasets.copies import among
from caseline.store.history import History

OPEN = ~pl.col("holdout") & ~pl.col("withheld")
"""The cases that give no holdout case away. Only these go into splits, the pipeline's files and Dagster's records."""


def withheld(dataset: DatasetContext, history: History, version: int, others: pl.DataFrame) -> pl.Expr:
    """Marks the dev cases that repeat a holdout case of the project, present or past."""
    guarded = holdouts.guarded_twins(dataset, history, version, others)
    return (~pl.col("holdout") & among("twin", guarded)).alias("withheld")


def visible(rows: pl.DataFrame, actor: Actor, dataset: DatasetContext, history: History) -> pl.DataFrame:
    """The rows that the actor may know of: the open ones for an API key or a reviewer, and otherwise all.

    The rows need `holdout` and `twin`. An API key gets other cases only from a holdout run of its own.
    """
    if _sees_holdout(actor):
        return rows
    if "withheld" in rows.columns:
        return rows.filter(OPEN)
    marks = withheld(dataset, history, history.version, holdouts.of_others(dataset))
    return rows.with_columns(marks).filter(OPEN).select(rows.columns)


def in_queue(cases: pl.DataFrame, actor: Actor) -> pl.DataFrame:
    """The queued cases that the actor may know of. A reviewer also gets those that an admin has `allowed`."""
    if _sees_holdout(actor):
        return cases
    return cases.filter(OPEN if actor.is_key else OPEN | pl.col("allowed"))


def _sees_holdout(actor: Actor) -> bool:
    return actor.has("viewer") and not actor.is_key
