"""Routes of the queue in which people label cases, and of the labels themselves."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from caseline import operations
from caseline.datasets.query import Query
from caseline.interfaces.service import replies
from caseline.interfaces.service.common import Body, Paged, Who, reply
from caseline.interfaces.service.replies import Items
from caseline.operations.labels import Suspect
from caseline.operations.queue import Ballot, Dispute, Progress, Queued, Vote, Waiting

router = APIRouter(tags=["queue"])
_QUEUE = "/datasets/{key}/queue"


class QueueBody(Body):
    """The cases to queue: those that match all that is given."""

    ids: list[str] | None = None
    pending: bool = False
    slice: str | None = None
    failure_class: str | None = None
    text: str | None = None
    where: list[str] = Field(default_factory=list)
    suspects: Annotated[int, Field(ge=1)] | None = None
    """Only so many of the likeliest suspects."""
    all: bool = False
    again: bool = False
    """Also cases that were reviewed before."""
    holdout: bool = False
    """Also holdout cases, which reviewers then see. It takes an admin."""


class UnqueueBody(Body):
    """The cases to take out."""

    ids: list[str] = Field(default_factory=list)
    all: bool = False


class NextBody(Body):
    """Which cases may be handed out."""

    skipped: bool = False
    """Take up the cases that you skipped again."""


class VoteBody(Body):
    """A vote. It needs an answer, a verdict on the evidence or a class."""

    id: str
    answer: Any = None
    evidence: Literal["right", "wrong"] | None = None
    """`right` makes the evidence your answer."""
    failure_class: str | None = None
    comment: str | None = None
    version: Annotated[int, Field(ge=0, le=10**18)] | None = None
    """The case's `version` as you saw it. If its input has changed since, the reply is 409."""
    new_label: bool = False
    """Take the answer even though it is nearly one of the labels in use."""


class SkipBody(Body):
    """The case to leave to the others."""

    id: str
    comment: str | None = None


class UndoBody(Body):
    """What to take back."""

    id: str | None = None
    """Default: the case of your last vote or skip."""


class DecisionBody(Body):
    """Only the fields that are sent change."""

    id: str
    answer: Any = None
    failure_class: str | None = None
    note: str | None = None
    if_version: int | None = None
    new_label: bool = False
    """Take the answer even though it is nearly one of the labels in use."""


class RenameBody(Body):
    """The labels that go, and the one that they become."""

    old: list[str]
    new: str
    note: str | None = None


@router.get("/queues", response_model=Items[Waiting])
def list_queues(who: Who, page: Paged) -> Response:
    """List the datasets whose queue has cases for you."""
    return page.of_list(operations.queue.waiting(who))


@router.get(_QUEUE, response_model=Progress)
def show_queue(who: Who, key: str) -> Response:
    """Show the progress, and how well the reviewers agree."""
    return reply(operations.queue.progress(who, key))


@router.post(_QUEUE, response_model=Queued)
def queue_cases(who: Who, key: str, body: QueueBody) -> Response:
    """Put cases into the queue."""
    query = Query(
        ids=None if body.ids is None else tuple(body.ids),
        pending=body.pending,
        slice=body.slice,
        failure_class=body.failure_class,
        text=body.text,
        where=tuple(body.where),
    )
    choices = {"every": body.all, "holdout": body.holdout, "again": body.again}
    return reply(operations.queue.add(who, key, query, suspects=body.suspects, **choices))


@router.post(f"{_QUEUE}/remove", response_model=replies.Unqueued)
def unqueue_cases(who: Who, key: str, body: UnqueueBody) -> Response:
    """Take cases out of the queue. Their votes stay on record."""
    return reply({"removed": operations.queue.remove(who, key, None if body.all else body.ids)})


@router.post(f"{_QUEUE}/next", response_model=replies.NextTask)
def take_next_case(who: Who, key: str, body: NextBody | None = None) -> Response:
    """Take the next case. It is kept for you until you vote or skip."""
    desk = operations.queue.take_next(who, key, skipped=bool(body and body.skipped))
    return reply({"task": desk.task, "left": desk.left})


@router.post(f"{_QUEUE}/votes", response_model=replies.Answered)
def vote_on_case(who: Who, key: str, body: VoteBody) -> Response:
    """Vote on a queued case."""
    operations.queue.vote(who, key, Ballot(**dict(body)))
    return reply({"id": body.id})


@router.get(f"{_QUEUE}/votes", response_model=Items[Vote])
def list_votes(who: Who, page: Paged, key: str, id: str | None = None) -> Response:
    """List the votes. Other people's show once a case has all of its own."""
    return page.of_list(operations.queue.votes(who, key, id))


@router.post(f"{_QUEUE}/skip", response_model=replies.Answered)
def skip_case(who: Who, key: str, body: SkipBody) -> Response:
    """Leave a case to the others."""
    operations.queue.skip(who, key, body.id, body.comment)
    return reply({"id": body.id})


@router.post(f"{_QUEUE}/undo", response_model=replies.Answered)
def undo_vote(who: Who, key: str, body: UndoBody | None = None) -> Response:
    """Take back your vote or skip, and any answer that it made."""
    return reply({"id": operations.queue.undo(who, key, body.id if body else None)})


@router.get(f"{_QUEUE}/disputes", response_model=Items[Dispute])
def list_disputes(who: Who, page: Paged, key: str) -> Response:
    """List the cases that wait for a decision, and then the skipped ones."""
    return page.reply(*operations.queue.disputes(who, key, page.offset, page.limit))


@router.post(f"{_QUEUE}/decisions", response_model=replies.Changed)
def decide_case(who: Who, key: str, body: DecisionBody) -> Response:
    """Decide a queued case, which ends the voting on it."""
    fields = {name: getattr(body, name) for name in body.model_fields_set - {"id"}}
    return reply({"id": body.id, **asdict(operations.queue.decide(who, key, body.id, **fields))})


@router.get("/datasets/{key}/suspects", response_model=Items[Suspect])
def list_suspects(who: Who, page: Paged, key: str, holdout: bool = False) -> Response:
    """Rank the cases whose answer is likeliest to be wrong."""
    found = operations.labels.suspects(who, key, page.offset + page.limit, holdout=holdout)
    return page.reply(found.suspects[page.offset :], found.total)


@router.post("/datasets/{key}/labels/rename", response_model=replies.Changed)
def rename_labels(who: Who, key: str, body: RenameBody) -> Response:
    """Rename a label, or merge several, in the settings, the cases and later uploads."""
    change = operations.labels.rename(who, key, body.old, body.new, body.note)
    return reply({"id": next(iter(change.ids), None), **asdict(change)})
