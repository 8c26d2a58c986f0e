"""The cases of the sets as the pipeline last built them, for code that takes rows and not files."""

from collections.abc import Sequence

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.settings.options import Options
from caseline.core.settings.split import SETS
from caseline.datasets import listing
from caseline.datasets.context import DatasetContext
from caseline.evals.exports.formats import parquet
from caseline.operations.steps import planner
from caseline.operations.steps.checks import BlockingChecks
from caseline.operations.steps.splits import Splits

_WHILE_WAITING = pl.DataFrame(schema=dict.fromkeys(["id", "split"], pl.String))


def as_frame(dataset: DatasetContext, names: Sequence[str]) -> pl.DataFrame:
    """The columns of a Parquet export, and `split`. All sets have the same schema."""
    if unknown := set(names) - set(SETS):
        raise SettingsError(f"`{dataset.key}/splits` has no partition `{min(unknown)}`. It has {words.listing(SETS)}.")
    steps = planner.graph(dataset)
    splits, cases, gate = steps[Splits.name], steps["cases"], steps.get(BlockingChecks.name)
    assert isinstance(splits, Splits)
    if any(step.outcome and step.outcome.waiting for step in (cases, splits)):
        return _WHILE_WAITING
    if splits.outcome is None:
        raise ConflictError(f"`{dataset.key}` has not been split yet. Materialize `{splits.label}` first.")
    if gate and not (gate.outcome and not gate.outcome.waiting and gate.outcome.inputs == gate.inputs(Options())):
        raise ConflictError(f"`{splits.label}` has not passed its blocking checks. See `caseline check {dataset.key}`.")
    snapshot, index = splits.open_cases(SETS)
    if index.is_empty():
        return _WHILE_WAITING
    nested = parquet.prepare(listing.self_contained(snapshot, index), snapshot.shape, snapshot.policy)["nested"]
    rows = nested.struct.unnest().insert_column(1, index["part"].alias("split"))
    return rows.filter(pl.col("split").is_in(names))
