"""Eval runs, from their plan to their scores and the gate. Wherever a run is taken, its name does as well as its id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import ConflictError
from caseline.core.base.report import Report
from caseline.datasets import listing
from caseline.datasets.query import Query
from caseline.datasets.splits.record import until_settled
from caseline.evals import contract, copying, importing, naming, summary
from caseline.evals import results as readers
from caseline.evals.audits import judge_cases
from caseline.evals.audits.audit import Audit
from caseline.evals.gate.result import Criteria, Gate
from caseline.evals.reports import RunDiff, RunScores, RunSummary, RunTotals
from caseline.evals.runs import EvalRun, RunCases, open_run
from caseline.evals.trial import Trial
from caseline.evals.trials import FIELDS
from caseline.operations.caller import Caller, in_checkout, operation
from caseline.store.ledger import Ledger, RunRecord

Name = Annotated[str, msgspec.Meta(max_length=255)]
Most = Annotated[int, msgspec.Meta(ge=1)]


@dataclass(frozen=True)
class RunPlan:
    """The cases that a run would take."""

    version: int
    split: str
    cases: int
    ids: list[str] | None
    """None for a holdout run."""


@dataclass(frozen=True)
class Look:
    """One use of the holdout. An export has no `run`."""

    time: datetime
    author: str
    run: str | None


@dataclass(frozen=True)
class ImportedResults:
    """The runs that a file of results made, and what was left out."""

    runs: list[RunTotals]
    report: Report


@operation()
def plan(caller: Caller, key: str, query: Query) -> RunPlan:
    """Count the cases that a run would take, and list their ids unless it is a holdout run. It spends no look."""
    chosen = _chosen(caller, key, query)
    ids = None if chosen.holdout else chosen.index["id"].to_list()
    return RunPlan(chosen.snapshot.version, chosen.split, chosen.index.height, ids)


@operation("member", "open a run", writes=True, for_ci=True)
def start(
    caller: Caller,
    key: str,
    query: Query,
    run_id: str | None = None,
    name: Name | None = None,
    metrics: Annotated[Sequence[Name], msgspec.Meta(max_length=100)] = (),
    judge: Name | None = None,
) -> RunTotals:
    """Open a run, which pins a version and a split. A holdout run counts as one look."""

    def attempt() -> RunRecord:
        chosen = _chosen(caller, key, query)
        return open_run(chosen, caller.actor, run_id=run_id, name=name, metrics=metrics, judge=judge)

    return summary.totals(caller.project.dataset(key), [until_settled(attempt)], caller.actor)[0]


@operation()
def serve(caller: Caller, run_id: str, offset: int = 0, limit: int | None = None) -> tuple[pl.DataFrame, int]:
    """List a run's cases. A holdout run serves them only while it is open, and to no other key.

    Some of a run's cases, and how many it has.
    """
    run = _run(caller, run_id)
    return run.serve(offset, limit), run.index.height


@operation("member", "record trials", writes=True, for_ci=True)
def record(caller: Caller, run_id: str, trials: Sequence[Trial], errors: Mapping[str, str] | None = None) -> int:
    """Record trials, all or none, and count the new ones."""
    return _run(caller, run_id).add(trials, errors)


@operation("member", "close a run", writes=True, for_ci=True)
def close(caller: Caller, run_id: str) -> RunScores | RunSummary:
    """Close a run, and give its scores."""
    run = _run(caller, run_id)
    run.close()
    return summary.describe(run)


@operation("member", "import results", writes=True, for_ci=True)
def import_results(
    caller: Caller, key: str, file: Attachment, version: str | None = None, name: Name | None = None
) -> ImportedResults:
    """Make an eval run of each provider's results, pinned to the version that was exported.

    A plain table names no export, and is pinned to `version` or the newest.
    """
    dataset = caller.project.dataset(key)
    runs, report = importing.import_results(dataset, file, caller.actor, version=version, name=name)
    return ImportedResults(summary.totals(dataset, runs, caller.actor), report)


@in_checkout
def import_file(
    caller: Caller, key: str, path: Path, version: str | None = None, name: str | None = None
) -> ImportedResults:
    """Import one of the caller's own files. A plain table is of the locked version, unless another is given."""
    from caseline.operations import locks  # It imports every step.

    file, report = caller.attach(path), Report()
    is_locked = version is None and locks.is_locked(caller.project, key)
    if is_locked and readers.is_table(file, caller.project.settings.limits):
        choice = locks.choose(caller, key, None)
        version, report = str(choice.version), choice.report
    imported = import_results(caller, key, file, version, name)
    report.include(imported.report)
    return replace(imported, report=report)


@operation()
def every(caller: Caller, key: str) -> list[RunTotals]:
    """A dataset's runs with their totals, newest first."""
    return summary.totals(caller.project.dataset(key), Ledger(caller.project.store).runs(key), caller.actor)


