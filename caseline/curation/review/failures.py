"""What reviews say about a system's failures: how many, of which classes, and in whose words."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

import polars as pl

from caseline.core.base import cells, hashing
from caseline.core.base.access import Actor
from caseline.curation.review import views
from caseline.curation.review.ballots import RIGHT, WRONG
from caseline.curation.review.rounds import Rounds
from caseline.datasets import likeness
from caseline.datasets.snapshot import Snapshot

_ALIKE_BY_WORDS, _ALIKE_BY_MEANING = 0.15, 0.45
_MOST_PERIODS = 31


@dataclass(frozen=True)
class Comment:
    """What one reviewer wrote about one case, beside the class that the case has."""

    case_id: str
    author: str
    comment: str
    failure_class: str | None


@dataclass(frozen=True)
class Group:
    """Comments that are alike. Its id changes with its cases, so that it names only what a person has seen."""

    id: str
    words: list[str]
    comments: list[Comment]


@dataclass(frozen=True)
class ClassCount:
    """The cases of one failure class, in all and in each period."""

    name: str
    cases: int
    over_time: list[int]


@dataclass(frozen=True)
class Failures:
    """The verdicts on a dataset's outputs, its classes with the commonest first, and all comments."""

    right: int
    wrong: int
    unjudged: int
    period: str
    """`day`, `week` or `month`."""
    periods: list[date]
    """The first day of each. A case counts at its trace's time, or else when it was added."""
    classes: list[ClassCount]
    groups: list[Group]


def of(snapshot: Snapshot, actor: Actor) -> Failures:
    index = snapshot.visible(actor).select("seq", "id")
    cases = snapshot.fetch(index, ["failure_class", "from_evidence", "evidence", "metadata"])
    votes = [vote for vote in views.votes(Rounds(snapshot), actor) if vote.counts]
    leaning = Counter[str]()
    for vote in votes:
        leaning[vote.case_id] += (vote.evidence == RIGHT) - (vote.evidence == WRONG)
    verdicts = Counter[str | None]()
    for case in cases.select("id", "failure_class", "from_evidence", "evidence").to_dicts():
        if lean := leaning[case["id"]]:
            verdicts[RIGHT if lean > 0 else WRONG] += 1
        elif case["evidence"]:
            verdicts[RIGHT if case["from_evidence"] else WRONG if case["failure_class"] else None] += 1
    class_of = dict(cases.select("id", "failure_class").rows())
    comments = [Comment(v.case_id, v.author, v.comment, class_of[v.case_id]) for v in votes if v.comment]
    over_time = _over_time(snapshot, cases.drop_nulls("failure_class"))
    return Failures(verdicts[RIGHT], verdicts[WRONG], verdicts[None], *over_time, _groups(snapshot, comments))


def _over_time(snapshot: Snapshot, cases: pl.DataFrame) -> tuple[str, list[date], list[ClassCount]]:
    if cases.is_empty():
        return "day", [], []
    added = snapshot.history.rows.group_by("id").agg(added=pl.col("time").min().dt.date()).collect()
    traced = cells.member(cases["metadata"], "time").str.slice(1, 10).str.to_date("%Y-%m-%d", strict=False)
    dated = cases.with_columns(traced=traced).join(added, on="id")
    days = dated.select(pl.coalesce("traced", "added")).to_series()
    first, last = days.sort().gather([0, -1])
    weeks = (last - first).days / 7
    period, step = ("day", "1d") if weeks <= 2 else ("week", "1w") if weeks < _MOST_PERIODS else ("month", "1mo")
    starts = days.dt.truncate(step)
    periods = pl.date_range(starts.sort()[0], last, step, eager=True).to_list()
    counts = Counter(zip(dated["failure_class"], starts, strict=True))
    totals = sorted(Counter(dated["failure_class"]).items(), key=lambda item: (-item[1], item[0]))
    return period, periods, [ClassCount(name, total, [counts[name, day] for day in periods]) for name, total in totals]


def _groups(snapshot: Snapshot, comments: list[Comment]) -> list[Group]:
    if not comments:
        return []
    import numpy as np

    from caseline.datasets.topics import grouping, space  # scikit-learn is slow to import.

    texts = [each.comment for each in comments]
    if snapshot.dataset.settings.embeddings:
        vectors, alike = likeness.encoder(snapshot.dataset).encode(texts), _ALIKE_BY_MEANING
    else:  # Among a few texts, `the` is rare enough to seem telling.
        vectors, alike = space.by_words(list(map(space.without_plain_words, texts))), _ALIKE_BY_WORDS
    groups = [[comments[place] for place in own] for own in grouping.groups(vectors, np.ones(len(texts)), alike)]
    topics = space.telling_words([[each.comment for each in own] for own in groups], texts, 3)
    return [
        Group(hashing.of_values(sorted((each.case_id, each.author) for each in own))[:8], topic, own)
        for own, topic in zip(groups, topics, strict=True)
    ]
