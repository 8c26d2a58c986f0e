"""All that there is to know of one case, for a person who is about to change it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base.errors import NoSuchCaseError, NotFoundError
from caseline.core.model import readiness
from caseline.core.model.graders import TAKE_THE_ANSWER
from caseline.core.model.shape import Shape
from caseline.curation import conflicts, trying
from caseline.curation import restore as restoring
from caseline.curation.conflicts import Conflict
from caseline.curation.editor import Change, Edit, Editor, edited
from caseline.curation.review import suspected
from caseline.curation.trying import Tried
from caseline.curation.values import Values
from caseline.datasets import listing
from caseline.datasets.fields import shape_of
from caseline.datasets.grading import described
from caseline.datasets.snapshot import Snapshot
from caseline.evals.trials import TrialLog
from caseline.operations.caller import Caller, operation
from caseline.store import images
from caseline.store.history import CONTENT, IN_HISTORY, MAKES_VERSION
from caseline.store.ledger import Ledger

__all__ = ["Conflict", "Tried"]

_SAMPLES = 30
_NEEDED = {"rubric": "rubric", "tools": "expected_tools"}
"""The field of `grading` that a grader needs."""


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
    newest: int
    """The dataset's newest version."""
    changes: list[dict[str, Any]]
    """Its history, newest first."""
    conflicts: list[Conflict]


@dataclass(frozen=True)
class ChangedCase:
    """One case in two versions. A side has its content as JSON text, and is None if the case was not there."""

    id: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    changes: list[dict[str, Any]]
    """The `version`, `author`, `time` and `note` of each change between the two, oldest first."""


@dataclass(frozen=True)
class ChangedCases:
    """One page of the cases that differ between two versions."""

    before: int
    after: int
    shape: Shape
    cases: list[ChangedCase]
    total: int


@dataclass(frozen=True)
class Usage:
    """What a dataset's cases have, so that a form shows that and no more."""

    samples: list[dict[str, Any]]
    """The content of some of the dev cases that changed last, as JSON text."""
    grading: list[str]
    """The fields of `grading` that a case has had, or that the graders need."""
    has_answers: bool
    answers: str
    """`one`, `any` or `all`, as in the settings."""
    labels: list[str]
    """Those that the settings declare."""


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
        newest=snapshot.history.version,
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
def changed(
    caller: Caller, key: str, first: int | str, second: int | str | None, offset: int, limit: int, case_id: str = ""
) -> ChangedCases:
    """The cases whose content differs between two versions, by id, or only the one with `case_id`."""
    before = caller.snapshot(key, first)
    after = Snapshot(before.dataset, second, before.history)
    old, new = (snapshot.visible(caller.actor).select("id", "seq", "digest") for snapshot in (before, after))
    both = old.join(new, on="id", how="full", coalesce=True, suffix="_after")
    both = both.filter(pl.col("seq").ne_missing(pl.col("seq_after")), not case_id or pl.col("id") == case_id)
    alike = both.filter(pl.col("digest") == pl.col("digest_after"))  # Only its evidence may differ.
    had, has = (_contents(before, alike.select("id", seq=side)) for side in ("seq", "seq_after"))
    both = both.filter(~pl.col("id").is_in([id_ for id_ in had if had[id_] == has[id_]]))
    page = both.sort("id").slice(offset, limit)
    had, has = (_contents(before, page.select("id", seq=side).drop_nulls()) for side in ("seq", "seq_after"))
    lowest, highest = sorted([before.version, after.version])
    rows = before.history.rows.filter(
        MAKES_VERSION, pl.col("version").is_between(lowest + 1, highest), pl.col("id").is_in(page["id"].implode())
    )
    changes = rows.select("id", "version", "author", "time", "note").collect().sort("version")
    cases = [ChangedCase(id_, had.get(id_), has.get(id_), changes.filter(id=id_).to_dicts()) for id_ in page["id"]]
    return ChangedCases(before.version, after.version, after.shape, cases, both.height)


