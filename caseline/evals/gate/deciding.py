"""Decides whether a candidate is worse than a baseline."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import NotAllowedError
from caseline.evals import summary
from caseline.evals.gate import fairness, paired
from caseline.evals.gate.comparing import Comparison, compare
from caseline.evals.gate.pairing import COMPARED, DIFFERENCE, JUDGED, Pairs
from caseline.evals.gate.result import PASSED, Criteria, Gate, GatedRun, MetricChange, Regression, SliceVerdict
from caseline.evals.runs import EvalRun

_MOST_REGRESSIONS = 10


def decide(baseline: EvalRun, candidate: EvalRun, criteria: Criteria, *, is_stale: bool = False) -> Gate:
    """Compare two runs. `is_stale` says that the candidate stands in for a newer eval, which gave no results."""
    summary.require_one_dataset(baseline, candidate)
    _require_totals(baseline, criteria)
    _require_totals(candidate, criteria)
    pairs = Pairs.of(baseline, candidate)
    measured, kept = pairs.by_metric(criteria.metric), _kept(baseline) * _kept(candidate)
    comparisons = {name: compare(cases, criteria, kept=kept, among=len(measured)) for name, cases in measured.items()}
    metric = _deciding_metric(comparisons)
    cases, comparison = measured[metric], comparisons[metric]
    compared = cases.filter(COMPARED)
    all_compared = measured.get(PASSED, cases).filter(COMPARED)["id"]
    cause = "stale" if is_stale else fairness.difference_in_grading(pairs, all_compared, criteria.metric)
    if not cause and baseline.record.id == candidate.record.id:
        cause = "same_run"
    if cause:
        comparison = replace(comparison, verdict="incomplete", cause=cause)
    test, alpha = comparison.test, paired.ALPHA / len(measured)
    holdout = baseline.record.holdout or candidate.record.holdout
    slices = [] if criteria.by is None else _slices(pairs, cases, criteria, criteria.by)
    return Gate(
        verdict=comparison.verdict,
        cause=comparison.cause,
        difference=comparison.difference,
        low=comparison.low,
        high=comparison.high,
        p=comparison.p,
        cases=compared.height,
        dataset=baseline.dataset.key,
        holdout=holdout,
        baseline=_gated(baseline, compared["before"]),
        candidate=_gated(candidate, compared["after"]),
        metric=metric,
        metrics=[_metric_change(name, measured[name], comparisons[name]) for name in measured],
        method=None if test is None else "mcnemar" if isinstance(test, paired.McNemar) else "mean_difference",
        clusters=test.clusters if test else 0,
        tolerance=criteria.tolerance,
        smallest_drop=paired.smallest_drop(test, criteria.tolerance / 100, alpha) if test else None,
        coverage=comparison.coverage,
        min_coverage=criteria.min_coverage,
        missing=cases.filter(~JUDGED).height,
        changed=cases.filter(JUDGED, "changed").height,
        added=candidate.index.join(baseline.index, on="id", how="anti").height,
        fixed=compared.filter(DIFFERENCE > 0).height,
        regressed=compared.filter(DIFFERENCE < 0).height,
        # A report is made to be posted, so it names no holdout case, even for a person.
        regressions=[] if holdout else _regressions(candidate, compared),
        by=criteria.by,
        slices=slices,
        warnings=[
            *pairs.warnings,
            *_warnings_of_runs(baseline, candidate),
            *_warnings_of_added(baseline, candidate),
            *_warnings_of_slices(slices, comparison),
        ],
    )


def moves(baseline: EvalRun, candidate: EvalRun) -> pl.DataFrame:
    """The cases that the gate counts as risen or fallen: a row with `id`, `metric`, `before` and `after` for each."""
    baseline.require_results()
    candidate.require_results()
    return pl.concat(
        cases.filter(COMPARED, DIFFERENCE != 0).select("id", "before", "after", metric=pl.lit(metric))
        for metric, cases in Pairs.of(baseline, candidate).by_metric(None).items()
    )


def _deciding_metric(comparisons: Mapping[str, Comparison]) -> str:
    """The metric with the gravest verdict. A candidate is not better while one of its metrics is down."""

    def rank(metric: str) -> int:
        comparison = comparisons[metric]
        if comparison.verdict == "no_difference":
            return 2 if (comparison.difference or 0) < 0 else 4
        return {"worse": 0, "incomplete": 1, "better": 3}[comparison.verdict]

    return min(comparisons, key=rank)


def _require_totals(run: EvalRun, criteria: Criteria) -> None:
    if run.may_see_results:
        return
    if criteria.by is not None:
        raise NotAllowedError("A key gets only the totals of a holdout run. Leave out `by`, or ask a person.")
    if run.record.state == "open":  # A gate after each trial would tell the other run's results one by one.
        raise NotAllowedError(f"A key cannot gate an open holdout run. Close `{run.record.id}` first.")


def _lost_repeats(run: EvalRun) -> int:
    """The errors on cases that have a verdict from another repeat."""
    errors = run.record.errors_by_case
    if not errors:
        return run.record.lost_repeats
    return sum(errors.get(case_id, 0) for case_id in run.unguarded_trials().collect()["case_id"].unique())


def _kept(run: EvalRun) -> float:
    """The share of the judged cases' attempts that have a verdict. A crash on four repeats of five is no pass."""
    if not (lost := _lost_repeats(run)):
        return 1
    trials = int(run.unguarded_trials().select(pl.len()).collect().item())
    return trials / (trials + lost)


