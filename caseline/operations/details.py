"""All that there is to know of one case, for a person who is about to change it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base.errors import NoSuchCaseError, NotFoundError
from caseline.core.model import readiness
from caseline.core.model.shape import Shape
from caseline.curation import conflicts
from caseline.curation.conflicts import Conflict
from caseline.curation.editor import Change, Editor
from caseline.datasets import listing
from caseline.datasets.fields import shape_of
from caseline.datasets.grading import described
from caseline.evals.trials import TrialLog
from caseline.operations.caller import Caller, operation
from caseline.store import images
from caseline.store.history import CONTENT, IN_HISTORY
from caseline.store.ledger import Ledger


@dataclass(frozen=True)
class Details:
    """One case at one version. Its content is JSON text."""

    case: dict[str, Any]
    shape: Shape
    lacks: str | None
    """What it needs in order to be graded."""
    is_removed: bool
    """If so, `case` is as it last was."""
    is_newest: bool
    changes: list[dict[str, Any]]
    """Its history, newest first."""
    conflicts: list[Conflict]


@operation(people_only=True)
def of_case(caller: Caller, key: str, case_id: str, version: int | str | None = None) -> Details:
    """It reads the one case's rows, and not the index of all."""
    snapshot = caller.snapshot(key, version)
    if case_id in snapshot.erased.ids:
        raise NotFoundError(f"The case `{case_id}` was erased. The dataset's versions say by whom, and when.")
    rows = snapshot.history.rows.filter(id=case_id).collect().sort("seq")
    then = rows.filter(pl.col("version") <= snapshot.version).tail(1)
    if then.is_empty():
        raise NoSuchCaseError(key, case_id)
    is_newest, is_removed = snapshot.version == snapshot.history.version, then["removed"].item()
    return Details(
        case=listing.read(snapshot, then).row(0, named=True),
        shape=snapshot.shape,
        lacks=then.select(readiness.lacks(snapshot.policy)).item(),
        is_removed=is_removed,
        is_newest=is_newest,
        changes=rows.filter(IN_HISTORY).select("version", "change", "author", "time", "note").reverse().to_dicts(),
        conflicts=conflicts.of_case(rows) if is_newest and not is_removed else [],
    )


@operation(people_only=True)
def content(caller: Caller, key: str, case_id: str, version: int) -> tuple[dict[str, Any], Shape]:
    """The fields that people change, as the case had them at one of its own versions."""
    snapshot = caller.snapshot(key, version)
    rows = snapshot.history.rows.filter(version=version, id=case_id).select(*CONTENT, "erased").collect()
    if rows.is_empty() or rows["erased"].any():
        raise NoSuchCaseError(key, case_id)
    return rows.row(0, named=True), snapshot.history.state.shape or Shape()


@operation(people_only=True)
def results(caller: Caller, key: str, case_id: str) -> list[dict[str, Any]]:
    """For each run that tried the case, newest first: the `run`, its `trials` and `passes`, and the worst `answer`."""
    trials = TrialLog(caller.project.dataset(key).folder).scan().filter(case_id=case_id).collect()
    if trials.is_empty():
        return []
    worst = pl.col("answer").sort_by("passed", "seq").first()
    by_run = trials.group_by("run").agg(worst, trials=pl.len(), passes=pl.col("passed").sum())
    found = {row["run"]: row for row in by_run.to_dicts()}
    return [found[run.id] | {"run": run} for run in Ledger(caller.project.store).runs(key) if run.id in found]


@operation(people_only=True)
def image(caller: Caller, reference: str) -> bytes:
    if not images.is_reference(reference) or not caller.project.store.image(reference).exists():
        raise NotFoundError("There is no such image.")
    return images.get(caller.project.store, reference)


@operation()
def keys_for_new_case(caller: Caller, key: str) -> Shape:
    dataset = caller.project.dataset(key)
    return shape_of(dataset, dataset.log.read())


@operation()
def how_graded(caller: Caller, key: str) -> str:
    """One sentence on how the dataset's dev cases are graded."""
    return described(caller.snapshot(key))


@operation("member", "change cases", writes=True, people_only=True)
def settle(caller: Caller, key: str, case_id: str, from_source: list[str], if_version: int) -> Change:
    """Choose between the manual values and the source's. Fields that are not named keep the manual one."""
    editor = Editor(caller.project.dataset(key), caller.actor, "Settled a conflict with the source")
    return conflicts.settle(editor, case_id, from_source, if_version)
