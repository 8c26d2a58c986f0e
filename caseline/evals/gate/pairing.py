"""Pairs the results of two runs by case."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import NotFoundError
from caseline.datasets.splits import grouping
from caseline.evals import changes, summary
from caseline.evals.gate.result import PASSED, SCORE
from caseline.evals.runs import EvalRun

JUDGED = pl.col("before").is_not_null() & pl.col("after").is_not_null()
COMPARED = JUDGED & ~pl.col("changed")
DIFFERENCE = pl.col("after") - pl.col("before")
_CLEARLY_NEGATIVE = -2.33
"""The z value that chance falls below one time in a hundred."""


@dataclass(frozen=True)
class Pairs:
    """Two runs side by side. It reads every result, whoever the actor is: the gate decides what is told."""

    baseline: EvalRun
    candidate: EvalRun
    cases: pl.DataFrame
    """The index of the baseline's cases, with `changed`, and for those that the candidate took `cluster`."""
    warnings: list[str]

    @classmethod
    def of(cls, baseline: EvalRun, candidate: EvalRun) -> Self:
        in_both = candidate.index.join(baseline.index, on="id", how="semi", maintain_order="left")
        warnings: list[str] = []
        clusters = in_both.select("id", cluster=_clusters(baseline, candidate, in_both, warnings))
        is_changed = pl.col("id").is_in(changes.changed_ids(baseline, candidate).implode())
        cases = baseline.index.with_columns(changed=is_changed)
        return cls(baseline, candidate, cases.join(clusters, on="id", how="left", maintain_order="left"), warnings)

    def measured(self, metric: str) -> pl.DataFrame:
        """The cases with their mean `before` and `after`, and for each side its `trials_` and `errors_`."""
        cases = self.cases
        for side, run in (("before", self.baseline), ("after", self.candidate)):
            means = (
                _values(run, metric)
                .drop_nulls()
                .group_by(id="case_id")
                .agg(pl.mean("value").alias(side), pl.len().alias(f"trials_{side}"))
            )
            if means.is_empty() and metric != PASSED and run is self.baseline:
                raise _no_such_metric(run, metric)
            errors = pl.col("id").replace_strict(run.record.errors_by_case, default=0, return_dtype=pl.UInt32)
            cases = cases.join(means, on="id", how="left", maintain_order="left")
            cases = cases.with_columns(errors.alias(f"errors_{side}"))
        # The order in which a mean is summed must not make a difference.
        return cases.with_columns(pl.col("before", "after").round(12))

    def by_metric(self, metric: str | None) -> dict[str, pl.DataFrame]:
        """The cases as each metric to compare measures them: the named one, or else the scores and the verdicts."""
        if metric is not None:
            return {metric: self.measured(metric)}
        verdicts = self.measured(PASSED)
        if not self._has_finer_scores():
            return {PASSED: verdicts}
        scores = self.measured(SCORE)
        # Not every grader gives a score, so a case that has its verdicts and no score is not missing.
        is_unscored = verdicts.select(JUDGED).to_series() & ~scores.select(JUDGED).to_series()
        scores = scores.filter(~is_unscored)
        return {SCORE: scores, PASSED: verdicts} if scores.filter(COMPARED).height else {PASSED: verdicts}

    def _has_finer_scores(self) -> bool:
        """Whether both runs have scores that say more than the verdicts, and of which higher is better."""
        by_run = [_scored_trials(run) for run in (self.baseline, self.candidate)]
        if any(trials.is_empty() for trials in by_run):
            return False
        trials = pl.concat(by_run)
        if trials["score"].n_unique() == 1 or (trials["score"] == trials["passed"]).all():
            return False
        return not any(
            _failures_score_higher(*pair) for pair in zip((self.baseline, self.candidate), by_run, strict=True)
        )


def _scored_trials(run: EvalRun) -> pl.DataFrame:
    trials = run.unguarded_trials().select(pl.col("passed").cast(pl.Float64), "score", id="case_id")
    return trials.drop_nulls("score").collect()


def _failures_score_higher(run: EvalRun, trials: pl.DataFrame) -> bool:
    """Whether a run shows that its scores are no measure of quality.

    An error rate is higher for failures. So is the likelihood of one of two labels, in the cases that have the other.
    """
    answers = run.snapshot.fetch(run.index, ["expected"]).select("id", "expected")
    if answers["expected"].n_unique() != 2:
        answers = answers.with_columns(expected=pl.lit(""))
    z_value = pl.corr("passed", "score").fill_nan(0) * pl.len().sqrt()
    by_label = trials.join(answers, on="id").group_by("expected").agg(z=z_value)
    return bool((by_label["z"] < _CLEARLY_NEGATIVE).any())


def _values(run: EvalRun, metric: str) -> pl.DataFrame:
    """Each trial's `case_id` and `value`."""
    if metric in (PASSED, SCORE):
        return run.unguarded_trials().select("case_id", value=pl.col(metric).cast(pl.Float64)).collect()
    trials = run.unguarded_trials().select("case_id", "scores").collect()
    return trials.select("case_id", value=cells.member(trials["scores"], metric).cast(pl.Float64))


def _no_such_metric(run: EvalRun, metric: str) -> NotFoundError:
    trials = run.unguarded_trials().select("score", "scores").collect()
    known = [PASSED, SCORE] if trials["score"].count() else [PASSED]
    if run.may_see_results:
        known += summary.metric_means(trials["scores"])
    return NotFoundError(
        f"The baseline has no metric `{words.shorten(metric, 64)}`. Choose one of {words.listing(known)}."
    )


def _clusters(baseline: EvalRun, candidate: EvalRun, cases: pl.DataFrame, warnings: list[str]) -> pl.Series:
    """By today's `group_by`, else by that of the runs' splits. Without one, each case is a cluster."""
    pinned = [name for run in (baseline, candidate) for name in (run.record.settings or {}).get("group_by", ())]
    names = candidate.dataset.settings.split.group_by or tuple(dict.fromkeys(pinned))
    if not names or cases.is_empty():
        return pl.int_range(cases.height, eager=True)
    return grouping.clusters(candidate.snapshot, cases, names, warnings)
