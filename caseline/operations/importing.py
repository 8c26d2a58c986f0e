"""Importing a file: it becomes a source in a dataset's file, and the dataset is built."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import (
    BadRowsError,
    CaselineError,
    ConflictError,
    SettingsError,
    UnreadableFileError,
)
from caseline.core.base.report import Report
from caseline.core.model.shape import Shape
from caseline.core.settings.options import Options
from caseline.core.settings.sources import TableSource, UploadSource, on_server
from caseline.datasets import scaffold
from caseline.datasets.context import ProjectContext, check_key
from caseline.datasets.editing import DatasetFile
from caseline.datasets.grading import described
from caseline.ingest.sources import on_request
from caseline.ingest.sources.staged import Staged, drop_uploaded
from caseline.operations import builds, source_entries, staging
from caseline.operations.caller import Caller, operation
from caseline.operations.import_request import ImportRequest
from caseline.operations.saved_roles import RoleSaver
from caseline.operations.staging import FileRef
from caseline.operations.steps.dry_run import dry_run
from caseline.store import files
from caseline.store.history import CONTENT, Batch

__all__ = ["ImportRequest"]

_LISTED = 50
_KINDS = ("edit", "remove", "add")


@dataclass(frozen=True)
class Affected:
    """A case that an import would change. A side has its content as JSON text, or is None if it is not there then."""

    id: str
    change: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


@dataclass(frozen=True)
class Effect:
    """What an import would do to a dataset. A load that would be refused has errors, and no changes."""

    report: Report
    counts: dict[str, int] = field(default_factory=dict)
    """By `edit`, `remove` and `add`."""
    cases: list[Affected] = field(default_factory=list)
    """One page of them, in that order."""
    repeats: int = 0
    """How many of the added cases have the input of a case that stays."""
    shape: Shape | None = None
    stamp: str = ""
    """Changes with the dataset and with the import, so that nothing is imported but what was shown."""


@dataclass(frozen=True)
class _Tried:
    """An import that has been tried in memory."""

    file: DatasetFile
    """The dataset's file with the source in it, not yet saved."""
    batch: Batch
    chosen: Report
    """What was chosen for the source."""
    loading: Report
    options: Options
    """The request's, with the person's confirmation of a holdout share."""


@operation("member", "import a file", writes=True, sends_checkout=True)
def import_file(caller: Caller, file: FileRef, request: ImportRequest) -> builds.Built:
    """Add a file to a dataset's sources, and build the dataset. If the load would be refused, nothing changes.

    What the file leaves open raises `OpenQuestionError`. Call again with the reply in the request.
    """
    project, key = caller.project, request.key
    builds.require_person_for_holdout(caller, [key])
    if caller.folder:
        refuse_nested_project(project)
    with _lasting_origin(caller, file, key) as origin:
        earlier = _uploads_in(project, key)
        tried = _try(caller, file, origin, request)
        if request.seen is not None and request.seen != _stamp(project.reopened(), request):
            raise ConflictError("The dataset or the import has changed since you looked. This is what it would do now.")
        if not (project.root / "caseline.lock").exists() or not tried.file.path.parent.exists():
            scaffold.init(project)
        tried.file.save(is_edit=file.staged is not None)
    options, chosen = tried.options, staging.report_by_name(tried.chosen, file)
    del tried  # It has a row for each case, and the build needs the room.
    try:
        imported = _build(caller, request, options, chosen)
        if file.staged and not imported.report.errors:
            for location in earlier:
                drop_uploaded(project, key, location)
    finally:
        if file.staged:
            Staged(project, file.staged).discard()
    return imported


@operation("member", "import a file", people_only=True)
def effect(caller: Caller, file: FileRef, request: ImportRequest, kind: str | None = None, start: int = 0) -> Effect:
    """Tell what `import_file` would do to a dataset that exists, and change nothing.

    It lists the cases from `start` on, and with `kind` only those with that change.
    """
    origin, stamp = _origin(caller, file, request.key), _stamp(caller.project, request)
    try:
        tried = _try(caller, file, origin, request)
    except CaselineError as error:
        return Effect(Report(str(error).splitlines()))
    snapshot = caller.snapshot(request.key)
    by_kind = {name: tried.batch.changes.filter(change=name) for name in _KINDS}
    listed = pl.concat(changes for name, changes in by_kind.items() if kind in (None, name)).slice(start, _LISTED)
    listed = tried.batch.fill(listed)
    present = snapshot.history.latest(CONTENT, ids=listed["id"].to_list()).rows_by_key("id", named=True, unique=True)
    cases = [
        Affected(
            id=row["id"],
            change=row["change"],
            before=None if row["change"] == "add" else present[row["id"]],
            after=None if row["change"] == "remove" else row,
        )
        for row in listed.select("id", "change", *CONTENT).to_dicts()
    ]
    staying = snapshot.index.filter(~pl.col("id").is_in(by_kind["remove"]["id"].implode()))
    return Effect(
        report=staging.report_by_name(tried.loading, file),
        counts={name: changes.height for name, changes in by_kind.items()},
        cases=cases,
        repeats=by_kind["add"].join(staying.select("twin"), on="twin", how="semi").height,
        shape=snapshot.shape,
        stamp=stamp,
    )


