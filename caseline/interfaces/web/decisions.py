"""The cases on which reviewers differ, or that they skipped, for a member to decide."""

from dataclasses import dataclass, replace
from typing import Any

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import cells, words
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.model.shape import Shape
from caseline.interfaces.web import ballot_form, case_form, case_values, reading
from caseline.interfaces.web.case_form import Field, Layout
from caseline.interfaces.web.paging import past_the_end
from caseline.interfaces.web.site import link
from caseline.interfaces.web.visit import PAGE, FieldError, PageNumber, Visit, Visiting
from caseline.operations.details import Usage
from caseline.operations.queue import LABELLING, Dispute

router = APIRouter(prefix="/datasets/{key}")
_NO_CLASS = " "
_MINE = "mine"


@dataclass(frozen=True)
class _Shown:
    """One dispute, with all that its form offers."""

    dispute: Dispute
    parts: list[reading.Part]
    grading: list[reading.Section]
    evidence: list[reading.Section]
    present: str
    """The answer that the case has, in words."""
    candidates: list[tuple[str, str, list[str]]]
    """Each answer's cell and words, with those who gave it, the commonest first."""
    other: Field
    votes: list[ballot_form.ShownVote]
    editable: dict[str, Field]

    @property
    def options(self) -> list[tuple[str, str]]:
        return [option for part in self.parts for option in part.options]

    @property
    def voted_parts(self) -> dict[str, list[reading.Section]]:
        """The calls and passages that each voter gave."""
        return {one.vote.author: one.parts for one in self.votes if one.parts}

    @property
    def is_about_parts(self) -> bool:
        """Whether there are calls or passages to decide, and no answer."""
        return bool(self.editable or self.voted_parts) and not (self.candidates or self.present)

    @property
    def layout(self) -> Layout:
        return Layout({self.other.name: self.other.kind})


@router.get("/decisions")
def list_disputes(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    disputes, total = operations.queue.disputes(visit.who, key, (page - 1) * PAGE, PAGE)
    if earlier := past_the_end(visit, page, total):
        return earlier
    shape, usage = operations.details.keys_for_new_case(visit.who, key), operations.details.usage(visit.who, key)
    shown = [_shown(dispute, shape, usage) for dispute in disputes]
    return visit.show_of(
        key,
        "decisions.html",
        images=reading.remote_origins([part for one in shown for part in one.parts]),
        disputes=shown,
        class_options=[(_NO_CLASS, "None"), *visit.who.project.settings.failure_classes],
        total=total,
        page=page,
    )


@router.post("/decisions")
def decide(visit: Visiting, key: str) -> Response:
    form, case_id = visit.form, visit.form.text("id")
    visit.who.actor.require("member", "decide a case")
    address = visit.back or link(f"/datasets/{key}/decisions")
    if audit := form.text("audit"):
        operations.queue.decide(visit.who, key, case_id, answer=form.text("pick"), audit=audit)
        return visit.go(address, f"Stored the verdict on {case_id}.")
    given: dict[str, Any] = {"new_label": bool(form.text("new_label")), "audit": LABELLING}
    if form.text("pick"):
        given["answer"] = _parsed(form.text("pick"))
    elif not form.text("keep") or (form.text("keep") == "unless-given" and form.text("other").strip()):
        given["answer"] = _other_answer(visit)
    if form.text("class"):
        given["failure_class"] = None if form.text("class") == _NO_CLASS else form.text("class")
    elif voted := _voted_class(visit, key, case_id, given):
        given["failure_class"] = voted
    given |= _own_parts(visit, key) if form.text("parts_of") == _MINE else _voted_parts(visit, key)
    note = form.text("why").strip() or None
    try:
        change = operations.queue.decide(visit.who, key, case_id, note=note, if_version=form.number("seen"), **given)
    except SettingsError as error:
        return visit.refuse(address, error, field="other" if "answer" in given and not form.text("pick") else "")
    return visit.go(address, change.describe("Decided") if change.ids else f"Decided {case_id}. It stays as it is.")


def _shown(dispute: Dispute, shape: Shape, usage: Usage) -> _Shown:
    parts = reading.parts(cells.dumps(dispute.input), shape)
    voters: dict[str, list[str]] = {}
    for vote in dispute.votes:
        if vote.answer:
            name = f"{vote.author} ({vote.failure_class})" if vote.failure_class else vote.author
            voters.setdefault(cells.dumps(vote.answer), []).append(name)
    commonest_first = sorted(voters.items(), key=lambda item: -len(item[1]))
    other = ballot_form.answer_field("other", dispute, takes_several=usage.answers != "one")
    other = replace(other, label="Another answer", settings={**other.settings, "labels": usage.labels})
    if not other.has_rows:
        other = replace(other, cell=None, kind="label" if usage.labels else other.kind)
    return _Shown(
        dispute=dispute,
        parts=parts,
        grading=reading.graded(cells.dumps(dispute.grading), parts),
        evidence=reading.listed(cells.dumps(dispute.evidence_parts)),
        present=reading.answer_line(reading.parse(cells.dumps(dispute.answer)), parts),
        candidates=[(cell, reading.answer_line(reading.parse(cell), parts), own) for cell, own in commonest_first],
        other=other,
        votes=ballot_form.shown_votes(dispute.votes, parts),
        editable=ballot_form.part_fields(dispute, shape),
    )


def _other_answer(visit: Visit) -> Any:
    if ticked := visit.form.getlist("tick"):
        return ticked[0] if len(ticked) == 1 else ticked
    field = case_form.answer_field("other", None, Layout.sent(visit.form).kinds.get("other"))
    return case_values.value_of(field, visit.form.text("other"))


def _voted_parts(visit: Visit, key: str) -> dict[str, Any]:
    """The calls and passages of the voter who was chosen."""
    chosen = visit.form.text("parts_of")
    for vote in operations.queue.votes(visit.who, key, visit.form.text("id")) if chosen else ():
        if vote.counts and chosen == f"by:{vote.author}":
            parts = {"calls": vote.calls, "passages": vote.passages}
            return {name: reading.parse(cells.dumps(held)) or [] for name, held in parts.items() if held is not None}
    if chosen.startswith("by:"):
        raise FieldError("parts_of", "That vote has been taken back. Choose again.")
    return {}


def _own_parts(visit: Visit, key: str) -> dict[str, Any]:
    """The calls and passages as the editors of the form have them."""
    shape = operations.details.keys_for_new_case(visit.who, key)
    disputes, _ = operations.queue.disputes(visit.who, key)
    dispute = next((one for one in disputes if one.id == visit.form.text("id") and not one.audit), None)
    if dispute is None:
        raise ConflictError("Nothing was changed, as this case no longer waits for a decision.")
    fields = ballot_form.part_fields(dispute, shape)
    return {name: ballot_form.part_value(fields[name], visit.form[name]) for name in fields if name in visit.form}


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
        named = words.listing(sorted(map(str, classes)))
        raise FieldError("class", f"That answer's voters gave {named}. Choose the class.")
    return next(iter(classes), None)


def _parsed(cell: str) -> Any:
    try:
        return reading.parse(cell)
    except (ValueError, RecursionError):
        raise SettingsError("The form cannot be read. Load the page again.") from None
