"""The reviewer's screen: one case at a time. These are the only pages of the role `reviewer`."""

import mimetypes
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from caseline import operations
from caseline.core.base import cells, hashing
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.interfaces.web import case_form, reading
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import Visit, Visiting
from caseline.operations.queue import LABELLING, Ballot, Task

router = APIRouter(prefix="/review")


@router.get("")
def list_queues(visit: Visiting) -> Response:
    return visit.show("queues.html", queues=operations.queue.waiting(visit.who))


@router.get("/{key}")
def show_task(visit: Visiting, key: str) -> Response:
    desk = operations.queue.desk(visit.who, key)
    task = desk.task
    if task is None:
        return visit.show_of(key, "no_task.html", desk=desk)
    parts = reading.parts(cells.dumps(task.input), desk.shape)
    options = [option for part in parts for option in part.options]
    return visit.show_of(
        key,
        "audit_task.html" if task.audit else "task.html",
        images=reading.remote_origins(parts),
        image_home=link(f"/review/{key}"),
        desk=desk,
        task=task,
        parts=parts,
        grading=reading.listed(cells.dumps(task.grading)),
        evidence=reading.listed(cells.dumps(task.evidence_parts)),
        choices=[letter for letter, _ in options] or task.labels,
        present=_answer_field(task).text,
        editable=_editable_parts(task),
    )


@router.post("/{key}/next")
def take_next(visit: Visiting, key: str) -> Response:
    operations.queue.take_next(visit.who, key, skipped=bool(visit.form.text("skipped")))
    return RedirectResponse(link(f"/review/{key}"), 303)


@router.post("/{key}/vote")
def vote(visit: Visiting, key: str) -> Response:
    form = visit.form
    visit.who.actor.require("reviewer", "review cases")
    if form.text("verdict") == "right" and form.text("evidence"):
        raise SettingsError("This vote says both right and wrong. Choose one.")
    ballot = Ballot(
        form.text("id"),
        answer=form.text("pick") or _typed_answer(visit, key),
        evidence=form.text("verdict") or form.text("evidence") or None,
        failure_class=form.text("failure_class") or None,
        comment=form.text("comment"),
        version=form.number("version"),
        new_label=bool(form.text("new_label")),
        calls=_typed_part(visit, "calls"),
        passages=_typed_part(visit, "passages"),
    )
    audit = form.text("audit") or LABELLING
    return _then_next(visit, key, lambda: operations.queue.vote(visit.who, key, ballot, then_next=True, audit=audit))


@router.post("/{key}/skip")
def skip(visit: Visiting, key: str) -> Response:
    case_id, comment = visit.form.text("id"), visit.form.text("comment")
    audit = visit.form.text("audit") or LABELLING
    return _then_next(
        visit, key, lambda: operations.queue.skip(visit.who, key, case_id, comment, then_next=True, audit=audit)
    )


@router.post("/{key}/undo")
def undo(visit: Visiting, key: str) -> Response:
    undone = operations.queue.undo(visit.who, key, visit.form.text("last"))
    return visit.go(link(f"/review/{key}"), f"Took back what you did on {undone}.")


@router.get("/{key}/images/{name}")
def show_image(visit: Visiting, key: str, name: str) -> Response:
    content = operations.queue.image(visit.who, key, f"images/{name}")
    return Response(content, media_type=mimetypes.guess_type(name)[0] or f"image/{name.rpartition('.')[2]}")


def _then_next(visit: Visit, key: str, act: Callable[[], None]) -> Response:
    """If the case is no longer the reviewer's, what they typed must not come back in the next one's form."""
    try:
        act()
    except (ConflictError, NotFoundError) as error:
        operations.queue.take_next(visit.who, key)
        return visit.go(link(f"/review/{key}"), note=Note([("error", f"Nothing was stored. {error}")]))
    return visit.go(link(f"/review/{key}"), note=Note(saved=link(f"/review/{key}/vote", case=visit.form.text("id"))))


def _typed_answer(visit: Visit, key: str) -> Any:
    """A present answer that was left as the form showed it stays exactly as it is stored."""
    typed = visit.form.text("answer")
    task = operations.queue.desk(visit.who, key).task if visit.form.text("has_answer") else None
    if task is None or task.id != visit.form.text("id"):
        return typed
    field = _answer_field(task)
    if typed != field.text:
        return field.value(typed)
    return None if visit.form.text("verdict") == "right" else reading.parse(field.cell or "null")


def _answer_field(task: Task) -> case_form.Field:
    return case_form.Field("answer", "The answer", "expected", "", task.answer and cells.dumps(task.answer))


def _editable_parts(task: Task) -> dict[str, tuple[str, str]]:
    """The text of the calls and of the passages, from the case or else its evidence, each with its mark."""
    texts = {}
    for name, field in (("calls", "expected_tools"), ("passages", "retrieval_context")):
        if (held := task.grading.get(field, task.evidence_parts.get(name))) is not None:
            text = reading.readable(cells.dumps(held))
            texts[name] = text, _mark(text)
    return texts


def _typed_part(visit: Visit, name: str) -> str | None:
    """The calls or passages of the form, if the reviewer has changed or ticked them."""
    form = visit.form
    shown, typed = form.text(f"{name}_shown"), form.text(name)
    return typed if shown and (form.text(f"{name}_right") or _mark(typed) != shown) else None


def _mark(text: str) -> str:
    """Browsers change line ends."""
    return hashing.of_values(text.strip().splitlines())
