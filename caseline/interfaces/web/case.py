"""One case: reading it, changing it, and choosing when two people or a person and a source disagree."""

import mimetypes
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import cells
from caseline.core.base.errors import ConflictError, MisspelledLabelError, SettingsError, StaleEditError
from caseline.core.model.shape import Shape
from caseline.interfaces.web import ballot_form, case_form, case_values, differences, reading, trying
from caseline.interfaces.web.case_form import NO_CONTENT, Field, Layout
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import FieldError, Visit, Visiting
from caseline.operations.cases import Edit, NewCase

router = APIRouter()


@router.get("/datasets/{key}/case")
def show_case(visit: Visiting, key: str, id: str, version: str = "") -> Response:
    details = operations.details.of_case(visit.who, key, id, version or None)
    case, parts = details.case, reading.parts(details.case["input"], details.shape)
    fields, layout = case_form.for_page(case, details.shape, operations.details.usage(visit.who, key))
    answer = reading.answer(case["expected"])
    votes = operations.queue.votes(visit.who, key, id) if visit.who.actor.has("member") else []
    conflicts = [(one.field, differences.of_conflict(one, details.shape)) for one in details.conflicts]
    return visit.show_of(
        key,
        "case.html",
        images=reading.remote_origins(parts),
        details=details,
        case=case,
        parts=parts,
        fields=fields,
        layout=layout,
        answer=answer,
        answer_line=reading.answer_line(answer, parts),
        removed_in=next((change["version"] for change in details.changes if change["change"] == "remove"), None),
        conflicts=conflicts,
        grading=reading.graded(case["grading"], parts),
        evidence=reading.listed(case["evidence_parts"]),
        metadata=cells.split(case["metadata"]),
        graders=list(dict.fromkeys(map(trying.grader_name, cells.loads(case["graders"])))),
        is_answer_unused=_is_graded_by_assertions_alone(case) and answer is not None,
        error=cells.loads(cells.split(case["metadata"]).get("error")) if case["trace_id"] else None,
        made_calls=trying.calls_field(case, details.shape),
        results=operations.details.results(visit.who, key, id),
        votes=ballot_form.shown_votes(votes, parts),
        version=version,
    )


@router.post("/datasets/{key}/case")
def save_case(visit: Visiting, key: str, id: str) -> Response:
    who, form = visit.who, visit.form
    who.actor.require("member", "change cases")
    version, layout = form.number("version"), Layout.sent(form)
    shown = case_form.fields(*operations.details.content(who, key, id, version), layout)
    typed = case_form.changed(shown, form)
    if not typed:
        return visit.go(_page_of(key, id), "Nothing was changed.")
    try:
        edit = Edit(id, if_version=version, is_required=True, **_values(visit, key, shown, typed))
        change = operations.cases.edit(who, key, [edit], form.text("note").strip() or None)
    except StaleEditError:
        return _ask_to_choose(visit, key, id, shown, typed)
    except SettingsError as error:
        return visit.refuse(_page_of(key, id), error, field=_field_at_fault(error, shown, typed))
    return visit.go(_page_of(key, id), change.describe("Saved") if change.ids else "Nothing was changed.")


@router.post("/datasets/{key}/case/try")
def try_output(visit: Visiting, key: str, id: str, version: str = "") -> dict[str, Any]:
    """It changes nothing. The case is taken with what is typed into its form."""
    form, edit = visit.form, None
    if form.text("version"):
        layout = Layout.sent(form)
        shown = case_form.fields(*operations.details.content(visit.who, key, id, form.number("version")), layout)
        edit = Edit(id, **case_values.arguments(shown, case_form.changed(shown, form), layout))
    output = trying.output_in(form)
    return trying.reply(operations.details.try_output(visit.who, key, id, output, edit, version or None))


@router.post("/datasets/{key}/case/remove")
def remove_case(visit: Visiting, key: str, id: str) -> Response:
    change = operations.cases.remove(visit.who, key, [id], seen=visit.form.number("seen"))
    its_page = Note(link=("Open it to bring it back", _page_of(key, id)))
    return visit.go(link(f"/datasets/{key}"), f"{change.describe('Removed')} Earlier versions keep it.", its_page)


@router.post("/datasets/{key}/case/restore")
def restore_case(visit: Visiting, key: str, id: str) -> Response:
    visit.who.actor.require("member", "change cases")
    try:
        change = operations.details.restore(visit.who, key, id, visit.form.number("to"), visit.form.number("seen"))
    except ConflictError as error:
        return visit.refuse(_page_of(key, id), error, typed={})
    return visit.go(_page_of(key, id), change.describe("Restored"))


@router.post("/datasets/{key}/case/evidence")
def use_evidence(visit: Visiting, key: str, id: str) -> Response:
    visit.who.actor.require("member", "change cases")
    if not visit.form.text("correct"):
        raise FieldError("correct", "Confirm that the evidence was correct. Nothing was changed.")
    if not visit.form.getlist("part"):
        raise FieldError("part", "Tick the parts to use. Nothing was changed.")
    edit = Edit(id, use_evidence=visit.form.getlist("part"), if_version=visit.form.number("seen"), is_required=True)
    return visit.go(_page_of(key, id), operations.cases.edit(visit.who, key, [edit]).describe("Saved"))


