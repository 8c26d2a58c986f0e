"""Decides whether a candidate is worse than a baseline."""

from dataclasses import dataclass

import polars as pl

from caseline.base import cells, words
from caseline.base.errors import NotAllowedError
from caseline.evals import summary
from caseline.evals.gate import paired
from caseline.evals.gate.pairing import COMPARED, JUDGED, Pairs
from caseline.evals.gate.result import PASSED, Criteria, Gate, GatedRun, Regression, SliceVerdict, Verdict
from caseline.evals.runs import EvalRun

_LEAST_COMPARED = 0.5
"""Edited cases count as covered. With more of them than this, the baseline is of another dataset in all but name."""
_MOST_REGRESSIONS = 10
_DIFFERENCE = pl.col("after") - pl.col("before")


@dataclass(frozen=True)
class _Finding:
    """The comparison of some cases. Without a case to compare, there is no test."""

    verdict: Verdict
    coverage: float
    test: paired.Test | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def decide(baseline: EvalRun, candidate: EvalRun, criteria: Criteria) -> Gate:
    summary.require_one_dataset(baseline, candidate)
    _require_totals(baseline, criteria)
    _require_totals(candidate, criteria)
    pairs = Pairs.of(baseline, candidate)
    metric = criteria.metric or pairs.usual_metric()
    cases = pairs.measured(metric)
    compared = cases.filter(COMPARED)
    finding = _compare(cases, criteria, kept=_kept(baseline) * _kept(candidate))
    test, tolerance = finding.test, criteria.tolerance / 100
    holdout = baseline.record.holdout or candidate.record.holdout
    slices = [] if criteria.by is None else _slices(pairs, cases, criteria, criteria.by)
    return Gate(
        verdict=finding.verdict,
        difference=finding.difference,
        low=finding.low,
        high=finding.high,
        p=finding.p,
        cases=compared.height,
        dataset=baseline.dataset.key,
        holdout=holdout,
        baseline=_gated(baseline, compared["before"]),
        candidate=_gated(candidate, compared["after"]),
        metric=metric,
        method=None if test is None else "mcnemar" if isinstance(test, paired.McNemar) else "mean_difference",
        clusters=test.clusters if test else 0,
        tolerance=criteria.tolerance,
        smallest_drop=paired.smallest_drop(test, tolerance) if test else None,
        coverage=finding.coverage,
        min_coverage=criteria.min_coverage,
        missing=cases.filter(~JUDGED).height,
        changed=cases.filter(JUDGED, "changed").height,
        added=candidate.index.join(cases, on="id", how="anti").height,
        fixed=compared.filter(_DIFFERENCE > 0).height,
        regressed=compared.filter(_DIFFERENCE < 0).height,
        # A report is made to be posted, so it names no holdout case, even for a person.
        regressions=[] if holdout else _regressions(candidate, compared),
        by=criteria.by,
        slices=slices,
        warnings=[
            *pairs.warnings,
            *_warnings_of_runs(baseline, candidate),
            *_warnings_of_results(pairs, cases, criteria, metric, finding),
            *_warnings_of_slices(slices, finding),
        ],
    )


def _require_totals(run: EvalRun, criteria: Criteria) -> None:
    if run.may_see_results:
        return
    if criteria.by is not None:
        raise NotAllowedError("A key gets only the totals of a holdout run. Leave out `by`, or ask a person.")
    if run.record.state == "open":  # A gate after each trial would tell the other run's results one by one.
        raise NotAllowedError(f"A key cannot gate an open holdout run. Close `{run.record.id}` first.")


def _kept(run: EvalRun) -> float:
    """The share of the judged cases' attempts that have a verdict. A crash on four repeats of five is no pass."""
    if not run.record.lost_repeats:
        return 1
    trials = int(run.unguarded_trials().select(pl.len()).collect().item())
    return trials / (trials + run.record.lost_repeats)


def _compare(cases: pl.DataFrame, criteria: Criteria, *, kept: float = 1, among: int = 1) -> _Finding:
    """With `among` comparisons, each is held to that fraction of 5%, as by Bonferroni."""
    compared = cases.filter(COMPARED)
    coverage = cases.filter(JUDGED).height / cases.height * kept
    if compared.is_empty():
        return _Finding("incomplete", coverage)
    test, alpha = _test(compared), paired.ALPHA / among
    p = float(test.p(-criteria.tolerance / 100))
    verdict: Verdict = "no_difference"
    if p <= alpha:
        verdict = "worse"
    elif coverage < criteria.min_coverage or _is_mostly_edited(cases, criteria):
        verdict = "incomplete"
    elif test.mirrored().p(0) <= alpha:
        verdict = "better"
    return _Finding(verdict, coverage, test, float(test.difference), *paired.interval(test, alpha), min(1, p * among))


def _is_mostly_edited(cases: pl.DataFrame, criteria: Criteria) -> bool:
    return cases.filter(~pl.col("changed")).height / cases.height < min(_LEAST_COMPARED, criteria.min_coverage)


