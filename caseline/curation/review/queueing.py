"""Puts cases into the queue, and takes them out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from caseline.core.base import words
from caseline.core.base.access import Actor
from caseline.core.base.errors import NotFoundError
from caseline.curation.review.rounds import IS_DONE, Rounds
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.store.votes import ALLOW, DROP, QUEUE, Votes, events


@dataclass(frozen=True)
class Queued:
    """How many cases were queued, and why the others were not."""

    queued: int
    already_queued: int
    already_reviewed: int
    holdout: int
    """Holdout cases, and their twins, that were left out."""
    no_input: int

    def __str__(self) -> str:
        reasons = (
            (self.already_queued, "is in the queue already", "are in the queue already"),
            (self.already_reviewed, "was reviewed before", "were reviewed before"),
            (self.holdout, "is left out, to guard the holdout", "are left out, to guard the holdout"),
            (self.no_input, "has no input and is left out", "have no input and are left out"),
        )
        others = [f"{words.count(number, one, many)}." for number, one, many in reasons if number]
        return " ".join([f"Queued {words.count(self.queued, 'case')}.", *others])


def add(snapshot: Snapshot, actor: Actor, index: pl.DataFrame, *, holdout: bool, again: bool) -> Queued:
    """Queue the indexed cases in their order. With `again`, one whose round has ended gets a new one."""
    with_input = index.drop_nulls("twin")
    wanted = with_input if holdout else with_input.filter(OPEN)

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, Queued]:
        every = Rounds(snapshot, present)
        rounds = every.cases.join(wanted, on="id", how="semi")
        unfinished = rounds.filter(~IS_DONE)
        reviewed = rounds.clear() if again else every.settled.filter("fits").join(wanted, on="id", how="semi")
        new = wanted.join(pl.concat([unfinished, reviewed]), on="id", how="anti", maintain_order="left")
        guarded = [new.filter(~OPEN), unfinished.filter(~OPEN, ~pl.col("allowed"))]
        rows = [events(QUEUE, new, actor.name), *(events(ALLOW, cases.select("id"), actor.name) for cases in guarded)]
        left_out = with_input.height - wanted.height, index.height - with_input.height
        return pl.concat(rows), Queued(new.height, unfinished.height, reviewed.height, *left_out)

    return Votes(snapshot.dataset.folder).change(decide)


def remove(snapshot: Snapshot, actor: Actor, ids: Sequence[str] | None, elsewhere: Collection[str] = ()) -> int:
    """Call off the rounds of some cases, or all that have not ended. Their votes stay on record.

    The ids in `elsewhere` wait in an audit, and need not have a round.
    """

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, int]:
        cases = Rounds(snapshot, present).visible(actor).filter(~IS_DONE)
        if ids is not None:
            cases = cases.filter(pl.col("id").is_in(list(ids)))
            if absent := set(ids) - {*cases["id"], *elsewhere}:
                raise not_queued(snapshot.dataset.key, min(absent))
        return events(DROP, cases.select("id"), actor.name), cases.height

    return Votes(snapshot.dataset.folder).change(decide)


def not_queued(key: str, case_id: str) -> NotFoundError:
    return NotFoundError(f"The queue of `{key}` has no case `{words.shorten(case_id, 80)}` that waits.")