@router.post("/datasets/{key}/case/clear-evidence")
def clear_evidence(visit: Visiting, key: str, id: str) -> Response:
    operations.cases.clear_evidence(visit.who, key, [id])
    return visit.go(_page_of(key, id), "The evidence is gone from every version.")


@router.post("/datasets/{key}/case/conflicts")
def settle_conflicts(visit: Visiting, key: str, id: str) -> Response:
    taken = [value for name, value in visit.form.items() if name.startswith("take-") and value]
    change = operations.details.settle(visit.who, key, id, taken, visit.form.number("seen"))
    return visit.go(_page_of(key, id), change.describe("Saved") if change.ids else "The manual values stay.")


@router.get("/datasets/{key}/add")
def ask_for_case(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change cases")
    shape, usage = operations.details.keys_for_new_case(visit.who, key), operations.details.usage(visit.who, key)
    fields, layout = case_form.for_page(NO_CONTENT, shape, usage)
    return visit.show_of(key, "new_case.html", fields=fields, layout=layout, usual=case_form.usual_tools(shape, usage))


@router.post("/datasets/{key}/add")
def add_case(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change cases")
    shape = operations.details.keys_for_new_case(visit.who, key)
    shown = case_form.fields(NO_CONTENT, shape, Layout.sent(visit.form))
    typed = case_form.changed(shown, visit.form)
    try:
        values = _values(visit, key, shown, typed)
        _require_input(shown, values.get("input", {}), shape)
        case = NewCase(values.pop("input"), **values)
        change = operations.cases.add(visit.who, key, case, visit.form.text("note").strip() or None)
    except SettingsError as error:
        return visit.refuse(link(f"/datasets/{key}/add"), error, field=_field_at_fault(error, shown, typed))
    another = Note(link=("Add another", link(f"/datasets/{key}/add")))
    return visit.go(_page_of(key, change.ids[0]), change.describe("Added"), another)


@router.get("/images/{name}")
def show_image(visit: Visiting, name: str) -> Response:
    content = operations.details.image(visit.who, f"images/{name}")
    return Response(content, media_type=mimetypes.guess_type(name)[0] or f"image/{name.rpartition('.')[2]}")


def _is_graded_by_assertions_alone(case: Mapping[str, Any]) -> bool:
    assertions = cells.loads(cells.split(case["grading"]).get("assertions"))
    return bool(assertions) and len(cells.loads(case["graders"])) == len(assertions)


def _values(visit: Visit, key: str, shown: dict[str, Field], typed: dict[str, str]) -> dict[str, Any]:
    values = case_values.arguments(shown, typed, Layout.sent(visit.form))
    if "expected" in typed and isinstance(values["expected"], str) and not visit.form.text("new_label"):
        values["expected"] = operations.queue.meant_label(visit.who, key, values["expected"])
    return values


def _require_input(shown: Mapping[str, Field], given: Mapping[str, Any], shape: Shape) -> None:
    """Tools or options alone are no question."""
    asking = [one for one in shown.values() if one.part == "input" and one.key not in (shape.tools, shape.choices)]
    asking = asking or [one for one in shown.values() if one.part == "input"]
    if all(case_values.is_blank(given.get(one.key, "")) for one in asking):
        raise FieldError(asking[0].name, "A new case needs an input. Fill this in.")


def _field_at_fault(error: SettingsError, shown: Mapping[str, Field], typed: Mapping[str, str]) -> str:
    """The field that an operation's refusal names, or else the only one that was changed."""
    if isinstance(error, MisspelledLabelError):
        return "expected"
    subjects = {"expected": "answer", "assertions": "assertion", "failure_class": "failure class"}
    named = (name for name in typed if subjects.get(name, f"`{shown[name].key}`") in str(error))
    return next(named, next(iter(typed)) if len(typed) == 1 else "")


def _ask_to_choose(visit: Visit, key: str, case_id: str, shown: dict[str, Field], typed: dict[str, str]) -> Response:
    """The choice is sent as a new edit of the case as it is now."""
    now = operations.details.of_case(visit.who, key, case_id)
    present = case_form.fields(now.case, now.shape, Layout.sent(visit.form))
    if any(name not in present or present[name].has_rows != shown[name].has_rows for name in typed):
        problem = "Someone else has changed this case, and the form with it. It is shown as it is now."
        return visit.refuse(_page_of(key, case_id), problem, typed={})
    rows = []
    for name, field in present.items():
        was = shown[name].text if name in shown else ""
        if field.text != (mine := typed.get(name, was)) and shown.get(name, field).has_rows == field.has_rows:
            compared = differences.of_texts(field, field.text, mine)
            rows.append({"field": field, "mine": mine, "is_mine": name in typed, "was": was, "compared": compared})
    if not any(row["is_mine"] for row in rows):
        return visit.go(_page_of(key, case_id), "Someone else has just made the same change.")
    return visit.show_of(key, "choose.html", case=now.case, other=now.changes[0], rows=rows)


def _page_of(key: str, case_id: str) -> str:
    return link(f"/datasets/{key}/case", id=case_id)
