"""What state a dataset is in. It reads the narrow index and the last build's records, and works nothing out anew."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from caseline.core.base.report import Report
from caseline.core.settings.split import SETS
from caseline.curation.review import progress
from caseline.curation.review.rounds import Rounds
from caseline.operations import datasets
from caseline.operations.caller import Caller, operation
from caseline.operations.steps import planner
from caseline.operations.steps.checks import Checks
from caseline.operations.steps.splits import Splits
from caseline.store.history import IN_HISTORY, History
from caseline.store.votes import Votes

_NEWEST_CHANGES = 5


@dataclass(frozen=True)
class FailedCheck:
    """A check that the last build did not pass."""

    name: str
    message: str
    blocks: bool


@dataclass(frozen=True)
class Activity:
    """The versions that one person made at one time."""

    time: datetime
    author: str
    first: int
    last: int
    counts: dict[str, int]
    """How many there are of each kind of change."""


@dataclass(frozen=True)
class Overview:
    """The sets and the checks are those of the last build, which was of `built_version`."""

    summary: datasets.Summary
    built_version: int | None
    sets: dict[str, int]
    is_split_current: bool
    """Whether those sets were made with the present settings."""
    waiting_moves: int
    """How many test cases the settings would put into train, once a person confirms it."""
    checks: int
    failed: list[FailedCheck]
    report: Report
    """The errors and warnings of the last build, but for the checks'."""
    to_label: int
    to_decide: int
    activity: list[Activity]
    """Newest first."""


@operation(people_only=True)
def of(caller: Caller, key: str) -> Overview:
    snapshot = caller.snapshot(key)
    built_version, sets, checks, failed, report = None, {}, 0, [], Report()
    is_split_current, waiting_moves = False, 0
    for step in planner.graph(snapshot.dataset).values():
        if not (step.outcome and step.can_start):
            continue
        if isinstance(step, Checks):
            findings, blocks = step.outcome.findings, step.severity == "block"
            checks += len(findings)
            failed += [FailedCheck(name, one.message, blocks) for name, one in findings.items() if not one.passed]
            continue
        report.include(Report(step.outcome.report.errors, step.outcome.report.warnings))
        if isinstance(step, Splits) and not step.outcome.waiting:
            built_version, waiting_moves = step.outcome.pinned, step.outcome.unconfirmed
            is_split_current = step.outcome.code == step.code
            sets = {name: int(step.outcome.figures[name]["dagster/partition_row_count"]) for name in SETS}
    queue = progress.of(Rounds(snapshot)) if Votes(snapshot.dataset.folder).token() else None
    return Overview(
        summary=datasets.summary_of(caller, key),
        built_version=built_version,
        sets=sets,
        is_split_current=is_split_current,
        waiting_moves=waiting_moves,
        checks=checks,
        failed=failed,
        report=report,
        to_label=queue.open if queue else 0,
        to_decide=queue.to_decide if queue else 0,
        activity=snapshot.shared("activity", lambda: _activity(snapshot.history)),
    )


def _activity(history: History) -> list[Activity]:
    kinds = ("add", "edit", "remove", "erase")
    counts = pl.struct((pl.col("change") == kind).sum().alias(kind) for kind in kinds)
    together = history.rows.filter(IN_HISTORY).group_by("time", "author")
    batches = together.agg(pl.max("seq"), first=pl.min("version"), last=pl.max("version"), counts=counts)
    newest = batches.sort("seq", descending=True).head(_NEWEST_CHANGES).drop("seq").collect()
    return [Activity(**row) for row in newest.to_dicts()]