def _origin(caller: Caller, file: FileRef, key: str) -> dict[str, Any]:
    """The setting that says where the rows come from. The pages can stage a dataset of the library as well."""
    if file.staged and (library := Staged(caller.project, file.staged).load(caller.actor).library):
        return {"dataset": library}
    if caller.actor.token and file.location is not None and file.staged is None:
        return {"upload": _sent_location(caller.project, key, file.location)}
    return {"upload": staging.location_of(caller, file)}


def _sent_location(project: ProjectContext, key: str, location: str) -> str:
    """A request's path stands for the copy that its checkout has sent. Its URL must be on a host that is allowed."""
    check_key(key)
    if "://" not in location:
        return on_server(key, location)
    if location not in _uploads_in(project, key):
        on_request.require_allowed(project, location)
    return location


@contextmanager
def _lasting_origin(caller: Caller, file: FileRef, key: str) -> Iterator[dict[str, Any]]:
    """Copy a staged file into the project, and take the copy out again if the import is refused."""
    check_key(key)
    project, origin = caller.project, _origin(caller, file, key)
    if file.staged is None or "upload" not in origin:
        yield origin
        return
    waiting = staging.path_of(caller, file)
    copy = Staged(project, file.staged).lasting_file(key, waiting.name)
    location = copy.relative_to(project.root).as_posix()
    try:
        files.copy(UPath(waiting), UPath(copy))
        yield {"upload": location}
    except BaseException:
        drop_uploaded(project, key, location)
        raise


def _uploads_in(project: ProjectContext, key: str) -> list[str]:
    sources = DatasetFile(project.file(key)).settings().sources
    return [source.upload for source in sources if isinstance(source, UploadSource)]


def _try(caller: Caller, file: FileRef, origin: dict[str, Any], request: ImportRequest) -> _Tried:
    """Put the source into the dataset's file and load it, all in memory."""
    try:
        dataset_file, position, chosen = _with_source(caller, origin, request)
        dataset = caller.project.draft(request.key, dataset_file.settings())
        options = builds.confirmed([dataset], request.options, request.replies)
        source = dataset.settings.sources[position]
        assert isinstance(source, TableSource)
        try:
            batch, loading = dry_run(dataset, source, options)
        except UnreadableFileError as error:
            raise BadRowsError(str(error), builds.bad_values_in(dataset, source)) from None
    except CaselineError as error:
        error.args = (staging.by_name(str(error), file),)
        raise
    return _Tried(dataset_file, batch, chosen, loading, options)


def _with_source(caller: Caller, origin: dict[str, Any], request: ImportRequest) -> tuple[DatasetFile, int, Report]:
    """The dataset's file with the request in it, the source's position, and what was chosen for the source."""
    project, key = caller.project, request.key
    file, report = DatasetFile(project.file(key)), Report()
    if "holdout" in request.settings:
        caller.actor.require("admin", "set the holdout share")
    for name, value in request.settings.items():
        file.data[name] = (file.data.get(name) or {}) | value if isinstance(value, dict) else value
    before = project.draft(key, file.settings())
    listed = file.data["sources"] = file.data.get("sources") or []
    entry = origin | request.entry
    if request.whole_source or "upload" not in origin:
        is_new = request.replaces is None or "columns" not in entry
        position = source_entries.put_whole(before, listed, entry, request.replaces)
    else:
        position, is_new = source_entries.update(before, listed, entry, report)
    if "upload" in origin:
        is_elsewhere = caller.folder and project.root != Path.cwd().resolve()
        flags = request.flags | ({"project": project.root} if is_elsewhere else {})
        saver = RoleSaver(before, file, report, request.replies, flags)
        saver.complete(listed[position], is_new=is_new)
    return file, position, report


def _build(caller: Caller, request: ImportRequest, options: Options, report: Report) -> builds.Built:
    caller = replace(caller, project=caller.project.reopened())
    built = builds.build(caller, [request.key], options, until="cases" if request.load_only else None)
    report.notices.append(described(caller.snapshot(request.key)))
    report.include(built.report)
    if report.errors:
        report.notices.append("The file itself is imported. Once the error is mended, a run does the rest.")
    return built._replace(report=report)


def _stamp(project: ProjectContext, request: ImportRequest) -> str:
    dataset = project.dataset(request.key)
    settings = dataset.settings.model_dump(mode="json")
    return hashing.of_values(dataset.log.read().version, settings, request.entry, dict(request.replies.given))


def refuse_nested_project(project: ProjectContext) -> None:
    outer = next((folder for folder in project.root.parents if (folder / "caseline.lock").exists()), None)
    if outer and not (project.root / "caseline.yaml").exists():
        raise SettingsError(
            f"{project.root} is inside the project {outer}. Import from there, or run `caseline init` for a second one."
        )
