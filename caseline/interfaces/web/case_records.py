"""The page with each case's record over the runs."""

from fastapi import APIRouter, Response

from caseline import operations
from caseline.datasets.case_records import State
from caseline.datasets.query import Query
from caseline.interfaces.web.site import link
from caseline.interfaces.web.visit import PAGE, PageNumber, Visiting

router = APIRouter(prefix="/datasets/{key}")


@router.get("/records")
def list_records(visit: Visiting, key: str, state: State | None = None, page: PageNumber = 1) -> Response:
    records, total, counts = operations.case_records.every(visit.who, key, Query(), state, (page - 1) * PAGE, PAGE)
    return visit.show_of(
        key,
        "case_records.html",
        records=records.to_dicts(),
        inputs=operations.case_records.inputs(visit.who, key, Query(ids=tuple(records["id"]))),
        counts=counts,
        state=state,
        total=total,
        page=page,
    )


@router.post("/records/queue")
def queue_cases_in_state(visit: Visiting, key: str) -> Response:
    queued = operations.queue.add(visit.who, key, Query(where=(f"case.state={visit.form.text('state')}",)))
    return visit.go(link(f"/datasets/{key}/queue"), str(queued))
