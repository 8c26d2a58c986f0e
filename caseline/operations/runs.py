"""Eval runs, from their plan to their scores and the gate. Wherever a run is taken, its name does as well as its id."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import ConflictError
from caseline.core.base.report import Report
from caseline.datasets import listing
from caseline.datasets.query import Query
from caseline.datasets.splits.record import until_settled
from caseline.evals import contract, copying, importing, naming, summary
from caseline.evals.gate.result import Criteria, Gate
from caseline.evals.reports import RunDiff, RunTotals
from caseline.evals.runs import EvalRun, Plan, open_run
from caseline.evals.trial import Trial
from caseline.evals.trials import FIELDS
from caseline.operations.caller import Caller, operation
from caseline.store.ledger import Ledger, RunRecord


@operation()
def plan(caller: Caller, key: str, query: Query) -> Plan:
    return Plan.of(caller.snapshot(key, query.version), query, caller.actor)


@operation("member", "open a run", writes=True)
def start(
    caller: Caller,
    key: str,
    query: Query,
    run_id: str | None,
    name: str | None,
    metrics: Sequence[str],
    judge: str | None = None,
) -> RunRecord:
    def attempt() -> RunRecord:
        return open_run(plan(caller, key, query), caller.actor, run_id=run_id, name=name, metrics=metrics, judge=judge)

    return until_settled(attempt)


@operation()
def serve(caller: Caller, run_id: str, offset: int = 0, limit: int | None = None) -> tuple[pl.DataFrame, int]:
    """Some of a run's cases, and how many it has."""
    run = _run(caller, run_id)
    return run.serve(offset, limit), run.index.height


@operation("member", "record trials", writes=True)
def record(caller: Caller, run_id: str, trials: Sequence[Trial], errors: Mapping[str, str] | None = None) -> int:
    return _run(caller, run_id).add(trials, errors)


@operation("member", "close a run", writes=True)
def close(caller: Caller, run_id: str) -> RunTotals:
    run = _run(caller, run_id)
    run.close()
    return summary.describe(run)


@operation("member", "import results", writes=True)
def import_results(
    caller: Caller, key: str, path: Path, version: str | None = None, name: str | None = None
) -> tuple[list[RunTotals], Report]:
    """A run for each provider and prompt in the file."""
    dataset = caller.project.dataset(key)
    runs, report = importing.import_results(dataset, path, caller.actor, version=version, name=name)
    return summary.totals(dataset, runs, caller.actor), report


@operation()
def every(caller: Caller, key: str) -> list[RunTotals]:
    """A dataset's runs with their totals, newest first."""
    return summary.totals(caller.project.dataset(key), Ledger(caller.project.store).runs(key), caller.actor)


@operation()
def looks(caller: Caller, key: str) -> pl.DataFrame:
    return Ledger(caller.project.store).looks(caller.project.dataset(key).key)


@operation()
def show(caller: Caller, run_id: str, by: str | None = None) -> RunTotals:
    """`RunScores`, unless an API key asks of a holdout run."""
    return summary.describe(_run(caller, run_id), by)


@operation()
def trials(caller: Caller, run_id: str) -> pl.DataFrame:
    """In the order in which they were recorded. `answer`, `predicted`, `scores` and `prompt` are JSON text."""
    found = _run(caller, run_id).trials().select(*FIELDS)
    return found.with_columns(prompt=cells.encode(pl.col("prompt"))).collect()


@operation()
def diff(caller: Caller, before: str, after: str) -> RunDiff:
    return summary.diff(*_pair(caller, before, after))


@operation()
def gate(caller: Caller, baseline: str | None, candidate: str, criteria: Criteria, key: str | None = None) -> Gate:
    """Without a `baseline`, the one that the candidate's dataset has marked. `key` is where to look for names."""
    from caseline.evals.gate.deciding import decide  # SciPy is slow to import.

    before, after = _pair(caller, baseline, candidate, key)
    is_newest = naming.means_newest(after.record, candidate)
    is_stale = is_newest and Ledger(caller.project.store).is_followed_by_repeat(after.record)
    return decide(before, after, criteria, is_stale=is_stale)


