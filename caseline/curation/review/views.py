"""The queue as people read it: the case in a reviewer's hands, the votes, and what waits for a member."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.base.access import Actor
from caseline.core.model.shape import Shape
from caseline.curation.review import outcomes
from caseline.curation.review.ballots import Answers, is_graded_by_calls, only_cell
from caseline.curation.review.rounds import COMPLETE, OPEN, Rounds
from caseline.datasets import listing
from caseline.datasets.snapshot import Snapshot
from caseline.store.votes import SKIP, UNDO, VOTE, Votes

_SHOWN_GRADING = ("context", "retrieval_context", "rubric", "expected_tools")


@dataclass(frozen=True)
class Task:
    """A case as a reviewer gets it: with no one's vote, and of its metadata only a trace's error."""

    id: str
    version: int
    input: dict[str, Any]
    grading: dict[str, Any]
    """Its passages, rubric and expected calls."""
    evidence: str | None
    evidence_parts: dict[str, Any]
    answer: Any
    """The answer that it has, if that is free text. A label or an option is kept back, so that it sways no one."""
    labels: list[str]
    failure_classes: list[str]
    guidelines: str
    needs_answer: bool = True
    """False if the case is graded by its expected calls alone. A verdict of `right` or `wrong` is then enough."""
    audit: str | None = None
    """The run that is audited, if one is. `evidence` is then its output, and the answer to give is `pass` or `fail`."""
    error: str | None = None
    """What went wrong in its trace, if something did."""


@dataclass(frozen=True)
class Vote:
    """One person's vote on a case, or their skip."""

    case_id: str
    author: str
    time: datetime
    version: int
    """The case's version that it was given on."""
    skipped: bool
    answer: Any
    evidence: str | None
    failure_class: str | None
    comment: str | None
    counts: bool
    """False once it was undone or replaced, its case was queued anew, or the case's input has changed."""
    calls: Any = None
    passages: Any = None


@dataclass(frozen=True)
class Dispute:
    """A case that waits for a member."""

    id: str
    version: int
    reason: str
    input: dict[str, Any]
    evidence: str | None
    answer: Any
    """The answer that the case has."""
    failure_class: str | None
    votes: list[Vote]
    """Of a case that still lacks votes, only the skips."""
    audit: str | None = None
    """The run that is audited, if one is."""
    grading: dict[str, Any] = field(default_factory=dict)
    """Its passages, rubric and expected calls."""
    evidence_parts: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    """What went wrong in its trace, if something did."""


@dataclass(frozen=True)
class Desk:
    """What one reviewer has before them. In `task`, stored JSON is `msgspec.Raw`, and so keeps its spelling."""

    task: Task | None
    shape: Shape
    done: int
    """The cases that they have voted on."""
    skipped: int
    """The open cases that they have skipped."""
    left: int
    """The cases that they could be handed now, with the one in hand."""
    with_others: int
    """The open cases that they have not answered, and that others hold."""
    last: str | None
    """The id of the case that an undo would take back."""
    undone: Vote | None = None
    """Their own vote or skip on the case in hand, if they have taken one back."""


def desk(snapshot: Snapshot, actor: Actor) -> Desk:
    events = Votes(snapshot.dataset.folder).scan()
    rounds = Rounds.at_hand(snapshot, events, actor)
    given = events.filter(pl.col("event").is_in([VOTE, UNDO]), author=actor.name).sort("seq").select("id", "event")
    waiting, held = rounds.waiting_for(actor), rounds.held_by(actor)
    states = rounds.visible(actor).select("id", "state")
    own = rounds.actions.filter(author=actor.name).join(states, on="id", maintain_order="left")
    left = int(waiting["room"].sum())
    return Desk(
        task=task_of(rounds, held) if held.height else None,
        shape=rounds.snapshot.shape,
        done=given.unique("id", keep="last").filter(event=VOTE).collect().height,
        skipped=own.filter(event=SKIP, state=OPEN).height,
        left=left + rounds.further,
        with_others=waiting.height - left,
        last=own["id"][-1] if own.height else None,
        undone=taken_back(rounds, held, actor),
    )


def taken_back(rounds: Rounds, held: pl.DataFrame, actor: Actor) -> Vote | None:
    """Whoever holds a case has no vote on it that stands, so any that they gave in this round was undone."""
    if held.is_empty():
        return None
    own = rounds.current.filter("fits", pl.col("event").is_in([VOTE, SKIP]), author=actor.name, id=held["id"].item())
    return _vote(own.row(-1, named=True) | {"counts": False}) if own.height else None


