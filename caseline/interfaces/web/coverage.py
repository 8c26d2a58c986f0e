"""What production asks that a dataset lacks, and adding it."""

from contextlib import suppress

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import AlreadyCaseError, NotFoundError
from caseline.interfaces.web.site import link
from caseline.interfaces.web.visit import Visiting

router = APIRouter(prefix="/datasets/{key}")


@router.get("/coverage")
def show_coverage(visit: Visiting, key: str, since: str = "") -> Response:
    measured, problem = None, "A member can compare this dataset with production's traces."
    if visit.who.actor.has("member"):
        try:
            measured = operations.coverage.measure(visit.who, key, since=since.strip() or None)
        except NotFoundError as error:
            problem = str(error)
    return visit.show_of(key, "coverage.html", measured=measured, problem=problem, since=since)


@router.post("/coverage")
def add_examples(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change cases")
    added = 0
    for trace_id in visit.form.getlist("trace_id"):
        with suppress(AlreadyCaseError):
            added += len(operations.cases.add_trace(visit.who, key, trace_id, "From a gap in the coverage.").ids)
    back = visit.back or link(f"/datasets/{key}/coverage")
    return visit.go(back, f"Added {words.count(added, 'pending case')}.")
