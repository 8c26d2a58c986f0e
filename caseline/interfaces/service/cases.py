"""Routes that read and change cases."""

from dataclasses import asdict
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from pydantic import Field

from caseline import operations
from caseline.core.model.case import Case
from caseline.datasets import listing
from caseline.datasets.query import Query
from caseline.interfaces.service import replies
from caseline.interfaces.service.common import Body, Paged, Version, Where, Who, reply
from caseline.interfaces.service.replies import Items
from caseline.operations.cases import Change, Edit, NewCase

router = APIRouter(prefix="/datasets/{key}", tags=["cases"])


class CaseBody(Body):
    """A new case."""

    input: dict[str, Any]
    expected: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    failure_class: str | None = None
    grading: dict[str, Any] = Field(default_factory=dict)
    id: str | None = None
    note: str | None = None


class EditBody(Body):
    """Only the fields that are sent change, and of `input`, `metadata` and `grading` only the keys that are sent."""

    input: dict[str, Any] = Field(default_factory=dict)
    expected: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    failure_class: str | None = None
    grading: dict[str, Any] = Field(default_factory=dict)
    use_evidence: list[str] = Field(default_factory=list)
    """The parts of the evidence to confirm: `answer`, `tools`, `calls`, `passages` or `context`."""
    if_version: int | None = None
    """The case's `version` as you read it. If someone has changed the case since, the reply is 409."""
    note: str | None = None


class TraceBody(Body):
    """The trace or span to add."""

    trace_id: str
    span_id: str | None = None
    failure_class: str | None = None
    source: str | None = None
    """The name of one of the dataset's trace sources. Default: try each."""
    note: str | None = None


@router.get("/cases", response_model=Items[Case])
def list_cases(
    who: Who,
    page: Paged,
    key: str,
    version: Version = None,
    split: str | None = None,
    pending: Annotated[bool | None, Parameter(description="Only pending cases, or only the others.")] = None,
    failure_class: str | None = None,
    text: str | None = None,
    slice: str | None = None,
    where: Where = (),
) -> Response:
    """List cases, newest first. A key sees no holdout case."""
    query = Query(
        version=version,
        split=split,
        pending=pending is True,
        not_pending=pending is False,
        failure_class=failure_class,
        text=text,
        slice=slice,
        where=where,
    )
    found = operations.cases.browse(who, key, query, page.offset, page.limit)
    return page.of_rows(found.rows, found.total)


@router.get("/cases/{id:path}", response_model=Case)
def show_case(who: Who, key: str, id: str, version: Version = None) -> Response:
    """Show one case. To a key, a holdout case does not exist."""
    return reply(msgspec.Raw(listing.json_lines(operations.cases.show(who, key, id, version))[0]))


@router.post("/cases", response_model=replies.Changed)
def add_case(who: Who, key: str, body: CaseBody) -> Response:
    """Add a case. An image is a data URI or a URL, which is never fetched."""
    case = NewCase(body.input, body.expected, body.metadata, body.failure_class, body.id, body.grading)
    return _changed(operations.cases.add(who, key, case, body.note))


@router.patch("/cases/{id:path}", response_model=replies.Changed)
def edit_case(who: Who, key: str, id: str, body: EditBody) -> Response:
    """Change a case, or confirm parts of its evidence."""
    fields = {name: getattr(body, name) for name in body.model_fields_set - {"note"}}
    return _changed(operations.cases.edit(who, key, [Edit(id, is_required=True, **fields)], body.note))


@router.delete("/cases/{id:path}", response_model=replies.Changed)
def remove_case(who: Who, key: str, id: str, note: str | None = None) -> Response:
    """Remove a case. Earlier versions keep it."""
    return _changed(operations.cases.remove(who, key, [id], note))


@router.post("/traces", response_model=replies.TraceAdded)
def add_trace(who: Who, key: str, body: TraceBody) -> Response:
    """Add a trace or span from the dataset's own trace sources."""
    added = operations.cases.add_trace(who, key, **body.model_dump())
    return _changed(added, message=str(added))


def _changed(change: Change, **more: str) -> Response:
    return reply({"id": next(iter(change.ids), None), **asdict(change), **more})
