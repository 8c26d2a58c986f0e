"""A system's failure modes, and making a class of a group of comments."""

from fastapi import APIRouter, Response

from caseline import operations
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import PageNumber, Visiting, window

router = APIRouter(prefix="/datasets/{key}")


@router.get("/failures")
def show_failures(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    summary = operations.failures.summarize(visit.who, key)
    return visit.show_of(key, "failures.html", summary=summary, groups=summary.groups[window(page)], page=page)


@router.post("/failures")
def assign_class(visit: Visiting, key: str) -> Response:
    change = operations.failures.assign(visit.who, key, visit.form.text("failure_class"), visit.form.getlist("id"))
    note = Note([("notice", "`caseline.yaml` has the classes on the server. Commit that file.")])
    return visit.go(link(f"/datasets/{key}/failures"), change.describe("Classed"), note)
