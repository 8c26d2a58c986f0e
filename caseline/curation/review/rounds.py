"""Where each queued case stands. It follows from the queue's events, the cases and the settings."""

from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from caseline.core.base.access import Actor
from caseline.datasets import visibility
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.rows import labels
from caseline.store.log import last_seq
from caseline.store.votes import AGREED, ALLOW, DECIDED, DROP, HOLD, QUEUE, REOPEN, SKIP, UNDO, VOTE, Votes

OPEN, COMPLETE = "open", "complete"
"""The states of a round that has not ended. A complete one has its votes, and they have not made an answer."""
_RECENT = 20
IS_DONE = pl.col("state").is_in([AGREED, DECIDED])


class Rounds:
    """A round is the voting on one case since it was last queued. A removed case has none."""

    def __init__(self, snapshot: Snapshot, events: pl.LazyFrame | None = None) -> None:
        self.snapshot = snapshot
        self.settings = snapshot.dataset.settings.review
        self.events = (Votes(snapshot.dataset.folder).scan() if events is None else events).sort("seq").collect()
        self._waiting: dict[Actor, pl.DataFrame] = {}
        self.further = 0
        """How many untouched cases wait beyond these, if these are only the ones `at_hand`."""

    @classmethod
    def at_hand(
        cls, snapshot: Snapshot, events: pl.LazyFrame, actor: Actor | None = None, case_id: str | None = None
    ) -> "Rounds":
        """Only the rounds that are under way, so that a vote takes no longer in a long queue than in a short one.

        With them come a named case and, for an actor, their last ones and the first untouched one that they may see.
        """
        deeds = events.filter(~pl.col("event").is_in([QUEUE, ALLOW])).select("seq", "id", "event", "author")
        ordered = deeds.sort("seq").collect()
        last = ordered.filter(pl.col("id").is_last_distinct())
        ids = [*last.filter(~pl.col("event").is_in([AGREED, DECIDED, DROP]))["id"], *filter(None, [case_id])]
        waiting = last["id"].clear()
        if actor:
            own = cls._last(ordered.filter(author=actor.name), [VOTE, SKIP, UNDO], "id").filter(pl.col("event") != UNDO)
            waiting = _untouched(snapshot, events, last, actor)
            ids += [*waiting.head(1), *own["id"].tail(_RECENT)]
        rounds = cls(snapshot, events.filter(pl.col("id").is_in(ids)))
        rounds.further = int((~waiting.is_in(ids)).sum()) if ids else 0
        return rounds

    def after(self, new: pl.DataFrame) -> "Rounds":
        """As they will be once these events are stored."""
        first = last_seq(self.events.lazy()) + 1
        numbered = new.with_columns(seq=pl.int_range(first, first + pl.len())).select(self.events.columns)
        return Rounds(self.snapshot, pl.concat([self.events, numbered]).lazy())

    @cached_property
    def _queued(self) -> pl.DataFrame:
        last = self._last(self.events, [QUEUE, DROP], "id").filter(event=QUEUE).select("id", round="seq")
        cases = self.snapshot.index.select("seq", "id", "twin", "version", "holdout", "withheld")
        cases = cases.filter(pl.col("id").is_in(last["id"].implode()))
        return last.join(cases, on="id", maintain_order="left")

    @cached_property
    def current(self) -> pl.DataFrame:
        """The events of the present rounds. `fits` if the case still has the input that it had then."""
        rounds = self._queued.select("id", "round", present_twin="twin")
        events = self.events.join(rounds, on="id", maintain_order="left").filter(pl.col("seq") >= pl.col("round"))
        is_present = pl.col("twin").eq_missing(pl.col("present_twin"))
        # The tools that the votes themselves put into the input do not make it another.
        without_tools = pl.when(is_present).then("former_twin").max().over("id")
        return events.with_columns(fits=is_present | (pl.col("twin") == without_tools).fill_null(False))

    @cached_property
    def actions(self) -> pl.DataFrame:
        """Each reviewer's vote or skip on each case, if it stands. A renamed label has its present name."""
        standing = self._last(self.current, [VOTE, SKIP, UNDO], "id", "author").filter("fits", pl.col("event") != UNDO)
        renames = self.snapshot.dataset.settings.renamed_labels
        return standing.with_columns(answer=labels.renamed(standing["answer"], renames))

    @cached_property
    def votes(self) -> pl.DataFrame:
        return self.actions.filter(event=VOTE)

    @cached_property
    def cases(self) -> pl.DataFrame:
        """The index of the queued cases, in order, with their `state` and their numbers of `votes` and `skips`.

        `base` is the case's version when the round began or last ended, and `closer` is who ended it.
        """
        marks = self._last(self.current, [QUEUE, AGREED, DECIDED, REOPEN], "id").select(
            "id", "before", "fits", mark="event", base="version", closer="author"
        )
        event = pl.col("event")
        counts = self.actions.group_by("id").agg(votes=(event == VOTE).sum(), skips=(event == SKIP).sum())
        cases = self._queued.join(marks, on="id", maintain_order="left")
        cases = cases.join(counts, on="id", how="left", maintain_order="left")
        cases = cases.with_columns(pl.col("votes", "skips").fill_null(0))
        unfinished = pl.when(pl.col("votes") < self.settings.reviewers).then(pl.lit(OPEN)).otherwise(pl.lit(COMPLETE))
        return cases.with_columns(
            state=pl.when(pl.col("mark").is_in([AGREED, DECIDED])).then("mark").otherwise(unfinished),
            allowed=self._has(ALLOW),
            was_decided=self._has(DECIDED),
        )

    @cached_property
    def settled(self) -> pl.DataFrame:
        """The cases whose round has ended with a word on the answer, which a vote of only a class is not."""
        on_the_answer = self.votes.filter(pl.any_horizontal(pl.col("answer", "evidence", "grading").is_not_null()))
        return self.cases.filter(
            IS_DONE, (pl.col("state") == DECIDED) | pl.col("id").is_in(on_the_answer["id"].implode())
        )

    def visible(self, actor: Actor) -> pl.DataFrame:
        return visibility.in_queue(self.cases, actor)

    def last_hold(self, name: str, case_id: str) -> pl.DataFrame:
        return self.current.filter(event=HOLD, author=name, id=case_id).tail(1)

    @cached_property
    def holds(self) -> pl.DataFrame:
        """The one case that each reviewer was last handed and has not answered. It is `live` until it expires."""
        last = self._last(self.events, [HOLD], "author").join(self.current, on="seq", how="semi")
        unanswered = last.join(self._last(self.current, [HOLD, VOTE, SKIP], "id", "author"), on="seq", how="semi")
        return unanswered.select("id", "author", live=pl.col("time") > datetime.now(UTC) - self.settings.hold)

    def waiting_for(self, actor: Actor) -> pl.DataFrame:
        """The open cases that the actor may see and has not answered. They have `room` unless others hold them."""
        if actor not in self._waiting:
            self._waiting[actor] = self._waiting_for(actor)
        return self._waiting[actor]

    def _waiting_for(self, actor: Actor) -> pl.DataFrame:
        others = self.holds.filter("live", pl.col("author") != actor.name).group_by("id").agg(held=pl.len())
        own = self.actions.filter(author=actor.name)
        cases = self.visible(actor).filter(state=OPEN).join(own, on="id", how="anti", maintain_order="left")
        cases = cases.join(others, on="id", how="left", maintain_order="left")
        taken = pl.col("votes") + pl.col("held").fill_null(0)
        return cases.with_columns(taken=taken, room=taken < self.settings.reviewers)

    def held_by(self, actor: Actor) -> pl.DataFrame:
        """The case that the actor has in hand, or none. A hold that has expired stands until another needs it."""
        return self.waiting_for(actor).filter("room").join(self.holds.filter(author=actor.name), on="id", how="semi")

    def next_for(self, actor: Actor) -> pl.DataFrame:
        """The case in hand, or else the one that is nearest to having its votes, or none."""
        held = self.held_by(actor)
        if held.height:
            return held
        free = self.waiting_for(actor).filter("room")
        return free.filter(pl.col("taken") == pl.col("taken").max()).head(1)

    def _has(self, event: str) -> pl.Expr:
        return pl.col("id").is_in(self.current.filter(event=event)["id"].implode())

    @staticmethod
    def _last(events: pl.DataFrame, kinds: list[str], *keys: str) -> pl.DataFrame:
        return events.filter(pl.col("event").is_in(kinds)).unique(keys, keep="last", maintain_order=True)


def _untouched(snapshot: Snapshot, events: pl.LazyFrame, last_deeds: pl.DataFrame, actor: Actor) -> pl.Series:
    """The ids, in order, of the cases that the actor may see and that nobody has had since they were queued."""
    queued = events.filter(pl.col("event").is_in([QUEUE, ALLOW])).select("seq", "id", "event").sort("seq").collect()
    touched = queued.filter(pl.col("id").is_in(last_deeds["id"].implode())).join(last_deeds, on="id")
    queued = queued.filter(~pl.col("seq").is_in(touched.filter(pl.col("seq") < pl.col("seq_right"))["seq"].implode()))
    allowed = pl.col("id").is_in(queued.filter(event=ALLOW)["id"].implode())
    seen = visibility.in_queue(snapshot.index.select("id", "holdout", "withheld", allowed=allowed), actor)
    return queued.filter(event=QUEUE).join(seen, on="id", how="semi", maintain_order="left")["id"]