def _gated(run: EvalRun, means: pl.Series) -> GatedRun:
    totals = summary.totals(run.dataset, [run.record])[0]
    return GatedRun(
        id=totals.id,
        name=totals.name,
        version=totals.version,
        split=totals.split,
        cases=totals.cases,
        no_result=totals.no_result,
        mean=means.to_frame().mean().item(),
        graders=list(totals.graders),
        judges=list(totals.judges),
    )


def _metric_change(metric: str, cases: pl.DataFrame, comparison: Comparison) -> MetricChange:
    compared = cases.filter(COMPARED)
    before, after = compared.select("before", "after").mean().row(0)
    return MetricChange(
        name=metric,
        baseline=before,
        candidate=after,
        difference=comparison.difference,
        low=comparison.low,
        high=comparison.high,
        p=comparison.p,
        fixed=compared.filter(DIFFERENCE > 0).height,
        regressed=compared.filter(DIFFERENCE < 0).height,
    )


def _regressions(candidate: EvalRun, compared: pl.DataFrame) -> list[Regression]:
    """The largest drops."""
    worst = compared.filter(DIFFERENCE < 0).sort(DIFFERENCE, "id").head(_MOST_REGRESSIONS)
    rows = candidate.snapshot.fetch(worst, ["input"]).select("id", "input", "before", "after").rows()
    return [Regression(id_, words.shorten(cells.plain(given), 100), *means) for id_, given, *means in rows]


def _slices(pairs: Pairs, cases: pl.DataFrame, criteria: Criteria, by: str) -> list[SliceVerdict]:
    """A case is in the slice that the candidate's version gives it. One that is gone by then is in none."""
    later = pairs.candidate.snapshot.index
    results = cases.select("id", *(name for name in cases.columns if name not in later.columns))
    parts = summary.breakdown(pairs.candidate, later.join(results, on="id").sort("id"), by)
    slices = []
    for name, part in parts.items():
        one = compare(part, criteria, among=len(parts))
        compared = one.test.cases if one.test else 0
        slices.append(SliceVerdict(name, one.verdict, one.difference, one.low, one.high, one.p, compared, one.coverage))
    return sorted(slices, key=lambda one: (one.p is None, one.p, one.difference, one.name))


def _warnings_of_runs(baseline: EvalRun, candidate: EvalRun) -> list[str]:
    """No warning holds a user's text, so each can go into Markdown or a log as it is."""
    old, new, warnings = baseline.record, candidate.record, []
    if (old.split, old.scope) != (new.split, new.scope):
        warnings.append("The runs are of different splits or slices. Only the cases that both have are compared.")
    for side, run in (("baseline", baseline), ("candidate", candidate)):
        if run.record.state != "closed":
            warnings.append(f"The {side} is {run.record.state}, so it may lack some of its trials.")
        if lost := _lost_repeats(run):
            warnings.append(
                f"There is no verdict on {words.count(lost, 'repeat')} of the {side}, which lowers the coverage."
            )
    return warnings


def _warnings_of_added(baseline: EvalRun, candidate: EvalRun) -> list[str]:
    """New cases cannot regress, but a report that passes must not hide that they fail."""
    if not candidate.may_see_results:
        return []
    added = candidate.results().join(baseline.index, on="id", how="anti")
    if not (failed := added.filter(~pl.col("passed")).height):
        return []
    return [
        f"The candidate fails {failed:,} of the {words.count(added.height, 'case')} that the baseline did not have."
    ]


def _warnings_of_slices(slices: list[SliceVerdict], whole: Comparison) -> list[str]:
    worse = sum(one.verdict == "worse" for one in slices)
    if not worse or whole.verdict == "worse":
        return []
    return [f"{words.count(worse, 'slice is', 'slices are')} worse, though the whole is not shown to be."]
