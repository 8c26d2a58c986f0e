"""The queue in which people label cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl
from ruamel.yaml.scalarstring import LiteralScalarString

from caseline.core.base import cells
from caseline.core.base.errors import NoSuchCaseError, NotFoundError, SettingsError
from caseline.curation.editor import KEEP, Change
from caseline.curation.review import progress as measuring
from caseline.curation.review import queueing, settling, views
from caseline.curation.review.ballots import Answers, Ballot
from caseline.curation.review.progress import Progress
from caseline.curation.review.queueing import Queued
from caseline.curation.review.rounds import Rounds
from caseline.curation.review.views import Desk, Dispute, Task, Vote
from caseline.datasets.context import DatasetContext
from caseline.datasets.editing import DatasetFile
from caseline.datasets.query import Query
from caseline.datasets.splits.selection import select
from caseline.evals.audits import in_queue
from caseline.evals.audits.auditor import Auditor, require_only_a_verdict
from caseline.evals.audits.workplace import LABELLING, Workplace
from caseline.ingest.rows.labels import meant
from caseline.operations.caller import Caller, operation
from caseline.store import images
from caseline.store.audits import AuditLog
from caseline.store.votes import Votes

__all__ = ["LABELLING", "Ballot", "Desk", "Dispute", "Progress", "Queued", "Task", "Vote", "Waiting"]

reviews = operation("reviewer", "review cases", writes=True)
reads_as_reviewer = operation("reviewer", "review cases")
manages = operation("member", "manage the queue", writes=True)


@dataclass(frozen=True)
class Waiting:
    """A dataset whose queue has work for a reviewer, or has had."""

    key: str
    name: str
    left: int
    done: int


@manages
def add(
    caller: Caller,
    key: str,
    query: Query,
    *,
    suspects: int | None = None,
    every: bool = False,
    holdout: bool = False,
    again: bool = False,
) -> Queued:
    """Queue the matching cases, oldest first, or the first so many `suspects` among them, likeliest first."""
    snapshot = caller.snapshot(key)
    if holdout:
        caller.actor.require("admin", "queue holdout cases")
    if not (query.has_filter or suspects is not None or every):
        raise SettingsError("Say which cases to queue: by their ids, the pending ones, a slice, the suspects, or all.")
    if suspects is not None and (not isinstance(suspects, int) or suspects < 1):
        raise SettingsError("`suspects` is a whole number from 1 up.")
    index = select(snapshot, query, caller.actor).index
    if absent := set(query.ids or ()) - set(snapshot.visible(caller.actor)["id"]):
        raise NoSuchCaseError(key, min(absent))
    if suspects is not None:
        from caseline.evals.suspects import ranking  # Its libraries are slow to import.

        ranked = pl.DataFrame(
            {"id": [one.id for one in ranking.rank(snapshot, holdout=holdout).suspects]}, {"id": pl.String}
        )
        index = ranked.join(index, on="id", maintain_order="left").head(suspects)
    queued = queueing.add(snapshot, caller.actor, index, holdout=holdout, again=again)
    settling.settle(snapshot.dataset)
    return queued


@manages
def remove(caller: Caller, key: str, ids: Sequence[str] | None) -> int:
    """Take cases out of the queue, or with None all that are not done. Returns how many."""
    snapshot = caller.snapshot(key)
    audits = in_queue.at_hand(snapshot.dataset, caller.actor)
    audited = {case_id for audit in audits for case_id in in_queue.unfinished(audit)}
    removed = queueing.remove(snapshot, caller.actor, ids, elsewhere=audited)
    return removed + sum(in_queue.remove(audit, ids) for audit in audits)


@operation("member", "change a dataset's settings", writes=True, people_only=True, edits_settings=True)
def configure(caller: Caller, key: str, reviewers: int, guidelines: str) -> None:
    """The file keeps its comments. Rounds that have enough votes by the new number end."""
    present, file = caller.project.dataset(key).settings.review, DatasetFile(caller.project.file(key))
    review = file.data.get("review") or {}
    if reviewers != present.reviewers:
        review["reviewers"] = reviewers
    if guidelines != present.guidelines.strip():
        is_block = "\n" in guidelines and guidelines.replace("\n", "").isprintable()
        review["guidelines"] = LiteralScalarString(guidelines) if is_block else guidelines
    file.put({"review": review})
    file.save()
    settling.settle(caller.project.reopened().dataset(key))


@reviews
def take_next(caller: Caller, key: str, *, skipped: bool = False) -> Desk:
    """Hand the caller a case, and keep it for them. They get the same one until they vote or skip."""
    workplace = _workplace(caller, key)
    settling.settle(workplace.dataset)
    workplace.take_next(skipped=skipped)
    return workplace.desk()


@reads_as_reviewer
def desk(caller: Caller, key: str) -> Desk:
    """The case that the caller holds, if any. It hands out none."""
    return _workplace(caller, key).desk()


@reviews
def vote(caller: Caller, key: str, ballot: Ballot, *, then_next: bool = False, audit: str | None = None) -> None:
    """Vote on a queued case, with an answer, a verdict on its evidence, calls, passages or a class.

    It tells nothing of the outcome, which would give the other votes away. In an audit the answer is `pass` or `fail`.
    """
    workplace = _workplace(caller, key)
    workplace.vote(ballot, audit, then_next=then_next)
    settling.settle(workplace.dataset)


@reviews
def skip(
    caller: Caller,
    key: str,
    case_id: str,
    comment: str | None = None,
    *,
    then_next: bool = False,
    audit: str | None = None,
) -> None:
    """Leave a case to the others."""
    _workplace(caller, key).skip(case_id, comment, audit, then_next=then_next)


@reviews
def undo(caller: Caller, key: str, case_id: str | None = None) -> str:
    """Take back your vote or skip, and any answer that it made.

    Returns the id of the case, which the caller holds again unless others have it.
    """
    workplace = _workplace(caller, key)
    undone = workplace.undo(case_id)
    settling.settle(workplace.dataset)
    return undone


@reads_as_reviewer
def image(caller: Caller, key: str, reference: str) -> bytes:
    """An image of the case that the caller holds."""
    task = desk(caller, key).task
    if not (task and images.is_reference(reference) and f'"{reference}"' in cells.dumps(task.input)):
        raise NotFoundError("There is no such image.")
    return images.get(caller.project.store, reference)


@reads_as_reviewer
def waiting(caller: Caller) -> list[Waiting]:
    """The datasets whose queue has, or has had, a case for the caller."""
    found = []
    for key, dataset in caller.project.datasets.items():
        if _has_queue(dataset):
            own = desk(caller, key)
            if own.left or own.done or own.skipped or own.with_others:
                found.append(Waiting(key, dataset.name, own.left, own.done))
    return found


@operation()
def progress(caller: Caller, key: str) -> Progress:
    """Show the progress, and how well the reviewers agree."""
    snapshot = caller.snapshot(key)
    audits = in_queue.at_hand(snapshot.dataset, caller.actor)
    return reduce(in_queue.with_audit, audits, measuring.of(Rounds(snapshot)))


@operation("member", "see the votes")
def votes(caller: Caller, key: str, case_id: str | None = None) -> list[Vote]:
    """List the votes. Other people's show once a case has all of its own."""
    return views.votes(Rounds(caller.snapshot(key)), caller.actor, case_id)


