"""Eval runs, from their plan to their scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from caseline.base.report import Report
from caseline.dataset.query import Query
from caseline.evals import contract, copying, importing, summary
from caseline.evals.runs import EvalRun, Plan, open_run
from caseline.evals.trial import Trial
from caseline.evals.trials import FIELDS
from caseline.operations.caller import Caller, operation
from caseline.store.ledger import Ledger, RunRecord


@operation()
def plan(caller: Caller, key: str, query: Query) -> Plan:
    return Plan.of(caller.snapshot(key, query.version), query, caller.actor)


@operation("member", "open a run")
def start(
    caller: Caller, key: str, query: Query, run_id: str | None, name: str | None, metrics: Sequence[str]
) -> RunRecord:
    return open_run(plan(caller, key, query), caller.actor, run_id=run_id, name=name, metrics=metrics)


@operation()
def serve(caller: Caller, run_id: str, offset: int = 0, limit: int | None = None) -> tuple[pl.DataFrame, int]:
    """Some of a run's cases, and how many it has."""
    run = _run(caller, run_id)
    return run.serve(offset, limit), run.record.cases


@operation("member", "record trials")
def record(caller: Caller, run_id: str, trials: Sequence[Trial]) -> int:
    return _run(caller, run_id).add(trials)


@operation("member", "close a run")
def close(caller: Caller, run_id: str) -> dict[str, Any]:
    run = _run(caller, run_id)
    run.close()
    return summary.describe(run)


@operation("member", "import results")
def import_results(
    caller: Caller, key: str, path: Path, version: str | None = None, name: str | None = None
) -> tuple[dict[str, Any], Report]:
    dataset = caller.project.dataset(key)
    run, report = importing.import_results(dataset, path, caller.actor, version=version, name=name)
    return summary.totals(dataset, [run], caller.actor)[0], report


@operation()
def every(caller: Caller, key: str) -> list[dict[str, Any]]:
    """A dataset's runs with their totals, newest first."""
    return summary.totals(caller.project.dataset(key), Ledger(caller.project.store).runs(key), caller.actor)


@operation()
def looks(caller: Caller, key: str) -> pl.DataFrame:
    return Ledger(caller.project.store).looks(caller.project.dataset(key).key)


@operation()
def show(caller: Caller, run_id: str) -> dict[str, Any]:
    return summary.describe(_run(caller, run_id))


@operation()
def trials(caller: Caller, run_id: str) -> pl.DataFrame:
    """In the order in which they were recorded."""
    return _run(caller, run_id).trials().select(*FIELDS).collect()


@operation()
def diff(caller: Caller, before: str, after: str) -> dict[str, Any]:
    return summary.diff(_run(caller, before), _run(caller, after))


@operation()
def inputs(caller: Caller, run_id: str, case_ids: Sequence[str]) -> dict[str, str]:
    """The inputs of some of a run's cases, to show beside its results."""
    run = _run(caller, run_id)
    cases = run.snapshot.fetch(run.results().filter(pl.col("id").is_in(case_ids)), ["input"])
    return dict(cases.select("id", "input").rows())


@operation("member", "copy cases")
def copy(caller: Caller, run_id: str, to: str, which: copying.Which, query: Query, limit: int | None) -> copying.Copied:
    return copying.copy(_run(caller, run_id), to, which, query, limit)


@operation()
def check_contract(
    caller: Caller, key: str, function: contract.Function, metric: contract.Metric | None, version: str | None = None
) -> dict[str, str | None]:
    return contract.check(caller.snapshot(key, version), function, metric)


def _run(caller: Caller, run_id: str) -> EvalRun:
    return EvalRun(caller.project, run_id, caller.actor)