@operation()
def moves(caller: Caller, before: str, after: str) -> pl.DataFrame:
    """The cases that the gate counts as risen or fallen: a row with `id`, `metric`, `before` and `after` for each."""
    from caseline.evals.gate import deciding

    return deciding.moves(*_pair(caller, before, after))


@operation()
def baseline(caller: Caller, key: str) -> RunTotals:
    dataset = caller.project.dataset(key)
    return summary.totals(dataset, [naming.baseline(Ledger(caller.project.store).runs(key), key)], caller.actor)[0]


@operation("member", "mark a baseline", writes=True)
def mark_baseline(caller: Caller, key: str, run_id: str) -> RunTotals:
    dataset, ledger = caller.project.dataset(key), Ledger(caller.project.store)
    [run] = summary.totals(dataset, [naming.find(ledger.runs(key), run_id, key)], caller.actor)
    if run.state == "open":
        raise ConflictError(f"Run `{run.id}` is open, so its results may still change. Close it first.")
    if not run.trials:
        raise ConflictError(f"Run `{run.id}` has no results to compare with. Choose another.")
    if not run.baseline:
        ledger.mark_baseline(key, run.id, caller.actor)
    return replace(run, baseline=True)


@operation("member", "clear a baseline", writes=True)
def clear_baseline(caller: Caller, key: str) -> None:
    ledger = Ledger(caller.project.store)
    if any(run.baseline for run in ledger.runs(caller.project.dataset(key).key)):
        ledger.mark_baseline(key, None, caller.actor)


@operation()
def inputs(caller: Caller, before: str, after: str, case_ids: Sequence[str]) -> dict[str, str]:
    """The later inputs of some cases, to show beside the difference of two runs."""
    _, run = _pair(caller, before, after)
    cases = run.snapshot.fetch(run.results().filter(pl.col("id").is_in(case_ids)), ["input"])
    return dict(cases.select("id", "input").rows())


@operation()
def matching(caller: Caller, run_id: str, query: Query) -> list[str]:
    """The ids of a run's cases that pass a query's filters."""
    run = _run(caller, run_id)
    return listing.matching(run.snapshot, run.results(), query, caller.actor)["id"].sort().to_list()


@operation()
def outcomes(caller: Caller, run_id: str, case_ids: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By id, the `input` and `expected` that some cases had in a run, and the `answer` of their worst trial."""
    run = _run(caller, run_id)
    cases = run.snapshot.fetch(run.results().filter(pl.col("id").is_in(case_ids)), ["input", "expected"])
    trials = run.trials().filter(pl.col("case_id").is_in(case_ids)).sort("passed", "seq").collect()
    worst = trials.unique("case_id", keep="first").select("answer", id="case_id")
    found = cases.select("id", "input", "expected").join(worst, on="id", how="left")
    return {row["id"]: row for row in found.to_dicts()}


@operation("member", "copy cases", writes=True)
def copy(caller: Caller, run_id: str, to: str, which: copying.Which, query: Query, limit: int | None) -> copying.Copied:
    return copying.copy(_run(caller, run_id), to, which, query, limit)


@operation()
def check_contract(
    caller: Caller, key: str, function: contract.Function, metric: contract.Metric | None, version: str | None = None
) -> dict[str, str | None]:
    return contract.check(caller.snapshot(key, version), function, metric)


def _run(caller: Caller, run_id: str) -> EvalRun:
    return EvalRun(caller.project, run_id, caller.actor)


def _pair(caller: Caller, before: str | None, after: str, key: str | None = None) -> tuple[EvalRun, EvalRun]:
    key = None if key is None else caller.project.dataset(key).key
    first, second = naming.find_pair(Ledger(caller.project.store).runs(), before, after, key)
    return EvalRun(caller.project, first, caller.actor), EvalRun(caller.project, second, caller.actor)
