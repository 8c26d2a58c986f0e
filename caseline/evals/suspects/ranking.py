"""Puts the signs of a wrong answer together into one list."""

import polars as pl

from caseline.core.base import cells, words
from caseline.curation.review.rounds import Rounds
from caseline.datasets import attributes
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.evals.suspects import signs
from caseline.evals.suspects.suspect import Ranking, Suspect
from caseline.ingest.rows import labels


def rank(snapshot: Snapshot, *, holdout: bool = False, limit: int | None = None) -> Ranking:
    """Without `holdout`, no holdout case is listed or has any effect on the list."""
    index = snapshot.index.filter("answered", pl.col("twin").is_not_null())
    index = index if holdout else index.filter(OPEN)
    answers = attributes.values(snapshot, index, "label")
    cases = index.select("seq", "id", "twin", "version", answer=cells.decode(pl.lit(answers))).drop_nulls("answer")
    notices: list[str] = []
    known = _labels(snapshot, cases)
    found = [signs.twins(cases, snapshot.policy), signs.runs(snapshot, cases, known)]
    if known and not snapshot.shape.images:
        found.append(signs.similar_cases(snapshot, cases, notices, holdout=holdout))
    elif cases.height:
        notices.append("These are no labels of texts, so only twins and eval runs can point to a wrong answer.")
    ranked = _combined(pl.concat(found, how="vertical_relaxed"))
    reviewed = _reviewed(snapshot, ranked["id"])
    if len(reviewed):
        notices.append(
            f"{words.count(len(reviewed), 'case is', 'cases are')} left out, as reviewers settled the answer."
        )
    ranked = ranked.filter(~pl.col("id").is_in(reviewed.implode()))
    page = snapshot.fetch(ranked.head(limit or ranked.height).join(cases, on="id", maintain_order="left"), ["input"])
    suspects = [
        Suspect(
            id=row["id"],
            reason=row["reason"],
            label=row["answer"],
            suggested=row["better"],
            score=round(row["score"], 4),
            input=words.shorten(cells.plain(row["input"]), 300),
            version=row["version"],
        )
        for row in page.to_dicts()
    ]
    return Ranking(suspects, ranked.height, notices)


def _labels(snapshot: Snapshot, cases: pl.DataFrame) -> list[str]:
    """Empty if the answers are free text, or the letters of options, which say nothing of a question's topic."""
    declared = snapshot.dataset.settings.labels
    if snapshot.shape.choices or not (declared or labels.are_classes(cases["answer"])):
        return []
    if declared == "boolean":
        return ["true", "false"]
    return list(declared or cases["answer"].unique().sort())


def _combined(found: pl.DataFrame) -> pl.DataFrame:
    """Signs that point to the same answer add up as independent chances do. The strongest answer is kept."""
    by_answer = (
        found.sort("score", "reason", descending=True)
        .group_by("id", "better", maintain_order=True)
        .agg(score=1 - (1 - pl.col("score")).product(), reason=pl.col("reason").str.join(" "))
    )
    ordered = by_answer.sort("score", "id", "better", descending=[True, False, False])
    return ordered.unique("id", keep="first", maintain_order=True)


def _reviewed(snapshot: Snapshot, ids: pl.Series) -> pl.Series:
    """Those of the cases whose round has ended, and that have not changed since."""
    done = Rounds(snapshot).settled.filter(pl.col("base") == pl.col("version"), pl.col("id").is_in(ids.implode()))
    return done["id"]
