"""Compares paired cases by one metric, and asks what the comparison could have missed."""

from dataclasses import dataclass, replace

import polars as pl

from caseline.evals.gate import paired
from caseline.evals.gate.pairing import COMPARED, DIFFERENCE
from caseline.evals.gate.result import Cause, Criteria, Verdict


@dataclass(frozen=True)
class Comparison:
    """The comparison of some cases by one metric. Without a case to compare, there is no test."""

    verdict: Verdict
    coverage: float
    cause: Cause | None = None
    test: paired.Test | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def compare(cases: pl.DataFrame, criteria: Criteria, *, kept: float = 1, among: int = 1) -> Comparison:
    """Test some of the rows of `Pairs.measured`.

    `kept` is the share of the repeats that have a verdict. With `among` comparisons, each is held to that fraction of
    5%, as by Bonferroni.
    """
    compared = cases.filter(COMPARED)
    coverage = compared.height / cases.height * kept
    if compared.is_empty():
        return Comparison("incomplete", coverage, "coverage")
    test, alpha, margin = _test(compared), paired.ALPHA / among, -criteria.tolerance / 100
    p = float(test.p(margin))
    low, high = paired.interval(test, alpha)
    tested = Comparison("no_difference", coverage, None, test, float(test.difference), low, high, min(1, p * among))
    if p <= alpha:
        return replace(tested, verdict="worse")
    if coverage < criteria.min_coverage:
        return replace(tested, verdict="incomplete", cause="coverage")
    if _missing_results_could_be_worse(cases, margin):
        return replace(tested, verdict="incomplete", cause="missing")
    if test.mirrored().p(0) <= alpha:
        return replace(tested, verdict="better")
    if compared.filter(DIFFERENCE < 0).height and _could_never_be_worse(compared, margin, alpha):
        return replace(tested, verdict="incomplete", cause="too_few")
    return tested


def _test(compared: pl.DataFrame) -> paired.Test:
    values = pl.concat([compared["before"], compared["after"]])
    if values.is_in([0.0, 1.0]).all() and compared["cluster"].is_unique().all():
        fixed, regressed = compared.select(up=(DIFFERENCE > 0).sum(), down=(DIFFERENCE < 0).sum()).row(0)
        return paired.McNemar(compared.height, fixed, regressed)
    imbalance = (1 / pl.col("trials_before") - 1 / pl.col("trials_after")).abs()
    clusters = compared.group_by("cluster", maintain_order=True).agg(
        sum=DIFFERENCE.sum(), size=pl.len().cast(pl.Float64), imbalance=imbalance.sum()
    )
    sums, sizes, imbalances = (clusters[name].to_numpy() for name in ("sum", "size", "imbalance"))
    lowest, highest = _bounds(compared)
    span = highest - lowest
    return paired.MeanDifference(sums, sizes, span, paired.skew_allowance(imbalances, sizes, span))


def _bounds(cases: pl.DataFrame) -> tuple[float, float]:
    """The worst and the best result: 0 and 1, unless some lie beyond."""
    values = pl.concat([cases["before"], cases["after"]]).drop_nulls().to_numpy()
    return float(values.min(initial=0)), float(values.max(initial=1))


def _could_never_be_worse(compared: pl.DataFrame, margin: float, alpha: float) -> bool:
    """Whether even a candidate that fails everything would pass, though it drops by more than the tolerance."""
    lowest, _ = _bounds(compared)
    total_failure = _test(compared.with_columns(after=pl.lit(lowest)))
    return bool(total_failure.difference < margin and total_failure.p(margin) > alpha)


def _missing_results_could_be_worse(cases: pl.DataFrame, margin: float) -> bool:
    """Whether the candidate is worse if each result that it lacks is the worst, and each of the baseline's the best.

    The baseline has no result for a case as it is after an edit. Cases that the candidate did not take, as when they
    were removed on purpose, count only in the coverage.
    """
    taken = cases.filter(pl.col("cluster").is_not_null()).with_columns(
        pl.when(~pl.col("changed")).then(name).alias(name) for name in ("before", "trials_before")
    )
    if not taken.filter((_lost_trials("before", "after") > 0) | (_lost_trials("after", "before") > 0)).height:
        return False
    lowest, highest = _bounds(cases)
    completed = taken.with_columns(*_completed("before", "after", highest), *_completed("after", "before", lowest))
    return bool(_test(completed).p(margin) <= paired.ALPHA)


def _lost_trials(side: str, other: str) -> pl.Expr:
    """How many trials a case lacks: its errors, or else those that it is short of both the other run and its own."""
    trials = pl.col(f"trials_{side}").fill_null(0).cast(pl.Int64)
    usual = pl.min_horizontal(trials.max(), pl.col(f"trials_{other}").cast(pl.Int64)).clip(lower_bound=1)
    return pl.max_horizontal(pl.col(f"errors_{side}"), usual - trials, 0)


def _completed(side: str, other: str, value: float) -> tuple[pl.Expr, pl.Expr]:
    """A side's mean and its number of trials, if each trial that it lacks had this value."""
    trials, lost = pl.col(f"trials_{side}").fill_null(0), _lost_trials(side, other)
    mean = (pl.col(side).fill_null(0) * trials + value * lost) / (trials + lost)
    return mean.round(12).alias(side), (trials + lost).alias(f"trials_{side}")
