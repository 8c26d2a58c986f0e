"""One reviewer's work: taking a case, voting, skipping and undoing. Each call is one commit to the queue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NotFoundError, StaleEditError
from caseline.curation.editor import Editor
from caseline.curation.review import outcomes
from caseline.curation.review.ballots import Answers, Ballot, only_cell, voted_part
from caseline.curation.review.queueing import not_queued
from caseline.curation.review.rounds import IS_DONE, OPEN, Rounds
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.store.history import MAKES_VERSION
from caseline.store.votes import DECIDED, HOLD, QUEUE, REOPEN, SKIP, UNDO, VOTE, Votes, events

_CASE = ("id", "version", "twin")
_SEEN = ("input", "expected", "grading", "evidence", "failure_class")
_VOTE = dict.fromkeys(("answer", "evidence", "failure_class", "comment", "grading"), pl.String)


@dataclass(frozen=True)
class Reviewer:
    """An actor at one dataset's queue."""

    dataset: DatasetContext
    actor: Actor

    def take_next(self, *, skipped: bool = False) -> None:
        """Hold the next case. With `skipped`, those that the reviewer has skipped come round again."""

        def decide(rounds: Rounds) -> list[pl.DataFrame]:
            own = rounds.actions.filter(event=SKIP, author=self.actor.name).select(_CASE)
            return self._with_next(rounds, [self._events(UNDO, own)] if skipped else [])

        self._change(decide)

    def vote(self, ballot: Ballot, *, then_next: bool = False) -> None:
        """A reviewer's second vote on a case replaces their first."""

        def decide(rounds: Rounds) -> list[pl.DataFrame]:
            case = self._case(rounds, ballot.id)
            self._require_turn(rounds, case)
            self._require_same_input(rounds, case, ballot.version)
            rows = self._votes(rounds, case, [ballot])
            return self._with_next(rounds, rows) if then_next else rows

        self._change(decide, ballot.id)

    def vote_on_paper(self, ballots: Sequence[Ballot]) -> list[str]:
        """Votes from a workbook, which queue their cases if need be. Returns the ids whose input is still the same."""
        counted: list[str] = []

        def decide(rounds: Rounds) -> list[pl.DataFrame]:
            seen = _twins_at(rounds.snapshot, [ballot.version for ballot in ballots])
            cases = pl.DataFrame({"id": [ballot.id for ballot in ballots]}, {"id": pl.String})
            cases = cases.with_columns(
                twin=pl.Series([seen.get(ballot.version) for ballot in ballots], dtype=pl.String)
            )
            cases = cases.join(rounds.snapshot.index, on=["id", "twin"], maintain_order="left")
            counted[:] = cases["id"]
            going_on = rounds.cases.filter(~IS_DONE | pl.col("fits"))
            queued = self._events(QUEUE, cases.join(going_on, on="id", how="anti", maintain_order="left"))
            rounds = rounds.after(queued)
            return [queued, *self._votes(rounds, rounds.cases.join(cases, on="id", how="semi"), ballots)]

        Votes(self.dataset.folder).change(lambda rows: (pl.concat(decide(Rounds(Snapshot(self.dataset), rows))), None))
        return counted

    def skip(self, case_id: str, comment: str | None = None, *, then_next: bool = False) -> None:
        """The case goes to someone else. Members see the comment."""

        def decide(rounds: Rounds) -> list[pl.DataFrame]:
            case = self._case(rounds, case_id)
            if rounds.votes.filter(id=case_id, author=self.actor.name).height:
                raise ConflictError(f"You have voted on `{case_id}`. Undo that first.")
            said = pl.lit(Answers(rounds.snapshot).comment(comment), pl.String)
            rows = [self._events(SKIP, case.select(*_CASE, comment=said))]
            return self._with_next(rounds, rows) if then_next else rows

        self._change(decide, case_id)

    def undo(self, case_id: str | None = None) -> str:
        """Take back the last vote or skip, or that on one case, and any answer that it made. Returns the case's id."""
        undone = []

        def decide(rounds: Rounds) -> list[pl.DataFrame]:
            own = rounds.actions.filter(author=self.actor.name)
            own = own.join(rounds.visible(self.actor), on="id", how="semi", maintain_order="left")
            last = (own if case_id is None else own.filter(id=case_id)).tail(1)
            if last.is_empty():
                raise NotFoundError("You have no vote or skip to undo.")
            case = self._case(rounds, last["id"].item())
            undone.append(last["id"].item())
            rows = [self._events(UNDO, case.select(_CASE))]
            if last["event"].item() == VOTE and case.select(IS_DONE).item():
                rows.append(self._events(REOPEN, case.select(_CASE).with_columns(version=self._revert(rounds, case))))
            free = rounds.after(pl.concat(rows)).waiting_for(self.actor).filter("room", id=undone[-1])
            return [*rows, self._events(HOLD, free.select(_CASE))] if free.height else self._with_next(rounds, rows)

        self._change(decide, case_id)
        return str(undone[-1])

    def _revert(self, rounds: Rounds, queued: pl.DataFrame) -> int:
        """Put the case back to what it was before its voters agreed, and return its version. It may be repeated."""
        case = queued.row(0, named=True)
        if case["state"] == DECIDED:
            raise ConflictError(f"A member has decided `{case['id']}`, so the vote on it can no longer be undone.")
        past = outcomes.at_versions(rounds.snapshot, [case["before"], case["base"], case["version"]])
        before, agreed, present = past[case["before"]], past[case["base"]], past[case["version"]]
        versions: dict[str, int] = {}
        if present.says_the_same(agreed) or present.says_the_same(before):
            editor = Editor(self.dataset, self.actor, "Took back a vote.")
            _, versions = outcomes.store(editor, {case["id"]: (case["version"], before)})
        if not versions:
            raise ConflictError(f"`{case['id']}` has been changed since, so the vote on it can no longer be undone.")
        return versions[case["id"]]

    def _votes(self, rounds: Rounds, cases: pl.DataFrame, ballots: Sequence[Ballot]) -> list[pl.DataFrame]:
        """A vote that comes after its round has ended reopens it, unless it says what the case has."""
        answers, by_id = Answers(rounds.snapshot), {ballot.id: ballot for ballot in ballots}
        content = rounds.snapshot.fetch(cases, _SEEN).to_dicts()
        given = [answers.row(by_id[case["id"]], case) for case in content]
        votes = cases.select(_CASE).hstack(pl.DataFrame(given, _VOTE))
        votes = votes.with_columns(differs=pl.Series(map(_differs, given, content), dtype=pl.Boolean))
        earlier = rounds.votes.filter(author=self.actor.name)
        votes = votes.join(earlier, on=["id", *_VOTE], how="anti", nulls_equal=True, maintain_order="left")
        reopened = cases.filter(IS_DONE).join(votes.filter("differs"), on="id", how="semi")
        return [self._events(VOTE, votes), self._events(REOPEN, reopened.select(_CASE))]

    def _case(self, rounds: Rounds, case_id: str) -> pl.DataFrame:
        case = rounds.visible(self.actor).filter(id=case_id)
        if case.is_empty():
            raise not_queued(self.dataset.key, case_id)
        return case

    def _require_turn(self, rounds: Rounds, case: pl.DataFrame) -> None:
        """Whoever was handed a case may vote on it, however late. Work is never thrown away."""
        case_id, name = case["id"].item(), self.actor.name
        own = rounds.actions.filter(id=case_id, author=name)
        if own.filter(event=VOTE).height and case["state"].item() == OPEN:
            return
        if own.filter(event=VOTE).height:
            raise ConflictError(f"You have voted on `{case_id}` already. To change the vote, undo it.")
        others = rounds.holds.filter("live", pl.col("author") != name, id=case_id).height
        has_room = case["state"].item() == OPEN and case["votes"].item() + others < rounds.settings.reviewers
        if not has_room and (own.height or rounds.last_hold(name, case_id).is_empty()):
            raise ConflictError(f"`{case_id}` has all the reviewers that it needs. Take the next case.")

    def _require_same_input(self, rounds: Rounds, case: pl.DataFrame, version: int | None) -> None:
        case_id = case["id"].item()
        if version is None:
            seen = rounds.last_hold(self.actor.name, case_id)["twin"].to_list()
        else:
            seen = [_twins_at(rounds.snapshot, [version]).get(version)]
        if seen and seen != [case["twin"].item()]:
            raise StaleEditError(
                f"The input of `{case_id}` has changed since you saw it. Read it again, and then vote."
            )

    def _with_next(self, rounds: Rounds, rows: list[pl.DataFrame]) -> list[pl.DataFrame]:
        following = (rounds.after(pl.concat(rows)) if rows else rounds).next_for(self.actor)
        return [*rows, self._events(HOLD, following.select(_CASE))]

    def _events(self, event: str, cases: pl.DataFrame) -> pl.DataFrame:
        return events(event, cases, self.actor.name)

    def _change(self, decide: Callable[[Rounds], list[pl.DataFrame]], case_id: str | None = None) -> None:
        def rows(present: pl.LazyFrame) -> tuple[pl.DataFrame, None]:
            return pl.concat(decide(Rounds.at_hand(Snapshot(self.dataset), present, self.actor, case_id))), None

        Votes(self.dataset.folder).change(rows)


def _differs(vote: dict[str, Any], case: dict[str, Any]) -> bool:
    has_other_answer = vote["answer"] != only_cell(case["expected"]) and bool(vote["answer"] or vote["evidence"])
    has_other_parts = voted_part(case["grading"], vote["grading"]) != voted_part(case["grading"])
    return has_other_answer or has_other_parts or vote["failure_class"] not in (None, case["failure_class"])


def _twins_at(snapshot: Snapshot, versions: Sequence[int | None]) -> dict[int | None, str | None]:
    rows = snapshot.history.rows.filter(MAKES_VERSION, pl.col("version").is_in(list(versions)))
    return dict(rows.select("version", "twin").collect().rows())
