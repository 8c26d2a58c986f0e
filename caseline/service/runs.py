"""Routes of eval runs."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field, StrictBool

from caseline import operations
from caseline.dataset.query import Query
from caseline.evals import copying
from caseline.evals.trial import Trial
from caseline.service.common import Body, Paged, Version, Where, Who, reply

router = APIRouter(tags=["runs"])


class RunBody(Body):
    """A new eval run."""

    split: str | None = None
    """train, val, test, dev or holdout, or for a person all. Default: the set to report on."""
    version: int | str | None = None
    slice: str | None = None
    where: tuple[str, ...] = ()
    """Conditions such as `language=de`."""
    name: str | None = Field(None, max_length=255)
    metrics: list[str] = Field([], max_length=100)
    id: str | None = None
    """An id of your own choice. Opening it again gives the same run and spends no second look."""


class TrialBody(Body):
    """One attempt at one case."""

    case_id: str
    answer: Any = None
    passed: StrictBool
    score: float | None = None
    predicted: Any = None
    trace_id: str | None = None
    id: str | None = None
    """A trial that is sent again with the same id is stored once."""


class TrialsBody(Body):
    """Trials that are recorded together."""

    trials: list[TrialBody] = Field(max_length=10_000, fail_fast=True)


class CopyBody(Body):
    """Which cases to copy, and where to."""

    to: str
    """The key of an existing or new dataset."""
    cases: copying.Which = "failed"
    failure_class: str | None = None
    text: str | None = None
    slice: str | None = None
    where: tuple[str, ...] = ()
    """Conditions such as `language=de`."""
    limit: int | None = Field(None, ge=1, le=copying.MOST_CASES)


@router.get("/datasets/{key}/runs")
def list_runs(who: Who, page: Paged, key: str) -> Response:
    """List a dataset's runs with their totals, newest first."""
    return page.of_list(operations.runs.every(who, key))


@router.get("/datasets/{key}/looks")
def list_looks(who: Who, page: Paged, key: str) -> Response:
    """List the looks at a dataset's holdout, newest first."""
    return page.of_list(operations.runs.looks(who, key).to_dicts())


@router.get("/datasets/{key}/runs/plan")
def plan_run(
    who: Who, key: str, split: str | None = None, version: Version = None, slice: str | None = None, where: Where = ()
) -> Response:
    """Count the cases that a run would take, and list their ids unless it is a holdout run. It spends no look."""
    query = Query(version=version, split=split, slice=slice, where=where)
    return reply(operations.runs.plan(who, key, query).describe())


@router.post("/datasets/{key}/runs")
def start_run(who: Who, key: str, body: RunBody) -> Response:
    """Open a run, which pins a version and a split. A holdout run counts as one look."""
    query = Query(version=body.version, split=body.split, slice=body.slice, where=body.where)
    return reply(operations.runs.start(who, key, query, body.id, body.name, body.metrics).describe(who.actor))


@router.get("/runs/{id}")
def show_run(who: Who, id: str) -> Response:
    """Show a run's scores. Of a holdout run, a key gets only the totals."""
    return reply(operations.runs.show(who, id))


@router.get("/runs/{id}/cases")
def list_run_cases(who: Who, page: Paged, id: str) -> Response:
    """List a run's cases. A holdout run serves them only while it is open, and to no other key."""
    return page.of_rows(*operations.runs.serve(who, id, page.offset, page.limit))


@router.post("/runs/{id}/trials")
def record_trials(who: Who, id: str, body: TrialsBody) -> Response:
    """Record trials, all or none."""
    return reply({"recorded": operations.runs.record(who, id, [Trial(**dict(trial)) for trial in body.trials])})


@router.get("/runs/{id}/trials")
def list_trials(who: Who, page: Paged, id: str) -> Response:
    """List a run's trials. A key gets none of a holdout run."""
    return page.of_frame(operations.runs.trials(who, id))


@router.post("/runs/{id}/close")
def close_run(who: Who, id: str) -> Response:
    """Close a run, and show its scores."""
    return reply(operations.runs.close(who, id))


@router.get("/runs/{id}/diff")
def diff_runs(who: Who, id: str, before: str) -> Response:
    """List the cases that were fixed or regressed since the run `before`."""
    return reply(operations.runs.diff(who, before, id))


@router.post("/runs/{id}/copy")
def copy_cases(who: Who, id: str, body: CopyBody) -> Response:
    """Copy cases of a run into another dataset."""
    query = Query(failure_class=body.failure_class, text=body.text, slice=body.slice, where=body.where)
    copied = operations.runs.copy(who, id, body.to, body.cases, query, body.limit)
    return reply({**asdict(copied), "message": str(copied)})
