"""A dataset's checks with their findings, and its card."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from caseline import operations
from caseline.core.base.errors import ConflictError
from caseline.interfaces.web import library
from caseline.interfaces.web.site import link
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
    shown = window(page) if check else slice(_AT_A_GLANCE)
    return visit.show_of(key, "checks.html", checked=checked, problem=problem, only=check, shown=shown, page=page)


@router.post("/split")
def improve_split(visit: Visiting, key: str) -> Response:
    report = operations.datasets.improve_split(visit.who, key, visit.form.text("option"))
    note = library.written(visit, key).include(report)
    return visit.go(link(f"/datasets/{key}/checks"), "Saved.", note)


@router.get("/card")
def show_card(visit: Visiting, key: str) -> Response:
    return HTMLResponse(operations.checks.built_card(visit.who, key), headers={"Content-Security-Policy": _CARD_POLICY})
