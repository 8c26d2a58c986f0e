"""A dataset's queue as members run it: filling it, its figures, the decisions, and the suspects."""

from typing import Any

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import cells, words
from caseline.core.base.errors import SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.web import library, reading
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import PAGE, PageNumber, Visit, Visiting, window
from caseline.operations.queue import LABELLING, Dispute

router = APIRouter(prefix="/datasets/{key}")
_NO_CLASS = " "


@router.get("/queue")
def show_queue(visit: Visiting, key: str) -> Response:
    who = visit.who
    return visit.show_of(
        key, "queue.html", progress=operations.queue.progress(who, key), labels=operations.queue.labels(who, key)
    )


@router.post("/queue")
def fill_queue(visit: Visiting, key: str) -> Response:
    form = visit.form
    kind, _, name = form.text("cases").partition(":")
    done = operations.queue.add(
        visit.who,
        key,
        Query(pending=kind == "pending", slice=name if kind == "slice" else None),
        suspects=int(name) if kind == "suspects" and name.isdecimal() and len(name) < 9 else None,
        every=kind == "all",
        holdout=bool(form.text("holdout")),
        again=bool(form.text("again")),
    )
    return visit.go(link(f"/datasets/{key}/queue"), str(done))


@router.post("/queue/remove")
def empty_queue(visit: Visiting, key: str) -> Response:
    number = operations.queue.remove(visit.who, key, visit.form.getlist("id") or None)
    return visit.go(
        visit.back or link(f"/datasets/{key}/queue"), f"Took {words.count(number, 'case')} out of the queue."
    )


@router.post("/queue/settings")
def save_review_settings(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change a dataset's settings")
    review = visit.who.project.dataset(key).settings.review
    form = visit.merged({"reviewers": review.reviewers, "guidelines": review.guidelines})
    operations.queue.configure(visit.who, key, form.number("reviewers"), form.text("guidelines").strip())
    return visit.go(link(f"/datasets/{key}/queue"), "Saved.", library.written(visit, key))


@router.post("/labels")
def rename_label(visit: Visiting, key: str) -> Response:
    change = operations.labels.rename(visit.who, key, [visit.form.text("old")], visit.form.text("new").strip())
    return visit.go(link(f"/datasets/{key}/queue"), change.describe("Relabelled"), library.written(visit, key))


@router.get("/decisions")
def list_disputes(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    disputes, total = operations.queue.disputes(visit.who, key, (page - 1) * PAGE, PAGE)
    shape = operations.details.keys_for_new_case(visit.who, key)
    parts = [reading.parts(cells.dumps(dispute.input), shape) for dispute in disputes]
    return visit.show_of(
        key,
        "decisions.html",
        images=reading.remote_origins([part for own in parts for part in own]),
        disputes=[(dispute, own, _candidates(dispute)) for dispute, own in zip(disputes, parts, strict=True)],
        labels=operations.queue.labels(visit.who, key),
        class_options=[(_NO_CLASS, "None"), *visit.who.project.settings.failure_classes],
        total=total,
        page=page,
    )


@router.post("/decisions")
def decide(visit: Visiting, key: str) -> Response:
    form, case_id = visit.form, visit.form.text("id")
    visit.who.actor.require("member", "decide a case")
    if audit := form.text("audit"):
        operations.queue.decide(visit.who, key, case_id, answer=form.text("pick"), audit=audit)
        return visit.go(visit.back or link(f"/datasets/{key}/decisions"), f"Stored the verdict on {case_id}.", Note())
    given: dict[str, Any] = {"new_label": bool(form.text("new_label")), "audit": LABELLING}
    if form.text("pick"):
        given["answer"] = _parsed(form.text("pick"))
    elif not form.text("keep"):
        given["answer"] = form.text("other")
    if form.text("class"):
        given["failure_class"] = None if form.text("class") == _NO_CLASS else form.text("class")
    elif voted := _voted_class(visit, key, case_id, given):
        given["failure_class"] = voted
    for vote in operations.queue.votes(visit.who, key, case_id) if form.text("parts_of") else ():
        if vote.counts and form.text("parts_of") == f"by:{vote.author}":
            parts = {"calls": vote.calls, "passages": vote.passages}
            given |= {name: reading.parse(cells.dumps(held)) or [] for name, held in parts.items() if held is not None}
    note = form.text("why").strip() or None
    change = operations.queue.decide(visit.who, key, case_id, note=note, if_version=form.number("seen"), **given)
    done = change.describe("Decided") if change.ids else f"Decided {case_id}. It stays as it is."
    return visit.go(visit.back or link(f"/datasets/{key}/decisions"), done, Note())


@router.get("/suspects")
def list_suspects(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    ranked = operations.labels.suspects(visit.who, key, page * PAGE)
    return visit.show_of(key, "suspects.html", found=ranked, suspects=ranked.suspects[window(page)], page=page)


def _voted_class(visit: Visit, key: str, case_id: str, given: dict[str, Any]) -> str | None:
    """The class of those who voted for the chosen answer. The class of a vote that loses is never taken."""
    if "answer" in given:
        chosen = [reading.readable(cells.dumps(given["answer"])).strip()]
    else:  # A vote without an answer leaves the case's own as it is, too.
        present = cells.split(operations.cases.show(visit.who, key, case_id)["expected"].item())
        chosen = ["", *map(reading.readable, present.values())]
    votes = (vote for vote in operations.queue.votes(visit.who, key, case_id) if vote.counts and vote.failure_class)
    classes = {
        vote.failure_class for vote in votes if reading.readable(vote.answer and cells.dumps(vote.answer)) in chosen
    }
    if len(classes) > 1:
        raise SettingsError(f"That answer's voters gave {words.listing(sorted(map(str, classes)))}. Choose the class.")
    return next(iter(classes), None)


def _candidates(dispute: Dispute) -> list[tuple[str, list[str]]]:
    """Each answer's cell with those who gave it, the commonest first."""
    voters: dict[str, list[str]] = {}
    for vote in dispute.votes:
        if vote.answer:
            voters.setdefault(cells.dumps(vote.answer), []).append(
                f"{vote.author} ({vote.failure_class})" if vote.failure_class else vote.author
            )
    return sorted(voters.items(), key=lambda item: -len(item[1]))


def _parsed(cell: str) -> Any:
    try:
        return reading.parse(cell)
    except (ValueError, RecursionError):
        raise SettingsError("The form cannot be read. Load the page again.") from None
