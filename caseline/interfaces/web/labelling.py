"""The reviewer's screen: one case at a time. These are the only pages of the role `reviewer`."""

import mimetypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from caseline import operations
from caseline.core.base import cells, words
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.interfaces.web import ballot_form, case_form, case_values, reading
from caseline.interfaces.web.site import Note, link, stamp
from caseline.interfaces.web.visit import FieldError, Visit, Visiting
from caseline.operations.queue import LABELLING, Ballot, Desk, Task, Vote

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
    answer, editable = _answer_field(visit, key, task), ballot_form.part_fields(task, desk.shape)
    return visit.show_of(
        key,
        "audit_task.html" if task.audit else "task.html",
        images=reading.remote_origins(parts),
        image_home=link(f"/review/{key}"),
        desk=desk,
        task=task,
        parts=parts,
        grading=reading.graded(cells.dumps(task.grading), parts),
        evidence=reading.listed(cells.dumps(task.evidence_parts)),
        choices=options or [(label, "") for label in task.labels],
        answer=answer,
        answer_line=reading.answer_line(reading.parse(answer.cell or "null"), parts),
        layout=case_form.Layout({"answer": answer.kind}),
        editable=editable,
        undone=ballot_form.filled_from(desk.undone, answer, editable, task.evidence),
        undone_picks=_picks(desk.undone),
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
        raise FieldError("evidence", "This vote says both right and wrong. Choose one.")
    desk = operations.queue.desk(visit.who, key) if any(name.startswith("was.") for name in form) else None
    desk = desk if desk and desk.task and desk.task.id == form.text("id") else None
    ballot = Ballot(
        form.text("id"),
        answer=form.text("pick") or _ticked(visit) or _typed_answer(visit, key, desk),
        evidence=form.text("verdict") or form.text("evidence") or None,
        failure_class=form.text("failure_class") or None,
        comment=form.text("comment"),
        version=form.number("version"),
        new_label=bool(form.text("new_label")),
        calls=_typed_part(visit, "calls", desk),
        passages=_typed_part(visit, "passages", desk),
    )
    audit = form.text("audit") or LABELLING
    try:
        act = partial(operations.queue.vote, visit.who, key, ballot, then_next=True, audit=audit)
        return _then_next(visit, key, act, f"You voted on {words.shorten(ballot.id, 40)}: {_summary(ballot)}.")
    except SettingsError as error:
        field = "failure_class" if "failure class" in str(error) else "answer"
        return visit.refuse(link(f"/review/{key}"), error, field=field)


@router.post("/{key}/skip")
def skip(visit: Visiting, key: str) -> Response:
    case_id, comment = visit.form.text("id"), visit.form.text("comment")
    audit = visit.form.text("audit") or LABELLING
    act = partial(operations.queue.skip, visit.who, key, case_id, comment, then_next=True, audit=audit)
    return _then_next(visit, key, act, f"You skipped {words.shorten(case_id, 40)}.")


@router.post("/{key}/undo")
def undo(visit: Visiting, key: str) -> Response:
    undone = operations.queue.undo(visit.who, key, visit.form.text("last"))
    return visit.go(link(f"/review/{key}"), f"Took back what you did on {undone}. Change it, and vote again.")


@router.get("/{key}/images/{name}")
def show_image(visit: Visiting, key: str, name: str) -> Response:
    content = operations.queue.image(visit.who, key, f"images/{name}")
    return Response(content, media_type=mimetypes.guess_type(name)[0] or f"image/{name.rpartition('.')[2]}")


def _then_next(visit: Visit, key: str, act: Callable[[], None], done: str) -> Response:
    """If the case is no longer the reviewer's, what they typed must not come back in the next one's form."""
    try:
        act()
    except (ConflictError, NotFoundError) as error:
        operations.queue.take_next(visit.who, key)
        return visit.go(link(f"/review/{key}"), note=Note([("error", f"Nothing was stored. {error}")]))
    return visit.go(link(f"/review/{key}"), done, Note(saved=link(f"/review/{key}/vote", case=visit.form.text("id"))))


def _summary(ballot: Ballot) -> str:
    answer = reading.answer_line(ballot.answer, []) if ballot.answer != "" else ""
    said = [
        answer and f"“{words.shorten(answer, 80)}”",
        ballot.evidence and f"it is {ballot.evidence}",
        ballot.calls is not None and "the calls",
        ballot.passages is not None and "the passages",
        ballot.failure_class and f"class {ballot.failure_class}",
    ]
    return ", ".join(part for part in said if part)


def _answer_field(visit: Visit, key: str, task: Task) -> case_form.Field:
    takes_several = visit.who.project.dataset(key).settings.answers != "one" and not (task.labels or task.audit)
    field = ballot_form.answer_field("answer", task, takes_several=takes_several)
    noun = "answers" if field.kind == "list" else "answer"
    return replace(field, label=f"The {noun}, to confirm or correct" if field.cell else f"The right {noun}")


def _picks(vote: Vote | None) -> list[str]:
    """The labels or letters of a vote, as their buttons spell them."""
    picks = case_form.letters_in(cells.dumps(vote.answer)) if vote else []
    return [reading.readable(cells.dumps(pick)) for pick in picks]


def _ticked(visit: Visit) -> Any:
    """One tick is the same vote as a press of that label."""
    ticked = visit.form.getlist("tick")
    return ticked[0] if len(ticked) == 1 else ticked


def _typed_answer(visit: Visit, key: str, desk: Desk | None) -> Any:
    """A present answer that was left as the form showed it stays exactly as it is stored."""
    typed = visit.form.text("answer")
    if desk is None or desk.task is None or "was.answer" not in visit.form:
        return case_values.value_of(case_form.answer_field("answer", None, _kind_sent(visit)), typed)
    field = _answer_field(visit, key, desk.task)
    if typed != field.text:
        return case_values.value_of(field, typed)
    return None if visit.form.text("verdict") == "right" else reading.parse(field.cell or "null")


def _kind_sent(visit: Visit) -> case_form.Kind | None:
    return case_form.Layout.sent(visit.form).kinds.get("answer")


def _typed_part(visit: Visit, name: str, desk: Desk | None) -> Any:
    """The calls or passages of the form, if the reviewer has changed or ticked them."""
    form = visit.form
    shown, typed = form.text(f"was.{name}"), form.text(name)
    if not shown or not (form.text(f"{name}_right") or stamp(typed) != shown):
        return None
    field = ballot_form.part_fields(desk.task, desk.shape).get(name) if desk and desk.task else None
    return ballot_form.part_value(field, typed) if field else typed