def _contents(snapshot: Snapshot, index: pl.DataFrame) -> dict[str, dict[str, Any]]:
    rows = snapshot.fetch(index, (*CONTENT, "evidence"))
    rows = rows.select("id", *CONTENT, has_evidence=pl.col("evidence").is_not_null())
    return {row["id"]: row for row in rows.to_dicts()}


@operation(people_only=True)
def usage(caller: Caller, key: str) -> Usage:
    dataset = caller.project.dataset(key)
    history, settings = dataset.log.read(), dataset.settings
    is_kept = pl.col("erased").ne_missing(other=True)
    recent = history.rows.filter(pl.col("seq") > history.seq - 4 * _SAMPLES, ~pl.col("holdout"), is_kept)
    samples = recent.select("seq", "id", *CONTENT).drop_nulls("input").collect().sort("seq")
    samples = samples.filter(pl.col("id").is_last_distinct()).tail(_SAMPLES).select(CONTENT)
    summary = history.rows.select(pl.col("holds").drop_nulls().unique().implode(), pl.col("answered").any())
    holds, has_answers = summary.collect().row(0)
    used = {name for names in holds for name in names.split(",")}
    used |= {_NEEDED[name] for name in settings.grade if name in _NEEDED}
    if "faithfulness" in settings.grade and "retrieval_context" not in used:
        used.add("context")
    has_answers = has_answers or bool(settings.labels) or any(name in TAKE_THE_ANSWER for name in settings.grade)
    labels = ["true", "false"] if settings.labels == "boolean" else list(settings.labels or ())
    return Usage(samples.to_dicts(), sorted(used), has_answers, settings.answers, labels)


@operation(people_only=True)
def try_output(
    caller: Caller, key: str, case_id: str, output: Any, edit: Edit | None = None, version: int | str | None = None
) -> list[Tried]:
    """What each of a case's graders makes of an output. With `edit`, the case is taken as that would leave it."""
    snapshot = caller.snapshot(key, version)
    case = snapshot.history.latest(version=snapshot.version, ids=[case_id]).drop("seq")
    if case.is_empty() or case_id in snapshot.erased.ids:
        raise NoSuchCaseError(key, case_id)
    if edit:
        case = edited(case, {case_id: edit}, Values(snapshot.dataset, snapshot.shape))
    return trying.tried(snapshot, case, output)


@operation(people_only=True)
def last_inputs(caller: Caller, key: str, case_ids: list[str]) -> dict[str, tuple[str, bool]]:
    """By id, the input that a case has or last had, and whether the case is removed."""
    cases = caller.project.dataset(key).log.read().latest(["input", "removed"], ids=case_ids).drop_nulls("input")
    return {case_id: (case_input, is_removed) for _, case_id, case_input, is_removed in cases.rows()}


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


@operation("member", "change cases", writes=True, people_only=True)
def restore(caller: Caller, key: str, case_id: str, version: int, seen: int) -> Change:
    """Bring one case back to what it was at a version, unless it has changed since the dataset's version `seen`."""
    return restoring.restore(Editor(caller.project.dataset(key), caller.actor, seen=seen), version, case_id)


@operation("member", "change cases", writes=True, people_only=True)
def accept_suspect(caller: Caller, key: str, case_id: str, suggested: str, if_version: int) -> Change:
    """Give a suspect the answer that fits better."""
    return suspected.accept(Editor(caller.project.dataset(key), caller.actor), case_id, suggested, if_version)


@operation("member", "decide a case", writes=True, people_only=True)
def dismiss_suspect(caller: Caller, key: str, case_id: str, if_version: int) -> None:
    """Confirm a suspect's answer. It is no suspect then, until it changes."""
    suspected.dismiss(Editor(caller.project.dataset(key), caller.actor), case_id, if_version)


@operation("member", "decide a case", writes=True, people_only=True)
def suspect_again(caller: Caller, key: str, case_id: str) -> None:
    """Take back one's own dismissal of a suspect."""
    suspected.take_back(Editor(caller.project.dataset(key), caller.actor), case_id)
