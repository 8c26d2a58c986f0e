"""A dataset's cases, what can be done to many at once, and adding a trace."""

from difflib import get_close_matches
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from fastapi.responses import RedirectResponse

from caseline import operations
from caseline.core.base.errors import AlreadyCaseError, ConflictError, NotFoundError, SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.web import reading
from caseline.interfaces.web.paging import past_the_end
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import PAGE, FieldError, PageNumber, Visiting, beside, own_address
from caseline.operations.cases import Edit

router = APIRouter(prefix="/datasets/{key}")


@router.get("")
def list_cases(
    visit: Visiting,
    key: str,
    version: str = "",
    text: str = "",
    split: str = "",
    state: Literal["", "pending", "ready", "conflict"] = "",
    failure_class: str = "",
    slice: str = "",
    where: Annotated[tuple[str, ...], Parameter()] = (),
    page: PageNumber = 1,
) -> Response:
    who, conditions = visit.who, tuple(filter(None, map(str.strip, where)))
    summary = operations.datasets.summary_of(who, key)
    shown_version = operations.history.resolve(who, key, version) if version else summary.version
    listing, problem = None, None
    try:
        query = Query(
            version=version or None,
            text=text,
            split=split or None,
            pending=state == "pending",
            not_pending=state == "ready",
            failure_class=failure_class,
            slice=slice or None,
            where=conditions,
        )
        listing = operations.browsing.search(who, key, query, (page - 1) * PAGE, PAGE, in_conflict=state == "conflict")
    except (SettingsError, NotFoundError, ConflictError) as error:  # The filters stay on the page, to be put right.
        problem = str(error)
    if listing and (earlier := past_the_end(visit, page, listing.total)):
        return earlier
    return visit.show_of(
        key,
        "cases.html",
        summary=summary,
        found=listing,
        cases=[(case, reading.expectation(case, listing.shape)) for case in listing.cases] if listing else [],
        problem=problem,
        errors=operations.builds.standing(who, key).errors,
        version=version,
        shown_version=shown_version,
        chosen={"text": text, "split": split, "state": state, "failure_class": failure_class, "slice": slice},
        conditions=conditions,
        page=page,
    )


@router.post("/cases")
def change_cases(visit: Visiting, key: str) -> Response:
    who, form = visit.who, visit.form
    who.actor.require("member", "change cases")
    ids, action = list(dict.fromkeys(form.getlist("only") or form.getlist("id"))), form.text("action")
    if not ids:
        raise SettingsError("Select some cases first.")
    note = Note()
    if action == "remove":
        done = operations.cases.remove(who, key, ids, seen=form.number("seen")).describe("Removed")
        note.link = ("See the change, or undo it", link(f"/datasets/{key}/versions"))
    elif action == "classify":
        edits = [Edit(case_id, failure_class=form.text("failure_class") or None) for case_id in ids]
        done = operations.cases.edit(who, key, edits, seen=form.number("seen")).describe()
    elif action == "queue":
        done = str(
            operations.queue.add(who, key, Query(ids=tuple(ids)), holdout=bool(form.text("holdout")), again=True)
        )
        note.link = ("Open the queue", link(f"/datasets/{key}/queue"))
    elif action == "copy":
        to = form.text("to").strip()
        if not to:
            raise FieldError("to", "Name the dataset to copy to.")
        if to not in who.project.files() and form.text("new") != to:
            return RedirectResponse(link(f"/datasets/{key}/copy", to=to, id=ids, back=visit.back), 303)
        with beside("to"):
            copied = operations.cases.copy(who, key, ids, to)
        done, note.link = str(copied), (f"Open {copied.dataset}", link(f"/datasets/{copied.dataset}"))
    else:
        raise SettingsError("Choose what to do with the cases.")
    return visit.go(own_address(form.text("back")) or visit.back or link(f"/datasets/{key}"), done, note)


@router.get("/copy")
def ask_to_make_dataset(
    visit: Visiting, key: str, to: str = "", id: Annotated[tuple[str, ...], Parameter()] = (), back: str = ""
) -> Response:
    """A slip in a key would otherwise make a dataset."""
    visit.who.actor.require("member", "copy cases")
    alike = get_close_matches(to.lower(), [other for other in visit.who.project.files() if other != key], 3)
    back = own_address(back) or link(f"/datasets/{key}")
    return visit.show_of(key, "copy.html", to=to, ids=id, alike=alike, back=back)


@router.get("/labels")
def list_labels(visit: Visiting, key: str) -> dict[str, list[str]]:
    return {"labels": operations.queue.labels(visit.who, key)}


@router.get("/freshness")
def show_freshness(visit: Visiting, key: str) -> dict[str, str]:
    return {"state": operations.builds.freshness(visit.who, key)}


@router.post("/build")
def build_now(visit: Visiting, key: str) -> Response:
    report = operations.builds.catch_up(visit.who, key)
    return visit.go(visit.back or link(f"/datasets/{key}"), None if report.errors else "Built.", Note().include(report))


@router.get("/traces")
def ask_for_trace(visit: Visiting, key: str) -> Response:
    return visit.show_of(key, "traces.html")


@router.post("/traces")
def add_trace(visit: Visiting, key: str) -> Response:
    form = visit.form
    choices = {name: form.text(name).strip() or None for name in ("span_id", "failure_class", "source")}
    try:
        added = operations.cases.add_trace(visit.who, key, form.text("trace_id").strip(), **choices)
    except AlreadyCaseError as error:
        its_page = ("Open the case", link(f"/datasets/{key}/case", id=error.case_id))
        return visit.go(link(f"/datasets/{key}/traces"), note=Note([("notice", str(error))], link=its_page))
    return visit.go(link(f"/datasets/{key}/case", id=added.ids[0]), str(added))
