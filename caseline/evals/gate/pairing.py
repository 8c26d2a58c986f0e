"""Pairs the results of two runs by case."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from caseline.base import cells, words
from caseline.base.errors import NotFoundError
from caseline.evals import summary
from caseline.evals.gate.result import PASSED, SCORE
from caseline.evals.runs import EvalRun
from caseline.splits import grouping
from caseline.store.history import CONTENT

JUDGED = pl.col("before").is_not_null() & pl.col("after").is_not_null()
COMPARED = JUDGED & ~pl.col("changed")
# People class a run's failures afterwards. Leaving those cases out would leave only the baseline's passes.
_SHOWN_TO_TOOLS = [name for name in CONTENT if name != "failure_class"]
_MOST_CONTRARY = 0.1


@dataclass(frozen=True)
class Pairs:
    """Two runs side by side. It reads every result, whoever the actor is: the gate decides what is told."""

    baseline: EvalRun
    candidate: EvalRun
    cases: pl.DataFrame
    """The index of the baseline's cases, with `changed`, and for those that can be compared `cluster`."""
    warnings: list[str]

    @classmethod
    def of(cls, baseline: EvalRun, candidate: EvalRun) -> Self:
        old, new = baseline.index, candidate.index
        changed = _changed(baseline, candidate)
        same = new.join(old, on="id", how="semi", maintain_order="left").filter(~pl.col("id").is_in(changed.implode()))
        warnings: list[str] = []
        clusters = same.select("id", cluster=_clusters(baseline, candidate, same, warnings))
        cases = old.with_columns(changed=pl.col("id").is_in(changed.implode()))
        return cls(baseline, candidate, cases.join(clusters, on="id", how="left", maintain_order="left"), warnings)

    def measured(self, metric: str) -> pl.DataFrame:
        """The cases with their mean, `before` and `after`, and the number of trials that each mean is of."""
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
            cases = cases.join(means, on="id", how="left", maintain_order="left")
        # The order in which a mean is summed must not make a difference.
        return cases.with_columns(pl.col("before", "after").round(12))

    def usual_metric(self) -> str:
        """The scores, if each trial has one and they are finer verdicts. Else the verdicts.

        A score may also be a label's likelihood, or lower for the better. Then it does not move as the verdicts do.
        """
        trials = pl.concat(
            run.unguarded_trials().select("passed", "score") for run in (self.baseline, self.candidate)
        ).collect()
        if trials["score"].has_nulls() or (trials["score"] == trials["passed"].cast(pl.Float64)).all():
            return PASSED
        if trials["score"].n_unique() == 1 or self.baseline.unguarded_trials().head(1).collect().is_empty():
            return PASSED
        verdict, score = (
            self.measured(metric).filter(COMPARED).select(pl.col("after") - pl.col("before")).to_series()
            for metric in (PASSED, SCORE)
        )
        flipped = verdict.abs() == 1
        contrary = int((flipped & (verdict * score <= 0)).sum())
        failures_score_higher = trials.select(pl.corr(pl.col("passed").cast(pl.Float64), "score").fill_nan(0) < 0)
        return PASSED if contrary > _MOST_CONTRARY * int(flipped.sum()) or failures_score_higher.item() else SCORE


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


def _changed(baseline: EvalRun, candidate: EvalRun) -> pl.Series:
    """The ids of the cases whose content differs between the runs."""
    old, new = (
        run.snapshot.fetch(run.index.join(other.index, on=["id", "digest"], how="anti"), _SHOWN_TO_TOOLS)
        for run, other in ((baseline, candidate), (candidate, baseline))
    )
    in_both = old.join(new, on="id", how="semi")
    return in_both.join(new, on=["id", *_SHOWN_TO_TOOLS], how="anti", nulls_equal=True)["id"]


def _clusters(baseline: EvalRun, candidate: EvalRun, cases: pl.DataFrame, warnings: list[str]) -> pl.Series:
    """By today's `group_by`, else by that of the runs' splits. Without one, each case is a cluster."""
    pinned = [name for run in (baseline, candidate) for name in (run.record.settings or {}).get("group_by", ())]
    names = candidate.dataset.settings.split.group_by or tuple(dict.fromkeys(pinned))
    if not names or cases.is_empty():
        return pl.int_range(cases.height, eager=True)
    return grouping.clusters(candidate.snapshot, cases, names, warnings)
