"""Eval runs: the list with its trend, one run, and two compared."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Response
from fastapi import Query as Parameter

from caseline import operations
from caseline.base.errors import NotFoundError, SettingsError
from caseline.dataset.query import Query
from caseline.evals.gate import wording
from caseline.evals.gate.result import Criteria
from caseline.evals.reports import RunTotals
from caseline.web.site import Note, link
from caseline.web.visit import PageNumber, Visit, Visiting, window

router = APIRouter(prefix="/datasets/{key}")
_IN_THE_TREND = 30
Which = Literal["regressed", "fixed"]


@router.get("/runs")
def list_runs(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    runs = operations.runs.every(visit.who, key)
    trend = [run for run in runs if run.interval][:_IN_THE_TREND][::-1]
    return visit.show_of(key, "runs.html", runs=runs[window(page)], every=runs, trend=trend, page=page)


@router.get("/run")
def show_run(
    visit: Visiting, key: str, id: str, by: str = "", result: Literal["", "failed", "passed"] = "", page: PageNumber = 1
) -> Response:
    who, problem = visit.who, None
    try:
        run = _of(key, operations.runs.show(who, id, by.strip() or None))
    except SettingsError as error:
        run, problem = _of(key, operations.runs.show(who, id)), str(error)
    trials = operations.runs.trials(who, run.id).sort("passed", maintain_order=True)
    if result:
        trials = trials.filter(pl.col("passed") == (result == "passed"))
    shown = trials[window(page)]
    return visit.show_of(
        key,
        "run.html",
        run=run,
        problem=problem,
        trials=shown.to_dicts(),
        total=trials.height,
        cases=operations.runs.outcomes(who, run.id, shown["case_id"].to_list()),
        chosen={"by": by, "result": result},
        page=page,
    )


@router.get("/compare")
def compare_runs(
    visit: Visiting,
    key: str,
    before: str,
    after: str,
    which: Which = "regressed",
    text: str = "",
    tolerance: Annotated[float, Parameter(ge=0, le=100)] = 0,
    page: PageNumber = 1,
) -> Response:
    who = visit.who
    gate = operations.runs.gate(who, before, after, Criteria(tolerance), key)
    before, after = gate.baseline.id, gate.candidate.id
    ids = _filtered(visit, before, after, which, text)
    shown = ids[window(page)]
    return visit.show_of(
        key,
        "compare.html",
        gate=gate,
        sentences=wording.sentences(gate),
        diff=operations.runs.diff(who, before, after),
        ids=shown,
        total=len(ids),
        old=operations.runs.outcomes(who, before, shown),
        new=operations.runs.outcomes(who, after, shown),
        chosen={"which": which, "text": text, "tolerance": f"{tolerance:g}"},
        page=page,
    )


@router.post("/compare")
def copy_compared(
    visit: Visiting, key: str, before: str, after: str, which: Which = "regressed", text: str = ""
) -> Response:
    visit.who.actor.require("member", "copy cases")
    return _copy(visit, after, Query(ids=tuple(_filtered(visit, before, after, which, text))), "all")


@router.post("/run/copy")
def copy_failures(visit: Visiting, key: str, id: str) -> Response:
    return _copy(visit, id, Query(), "failed")


@router.post("/run/baseline")
def mark_baseline(visit: Visiting, key: str, id: str) -> Response:
    operations.runs.mark_baseline(visit.who, key, id)
    return visit.go(link(f"/datasets/{key}/run", id=id), "This run is the baseline now.")


def _of(key: str, run: RunTotals) -> RunTotals:
    if run.dataset != key:
        raise NotFoundError(f"`{key}` has no such run.")
    return run


def _filtered(visit: Visit, before: str, after: str, which: Which, text: str) -> list[str]:
    ids = getattr(operations.runs.diff(visit.who, before, after), which)
    return operations.runs.matching(visit.who, after, Query(ids=tuple(ids), text=text))


def _copy(visit: Visit, run_id: str, query: Query, which: Literal["failed", "all"]) -> Response:
    copied = operations.runs.copy(visit.who, run_id, visit.form.text("to").strip(), which, query, None)
    target = (f"Open {copied.dataset}", link(f"/datasets/{copied.dataset}")) if copied.version else None
    return visit.go(visit.back or link(), str(copied), Note(link=target))
