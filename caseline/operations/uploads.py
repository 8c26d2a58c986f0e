"""Carrying out an import that was prepared on a page, and telling first what it would do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import CaselineError, ConflictError, SettingsError
from caseline.core.base.report import Report
from caseline.core.settings import files as settings_files
from caseline.core.settings.options import Options
from caseline.core.settings.sources import Column, TableSource
from caseline.core.settings.split import SplitSettings
from caseline.datasets import scaffold
from caseline.datasets.editing import DatasetFile
from caseline.ingest.rows.layouts.questions import Question
from caseline.ingest.rows.preview import sizes_of_sets
from caseline.ingest.sources import staged as staged_files
from caseline.ingest.sources.staged import Draft, Staged
from caseline.operations import staging
from caseline.operations.caller import Caller, operation
from caseline.operations.saved_roles import RoleSaver, as_saved
from caseline.operations.steps import runner
from caseline.operations.steps.base import Step
from caseline.operations.steps.rehearsal import rehearse
from caseline.store import files
from caseline.store.history import Batch

_EXAMPLES = 10


@dataclass(frozen=True)
class Effect:
    """What an upload would do to a dataset. A load that would be refused has errors, and no changes."""

    counts: dict[str, int]
    """By `add`, `edit` and `remove`."""
    examples: list[dict[str, Any]]
    """The first cases of each kind, with `change`, `id`, `input`, `expected` and `old_expected`."""
    report: Report
    stamp: str = ""
    """Changes with the dataset and with the import, so that nothing is imported but what was shown."""


@dataclass(frozen=True)
class _OnThePage:
    """A person who has given their replies beside the preview."""

    given: Mapping[str, str]

    def replies(self, question: Question) -> str:
        if self.given.get(question.topic) not in question.options:
            raise SettingsError(f"{question.text} Go back to the columns, and answer that.")
        return self.given[question.topic]


class _Telling(runner.InProcess):
    """Notes each stage that it begins, for the page that shows the progress."""

    def __init__(self, staged: Staged) -> None:
        self._staged = staged

    def execute(self, steps: Sequence[Step], options: Options, result: runner.Run) -> None:
        files.write(self._staged.progress, steps[0].stage.encode())
        super().execute(steps, options, result)


@operation()
def split_sizes(caller: Caller, cases: int, fractions: Mapping[str, Any], pinned: Mapping[str, int]) -> dict[str, int]:
    """How many of so many cases each set would get. With no fractions, the recommended ones."""
    weights = settings_files.validate(fractions, SplitSettings, "").weights
    return sizes_of_sets(cases, weights, pinned)


@staging.imports
def effect(caller: Caller, staged_id: str, options: Options) -> Effect:
    staged = Staged(caller.project, staged_id)
    draft = staged.load(caller.actor)
    if draft.dataset is None:
        raise SettingsError("This import makes a new dataset, so it changes no case.")
    stamp = _stamp(caller, draft)
    try:
        _, batch, report = _rehearsed(caller, staged, draft, draft.dataset, {}, options, None)
    except CaselineError as error:
        return Effect({}, [], staging.by_name(staged, Report(str(error).splitlines())))
    changes = batch.changes.filter(pl.col("change") != "base")
    shown = changes.select("change", "id", "input", "expected").filter(
        pl.int_range(pl.len()).over("change") < _EXAMPLES
    )
    old = caller.project.dataset(draft.dataset).log.read().latest(["expected"], ids=shown["id"].to_list())
    shown = shown.join(old.select("id", old_expected="expected"), on="id", how="left", maintain_order="left")
    numbers = {kind: changes.filter(change=kind).height for kind in ("add", "edit", "remove")}
    return Effect(numbers, shown.to_dicts(), staging.by_name(staged, report), stamp)


@operation("member", "import a file", writes=True, people_only=True)
def finish(
    caller: Caller, staged_id: str, settings: Mapping[str, Any], options: Options, seen: str, *, load_only: bool
) -> tuple[str, Report]:
    """Returns the dataset's key. `settings` are those of a new dataset. `seen` is the stamp of the effect on another.

    With `load_only`, a daemon does the rest.
    """
    project, staged = caller.project, Staged(caller.project, staged_id)
    draft = staged.load(caller.actor)
    key = draft.dataset or scaffold.free_key(project, settings.get("name") or "")
    if settings.get("holdout"):
        caller.actor.require("admin", "set the holdout share")
    path = staged.lasting_file(key, draft.file) if draft.file else None
    try:
        if path and draft.file:
            files.copy(UPath(staged.file(draft.file)), UPath(path))
        file, _, _ = _rehearsed(caller, staged, draft, key, {} if draft.dataset else settings, options, path)
        if draft.dataset and seen != _stamp(caller, draft):
            raise ConflictError("The dataset or the import has changed since you looked. This is what it would do now.")
        file.save()
    except BaseException:
        if path:
            staged_files.drop_uploaded(project, key, path.relative_to(project.root).as_posix())
        raise
    try:
        project = project.reopened()
        project.store.create()
        run = runner.run([project.dataset(key)], options, _Telling(staged), until="cases" if load_only else None)
        report = run.account()[1]
        if draft.replaces and not report.errors:
            staged_files.drop_uploaded(project, key, draft.replaces)
    finally:
        staged.discard()
    return key, report


def _stamp(caller: Caller, draft: Draft) -> str:
    assert draft.dataset
    dataset = caller.project.dataset(draft.dataset)
    settings = dataset.settings.model_dump(mode="json")
    return hashing.of_values(dataset.log.read().version, settings, draft.found.source, draft.replies)


def _rehearsed(
    caller: Caller,
    staged: Staged,
    draft: Draft,
    key: str,
    settings: Mapping[str, Any],
    options: Options,
    path: Path | None,
) -> tuple[DatasetFile, Batch, Report]:
    """The dataset's file with the source in it, not yet saved, and what loading that would do."""
    project, report = caller.project, Report()
    file = DatasetFile(project.file(key))
    found = draft.found if draft.found.is_valid else staging.preview(caller, staged.id)[0].found
    if found.open_topics:
        raise SettingsError("The file's columns are not settled. Go back to them.")
    if draft.dataset is None:
        file.put({**settings, **found.dataset})
    elif not project.dataset(key).log.read().version:
        file.put({name: value for name, value in found.dataset.items() if name not in file.data})
    before = project.draft(key, file.settings())
    position = _put_source(file, before.settings.sources, draft, staging.source_of(staged, draft, found.source, path))
    if draft.file:
        is_new = draft.replaces is None or "columns" not in found.source
        RoleSaver(before, file, Report(), _OnThePage(draft.replies)).complete(
            file.data["sources"][position], is_new=is_new
        )
    dataset = project.draft(key, file.settings())
    source = dataset.settings.sources[position]
    assert isinstance(source, TableSource)
    batch, loading = rehearse(dataset, source, replace(options, confirm_holdout=False))
    report.include(loading)
    return file, batch, report


def _put_source(file: DatasetFile, present: Sequence[Any], draft: Draft, entry: dict[str, Any]) -> int:
    """Returns the source's position. One that is replaced keeps its place and its comments."""
    listed = file.data["sources"] = file.data.get("sources") or []
    given = {name: settings_files.validate(one, Column, name) for name, one in entry.get("columns", {}).items()}
    if given:
        entry["columns"] = {name: as_saved(column) for name, column in given.items()}
    if draft.replaces is None:
        listed.append(entry)
        return len(listed) - 1
    places = [source.place if isinstance(source, TableSource) else None for source in present]
    if draft.replaces not in places:
        raise ConflictError(f"The dataset has no source {draft.replaces} any more. Start the import again.")
    position = places.index(draft.replaces)
    if given and given == present[position].columns:
        entry["columns"] = listed[position]["columns"]
    for name in set(listed[position]) - set(entry):
        del listed[position][name]
    listed[position].update(entry)
    return position
