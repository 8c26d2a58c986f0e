"""A dataset's checks with their findings, and its card."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from caseline import operations
from caseline.core.base.errors import ConflictError
from caseline.interfaces.web import library
from caseline.interfaces.web.paging import past_the_end
from caseline.interfaces.web.site import Note, link, stamp
from caseline.interfaces.web.visit import PageNumber, Visiting, window

router = APIRouter(prefix="/datasets/{key}")
_AT_A_GLANCE = 5
_CARD_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; form-action 'none'"
)


@router.get("/checks")
def show_checks(visit: Visiting, key: str, check: str = "", page: PageNumber = 1) -> Response:
    """All checks with their first findings, or one with all of its own."""
    checked, problem = None, None
    try:
        checked = operations.checks.check(visit.who, key, None, every=True, only=check or None)
    except ConflictError as error:
        problem = str(error)
    findings = checked.findings if checked else {}
    if check in findings and (earlier := past_the_end(visit, page, len(findings[check].examples))):
        return earlier
    return visit.show_of(
        key,
        "checks.html",
        checked=checked,
        problem=problem,
        only=check,
        shown=window(page) if check else slice(_AT_A_GLANCE),
        sides={name: _sides(name, finding.examples) for name, finding in findings.items()},
        page=page,
    )


@router.post("/checks/resolve")
def remove_one_side(visit: Visiting, key: str) -> Response:
    """Remove one case of every leak that a check has listed, on all of its pages."""
    form = visit.form
    visit.who.actor.require("member", "change cases")
    name, seen = form.text("subject"), form.number("seen")
    checked = operations.checks.check(visit.who, key, None, every=True, only=name)
    ids = _sides(name, checked.findings[name].examples).get(form.text("side")) if name in checked.findings else None
    if not ids or stamp(ids) != form.text(f"was.{form.text('side')}"):
        raise ConflictError("Nothing was removed, as the findings have changed since you looked. Look again.")
    change = operations.cases.remove(visit.who, key, ids, f"Resolved the {name.replace('_', ' ')} check.", seen)
    undoing = Note(link=("See the change, or undo it", link(f"/datasets/{key}/versions")))
    return visit.go(visit.back or link(f"/datasets/{key}/checks"), change.describe("Removed"), undoing)


@router.post("/split")
def improve_split(visit: Visiting, key: str) -> Response:
    report = operations.datasets.improve_split(visit.who, key, visit.form.text("option"))
    note = library.written(visit, key).include(report)
    return visit.go(link(f"/datasets/{key}/checks"), "Saved.", note)


@router.get("/card")
def show_card(visit: Visiting, key: str) -> Response:
    return HTMLResponse(operations.checks.built_card(visit.who, key), headers={"Content-Security-Policy": _CARD_POLICY})


def _sides(check: str, examples: list[dict[str, Any]]) -> dict[str, list[str]]:
    """The ids on either side of a check's leaks: the `case` that judges a model, and the `match` that tunes it."""
    sides = ("case",) if check == "held_out" else ("match", "case") if examples and "match" in examples[0] else ()
    return {side: sorted({example[side] for example in examples}) for side in sides if examples}
