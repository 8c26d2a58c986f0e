"""Preparing an import on the pages: looking at a staged file and choosing its roles, which gives the request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from caseline.core.base import hashing
from caseline.core.base.errors import CaselineError, NotFoundError, SettingsError
from caseline.core.base.questions import Replies
from caseline.core.base.report import Report
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.options import Options
from caseline.core.settings.reading import ReadOptions
from caseline.core.settings.sources import UploadSource
from caseline.core.settings.split import SplitSettings
from caseline.datasets import scaffold
from caseline.datasets.splits import counts
from caseline.evals.exports.formats import csv
from caseline.ingest.readers import sheet_names
from caseline.ingest.rows.preview import Summary, sizes_of_sets
from caseline.ingest.sources.kinds import list_files
from caseline.ingest.sources.staged import Draft, Found, Staged, is_uploaded
from caseline.operations import importing, staging, upload_drafts
from caseline.operations.caller import Caller, operation
from caseline.operations.import_request import ImportRequest
from caseline.operations.staging import FileRef
from caseline.operations.steps import runner
from caseline.operations.steps.base import Step
from caseline.operations.steps.raw_upload import RawUpload
from caseline.operations.upload_drafts import Choices
from caseline.store import files

imports = operation("member", "import a file", people_only=True)


@dataclass(frozen=True)
class Lookalike:
    """A source that a dataset has already, with the content or the name of a staged file."""

    key: str
    place: str
    is_same: bool
    """Whether it has the same content. If not, it has only the same name."""


@dataclass(frozen=True)
class Previewed:
    """A staged file, read as it is chosen so far."""

    draft: Draft
    summary: Summary | None
    """None if it cannot be read at all."""
    report: Report
    sheets: list[str]
    lookalikes: list[Lookalike]


class _NotingProgress(runner.InProcess):
    """Notes each stage that it begins, for the page that shows the progress."""

    def __init__(self, staged: Staged) -> None:
        self._staged = staged

    def execute(self, steps: Sequence[Step], options: Options, result: runner.Build) -> None:
        files.write(self._staged.progress, steps[0].stage.encode())
        super().execute(steps, options, result)


@operation()
def split_sizes(
    caller: Caller, cases: int, fractions: Mapping[str, Any], pinned: Mapping[str, int], *, is_test_set: bool = False
) -> dict[str, int]:
    """How many of so many cases each set would get. With no fractions, the recommended ones."""
    split = settings_files.validate(fractions, SplitSettings, "")
    weights = counts.weights(DatasetSettings(split=split, purpose="test" if is_test_set else None))
    return sizes_of_sets(cases, weights, pinned)


@imports
def free_key(caller: Caller, name: str) -> str:
    """The key that a new dataset of this name would get. Raises if the name is empty or in use."""
    return scaffold.free_key(caller.project, name)


@imports
def begin(caller: Caller, staged_id: str, key: str | None, replaces: str | None) -> None:
    """Say which dataset a staged file is for, if not a new one, and which of its sources it replaces."""
    staged = Staged(caller.project, staged_id)
    name = staged.load(caller.actor).file
    try:
        staged.save(_draft(caller, key, replaces, name))
    except CaselineError:
        staged.discard()
        raise


@imports
def reopen(caller: Caller, key: str, place: str) -> str:
    """Stage a file that was uploaded before, so that it can take its own place with other roles."""
    source = _source_at(caller, key, place)
    if not is_uploaded(key, source.upload):
        raise SettingsError("That file was not uploaded here. Upload it to change its columns.")
    content = list_files(caller.project, source)[0].read()
    staged_id = staging.stage(caller, source.upload, len(content), [content])
    begin(caller, staged_id, key, place)
    return staged_id


@imports
def from_library(caller: Caller, origin: str, key: str | None) -> str:
    draft = _draft(caller, key, None, None)
    dataset = caller.project.dataset(origin)
    draft.library = dataset.key
    if key is None or not caller.project.dataset(key).log.read().version:
        draft.settings = dataset.settings.model_dump(mode="json", include=upload_drafts.INHERITED, exclude_unset=True)
    return Staged.begin(caller.project, draft).id


@imports
def draft(caller: Caller, staged_id: str) -> Draft:
    return Staged(caller.project, staged_id).load(caller.actor)


@imports
def preview(caller: Caller, staged_id: str) -> Previewed:
    """Read the file as chosen so far."""
    staged, file = Staged(caller.project, staged_id), FileRef(staged_id)
    draft = staged.load(caller.actor)
    try:
        read, draft.found = upload_drafts.previewed(staged, draft)
    except CaselineError as error:
        draft.found, summary, report = Found(source=draft.source), None, Report([str(error)])
    else:
        summary, each_value = replace(read, headline=staging.by_name(read.headline, file)), set(read.bad_values)
        report = replace(read.report, errors=[line for line in read.report.errors if line not in each_value])
    staged.save(draft)
    if draft.file is None:
        return Previewed(draft, summary, report, [], [])
    report = _without_name(staging.report_by_name(report, file), draft.file)
    content = staged.file(draft.file).read_bytes()
    sheets = sheet_names(content, draft.file, caller.project.settings.limits)
    return Previewed(draft, summary, report, sheets, _lookalikes(caller, draft, content, summary, sheets))


@imports
def choose(caller: Caller, staged_id: str, choices: Choices) -> bool:
    """Returns whether the file is now read in another way, which the person has yet to see."""
    staged = Staged(caller.project, staged_id)
    draft = staged.load(caller.actor)
    is_read_anew = upload_drafts.take(draft, choices)
    staged.save(draft)
    return is_read_anew


@imports
def progress(caller: Caller, staged_id: str) -> str:
    """The stage that the import has got to, or empty text."""
    staged = Staged(caller.project, staged_id)
    staged.load(caller.actor)
    return (files.read_if_there(staged.progress) or b"").decode()


@imports
def effect(
    caller: Caller, staged_id: str, allowed: Mapping[str, bool], kind: str | None = None, start: int = 0
) -> importing.Effect:
    """Tell what the prepared import would do to its dataset. `allowed` has the permissions of a load, by name."""
    if draft(caller, staged_id).dataset is None:
        raise SettingsError("This import makes a new dataset, so it changes no case.")
    try:
        request = _request(caller, staged_id, {}, allowed)
    except SettingsError as error:
        return importing.Effect(Report([str(error)]))
    return importing.effect(caller, FileRef(staged_id), request, kind, start)


@imports
def finish(
    caller: Caller,
    staged_id: str,
    settings: Mapping[str, Any],
    allowed: Mapping[str, bool],
    seen: str,
    *,
    load_only: bool,
) -> tuple[str, Report]:
    """Carry out the prepared import, and return the dataset's key.

    `settings` are those of a new dataset, and `seen` is the stamp of the effect on another.
    """
    stamp = seen if draft(caller, staged_id).dataset else None
    request = replace(_request(caller, staged_id, settings, allowed), seen=stamp, load_only=load_only)
    watched = replace(caller, executor=lambda: _NotingProgress(Staged(caller.project, staged_id)))
    return request.key, importing.import_file(watched, FileRef(staged_id), request).report


def as_spreadsheet(rows: Sequence[Sequence[str]]) -> bytes:
    """A CSV file in which no cell runs as a formula. The first row is its header."""
    frame = pl.DataFrame(rows, orient="row")
    return csv.written(frame.select(csv.as_text(pl.col(name)).alias(name) for name in frame.columns))


def _request(caller: Caller, staged_id: str, settings: Mapping[str, Any], allowed: Mapping[str, bool]) -> ImportRequest:
    """The import that the person has prepared."""
    prepared = draft(caller, staged_id)
    found = prepared.found if prepared.found.is_valid else preview(caller, staged_id).draft.found
    if found.open_topics:
        raise SettingsError("The file's columns are not settled. Go back to them.")
    if prepared.dataset is None:
        key = scaffold.free_key(caller.project, settings.get("name") or "")
        settings = {**settings, **found.dataset}
    else:
        dataset = caller.project.dataset(key := prepared.dataset)
        unset = {name: value for name, value in found.dataset.items() if name not in dataset.settings.model_fields_set}
        settings = {} if dataset.log.read().version else unset
    return ImportRequest(
        key=key,
        source=found.source,
        settings={name: value for name, value in settings.items() if value},
        replies=Replies(prepared.replies),
        allow_removal=allowed.get("allow_removal", False),
        allow_revert=allowed.get("allow_revert", False),
        rekey=allowed.get("rekey", False),
        whole_source=True,
        replaces=prepared.replaces,
    )


def _draft(caller: Caller, key: str | None, replaces: str | None, name: str | None) -> Draft:
    draft = Draft(author=caller.actor.name, token=caller.actor.token, dataset=key, replaces=replaces, file=name)
    if key:
        caller.project.dataset(key)
    if replaces is None:
        return draft
    old = _source_at(caller, key, replaces)
    left_out = {"upload", "guessed"}
    if Path(old.location).suffix != Path(name or "").suffix:
        left_out |= set(ReadOptions.model_fields)
    draft.source = old.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=left_out)
    if old.columns:
        draft.source["columns"] = {name: upload_drafts.spelled(one) for name, one in old.columns.items()}
    return draft


def _without_name(report: Report, name: str) -> Report:
    """All of it is about one file, whose name need not stand before each sentence."""
    lead = re.compile(rf"^{re.escape(name)}: (?=[A-Z])")
    return Report(*([lead.sub("", line) for line in part] for part in (report.errors, report.warnings, report.notices)))


def _source_at(caller: Caller, key: str | None, place: str) -> UploadSource:
    for source in caller.project.dataset(key).settings.tables if key else []:
        if isinstance(source, UploadSource) and source.place == place:
            return source
    raise NotFoundError(f"The dataset has no source {place} any more. Choose another.")


def _lookalikes(
    caller: Caller, draft: Draft, content: bytes, summary: Summary | None, sheets: list[str]
) -> list[Lookalike]:
    """A new dataset is compared with all others. Another sheet or list of the same file is another source."""
    if draft.replaces or summary is None:
        return []
    project, sha256, alike = caller.project, hashing.of_bytes(content), []
    for dataset in [project.dataset(draft.dataset)] if draft.dataset else project.datasets.values():
        outcome = RawUpload(dataset).outcome
        hashes = {fetched.location: fetched.files.values() for fetched in (outcome.sources if outcome else ())}
        for source in dataset.settings.tables:
            is_other_sheet = len(sheets) > 1 and source.sheet not in (None, summary.sheet)
            is_other_sheet |= len(sheets) > 1 and source.sheet is None and draft.source.get("sheet") in sheets[1:]
            is_other_list = source.records and draft.source.get("records") not in (None, source.records)
            if is_other_sheet or is_other_list or not isinstance(source, UploadSource):
                continue
            is_same = sha256 in hashes.get(source.location, ())
            if is_same or (draft.dataset and Path(source.location).name == draft.file):
                alike.append(Lookalike(dataset.key, source.place, is_same))
    return alike
