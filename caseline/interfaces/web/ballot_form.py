"""The editors of a vote and of a decision: the answer, the calls and the passages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.interfaces.web import case_form, case_values, reading, tools
from caseline.interfaces.web.case_form import Field
from caseline.operations.queue import Dispute, Task, Vote

_PARTS = {"calls": "expected_tools", "passages": "retrieval_context"}
_LABELS = {"calls": "The right calls", "passages": "The right passages"}


class ShownVote(NamedTuple):
    """A vote, with its answer in words and the calls and passages that it gave."""

    vote: Vote
    answer: str
    parts: list[reading.Section]


def answer_field(name: str, case: Task | Dispute, *, takes_several: bool) -> Field:
    """The case's answer, of the kind that it has or that the dataset takes."""
    cell = None if case.answer is None else cells.dumps(case.answer)
    return case_form.answer_field(name, cell, "list" if takes_several else None)


def part_fields(case: Task | Dispute, shape: Shape) -> dict[str, Field]:
    """The calls and the passages, from the case or else its evidence. Calls can be given wherever tools are offered."""
    offered = offered_in(case, shape)
    fields = {}
    for name, key in _PARTS.items():
        held = case.grading.get(key, case.evidence_parts.get(name))
        if held is not None or (name == "calls" and offered):
            field = case_form.grading_field(key, None if held is None else cells.dumps(held), name)
            settings = {**field.settings, "tools": offered} if name == "calls" else field.settings
            fields[name] = replace(field, label=_LABELS[name], settings=settings)
    return fields


def offered_in(case: Task | Dispute, shape: Shape) -> list[Any]:
    """The definitions of the tools on offer, from the input or else the evidence."""
    for held in (case.input.get(shape.tools or ""), case.evidence_parts.get("tools")):
        if held is not None and isinstance(value := reading.parse(cells.dumps(held)), list) and value:
            return value
    return []


def part_value(field: Field, typed: str) -> Any:
    """The calls or passages that were typed. An empty text takes them away."""
    value = case_values.value_of(field, typed)
    if field.kind == "calls":
        offered = tools.offered(field.settings["tools"])
        case_values.require_on_offer(field, value or [], offered, offered)
    return value


def shown_votes(votes: list[Vote], parts: list[reading.Part]) -> list[ShownVote]:
    shown = []
    for vote in votes:
        given = {key: getattr(vote, name) for name, key in _PARTS.items()}
        held = {key: reading.parse(cells.dumps(own)) or [] for key, own in given.items() if own is not None}
        answer = reading.answer_line(reading.parse(cells.dumps(vote.answer)), parts)
        shown.append(ShownVote(vote, answer, [reading.section(key, items) for key, items in held.items()]))
    return shown


def filled_from(vote: Vote | None, answer: Field, parts: Mapping[str, Field], evidence: str | None) -> dict[str, str]:
    """The form as it was when a vote was given. What a verdict of `right` took from the evidence was never typed."""
    if vote is None:
        return {}
    filled = {"comment": vote.comment or "", "failure_class": vote.failure_class or ""}
    if vote.evidence == "wrong":
        filled["evidence"] = vote.evidence
    if vote.answer is not None:
        text = replace(answer, cell=cells.dumps(vote.answer)).text
        if not (vote.evidence == "right" and text == (evidence or "").strip()):
            filled["answer"] = text
    for name, field in parts.items():
        if (given := getattr(vote, name)) is not None:
            filled[name] = replace(field, cell=cells.dumps(given)).text
            if filled[name] == field.text and vote.evidence != "right":
                filled[f"{name}_right"] = "yes"
    return filled
