"""One reviewer at one audit. They hold, skip and undo as in the labelling queue, and a vote is pass or fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.curation.review.ballots import RIGHT, WRONG, Answers, Ballot
from caseline.curation.review.queueing import not_queued
from caseline.curation.review.rounds import COMPLETE, Rounds
from caseline.curation.review.voting import Reviewer
from caseline.evals.audits.audit import Audit, agreements
from caseline.store.votes import AGREED, DECIDED, REOPEN, VOTE

_CASE = ("id", "version", "twin")
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "true", RIGHT), RIGHT),
    **dict.fromkeys(("fail", "failed", "false", WRONG), WRONG),
}


@dataclass(frozen=True)
class Auditor(Reviewer):
    """An actor at one audit."""

    audit: Audit

    def decide(self, case_id: str, answer: Any, note: str | None) -> None:
        """Give the verdict as a member, whatever the votes are."""
        verdict = _required_verdict(answer)

        def decision(rounds: Rounds) -> list[pl.DataFrame]:
            case = rounds.visible(self.actor).filter(id=case_id)
            if case.is_empty():
                raise not_queued(self.dataset.key, case_id)
            return [self._events(DECIDED, _with_verdict(case, verdict, Answers(rounds.snapshot).comment(note)))]

        self._change(decision)

    def _votes(self, rounds: Rounds, cases: pl.DataFrame, ballots: Sequence[Ballot]) -> list[pl.DataFrame]:
        """The vote, and the end of the round if it makes one. A late vote that differs sends the case to a member."""
        [ballot] = ballots
        require_only_a_verdict(ballot.failure_class, ballot.calls, ballot.passages)
        verdict = _required_verdict(ballot.answer, ballot.evidence)
        vote = self._events(VOTE, _with_verdict(cases, verdict, Answers(rounds.snapshot).comment(ballot.comment)))
        after = rounds.after(vote)
        case = after.cases.filter(id=ballot.id)
        agreed = case.select(_CASE).join(agreements(after, case), on="id")
        if case["state"].item() == COMPLETE:
            return [vote, self._events(AGREED, agreed)]
        if case["state"].item() == AGREED and agreed.is_empty():
            return [vote, self._events(REOPEN, case.select(_CASE))]
        return [vote]

    def _revert(self, rounds: Rounds, queued: pl.DataFrame) -> int:
        case = queued.row(0, named=True)
        if case["state"] == DECIDED:
            raise ConflictError(f"A member has decided `{case['id']}`, so the vote on it can no longer be undone.")
        return int(case["version"])

    def _change(self, decide: Callable[[Rounds], list[pl.DataFrame]], case_id: str | None = None) -> None:
        self.audit.change(lambda present: (decide(present.rounds), None))


def require_only_a_verdict(*others: Any) -> None:
    if any(others):
        raise SettingsError("A verdict in an audit changes no case, so it takes no failure class, calls or passages.")


def verdict_in(answer: Any) -> str | None:
    """`right` or `wrong`, if the answer is a verdict."""
    return _VERDICTS.get(str(answer).strip().lower())


def _required_verdict(*given: Any) -> str:
    verdicts = {verdict_in(one) for one in given if one not in (None, "")}
    if verdicts not in ({RIGHT}, {WRONG}):
        raise SettingsError("This case is in an audit, where the answer is either `pass` or `fail`.")
    return RIGHT if RIGHT in verdicts else WRONG


def _with_verdict(case: pl.DataFrame, verdict: str, comment: str | None) -> pl.DataFrame:
    return case.select(*_CASE, evidence=pl.lit(verdict), comment=pl.lit(comment, pl.String))
