"""One person's place in a dataset's queue, which has labelling and audits. It tells which of them a request means."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from caseline.core.base import words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.curation.review import views
from caseline.curation.review.ballots import Ballot
from caseline.curation.review.rounds import IS_DONE, OPEN, Rounds
from caseline.curation.review.views import Desk
from caseline.curation.review.voting import Reviewer
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.evals import naming
from caseline.evals.audits import in_queue
from caseline.evals.audits.audit import Audit
from caseline.evals.audits.auditor import Auditor, verdict_in
from caseline.evals.runs import EvalRun
from caseline.store.ledger import Ledger
from caseline.store.votes import HOLD, SKIP, Votes

LABELLING = "none"
"""In place of an audit's run, it names the labelling."""
Line = tuple[Reviewer, Rounds]
"""The labelling or one audit: who works in it, and where it stands."""


class Workplace:
    """Audits are handed out first. While there is none, everything goes straight to the labelling."""

    def __init__(self, dataset: DatasetContext, actor: Actor) -> None:
        self.dataset, self.actor = dataset, actor
        self._labeller = Reviewer(dataset, actor)

    def take_next(self, *, skipped: bool = False) -> None:
        lines = self._lines()
        with_skips = (line for line in lines if skipped and self._own_skips(line[1]))
        with_room = (line for line in lines if line[1].waiting_for(self.actor)["room"].any())
        line = next(with_skips, None) or self._in_hand(lines) or next(with_room, None)
        (line[0] if line else self._labeller).take_next(skipped=skipped)

    def vote(self, ballot: Ballot, audit: str | None, *, then_next: bool) -> None:
        reviewer = self.reviewer_of(ballot.id, audit, ballot.answer)
        self._act(lambda at_once: reviewer.vote(ballot, then_next=at_once), reviewer, then_next=then_next)

    def skip(self, case_id: str, comment: str | None, audit: str | None, *, then_next: bool) -> None:
        reviewer = self.reviewer_of(case_id, audit)
        self._act(lambda at_once: reviewer.skip(case_id, comment, then_next=at_once), reviewer, then_next=then_next)

    def undo(self, case_id: str | None) -> str:
        line = _latest(self._lines(case_id), lambda rounds: self._own_actions(rounds, case_id))
        return (line[0] if line else self._labeller).undo(case_id)

    def desk(self) -> Desk:
        desk, lines = views.desk(Snapshot(self.dataset), self.actor), self._lines()
        for _, rounds in lines[:-1]:
            waiting = rounds.waiting_for(self.actor)
            left = int(waiting["room"].sum())
            desk = replace(
                desk,
                done=desk.done + rounds.votes.filter(author=self.actor.name).height,
                skipped=desk.skipped + self._own_skips(rounds),
                left=desk.left + left,
                with_others=desk.with_others + waiting.height - left,
            )
        if last := _latest(lines, self._own_actions):
            desk = replace(desk, last=self._own_actions(last[1])["id"][-1])
        reviewer, in_hand = self._in_hand(lines) or (None, None)
        if isinstance(reviewer, Auditor) and in_hand:
            held = in_hand.held_by(self.actor)
            task, undone = in_queue.task(reviewer.audit, held), views.taken_back(in_hand, held, self.actor)
            desk = replace(desk, task=task, shape=in_hand.snapshot.shape, undone=undone)
        return desk

    def reviewer_of(self, case_id: str, audit: str | None, answer: Any = None, *, by_hold: bool = True) -> Reviewer:
        """The line that is named, else the one that handed the case out, else the only one in which it waits."""
        if audit is not None:
            return self._labeller if audit == LABELLING else self._named(audit)
        lines = self._lines(case_id)
        handed = _latest(lines, lambda rounds: rounds.last_hold(self.actor.name, case_id)) if by_hold else None
        if handed and self._own_actions(handed[1], case_id).is_empty():
            return handed[0]  # Even if that round has ended since, for a verdict must never become a case's answer.
        having = [line for line in lines if line[1].visible(self.actor).filter(id=case_id).height]
        waiting = [line for line in having if line[1].cases.filter(~IS_DONE, id=case_id).height] or having
        if len(waiting) < 2:
            return waiting[0][0] if waiting else self._labeller
        if handed and handed in waiting:
            return handed[0]
        if waiting[-1][0] is self._labeller and answer not in (None, "") and not verdict_in(answer):
            return self._labeller
        names = [one.audit.run.record.id if isinstance(one, Auditor) else LABELLING for one, _ in waiting]
        raise ConflictError(
            f"`{case_id}` is in the queue more than once. Say which you mean with --audit: {words.listing(names)}."
        )

    def _named(self, given: str) -> Auditor:
        """A reviewer is not told whether the run exists."""
        project, key = self.dataset.project, self.dataset.key
        try:
            record = naming.find(Ledger(project.store).runs(key), given, key)
        except (NotFoundError, ConflictError):
            if self.actor.has("viewer"):
                raise
            raise NotFoundError(f"The queue of `{key}` has no such audit.") from None
        run = EvalRun(project, record, self.actor)
        run.require_results()
        return Auditor(self.dataset, self.actor, Audit(run))

    def _act(self, act: Callable[[bool], None], reviewer: Reviewer, *, then_next: bool) -> None:
        """With only labelling to do, the next case's hold commits with the vote."""
        at_once = then_next and reviewer is self._labeller and not self._audit_has_work()
        act(at_once)
        if then_next and not at_once:
            self.take_next()

    def _audit_has_work(self) -> bool:
        return any(audit.rounds.next_for(self.actor).height for audit in in_queue.at_hand(self.dataset, self.actor))

    def _lines(self, case_id: str | None = None) -> list[Line]:
        """The audits and then the labelling, or nothing if there is no audit."""
        audits = in_queue.at_hand(self.dataset, self.actor)
        if not audits:
            return []
        labelling = Rounds.at_hand(Snapshot(self.dataset), Votes(self.dataset.folder).scan(), self.actor, case_id)
        lines: list[Line] = [(Auditor(self.dataset, self.actor, audit), audit.rounds) for audit in audits]
        return [*lines, (self._labeller, labelling)]

    def _in_hand(self, lines: Sequence[Line]) -> Line | None:
        holding = [line for line in lines if line[1].held_by(self.actor).height]
        return _latest(holding, lambda rounds: rounds.current.filter(event=HOLD, author=self.actor.name))

    def _own_actions(self, rounds: Rounds, case_id: str | None = None) -> pl.DataFrame:
        own = rounds.actions.filter(author=self.actor.name)
        own = own.join(rounds.visible(self.actor), on="id", how="semi", maintain_order="left")
        return own if case_id is None else own.filter(id=case_id)

    def _own_skips(self, rounds: Rounds) -> int:
        skips = self._own_actions(rounds).filter(event=SKIP)
        return skips.join(rounds.cases.filter(state=OPEN), on="id", how="semi").height


def _latest(lines: Sequence[Line], events_of: Callable[[Rounds], pl.DataFrame]) -> Line | None:
    """The line with the newest of some events, if any has one."""
    times: dict[int, datetime] = {}
    for place, (_, rounds) in enumerate(lines):
        if (events := events_of(rounds)).height:
            times[place] = events["time"][-1]
    return lines[max(times, key=times.__getitem__)] if times else None