@operation()
def looks(caller: Caller, key: str) -> list[Look]:
    """List the looks at a dataset's holdout, newest first."""
    return [Look(*row) for row in Ledger(caller.project.store).looks(caller.project.dataset(key).key).rows()]


@operation()
def show(caller: Caller, run_id: str, by: str | None = None) -> RunScores | RunSummary:
    """Give a run's scores. Of a holdout run, an API key gets only the totals."""
    return summary.describe(_run(caller, run_id), by)


@operation()
def trials(caller: Caller, run_id: str) -> pl.DataFrame:
    """List a run's trials. An API key gets none of a holdout run.

    In the order in which they were recorded. `answer`, `predicted`, `scores` and `prompt` are JSON text.
    """
    found = _run(caller, run_id).trials().select(*FIELDS)
    return found.with_columns(prompt=cells.encode(pl.col("prompt"))).collect()


@operation()
def diff(caller: Caller, before: str, after: str) -> RunDiff:
    """List the cases that were fixed or regressed between two runs."""
    return summary.diff(*_pair(caller, before, after))


@operation()
def gate(caller: Caller, baseline: str | None, candidate: str, criteria: Criteria, key: str | None = None) -> Gate:
    """Test whether a run is really worse than a baseline.

    Without a `baseline`, the one that the candidate's dataset has marked. `key` is where to look for names.
    """
    from caseline.evals.gate.deciding import decide  # SciPy is slow to import.

    before, after = _pair(caller, baseline, candidate, key)
    is_newest = naming.means_newest(after.record, candidate)
    is_stale = is_newest and Ledger(caller.project.store).is_followed_by_repeat(after.record)
    return decide(before, after, criteria, is_stale=is_stale)


@in_checkout
def gate_files(caller: Caller, baseline: Path, candidate: Path, criteria: Criteria) -> Gate:
    """Test whether one file of results is really worse than another of the same export. It needs no store."""
    from caseline.evals.gate import files

    return files.compare(caller.attach(baseline), caller.attach(candidate), criteria, caller.project.settings.limits)


@operation()
def moves(caller: Caller, before: str, after: str) -> pl.DataFrame:
    """The cases that the gate counts as risen or fallen: a row with `id`, `metric`, `before` and `after` for each."""
    from caseline.evals.gate import deciding

    return deciding.moves(*_pair(caller, before, after))


@operation()
def baseline(caller: Caller, key: str) -> RunTotals:
    """Show the run that is a dataset's baseline."""
    dataset = caller.project.dataset(key)
    return summary.totals(dataset, [naming.baseline(Ledger(caller.project.store).runs(key), key)], caller.actor)[0]


@operation("member", "mark a baseline", writes=True)
def mark_baseline(caller: Caller, key: str, run_id: str) -> RunTotals:
    """Mark a run as the one that the gate compares later runs with."""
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
    """Leave a dataset without a baseline."""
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


@operation("member", "copy cases", writes=True, edits_settings=True)
def copy(
    caller: Caller, run_id: str, to: str, which: copying.Which, query: Query, limit: Most | None = None
) -> copying.Copied:
    """Copy an eval run's failed cases, or others, into another dataset.

    The `disagreements` of its audit become cases for the judge, with the reviewers' verdicts as their answers.
    """
    if which == "disagreements":
        return judge_cases.copy(Audit(_run(caller, run_id)), to, query, limit)
    return copying.copy(_run(caller, run_id), to, which, query, limit)


@operation()
def contract_samples(caller: Caller, key: str, version: str | None = None) -> pl.DataFrame:
    """Up to three cases of train or val, on which to try a function before a whole run."""
    return contract.samples(caller.snapshot(key, version))


@in_checkout
def check_contract(
    caller: Caller, key: str, function: contract.Function, metric: contract.Metric | None, version: str | None = None
) -> dict[str, str | None]:
    """Try the caller's own code on the contract samples. Returns what broke on each, or None."""
    return contract.check(contract_samples(caller, key, version), function, metric)


def _chosen(caller: Caller, key: str, query: Query) -> RunCases:
    return RunCases.of(caller.snapshot(key, query.version), query, caller.actor)


def _run(caller: Caller, run_id: str) -> EvalRun:
    return EvalRun(caller.project, run_id, caller.actor)


def _pair(caller: Caller, before: str | None, after: str, key: str | None = None) -> tuple[EvalRun, EvalRun]:
    key = None if key is None else caller.project.dataset(key).key
    first, second = naming.find_pair(Ledger(caller.project.store).runs(), before, after, key)
    return EvalRun(caller.project, first, caller.actor), EvalRun(caller.project, second, caller.actor)
