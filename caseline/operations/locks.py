"""Locking a dataset: a checkout then takes one version of it, whatever others do to the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.access import PIPELINE
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.curation.editor import Editor
from caseline.datasets import tags
from caseline.datasets.context import ProjectContext
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.merge import branches
from caseline.operations import builds, history, source_files
from caseline.operations.caller import Caller, in_checkout, operation
from caseline.operations.steps import planner
from caseline.operations.steps.cases import Cases
from caseline.store import lock_file
from caseline.store.history import Batch, History, as_changes, no_changes
from caseline.store.lock_file import Locked

__all__ = ["Locked"]


@dataclass(frozen=True)
class Pinned:
    """A version that the store now keeps with its sets and graders."""

    store: str
    tag: tags.Tag
    report: Report


@dataclass(frozen=True)
class Choice:
    """The version that a request takes, and what there is to say of it."""

    version: int | str | None
    report: Report

    @property
    def lines(self) -> list[str]:
        return [*self.report.notices, *self.report.warnings]


@operation("member", "lock a dataset", writes=True, sends_checkout=True)
def pin(caller: Caller, key: str, earlier: str | None = None) -> Pinned:
    """Build a dataset, and pin the version that has these sources, all manual work, and nothing of other branches.

    `earlier` is the pin that the checkout has, which stands if it has the same cases and settings.
    """
    report = builds.run(caller, [key], Options()).report
    if report.errors:
        raise ConflictError("\n".join([f"`{key}` is not locked, as it does not build.", *report.errors]))
    caller = caller.reopened()
    dataset = caller.project.dataset(key)
    step, log = planner.graph(dataset)["cases"], dataset.log.read()
    assert isinstance(step, Cases)
    tag = tags.find(dataset, earlier) if earlier else None
    if not (tag and _still_stands(caller.snapshot(key), tag, step.merge(log, Options()).without_other_branches())):
        with _other_branches_set_aside(step):
            snapshot = caller.snapshot(key)
            tag = history.make_tag(caller, key, _name(snapshot, snapshot.history.seq), snapshot.version)
        builds.run(caller, [key], Options())
    return Pinned(caller.project.store.id, tag, Report(warnings=report.warnings))


@operation()
def confirm(caller: Caller, key: str, locked: Locked) -> int:
    """Raise unless the store has what a lock names. Returns the newest version."""
    dataset = caller.project.dataset(key)
    tag = tags.find(dataset, locked.pin)
    if tag is None or (tag.version, tag.hash) != (locked.version, locked.hash):
        raise ConflictError(
            f"This store does not have the version {locked.version} of `{key}` that {lock_file.NAME} names. "
            f"Use the store that it was locked in, or run `caseline lock {key}`."
        )
    return dataset.log.read().version


@in_checkout
def lock(caller: Caller, key: str) -> tuple[Locked, Report]:
    """Bring the store up to date with the checkout's dataset, and record the version in the lock file."""
    root, earlier = caller.project.root, lock_file.read(caller.project.root).newest(key)
    before = source_files.hashes(caller.project.dataset(key))
    pinned = pin(caller, key, earlier.pin if earlier else None)
    dataset, tag = caller.project.reopened().dataset(key), pinned.tag
    if source_files.hashes(dataset) != before:
        raise ConflictError(f"The files of `{key}` changed while it was being locked. Lock it again.")
    graders = list(tag.policy.grade or [tag.policy.default])
    locked = Locked(
        tag.version, tag.hash or "", tag.name, graders, tag.split, source_files.of_settings(dataset), before
    )
    with lock_file.changing(root) as content:
        content.store, content.locked[key] = (
            pinned.store,
            [msgspec.json.decode(msgspec.json.encode(locked), type=Locked)],
        )
        for other in caller.project.files():  # With a line for each, two branches never add theirs at one place.
            content.seeds.setdefault(other, {})
    return locked, pinned.report


@in_checkout
def keys_to_lock(caller: Caller, key: str | None) -> list[str]:
    """The named dataset, or all. Locks of datasets that are gone go too."""
    project = caller.project
    project.require()
    if key is None and lock_file.read(project.root).locked.keys() - project.files().keys():
        with lock_file.changing(project.root) as content:
            content.locked = {name: locked for name, locked in content.locked.items() if name in project.files()}
    return [key] if key else sorted(project.files())


