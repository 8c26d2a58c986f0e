"""How far a queue has come, and how well its reviewers agree. It quotes no case."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from caseline.core.base import cells, words
from caseline.curation.review import alpha
from caseline.curation.review.ballots import Answers
from caseline.curation.review.rounds import COMPLETE, OPEN, Rounds
from caseline.store.votes import AGREED, DECIDED, SKIP

Alpha = Callable[[pl.DataFrame], float | None]


@dataclass(frozen=True)
class LabelAgreement:
    """How well reviewers agree on whether a case has one label."""

    label: str
    votes: int
    alpha: float | None


@dataclass(frozen=True)
class ReviewerAgreement:
    """How well one reviewer agrees with the others."""

    reviewer: str
    votes: int
    skips: int
    compared: int
    """How many pairs there are of one of their answers and another reviewer's to the same case."""
    alpha: float | None


@dataclass(frozen=True)
class Progress:
    """The figures of a queue. An `alpha` is Krippendorff's, and is None while there is nothing to compare."""

    reviewers: int
    """How many votes each case needs."""
    queued: int
    open: int
    to_decide: int
    agreed: int
    decided: int
    skipped: int
    """The open cases that someone has skipped."""
    votes: int
    votes_missing: int
    alpha: float | None
    """Of the answers."""
    evidence_alpha: float | None
    """Of the verdicts on the evidence."""
    by_label: list[LabelAgreement]
    """Worst first."""
    by_reviewer: list[ReviewerAgreement]

    def __str__(self) -> str:
        if not self.queued:
            return "No case has been queued."
        parts = [
            f"{self.agreed + self.decided:,} of {words.count(self.queued, 'queued case is', 'queued cases are')} done.",
            f"{words.count(self.open, 'waits', 'wait')} for {words.count(self.votes_missing, 'vote')},",
            f"and {self.to_decide:,} for a decision.",
        ]
        if self.alpha is not None:
            parts.append(f"Krippendorff's alpha is {self.alpha:.2f}.")
        if self.evidence_alpha is not None:
            parts.append(f"On the evidence, alpha is {self.evidence_alpha:.2f}.")
        return " ".join(parts)


def of(rounds: Rounds) -> Progress:
    cases, needed = rounds.cases, rounds.settings.reviewers
    states = dict(cases["state"].value_counts().rows())
    votes = rounds.votes.select("author", "evidence", unit="id", text=cells.decode(pl.col("answer")))
    settings = rounds.snapshot.dataset.settings
    measure: Alpha = alpha.nominal
    votes = votes.with_columns(value="text")
    if settings.ordered and settings.labels:
        places = {label: place for place, label in enumerate(settings.labels)}
        measure, votes = alpha.ordinal, votes.with_columns(value=pl.col("text").replace_strict(places, default=None))
    return Progress(
        reviewers=needed,
        queued=cases.height,
        open=states.get(OPEN, 0),
        to_decide=states.get(COMPLETE, 0),
        agreed=states.get(AGREED, 0),
        decided=states.get(DECIDED, 0),
        skipped=cases.filter(pl.col("skips") > 0, state=OPEN).height,
        votes=votes.height,
        votes_missing=sum(needed - given for given in cases.filter(state=OPEN)["votes"]),
        alpha=measure(votes),
        evidence_alpha=alpha.nominal(votes.with_columns(value="evidence")),
        by_label=_by_label(votes, Answers(rounds.snapshot).labels) if votes.height else [],
        by_reviewer=_by_reviewer(rounds, votes, measure),
    )


def _by_label(votes: pl.DataFrame, labels: list[str]) -> list[LabelAgreement]:
    """Only the labels on offer are named, as any other answer may be a holdout case's own."""
    counts = dict(votes["text"].value_counts().rows())
    agreements = [
        LabelAgreement(label, counts[label], alpha.nominal(votes.with_columns(value=pl.col("text") == label)))
        for label in labels
        if label in counts
    ]
    return sorted(agreements, key=lambda one: (one.alpha is None, round(one.alpha or 0, 2), -one.votes, one.label))


def _by_reviewer(rounds: Rounds, votes: pl.DataFrame, measure: Alpha) -> list[ReviewerAgreement]:
    """Each pair of a reviewer's answer and another's is a unit with two votes."""
    answers = votes.select("author", "unit", "value").drop_nulls()
    agreements = []
    for name in rounds.actions["author"].unique().sort():
        others = answers.filter(pl.col("author") != name).select("unit", other="value")
        pairs = answers.filter(author=name).join(others, on="unit").with_columns(unit=pl.int_range(pl.len()))
        both = pl.concat([pairs.select("unit", "value"), pairs.select("unit", value="other")])
        skips = rounds.actions.filter(event=SKIP, author=name).height
        agreements.append(ReviewerAgreement(name, votes.filter(author=name).height, skips, pairs.height, measure(both)))
    return agreements