def _test(compared: pl.DataFrame) -> paired.Test:
    values = pl.concat([compared["before"], compared["after"]])
    if values.is_in([0.0, 1.0]).all() and compared["cluster"].is_unique().all():
        fixed, regressed = compared.select(up=(_DIFFERENCE > 0).sum(), down=(_DIFFERENCE < 0).sum()).row(0)
        return paired.McNemar(compared.height, fixed, regressed)
    imbalance = (1 / pl.col("trials_before") - 1 / pl.col("trials_after")).abs()
    clusters = compared.group_by("cluster", maintain_order=True).agg(
        sum=_DIFFERENCE.sum(), size=pl.len().cast(pl.Float64), imbalance=imbalance.sum()
    )
    sums, sizes, imbalances = (clusters[name].to_numpy() for name in ("sum", "size", "imbalance"))
    span = float(values.to_numpy().max(initial=1) - values.to_numpy().min(initial=0))
    return paired.MeanDifference(sums, sizes, span, paired.skew_allowance(imbalances, sizes, span))


def _gated(run: EvalRun, means: pl.Series) -> GatedRun:
    found = summary.totals(run.dataset, [run.record])[0]
    mean = means.to_frame().mean().item()
    return GatedRun(found.id, found.name, found.version, found.split, found.cases, found.no_result, mean)


def _regressions(candidate: EvalRun, compared: pl.DataFrame) -> list[Regression]:
    """The largest drops."""
    worst = compared.filter(_DIFFERENCE < 0).sort(_DIFFERENCE, "id").head(_MOST_REGRESSIONS)
    rows = candidate.snapshot.fetch(worst, ["input"]).select("id", "input", "before", "after").rows()
    return [Regression(id_, words.shorten(cells.plain(given), 100), *means) for id_, given, *means in rows]


def _slices(pairs: Pairs, cases: pl.DataFrame, criteria: Criteria, by: str) -> list[SliceVerdict]:
    """A case is in the slice that the candidate's version gives it. One that is gone by then is in none."""
    later = pairs.candidate.snapshot.index
    results = cases.select("id", *(name for name in cases.columns if name not in later.columns))
    parts = summary.breakdown(pairs.candidate, later.join(results, on="id").sort("id"), by)
    found = []
    for name, part in parts.items():
        one = _compare(part, criteria, among=len(parts))
        compared = one.test.cases if one.test else 0
        found.append(SliceVerdict(name, one.verdict, one.difference, one.low, one.high, one.p, compared, one.coverage))
    return sorted(found, key=lambda one: (one.p is None, one.p, one.difference, one.name))


def _warnings_of_runs(baseline: EvalRun, candidate: EvalRun) -> list[str]:
    """No warning holds a user's text, so each can go into Markdown or a log as it is."""
    old, new, warnings = baseline.record, candidate.record, []
    if old.id == new.id:
        warnings.append("The baseline and the candidate are the same run.")
    if (old.split, old.scope) != (new.split, new.scope):
        warnings.append("The runs are of different splits or slices. Only the cases that both have are compared.")
    if old.policy != new.policy or (old.metrics and new.metrics and set(old.metrics) != set(new.metrics)):
        warnings.append("The runs have different graders or metrics, which may be the cause of any difference.")
    for side, run in (("baseline", old), ("candidate", new)):
        if run.state != "closed":
            warnings.append(f"The {side} is {run.state}, so it may lack some of its trials.")
        if run.lost_repeats:
            repeats = words.count(run.lost_repeats, "repeat")
            warnings.append(f"The tool gave no verdict on {repeats} of the {side}, which lowers the coverage.")
    return warnings


def _warnings_of_results(
    pairs: Pairs, cases: pl.DataFrame, criteria: Criteria, metric: str, finding: _Finding
) -> list[str]:
    warnings = []
    if _is_mostly_edited(cases, criteria):
        warnings.append("Most cases were edited between the runs. Run the baseline again on the new version.")
    if finding.verdict in ("worse", "incomplete"):
        return warnings
    lost = pl.col("before").is_not_null() & pl.col("after").is_null() & pl.col("cluster").is_not_null()
    if cases.filter(lost).height:
        lowest = min(0, cases.select(pl.min_horizontal("before", "after").min()).item())
        at_worst = cases.with_columns(
            after=pl.when(lost).then(lowest).otherwise("after"),
            trials_after=pl.coalesce("trials_after", "trials_before"),
        )
        if _compare(at_worst, criteria).verdict == "worse":
            count = words.count(cases.filter(lost).height, "case")
            warnings.append(
                f"The candidate would be worse if its {count} without a verdict had failed. "
                "A least coverage of 1 lets no case be missing."
            )
    uneven = cases.filter(COMPARED, pl.col("trials_after") < pl.col("trials_after").max())
    if fewer := uneven.filter(pl.col("trials_after") < pl.col("trials_before")).height:
        warnings.append(f"The candidate has fewer trials of {words.count(fewer, 'case')} than of the others.")
    if metric != PASSED and criteria.metric is None and _compare(pairs.measured(PASSED), criteria).verdict == "worse":
        warnings.append("The scores are compared. By the metric `passed`, the candidate is worse.")
    return warnings


def _warnings_of_slices(slices: list[SliceVerdict], finding: _Finding) -> list[str]:
    worse = sum(one.verdict == "worse" for one in slices)
    if not worse or finding.verdict == "worse":
        return []
    return [f"{words.count(worse, 'slice is', 'slices are')} worse, though the whole is not shown to be."]