def task_of(rounds: Rounds, held: pl.DataFrame) -> Task:
    snapshot = rounds.snapshot
    case = listing.for_review(snapshot, held.select("seq")).row(0, named=True)
    labels = Answers(snapshot).labels
    is_blind = labels or snapshot.shape.choices
    return Task(
        id=case["id"],
        version=case["version"],
        input=_members(case["input"]),
        grading=_shown_grading(case),
        evidence=case["evidence"],
        evidence_parts=_members(case["evidence_parts"]),
        answer=None if is_blind else _raw(only_cell(case["expected"])),
        labels=labels,
        failure_classes=list(snapshot.dataset.project.settings.failure_classes),
        guidelines=rounds.settings.guidelines,
        needs_answer=not is_graded_by_calls(case),
        error=_error_of(case),
    )


def votes(rounds: Rounds, actor: Actor, case_id: str | None = None) -> list[Vote]:
    """Oldest first. While a case lacks votes, those of other people on it are left out."""
    rows = rounds.events.filter(pl.col("event").is_in([VOTE, SKIP]))
    rows = rows if case_id is None else rows.filter(id=case_id)
    if rows.is_empty():
        return []
    is_open = pl.col("id").is_in(rounds.cases.filter(state=OPEN)["id"].implode())
    rows = rows.filter(~is_open | (pl.col("author") == actor.name) | (pl.col("event") == SKIP))
    rows = rows.join(rounds.snapshot.visible(actor), on="id", how="semi", maintain_order="left")
    rows = rows.with_columns(counts=pl.col("seq").is_in(rounds.actions["seq"].implode()))
    return [_vote(row) for row in rows.to_dicts()]


def disputes(rounds: Rounds, actor: Actor, offset: int = 0, limit: int | None = None) -> tuple[list[Dispute], int]:
    """Those whose votes differ, and then those that someone has skipped. Also how many there are in all."""
    cases = rounds.visible(actor)
    waiting = pl.concat([cases.filter(state=COMPLETE), cases.filter(pl.col("skips") > 0, state=OPEN)])
    page = waiting.slice(offset, limit)
    if page.is_empty():
        return [], waiting.height
    actions = rounds.actions.join(page, on="id", how="semi", maintain_order="left").with_columns(counts=True)
    by_case = actions.partition_by("id", as_dict=True)
    disputed = []
    contents = listing.read(rounds.snapshot, page.select("seq")).to_dicts()
    for outcome, case in zip(outcomes.of(rounds, page), contents, strict=True):
        is_open, own = outcome.case["state"] == OPEN, by_case[case["id"],]
        dispute = Dispute(
            id=case["id"],
            version=case["version"],
            reason="It was skipped." if is_open else outcome.problem or "The votes agree, and are not applied yet.",
            input=_members(case["input"]),
            evidence=case["evidence"],
            answer=_raw(only_cell(case["expected"])),
            failure_class=case["failure_class"],
            votes=[_vote(row) for row in (own.filter(event=SKIP) if is_open else own).to_dicts()],
            grading=_shown_grading(case),
            evidence_parts=_members(case["evidence_parts"]),
            error=_error_of(case),
        )
        disputed.append(dispute)
    return disputed, waiting.height


def _vote(row: dict[str, Any]) -> Vote:
    return Vote(
        case_id=row["id"],
        skipped=row["event"] == SKIP,
        answer=_raw(row["answer"]),
        calls=_members(row["grading"]).get("expected_tools"),
        passages=_members(row["grading"]).get("retrieval_context"),
        **{name: row[name] for name in ("author", "time", "version", "evidence", "failure_class", "comment", "counts")},
    )


def _shown_grading(case: dict[str, Any]) -> dict[str, Any]:
    return {name: cell for name, cell in _members(case["grading"]).items() if name in _SHOWN_GRADING}


def _error_of(case: dict[str, Any]) -> str | None:
    """In a case that is no trace, `error` is a column like any other, and may give the answer away."""
    error = cells.loads(cells.split(case["metadata"]).get("error")) if case["trace_id"] else None
    return error if isinstance(error, str) and error else None


def _raw(cell: str | None) -> msgspec.Raw | None:
    return None if cell is None else msgspec.Raw(cell.encode())


def _members(content: str | None) -> dict[str, Any]:
    return {key: _raw(cell) for key, cell in cells.split(content).items()}
