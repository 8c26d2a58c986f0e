"""Eval runs: the list with its trend, one run, and two compared."""

from collections import Counter
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Response
from fastapi import Query as Parameter

from caseline import operations
from caseline.core.base.errors import NotFoundError, SettingsError
from caseline.datasets.query import Query
from caseline.evals.gate import wording
from caseline.evals.gate.result import PASSED, Criteria
from caseline.evals.reports import RunScores, RunSummary
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.trend import Trend
from caseline.interfaces.web.visit import PageNumber, Visit, Visiting, window

router = APIRouter(prefix="/datasets/{key}")
_MOST_CONFUSIONS = 10
_MOST_DISAGREEMENTS = 200
Which = Literal["regressed", "fixed"]
_MOVED = {"regressed": pl.col("after") < pl.col("before"), "fixed": pl.col("after") > pl.col("before")}


@router.get("/runs")
def list_runs(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    runs = operations.runs.every(visit.who, key)
    return visit.show_of(key, "runs.html", runs=runs[window(page)], every=runs, trend=Trend.of(runs), page=page)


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
    disagreements = run.audit.disagreements[:_MOST_DISAGREEMENTS] if run.audit else []
    return visit.show_of(
        key,
        "run.html",
        run=run,
        problem=problem,
        trials=shown.to_dicts(),
        total=trials.height,
        cases=operations.runs.outcomes(who, run.id, [*shown["case_id"], *(one.id for one in disagreements)]),
        disagreements=disagreements,
        confusions=_commonest_confusions(run),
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
    moves = operations.runs.moves(who, before, after)
    ids = _matching(visit, after, moves.filter(_MOVED[which]), text)
    shown = ids[window(page)]
    return visit.show_of(
        key,
        "compare.html",
        gate=gate,
        sentences=wording.sentences(gate),
        counts={name: moves.filter(moved)["id"].n_unique() for name, moved in _MOVED.items()},
        results={case_id: _results(moves.filter(id=case_id)) for case_id in shown},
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
    moves = operations.runs.moves(visit.who, before, after).filter(_MOVED[which])
    return _copy(visit, after, Query(ids=tuple(_matching(visit, after, moves, text))), "all")


@router.post("/run/copy")
def copy_failures(visit: Visiting, key: str, id: str) -> Response:
    return _copy(visit, id, Query(), "failed")


@router.post("/run/audit")
def audit_run(visit: Visiting, key: str, id: str) -> Response:
    form = visit.form
    done = operations.audits.draw(visit.who, id, form.number("sample"), holdout=bool(form.text("holdout")))
    return visit.go(link(f"/datasets/{key}/run", id=id), " ".join(done.report.notices))


@router.post("/run/audit/withdraw")
def withdraw_audit(visit: Visiting, key: str, id: str) -> Response:
    operations.audits.withdraw(visit.who, id)
    return visit.go(link(f"/datasets/{key}/run", id=id), "The audit is withdrawn.")


@router.post("/run/audit/copy")
def copy_disagreements(visit: Visiting, key: str, id: str) -> Response:
    return _copy(visit, id, Query(), "disagreements")


@router.post("/run/baseline")
def mark_baseline(visit: Visiting, key: str, id: str) -> Response:
    operations.runs.mark_baseline(visit.who, key, id)
    return visit.go(link(f"/datasets/{key}/run", id=id), "This run is the baseline now.")


def _of(key: str, run: RunSummary) -> RunSummary:
    if run.dataset != key:
        raise NotFoundError(f"`{key}` has no such run.")
    return run


def _matching(visit: Visit, run_id: str, moves: pl.DataFrame, text: str) -> list[str]:
    return operations.runs.matching(visit.who, run_id, Query(ids=tuple(moves["id"].unique()), text=text))


def _results(moves: pl.DataFrame) -> dict[str, str]:
    """How one case did `before` and `after`, by each metric that moved."""
    return {
        side: ", ".join(_result(metric, mean) for metric, mean in moves.sort("metric").select("metric", side).rows())
        for side in ("before", "after")
    }


def _result(metric: str, mean: float) -> str:
    if metric != PASSED:
        return f"score {mean:.3f}"
    return {0.0: "failed", 1.0: "passed"}.get(mean, f"passed {mean:.0%} of its trials")


def _copy(visit: Visit, run_id: str, query: Query, which: Literal["failed", "all", "disagreements"]) -> Response:
    copied = operations.runs.copy(visit.who, run_id, visit.form.text("to").strip(), which, query, None)
    target = (f"Open {copied.dataset}", link(f"/datasets/{copied.dataset}")) if copied.version else None
    return visit.go(visit.back or link(), str(copied), Note(link=target))


def _commonest_confusions(run: RunSummary) -> list[tuple[tuple[str, str], int]]:
    """The pairs of an expected label and another that the model gave. A matrix of many labels hides them."""
    confusion = run.classification.confusion if isinstance(run, RunScores) and run.classification else {}
    pairs = {(wanted, said): n for wanted, row in confusion.items() for said, n in row.items() if n and said != wanted}
    return Counter(pairs).most_common(_MOST_CONFUSIONS)
