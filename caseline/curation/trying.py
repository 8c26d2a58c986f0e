"""Tries one output against a case's graders, one grader at a time, for a person who wants to see why."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import SettingsError
from caseline.core.model import grader_columns
from caseline.core.model.checks.replies import NoVerdictError
from caseline.core.model.checks.verdicts import JUDGES, MATCHERS, Grader, check, kind_of, reply_to
from caseline.datasets import grading
from caseline.datasets.snapshot import Snapshot


@dataclass(frozen=True)
class Tried:
    """What one grader makes of an output."""

    grader: dict[str, Any]
    passed: bool | None
    """None if only an eval tool can tell."""
    reason: str


def tried(snapshot: Snapshot, case: pl.DataFrame, output: Any) -> list[Tried]:
    """Empty if the case lacks what its graders need."""
    graders = cells.loads(grader_columns.graders(case, snapshot.shape, grading.with_labels(snapshot, case)).item())
    try:
        return [_by(grader, graders, output) for grader in graders]
    except RecursionError:
        raise SettingsError("The output is nested too deeply.") from None


def _by(grader: Grader, graders: list[Grader], output: Any) -> Tried:
    if kind_of(grader) in JUDGES:
        return Tried(dict(grader), None, "A model judges this in the eval tool. Caseline calls none.")
    if kind_of(grader) not in MATCHERS:
        return Tried(dict(grader), None, "Only the eval tool can apply this.")
    try:
        verdict = check(grader, reply_to(graders, output))
    except NoVerdictError as error:
        return Tried(dict(grader), None, f"There is no verdict: {error}.")
    reason = verdict.reason.partition(": ")[2]
    return Tried(dict(grader), verdict.passed, reason[:1].upper() + reason[1:])
