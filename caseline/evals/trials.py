"""A dataset's table of trials."""

import math
import threading
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from caseline.base.errors import SettingsError
from caseline.curation.values import checked_cell
from caseline.dataset.context import DatasetContext
from caseline.evals.trial import Trial
from caseline.store.log import TIME, Log, Schema

FIELDS: Schema = {
    "case_id": pl.String,
    "answer": pl.String,
    "passed": pl.Boolean,
    "score": pl.Float64,
    "predicted": pl.String,
    "trace_id": pl.String,
}
_ROW: Schema = {"run": pl.String, "id": pl.String, **FIELDS, "time": TIME}
# Threads that queue here are spared the races that they would otherwise lose and repeat.
_TURN = threading.Lock()


class Trials(Log):
    def __init__(self, dataset: DatasetContext) -> None:
        super().__init__(dataset.folder.trials, _ROW, dataset.folder.prepare)
        self._limits = dataset.project.settings.limits

    def of(self, run_id: str) -> pl.LazyFrame:
        """A run's trials, in the order in which they were recorded."""
        return self.scan().filter(run=run_id).sort("seq")

    def verdicts(self) -> pl.LazyFrame:
        """Whether each case of each run passed, which takes all of its trials."""
        return self.scan().group_by("run", "case_id").agg(pl.col("passed").all())

    def add(self, run_id: str, trials: Sequence[Trial]) -> int:
        """Store the trials whose ids are new to the run, and count them."""
        now = datetime.now(UTC)
        rows = pl.DataFrame([(run_id, trial.id, *self._fields(trial), now) for trial in trials], _ROW, orient="row")
        rows = rows.filter(pl.col("id").is_null() | pl.col("id").is_first_distinct())

        def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, int]:
            known = present.filter(run=run_id).select("id")
            new = rows.lazy().join(known, on="id", how="anti", maintain_order="left").collect()
            return new, new.height

        with _TURN:
            return self.change(decide)

    def _fields(self, trial: Trial) -> tuple[object, ...]:
        if trial.score is not None and not math.isfinite(trial.score):
            raise SettingsError("A trial's score must be a finite number.")
        answer, predicted = (
            None if v is None else checked_cell(v, self._limits) for v in (trial.answer, trial.predicted)
        )
        return trial.case_id, answer, trial.passed, trial.score, predicted, trial.trace_id
