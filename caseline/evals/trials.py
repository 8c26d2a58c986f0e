"""A dataset's table of trials."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import SettingsError
from caseline.curation.values import checked_cell
from caseline.datasets.context import DatasetContext
from caseline.evals.trial import Trial
from caseline.store.layout import DatasetFolder
from caseline.store.log import TIME, Log, Schema

FIELDS: Schema = {
    "case_id": pl.String,
    "answer": pl.String,
    "passed": pl.Boolean,
    "score": pl.Float64,
    "predicted": pl.String,
    "trace_id": pl.String,
    "scores": pl.String,
    "provider": pl.String,
    "prompt": pl.String,
    "latency_ms": pl.Float64,
    "cost": pl.Float64,
}
CONTENT = ("answer", "predicted", "trace_id")
"""The fields that an erasure takes away. The verdict and the scores stay, and with them the run's totals."""
_ROW: Schema = {"run": pl.String, "id": pl.String, **FIELDS, "time": TIME}


class TrialLog(Log):
    """The table, which can be read even while the dataset's file cannot."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.trials, _ROW, folder)

    def of(self, run_id: str) -> pl.LazyFrame:
        """A run's trials, in the order in which they were recorded."""
        return self.scan().filter(run=run_id).sort("seq")

    def verdicts(self) -> pl.LazyFrame:
        """Whether each case of each run passed, which takes all of its trials, and its `trials` and `passes`."""
        passed = pl.col("passed")
        return self.scan().group_by("run", "case_id").agg(passed.all(), trials=pl.len(), passes=passed.sum())


class Trials(TrialLog):
    """The table, with the limits that a new trial must keep."""

    def __init__(self, dataset: DatasetContext) -> None:
        super().__init__(dataset.folder)
        self._cases = dataset.log
        self._limits = dataset.project.settings.limits

    def add(self, run_id: str, trials: Sequence[Trial]) -> int:
        """Store the trials whose ids are new to the run, and count them."""
        now = datetime.now(UTC)
        rows = pl.DataFrame([(run_id, trial.id, *self._fields(trial), now) for trial in trials], _ROW, orient="row")
        rows = rows.filter(pl.col("id").is_null() | pl.col("id").is_first_distinct())

        def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, int]:
            known = present.filter(run=run_id).select("id")
            new = rows.lazy().join(known, on="id", how="anti", maintain_order="left").collect()
            is_kept = ~pl.col("case_id").is_in(self._cases.read().erasures["id"].implode())
            return new.with_columns(pl.when(is_kept).then(name).alias(name) for name in CONTENT), new.height

        return self.change(decide)

    def _fields(self, trial: Trial) -> tuple[object, ...]:
        by_metric = trial.scores or {}
        numbers = (trial.score, trial.latency_ms, trial.cost, *by_metric.values())
        if not all(number is None or math.isfinite(number) for number in numbers):
            raise SettingsError("A trial's score, latency or cost must be a finite number.")
        answer, predicted = (
            None if v is None else checked_cell(v, self._limits) for v in (trial.answer, trial.predicted)
        )
        scores = cells.dumps(dict(sorted(by_metric.items()))) if by_metric else None
        return (
            *(trial.case_id, answer, trial.passed, trial.score, predicted, trial.trace_id),
            *(scores, trial.provider, trial.prompt, trial.latency_ms, trial.cost),
        )
