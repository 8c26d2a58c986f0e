"""Erasing cases for good, by id or by a text that they hold. A dry run always comes first."""

from urllib.parse import unquote

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from caseline import operations
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import PAGE, FieldError, Visiting
from caseline.operations.erasing import Erasure

router = APIRouter(prefix="/datasets/{key}")


@router.get("/erase")
def ask_to_erase(visit: Visiting, key: str, id: str = "") -> Response:
    """The text comes with the last form, and is never in an address, which browsers and proxies keep."""
    visit.who.actor.require("admin", "erase cases")
    text = "" if id else visit.site.notes.get(visit.session, Note()).typed.get("text", "")
    found = None
    if id or text.strip():
        found = operations.erasing.erase(visit.who, key, [id] if id else [], text=text or None, dry_run=True)
    inputs = operations.details.last_inputs(visit.who, key, list(found.ids[:PAGE])) if found else {}
    return visit.show_of(key, "erase.html", only=id, text=text, found=found, inputs=inputs)


@router.post("/erase/find")
def find_text(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("admin", "erase cases")
    if not visit.form.text("text").strip():
        raise FieldError("text", "Type the text to look for.")
    visit.site.notes[visit.session] = Note(typed={"text": visit.form.text("text").strip()})
    return RedirectResponse(link(f"/datasets/{key}/erase"), 303)


@router.post("/erase")
def erase(visit: Visiting, key: str, id: str = "") -> Response:
    form = visit.form
    visit.who.actor.require("admin", "erase cases")
    if not form.text("final"):
        raise FieldError("final", "Tick the box to confirm. Nothing was erased.")
    seen = Erasure(key, tuple(map(unquote, form.text("seen").split())), {}, (), dry_run=True)
    text, note = None if id else form.text("text"), form.text("note").strip() or None
    try:
        done = operations.erasing.erase(visit.who, key, [id] if id else [], text=text, note=note, confirmed=seen)
    except SettingsError as error:
        raise FieldError("note", str(error)) from None
    except ConflictError:
        now = operations.erasing.erase(visit.who, key, text=text, dry_run=True) if text else seen
        if set(now.ids) <= set(seen.ids):
            raise
        return visit.refuse(link(f"/datasets/{key}/erase"), "More cases hold the text now. Nothing was erased.")
    draft_with_the_text = link(f"/datasets/{key}/case", id=id) if id else link(f"/datasets/{key}/erase/find")
    remaining = Note([("warning", line) for line in done.beyond_reach], saved=draft_with_the_text)
    return visit.go(link(f"/datasets/{key}"), f"Erased {done.subject}.", remaining)