def check(project: ProjectContext, key: str | None) -> dict[str, list[str]]:
    """For the named dataset, or each that is locked, how the checkout differs from its lock. It needs no store."""
    project.require()
    locked = lock_file.read(project.root).locked
    if not (key or locked):
        raise NotFoundError("No dataset is locked. Run `caseline lock`, and commit caseline.lock.")
    return {name: _differences(project, name, locked.get(name, [])) for name in ([key] if key else sorted(locked))}


def is_locked(project: ProjectContext, key: str) -> bool:
    return bool(lock_file.read(project.root).locked.get(key))


@in_checkout
def choose(caller: Caller, key: str, version: int | str | None) -> Choice:
    """The version that was asked for, else the locked one, else None for the newest."""
    entries = lock_file.read(caller.project.root).locked.get(key) if version is None and isinstance(key, str) else None
    if not entries:
        return Choice(version, Report())
    if len(entries) > 1:
        raise ConflictError(f"`{key}`: {_differences(caller.project, key, entries)[0]} Run `caseline lock {key}`.")
    [locked], report = entries, Report()
    newest = confirm(caller, key, locked)
    later = f" The newest is {newest:,}." if newest != locked.version else ""
    report.notices.append(f"Taking version {locked.version:,} of `{key}`, as locked in {lock_file.NAME}.{later}")
    if differences := _differences(caller.project, key, entries):
        report.warnings.append(f"{' '.join(differences)} To take that in, run `caseline lock {key}`.")
    return Choice(locked.pin, report)


def _name(snapshot: Snapshot, seq: int | None) -> str:
    """The name of a pin of the log as it was at a row, under the present settings."""
    settings = snapshot.settings.model_dump(mode="json", include={"split", "slices", "near_duplicates", "purpose"})
    return f"lock-{hashing.of_values(snapshot.history.created_at, seq, settings, snapshot.policy, snapshot.pins)[:16]}"


def _still_stands(snapshot: Snapshot, tag: tags.Tag, changes: pl.DataFrame) -> bool:
    """Whether a pin has the present settings, and the cases that the newest version would have after some changes."""
    columns = ["id", "removed", "digest", "pin"]
    then = snapshot.history.as_it_was(tag.seq).latest(columns).select(columns)
    now = pl.concat([snapshot.history.latest(columns).select(columns), changes.select(columns)]).unique(
        "id", keep="last"
    )
    then, now = (cases.filter(~pl.col("removed")).sort("id") for cases in (then, now))
    return tag.name == _name(snapshot, tag.seq) and then.equals(now)


@contextmanager
def _other_branches_set_aside(step: Cases) -> Iterator[None]:
    """Versions follow one another, so the only way to one without the others' work is to take it out for a moment."""
    replaced = no_changes()

    def take_out(log: History) -> Batch:
        nonlocal replaced
        changes = step.merge(log, Options()).without_other_branches()
        opposite = pl.col("change").replace({"add": "remove", "remove": "add"})
        replaced = log.latest(ids=changes["id"].to_list()).join(changes.select("id", undo=opposite), on="id")
        return Batch(changes, log.state)

    def put_back(log: History) -> Batch:
        touched = log.latest([], ids=replaced["id"].to_list()).filter(pl.col("seq") > last_row)["id"]
        return Batch(as_changes(replaced.filter(~pl.col("id").is_in(touched.implode())), pl.col("undo")), log.state)

    Editor(step.dataset, PIPELINE, branches.TAKEN_OUT).commit(take_out)
    last_row = step.dataset.log.read().seq
    try:
        yield
    finally:
        Editor(step.dataset, PIPELINE, branches.PUT_BACK).commit(put_back)


def _differences(project: ProjectContext, key: str, entries: list[Locked]) -> list[str]:
    if not entries:
        project.dataset(key)  # It names the nearest key.
        return ["It is not locked."]
    if len(entries) > 1:
        return [f"Merged branches have locked the versions {words.listing(str(one.version) for one in entries)}."]
    if key not in project.files():
        return [f"datasets/{key}.yaml is gone."]
    [locked], dataset = entries, project.dataset(key)
    present = source_files.hashes(dataset)
    lines = [f"{project.show(project.file(key))} has changed."] * (source_files.of_settings(dataset) != locked.settings)
    for name in sorted(present.keys() | locked.sources.keys()):
        if name not in present or name not in locked.sources:
            lines.append(f"{name} is {'new' if name in present else 'missing'}.")
        elif present[name] != locked.sources[name]:
            lines.append(f"{name} has changed.")
    return lines
