"""The Python interface to a dataset's queue."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import msgspec

from caseline import operations
from caseline.core.settings.conditions import Where, as_texts
from caseline.datasets.query import Query
from caseline.interfaces.api.ids import case_id
from caseline.operations.caller import Caller
from caseline.operations.cases import KEEP, Change
from caseline.operations.queue import Ballot, Dispute, Progress, Queued, Task, Vote

Plain = TypeVar("Plain")


class Queue:
    """The cases that wait for reviewers. Get it as `dataset.queue`. It acts as the `author` of `caseline.open`."""

    def __init__(self, caller: Callable[[], Caller], key: str) -> None:
        self._caller, self._key = caller, key

    def add(
        self,
        *ids: str,
        pending: bool = False,
        slice: str | None = None,
        suspects: int | None = None,
        failure_class: str | None = None,
        text: str | None = None,
        where: Where | None = None,
        all: bool = False,
        again: bool = False,
        holdout: bool = False,
    ) -> Queued:
        """Queue the named cases, those that pass the filters, the first so many `suspects`, or `all`.

        `again` takes cases that were reviewed before too, and `holdout` takes holdout cases, which reviewers then see.
        """
        query = Query(
            ids=tuple(map(case_id, ids)) or None,
            pending=pending,
            slice=slice,
            failure_class=failure_class,
            text=text,
            where=as_texts(where),
        )
        return operations.queue.add(
            self._caller(), self._key, query, suspects=suspects, every=all, holdout=holdout, again=again
        )

    def remove(self, *ids: str, all: bool = False) -> int:
        """Take the named cases out of the queue, or `all` that are not done. Returns how many."""
        return operations.queue.remove(self._caller(), self._key, None if all else list(map(case_id, ids)))

    def next(self, *, skipped: bool = False) -> Task | None:
        """The case that is kept for you until you vote or skip. With `skipped`, those that you skipped come again."""
        task = operations.queue.take_next(self._caller(), self._key, skipped=skipped).task
        return task and _plain(task, Task)

    def vote(
        self,
        id: str,
        answer: Any = None,
        *,
        evidence: Literal["right", "wrong"] | None = None,
        failure_class: str | None = None,
        comment: str | None = None,
        new_label: bool = False,
        calls: Sequence[Any] | None = None,
        passages: Sequence[str] | None = None,
        audit: str | None = None,
    ) -> None:
        """Vote on a queued case. `evidence="right"` makes the evidence your answer, calls and passages.

        An answer that is nearly one of the labels in use needs `new_label`. In an audit the answer is `pass` or
        `fail`. For a case that is queued more than once, `audit` names the run, or is `none` for the labelling.
        """
        ballot = Ballot(
            case_id(id), answer, evidence, failure_class, comment, new_label=new_label, calls=calls, passages=passages
        )
        operations.queue.vote(self._caller(), self._key, ballot, audit=audit)

    def skip(self, id: str, *, comment: str | None = None, audit: str | None = None) -> None:
        """Leave a case to the others."""
        operations.queue.skip(self._caller(), self._key, case_id(id), comment, audit=audit)

    def undo(self, id: str | None = None) -> str:
        """Take back your last vote or skip, or that on one case, and any answer that it made. Returns the case's id."""
        return operations.queue.undo(self._caller(), self._key, None if id is None else case_id(id))

    def disputes(self) -> list[Dispute]:
        """The cases that wait for a decision, and then the skipped ones."""
        return _plain(operations.queue.disputes(self._caller(), self._key)[0], list[Dispute])

    def decide(
        self,
        id: str,
        answer: Any = KEEP,
        *,
        failure_class: str | None = KEEP,
        note: str | None = None,
        new_label: bool = False,
        calls: Sequence[Any] | None = None,
        passages: Sequence[str] | None = None,
        audit: str | None = None,
    ) -> Change:
        """End the voting on a case. What is not given stays as the case has it."""
        return operations.queue.decide(
            self._caller(),
            self._key,
            case_id(id),
            answer=answer,
            failure_class=failure_class,
            note=note,
            new_label=new_label,
            calls=calls,
            passages=passages,
            audit=audit,
        )

    def votes(self, id: str | None = None) -> list[Vote]:
        """The votes on all cases or on one, oldest first. Other people's show once a case has all of its own."""
        return _plain(
            operations.queue.votes(self._caller(), self._key, None if id is None else case_id(id)), list[Vote]
        )

    def progress(self) -> Progress:
        """How far the queue has come, and how well its reviewers agree."""
        return operations.queue.progress(self._caller(), self._key)


def _plain(value: object, kind: type[Plain]) -> Plain:
    """Stored JSON as Python's own values."""
    return msgspec.json.Decoder(kind, float_hook=float).decode(msgspec.json.encode(value))
