"""Routes of eval runs. A run's `id` may be its name, which may hold slashes."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from pydantic import Field, StrictBool

from caseline import operations
from caseline.core.model.case import Case
from caseline.datasets.query import Query
from caseline.evals import copying
from caseline.evals.gate.result import MIN_COVERAGE, Criteria, Gate
from caseline.evals.reports import RunDiff, RunScores, RunTotals
from caseline.evals.trial import Trial
from caseline.interfaces.service import replies
from caseline.interfaces.service.common import Body, Paged, Version, Where, Who, reply
from caseline.interfaces.service.replies import Items

router = APIRouter(tags=["runs"])
By = Annotated[str | None, Parameter(description="A metadata key, `label`, `failure_class`, `source` or `slice`.")]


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
    judge: str | None = Field(None, max_length=255)
    """The model that grades the answers, if one does. The gate compares no runs that name different judges."""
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
    scores: dict[str, float] | None = Field(None, max_length=100)
    """Each metric's own score."""
    provider: str | None = None
    prompt: str | None = None
    """The prompt's label or template."""
    latency_ms: float | None = None
    cost: float | None = None


class BaselineBody(Body):
    """The run to compare later ones with."""

    run: str
    """Its id or name."""


class TrialsBody(Body):
    """Trials that are recorded together."""

    trials: list[TrialBody] = Field(max_length=10_000, fail_fast=True)
    errors: dict[str, str] = Field({}, max_length=10_000)
    """The attempts that got no verdict, as in an outage: an id of your choice for each, with its case's id."""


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


@router.get("/datasets/{key}/runs", response_model=Items[RunTotals])
def list_runs(who: Who, page: Paged, key: str) -> Response:
    """List a dataset's runs with their totals, newest first."""
    return page.of_list(operations.runs.every(who, key))


@router.get("/datasets/{key}/looks", response_model=Items[replies.Look])
def list_looks(who: Who, page: Paged, key: str) -> Response:
    """List the looks at a dataset's holdout, newest first."""
    return page.of_list(operations.runs.looks(who, key).to_dicts())


@router.get("/datasets/{key}/baseline", response_model=RunTotals)
def show_baseline(who: Who, key: str) -> Response:
    """Show the run that is a dataset's baseline."""
    return reply(operations.runs.baseline(who, key))


@router.put("/datasets/{key}/baseline", response_model=RunTotals)
def mark_baseline(who: Who, key: str, body: BaselineBody) -> Response:
    """Mark a run as a dataset's baseline."""
    return reply(operations.runs.mark_baseline(who, key, body.run))


@router.delete("/datasets/{key}/baseline", response_model=replies.NoBaseline)
def clear_baseline(who: Who, key: str) -> Response:
    """Leave a dataset without a baseline."""
    operations.runs.clear_baseline(who, key)
    return reply({"baseline": None})


@router.get("/datasets/{key}/runs/plan", response_model=replies.RunPlan)
def plan_run(
    who: Who, key: str, split: str | None = None, version: Version = None, slice: str | None = None, where: Where = ()
) -> Response:
    """Count the cases that a run would take, and list their ids unless it is a holdout run. It spends no look."""
    query = Query(version=version, split=split, slice=slice, where=where)
    return reply(operations.runs.plan(who, key, query).describe())


@router.post("/datasets/{key}/runs", response_model=replies.OpenedRun)
def start_run(who: Who, key: str, body: RunBody) -> Response:
    """Open a run, which pins a version and a split. A holdout run counts as one look."""
    query = Query(version=body.version, split=body.split, slice=body.slice, where=body.where)
    run = operations.runs.start(who, key, query, body.id, body.name, body.metrics, body.judge)
    return reply(run.describe(who.actor))


@router.get("/runs/{id:path}/cases", response_model=Items[Case])
def list_run_cases(who: Who, page: Paged, id: str) -> Response:
    """List a run's cases. A holdout run serves them only while it is open, and to no other key."""
    return page.of_rows(*operations.runs.serve(who, id, page.offset, page.limit))


@router.post("/runs/{id:path}/trials", response_model=replies.Recorded)
def record_trials(who: Who, id: str, body: TrialsBody) -> Response:
    """Record trials, all or none."""
    trials = [Trial(**dict(trial)) for trial in body.trials]
    return reply({"recorded": operations.runs.record(who, id, trials, body.errors)})


@router.get("/runs/{id:path}/trials", response_model=Items[replies.StoredTrial])
def list_trials(who: Who, page: Paged, id: str) -> Response:
    """List a run's trials. A key gets none of a holdout run."""
    return page.of_frame(operations.runs.trials(who, id))


@router.post("/runs/{id:path}/close", response_model=RunScores | RunTotals)
def close_run(who: Who, id: str) -> Response:
    """Close a run, and show its scores."""
    return reply(operations.runs.close(who, id))


@router.get("/runs/{id:path}/diff", response_model=RunDiff)
def diff_runs(who: Who, id: str, before: str) -> Response:
    """List the cases that were fixed or regressed since the run `before`."""
    return reply(operations.runs.diff(who, before, id))


@router.get(
    "/runs/{id:path}/gate",
    response_model=Gate,
    responses={200: {"content": {"text/markdown": {"schema": {"type": "string"}}}}},
)
def gate_run(
    who: Who,
    id: str,
    baseline: Annotated[str | None, Parameter(description="A run. Default: the dataset's baseline.")] = None,
    tolerance: Annotated[float, Parameter(description="The drop to accept, in points of 100.")] = 0,
    min_coverage: Annotated[float, Parameter(description="The share of cases that need a verdict.")] = MIN_COVERAGE,
    metric: Annotated[str | None, Parameter(description="`passed`, `score` or one metric's name.")] = None,
    by: By = None,
    dataset: Annotated[str | None, Parameter(description="The dataset in which to look for names.")] = None,
    markdown: Annotated[bool, Parameter(description="Reply with Markdown, and the header `Caseline-Verdict`.")] = False,
) -> Response:
    """Test whether a run is really worse than a baseline. The status is 200 whatever the `verdict`."""
    found = operations.runs.gate(who, baseline, id, Criteria(tolerance, min_coverage, metric, by), dataset)
    if markdown:
        return Response(found.markdown(), media_type="text/markdown", headers={"Caseline-Verdict": found.verdict})
    return reply(found)


@router.post("/runs/{id:path}/copy", response_model=replies.CasesCopied)
def copy_cases(who: Who, id: str, body: CopyBody) -> Response:
    """Copy cases of a run into another dataset."""
    query = Query(failure_class=body.failure_class, text=body.text, slice=body.slice, where=body.where)
    copied = operations.runs.copy(who, id, body.to, body.cases, query, body.limit)
    return reply({**asdict(copied), "message": str(copied)})


@router.get("/runs/{id:path}", response_model=RunScores | RunTotals)  # Last, since it matches the paths of the others.
def show_run(who: Who, id: str, by: By = None) -> Response:
    """Show a run's scores. Here and elsewhere `id` may be a name. Of a holdout run, a key gets only the totals."""
    return reply(operations.runs.show(who, id, by))
