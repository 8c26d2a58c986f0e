"""Routes of eval runs."""

from dataclasses import asdict
from typing import Any

import polars as pl
from fastapi import APIRouter, Response
from pydantic import Field, StrictBool

from caseline.dataset import listing
from caseline.evals import copying, summary, trials
from caseline.evals.runs import Plan, open_run
from caseline.evals.trial import Trial
from caseline.service.common import Body, Paged, Version, Who, reply
from caseline.store.ledger import Ledger

router = APIRouter(tags=["runs"])


class RunBody(Body):
    split: str | None = None
    """train, val, test, dev or holdout, or for a person all. Default: the set to report on."""
    version: int | str | None = None
    name: str | None = Field(None, max_length=255)
    metrics: list[str] = Field([], max_length=100)
    id: str | None = None
    """An id of your own choice. Opening it again gives the same run and spends no second look."""


class TrialBody(Body):
    case_id: str
    answer: Any = None
    passed: StrictBool
    score: float | None = None
    predicted: Any = None
    trace_id: str | None = None
    id: str | None = None
    """A trial that is sent again with the same id is stored once."""


class TrialsBody(Body):
    trials: list[TrialBody] = Field(max_length=10_000, fail_fast=True)


class CopyBody(Body):
    to: str
    """The key of an existing or new dataset."""
    cases: copying.Which = "failed"
    failure_class: str | None = None
    text: str | None = None
    limit: int | None = Field(None, ge=1, le=copying.MOST_CASES)


@router.get("/datasets/{key}/runs")
def list_runs(who: Who, page: Paged, key: str) -> Response:
    """List a dataset's runs with their totals, newest first."""
    return page.of_list(summary.totals(who.project.dataset(key), Ledger(who.project.store).runs(key)))


@router.get("/datasets/{key}/looks")
def list_looks(who: Who, page: Paged, key: str) -> Response:
    """List the looks at a dataset's holdout, newest first."""
    return page.of_list(Ledger(who.project.store).looks(who.project.dataset(key).key).to_dicts())


@router.get("/datasets/{key}/runs/plan")
def plan_run(who: Who, key: str, split: str | None = None, version: Version = None) -> Response:
    """Count the cases that a run would take, and list their ids unless it is a holdout run. It spends no look."""
    return reply(Plan.of(who.snapshot(key, version), split, who.actor).describe())


@router.post("/datasets/{key}/runs")
def start_run(who: Who, key: str, body: RunBody) -> Response:
    """Open a run, which pins a version and a split. A holdout run counts as one look."""
    plan = Plan.of(who.snapshot(key, body.version), body.split, who.actor)
    return reply(open_run(plan, who.actor, run_id=body.id, name=body.name, metrics=body.metrics).describe())


@router.get("/runs/{id}")
def show_run(who: Who, id: str) -> Response:
    """Show a run's scores. Of a holdout run, a key gets only the totals."""
    return reply(summary.describe(who.run(id)))


@router.get("/runs/{id}/cases")
def list_run_cases(who: Who, page: Paged, id: str) -> Response:
    """List a run's cases. A holdout run serves them only while it is open, and to no other key."""
    run = who.run(id)
    return page.of_rows(run.serve(page.offset, page.limit), run.record.cases)


@router.post("/runs/{id}/trials")
def record_trials(who: Who, id: str, body: TrialsBody) -> Response:
    """Record trials, all or none."""
    return reply({"recorded": who.run(id).add([Trial(**dict(trial)) for trial in body.trials])})


@router.get("/runs/{id}/trials")
def list_trials(who: Who, page: Paged, id: str) -> Response:
    """List a run's trials. A key gets none of a holdout run."""
    found = who.run(id).trials().select(*trials.FIELDS)
    return page.of_rows(found.slice(page.offset, page.limit).collect(), found.select(pl.len()).collect().item())


@router.post("/runs/{id}/close")
def close_run(who: Who, id: str) -> Response:
    """Close a run, and show its scores."""
    (run := who.run(id)).close()
    return reply(summary.describe(run))


@router.get("/runs/{id}/diff")
def diff_runs(who: Who, id: str, before: str) -> Response:
    """List the cases that were fixed or regressed since the run `before`."""
    return reply(summary.diff(who.run(before), who.run(id)))


@router.post("/runs/{id}/copy")
def copy_cases(who: Who, id: str, body: CopyBody) -> Response:
    """Copy cases of a run into another dataset."""
    wanted = listing.Filter(failure_class=body.failure_class, text=body.text)
    copied = copying.copy(who.run(id), body.to, body.cases, wanted, body.limit)
    return reply({**asdict(copied), "message": str(copied)})
