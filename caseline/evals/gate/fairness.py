"""Tells whether two runs were graded alike. If not, a difference between them says nothing about the candidate."""

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError
from caseline.core.model import grader_columns
from caseline.core.model.case import Case
from caseline.core.model.graders import grade
from caseline.core.settings.grading import Policy
from caseline.datasets import listing
from caseline.datasets.snapshot import Snapshot
from caseline.evals import summary
from caseline.evals.gate.pairing import Pairs
from caseline.evals.gate.result import PASSED, SCORE, Cause
from caseline.evals.runs import EvalRun


def difference_in_grading(pairs: Pairs, compared: pl.Series, metric: str | None) -> Cause | None:
    """What differs in the grading of the cases with the ids in `compared`, if anything does."""
    old, new = pairs.baseline.record, pairs.candidate.record
    named = None if metric in (None, PASSED, SCORE) else metric
    if _policies_differ(pairs, compared) or _options_differ(pairs, named):
        return "graders"
    if named is None and _metrics_differ(pairs, compared):
        return "graders"
    return "judge" if _neither_holds_the_other(old.judges, new.judges) else None


def _neither_holds_the_other(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """A run that has more cases, or fewer errors, may name more than the other without grading any case differently."""
    return not (set(first) <= set(second) or set(second) <= set(first))


def _policies_differ(pairs: Pairs, compared: pl.Series) -> bool:
    """Whether the settings that the runs pinned give some case other graders."""
    old, new = pairs.baseline.record.policy, pairs.candidate.record.policy
    if old == new:
        return False
    snapshot = pairs.candidate.snapshot
    index = pairs.candidate.index.filter(pl.col("id").is_in(compared.implode()))
    cases = snapshot.fetch(index, ["input", "expected", "grading"])
    before, after = (
        grader_columns.as_json(grader_columns.listed(cases, snapshot.shape, policy)) for policy in (old, new)
    )
    affected = cases["id"].filter(before != after)
    if affected.is_empty():
        return False
    if old.as_settings() != new.as_settings():
        return True
    # No one changed a setting, so the default did. That matters only if it would change a verdict.
    return _changes_a_verdict(pairs.baseline, new, affected) or _changes_a_verdict(pairs.candidate, old, affected)


def _changes_a_verdict(run: EvalRun, policy: Policy, ids: pl.Series) -> bool:
    """Whether one of the run's answers to these cases would get another verdict, or none, under another policy."""
    index = run.index.filter(pl.col("id").is_in(ids.implode()))
    other = Snapshot(run.dataset, run.record.version, run.snapshot.history, policy)
    as_run, otherwise = (_by_id(snapshot, index) for snapshot in (run.snapshot, other))
    trials = run.unguarded_trials().filter(pl.col("case_id").is_in(ids.implode())).select("case_id", "answer").collect()
    try:
        return any(
            grade(as_run[case_id], cells.loads(answer)) != grade(otherwise[case_id], cells.loads(answer))
            for case_id, answer in trials.unique().rows()
        )
    except CaselineError:
        return True


def _by_id(snapshot: Snapshot, index: pl.DataFrame) -> dict[str, Case]:
    return {case.id: case for case in listing.as_cases(listing.read(snapshot, index))}


def _options_differ(pairs: Pairs, metric: str | None) -> bool:
    """Whether one tool applied a grader with another threshold or other options."""
    old, new = pairs.baseline.record, pairs.candidate.record
    names = old.grader_options.keys() & new.grader_options.keys() if old.tool == new.tool else set()
    return any(
        _neither_holds_the_other(old.grader_options[name], new.grader_options[name])
        for name in names
        if metric is None or metric.startswith(name)
    )


def _metrics_differ(pairs: Pairs, compared: pl.Series) -> bool:
    """Whether the runs name other metrics. Each tool has its own names for the same graders."""
    old, new = pairs.baseline.record, pairs.candidate.record
    if old.tool != new.tool or not (old.metrics and new.metrics):
        return False
    if old.tool is None:
        return set(old.metrics) != set(new.metrics)
    return _scored_metrics(pairs.baseline, compared) != _scored_metrics(pairs.candidate, compared)


def _scored_metrics(run: EvalRun, ids: pl.Series) -> set[str]:
    trials = run.unguarded_trials().filter(pl.col("case_id").is_in(ids.implode())).select("scores").unique().collect()
    return set(summary.metric_means(trials["scores"]))
