"""One case: reading it, changing it, and choosing when two people or a person and a source disagree."""

import mimetypes
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import cells
from caseline.core.base.errors import SettingsError, StaleEditError
from caseline.datasets.query import Query
from caseline.interfaces.web import case_form, reading
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import Visit, Visiting
from caseline.operations.cases import Edit, NewCase

router = APIRouter()
_OTHERS = 50
_NO_CONTENT = dict.fromkeys(("input", "expected", "grading", "failure_class"))


@router.get("/datasets/{key}/case")
def show_case(visit: Visiting, key: str, id: str, version: str = "") -> Response:
    details = operations.details.of_case(visit.who, key, id, version or None)
    case, parts = details.case, reading.parts(details.case["input"], details.shape)
    return visit.show_of(
        key,
        "case.html",
        images=reading.remote_origins(parts),
        details=details,
        case=case,
        parts=parts,
        fields=case_form.fields(case, details.shape, _other_inputs(visit, key, case)),
        grading=reading.listed(case["grading"]),
        evidence=reading.listed(case["evidence_parts"]),
        metadata=cells.split(case["metadata"]),
        results=operations.details.results(visit.who, key, id),
        votes=operations.queue.votes(visit.who, key, id) if visit.who.actor.has("member") else [],
        version=version,
    )


@router.post("/datasets/{key}/case")
def save_case(visit: Visiting, key: str, id: str) -> Response:
    who, form = visit.who, visit.form
    who.actor.require("member", "change cases")
    version = form.number("version")
    case, shape = operations.details.content(who, key, id, version)
    shown = case_form.fields(case, shape, _other_inputs(visit, key, case))
    typed = case_form.changed(shown, form)
    if not typed:
        return visit.go(_page_of(key, id), "Nothing was changed.")
    try:
        edit = Edit(id, if_version=version, is_required=True, **_values(visit, key, shown, typed))
        change = operations.cases.edit(who, key, [edit], form.text("note").strip() or None)
    except StaleEditError:
        return _ask_to_choose(visit, key, id, shown, typed)
    except SettingsError as error:
        return visit.refuse(_page_of(key, id), error)
    return visit.go(_page_of(key, id), change.describe("Saved"))


@router.post("/datasets/{key}/case/remove")
def remove_case(visit: Visiting, key: str, id: str) -> Response:
    change = operations.cases.remove(visit.who, key, [id], seen=visit.form.number("seen"))
    return visit.go(link(f"/datasets/{key}"), f"{change.describe('Removed')} Earlier versions keep it.")


@router.post("/datasets/{key}/case/evidence")
def use_evidence(visit: Visiting, key: str, id: str) -> Response:
    visit.who.actor.require("member", "change cases")
    if not visit.form.text("correct"):
        raise SettingsError("Confirm that the evidence was correct. Nothing was changed.")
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
    shape = operations.details.keys_for_new_case(visit.who, key)
    fields = case_form.fields(_NO_CONTENT, shape, _other_inputs(visit, key, _NO_CONTENT))
    return visit.show_of(key, "new_case.html", fields=fields, shape=shape)


@router.post("/datasets/{key}/add")
def add_case(visit: Visiting, key: str) -> Response:
    shape = operations.details.keys_for_new_case(visit.who, key)
    shown = case_form.fields(_NO_CONTENT, shape, _other_inputs(visit, key, _NO_CONTENT))
    values = _values(visit, key, shown, case_form.changed(shown, visit.form))
    case = NewCase(values.pop("input", {}), **values)
    change = operations.cases.add(visit.who, key, case, visit.form.text("note").strip() or None)
    another = Note(link=("Add another", link(f"/datasets/{key}/add")))
    return visit.go(_page_of(key, change.ids[0]), change.describe("Added"), another)


@router.get("/images/{name}")
def show_image(visit: Visiting, name: str) -> Response:
    content = operations.details.image(visit.who, f"images/{name}")
    return Response(content, media_type=mimetypes.guess_type(name)[0] or f"image/{name.rpartition('.')[2]}")


def _other_inputs(visit: Visit, key: str, case: Mapping[str, Any]) -> list[str]:
    """The inputs of the newest cases, if this one has an empty field, whose kind only they can show."""
    own = cells.split(case["input"])
    if own and '""' not in own.values():
        return []
    return operations.cases.browse(visit.who, key, Query(), 0, _OTHERS).rows["input"].to_list()


def _values(visit: Visit, key: str, shown: dict[str, case_form.Field], typed: dict[str, str]) -> dict[str, Any]:
    values = case_form.values(shown, typed)
    if isinstance(values.get("expected"), str) and not visit.form.text("new_label"):
        values["expected"] = operations.queue.meant_label(visit.who, key, values["expected"])
    return values


def _ask_to_choose(
    visit: Visit, key: str, case_id: str, shown: dict[str, case_form.Field], typed: dict[str, str]
) -> Response:
    """The choice is sent as a new edit of the case as it is now."""
    now = operations.details.of_case(visit.who, key, case_id)
    present = case_form.fields(now.case, now.shape)
    rows = [
        {"field": field, "mine": typed.get(name, shown[name].text), "is_mine": name in typed, "was": shown[name].text}
        for name, field in present.items()
        if field.text != typed.get(name, shown[name].text)
    ]
    if not rows:
        return visit.go(_page_of(key, case_id), "Someone else has just made the same change.")
    return visit.show_of(key, "choose.html", case=now.case, other=now.changes[0], rows=rows)


def _page_of(key: str, case_id: str) -> str:
    return link(f"/datasets/{key}/case", id=case_id)
