"""How the cases of a version are graded: with which labels, and whether the graders can grade them at all."""

from dataclasses import replace

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import ConflictError
from caseline.core.model import default_grader, grader_fit
from caseline.core.settings.grading import Policy
from caseline.datasets.snapshot import Snapshot


def with_labels(snapshot: Snapshot, cases: pl.DataFrame) -> Policy:
    """The version's policy with its labels. A holdout case adds its own only if it is among `cases`."""
    policy = replace(snapshot.policy, labels=snapshot.labels)
    if snapshot.policy.labels or not policy.labels:
        return policy
    if not cases["holdout"].any():
        return policy
    held_out = default_grader.answers_of(snapshot.fetch(cases.filter("holdout"), ["expected"]), snapshot.shape)
    known = pl.Series([cells.dumps(label) for label in policy.labels])
    labels = default_grader.labels_among(pl.concat([known, held_out]), "label")
    return replace(policy, labels=labels or policy.labels)


def answers_graded_as_labels(snapshot: Snapshot) -> tuple[str, ...]:
    """The dev answers that would get another grader if they were no labels, as a sentence would."""

    def find() -> tuple[str, ...]:
        cases = snapshot.fetch(snapshot.index.filter("answered", ~pl.col("holdout")).select("seq"), ["expected"])
        answers = default_grader.answers_of(cases.select("expected").unique(), snapshot.shape).sort()
        policies = (replace(snapshot.policy, labels=labels) for labels in (snapshot.labels, ()))
        as_labels, as_text = (default_grader.for_each(answers, policy) for policy in policies)
        return tuple(answers.filter(as_labels.ne_missing(as_text)))

    name = "graded as labels", snapshot.history.seq, snapshot.policy, snapshot.labels
    return snapshot.shared(name, find) if snapshot.labels else ()


def described(snapshot: Snapshot) -> str:
    """One sentence on how the dev cases are graded."""
    cases = snapshot.fetch(snapshot.index.filter(~pl.col("holdout")), _needed(snapshot))
    return grader_fit.describe(cases, snapshot.shape, with_labels(snapshot, cases))


def require_fit(snapshot: Snapshot, index: pl.DataFrame) -> None:
    """Refuse graders that would give wrong verdicts on these cases. A tag keeps those that it has."""
    if snapshot.tag or not snapshot.policy.grade:
        return
    if problem := grader_fit.misfit(snapshot.fetch(index, _needed(snapshot)), snapshot.shape, snapshot.policy):
        raise ConflictError(problem)


def _needed(snapshot: Snapshot) -> list[str]:
    return ["expected", "grading", *(["input"] if snapshot.shape.choices else [])]