@operation("member", "see the votes")
def disputes(caller: Caller, key: str, offset: int = 0, limit: int | None = None) -> tuple[list[Dispute], int]:
    """List the cases that wait for a decision, and then the skipped ones. Also gives their number."""
    snapshot = caller.snapshot(key)
    page, total = views.disputes(Rounds(snapshot), caller.actor, offset, limit)
    for audit in in_queue.at_hand(snapshot.dataset, caller.actor):
        cases = in_queue.to_decide(audit)
        room = None if limit is None else limit - len(page)
        page += in_queue.disputes(audit, cases.slice(max(offset - total, 0), room))
        total += cases.height
    return page, total


@operation()
def labels(caller: Caller, key: str) -> list[str]:
    """The declared labels, or else those that dev has. Empty if the answers are free text."""
    return Answers(caller.snapshot(key)).labels


@operation()
def meant_label(caller: Caller, key: str, typed: str) -> str:
    """A typed answer as the labels in use spell it. Raises `MisspelledLabelError` for a likely slip."""
    return meant(typed, labels(caller, key)) if typed.strip() else typed


@operation("member", "decide a case", writes=True)
def decide(
    caller: Caller,
    key: str,
    case_id: str,
    *,
    answer: Any = KEEP,
    failure_class: str | None = KEEP,
    note: str | None = None,
    if_version: int | None = None,
    new_label: bool = False,
    calls: Any = None,
    passages: Any = None,
    audit: str | None = None,
) -> Change:
    """Decide a queued case, which ends the voting on it."""
    dataset = caller.project.dataset(key)
    decider = Workplace(dataset, caller.actor).reviewer_of(case_id, audit, answer, by_hold=False)
    if isinstance(decider, Auditor):
        require_only_a_verdict(failure_class, calls, passages)
        decider.decide(case_id, answer, note)
        version = dataset.log.read().version
        return Change(version, version)
    return settling.decide(
        dataset,
        caller.actor,
        case_id,
        answer=answer,
        failure_class=failure_class,
        note=note,
        if_version=if_version,
        new_label=new_label,
        calls=calls,
        passages=passages,
    )


def _workplace(caller: Caller, key: str) -> Workplace:
    return Workplace(_queued_dataset(caller, key), caller.actor)


def _has_queue(dataset: DatasetContext) -> bool:
    return bool(Votes(dataset.folder).token() or AuditLog(dataset.folder).token())


def _queued_dataset(caller: Caller, key: str) -> DatasetContext:
    """A reviewer learns nothing of a dataset that has no queue, not even whether it exists."""
    dataset = caller.project.datasets.get(key) if not caller.actor.has("viewer") else caller.project.dataset(key)
    if dataset is None or not (caller.actor.has("viewer") or _has_queue(dataset)):
        raise NotFoundError("There is no such queue.")
    return dataset
