"""Review workbooks: writing one, and storing the edits and votes of a filled one."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from caseline.core.base.attachment import Attachment
from caseline.curation.editor import Change, Editor
from caseline.curation.review import settling, views, writing
from caseline.curation.review.plan import WorkbookChanges, plan
from caseline.curation.review.rounds import Rounds
from caseline.curation.review.voting import Reviewer
from caseline.datasets import outputs
from caseline.datasets.query import Query
from caseline.operations.caller import Caller, in_checkout, operation

__all__ = ["WorkbookChanges"]


class Written(NamedTuple):
    """A workbook, and what it leaves out. With no case, there is no file."""

    version: int
    cases: int
    pending_holdout: int
    withheld: int
    cut_cells: int
    file: Attachment | None


class Applied(NamedTuple):
    """What a filled workbook did."""

    edited: Change
    voted: list[str]
    outdated: list[str]
    """The cases whose vote was not stored, as their input is no longer what the workbook showed."""
    agreed: list[str]
    disputes: list[views.Dispute]
    """Those among its cases."""
    version: int


@operation()
def workbook(caller: Caller, key: str, query: Query, *, holdout: bool, limit: int | None) -> Written:
    """Put the matching cases into a workbook for a reviewer."""
    snapshot = caller.snapshot(key)
    choice = writing.choose(snapshot, caller.actor, query, holdout=holdout, limit=limit)
    data, cut = writing.render(snapshot, choice.index) if choice.index.height else (b"", 0)
    file = Attachment(f"{key}.xlsx", data) if data else None
    return Written(snapshot.version, choice.index.height, choice.pending_holdout, choice.withheld, cut, file)


@in_checkout
def write(
    caller: Caller, key: str, query: Query, path: Path, *, holdout: bool, limit: int | None, overwrite: bool
) -> Written:
    """Write a workbook to a file."""
    written = workbook(caller, key, query, holdout=holdout, limit=limit)
    if written.file:
        writing.save(written.file.data, path, overwrite=overwrite)
        outputs.remember(caller.project, key, "workbook", path)
    return written


@operation("member", "change cases", people_only=True)
def read(caller: Caller, key: str, file: Attachment) -> WorkbookChanges:
    """Work out the edits and votes of a filled workbook, and change nothing."""
    return plan(caller.project.dataset(key), file)


@operation("member", "change cases", writes=True, people_only=True)
def apply(caller: Caller, key: str, found: WorkbookChanges, note: str | None = None) -> Applied:
    """A row that corrects an input votes on the corrected one."""
    dataset = caller.project.dataset(key)
    edited = Editor(dataset, caller.actor, note, caller.folder).edit(found.edits)
    if not found.ballots:
        return Applied(edited, [], [], [], [], edited.version)
    versions = {case_id: version for version, case_id in enumerate(edited.ids, edited.before + 1)}
    ballots = [replace(one, version=versions.get(one.id, one.version)) for one in found.ballots.values()]
    voted = Reviewer(dataset, caller.actor).vote_on_paper(ballots)
    agreed, snapshot, counted = settling.settle(dataset), caller.snapshot(key), set(voted)
    waiting, _ = views.disputes(Rounds(snapshot), caller.actor)
    disputes = [one for one in waiting if one.id in counted and not all(vote.skipped for vote in one.votes)]
    return Applied(
        edited, voted, [one.id for one in ballots if one.id not in counted], agreed, disputes, snapshot.version
    )
