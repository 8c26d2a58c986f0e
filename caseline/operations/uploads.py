"""Preparing an import on the pages: looking at a staged file and choosing its roles, which gives the request."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from caseline.core.base.errors import CaselineError, NotFoundError, SettingsError
from caseline.core.base.questions import Question, Replies
from caseline.core.base.report import Report
from caseline.core.settings import files as settings_files
from caseline.core.settings.options import Options
from caseline.core.settings.reading import ReadOptions
from caseline.core.settings.sources import Column, UploadSource
from caseline.core.settings.split import SplitSettings
from caseline.datasets import scaffold
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.rows import roles
from caseline.ingest.rows.preview import Preview, Summary, sizes_of_sets
from caseline.ingest.sources.staged import Draft, Found, Staged
from caseline.operations import importing, staging
from caseline.operations.caller import Caller, operation
from caseline.operations.import_request import ImportRequest
from caseline.operations.staging import FileRef
from caseline.operations.steps import runner
from caseline.operations.steps.base import Step
from caseline.store import files

READING = ("sheet", "records", "separator", "quote", "encoding", "header_row", "header", "layout")
"""The settings of a source that decide which columns it has."""
_MOST_COLUMNS = 200
_INHERITED = {"labels", "ordered", "grade", "answers", "tolerance", "decimal_comma", "ordered_calls", "extra_calls"}
"""What a dataset takes over from the one in the library that it is made of."""
imports = operation("member", "import a file", people_only=True)


class _NotingProgress(runner.InProcess):
    """Notes each stage that it begins, for the page that shows the progress."""

    def __init__(self, staged: Staged) -> None:
        self._staged = staged

    def execute(self, steps: Sequence[Step], options: Options, result: runner.Build) -> None:
        files.write(self._staged.progress, steps[0].stage.encode())
        super().execute(steps, options, result)


@operation()
def split_sizes(caller: Caller, cases: int, fractions: Mapping[str, Any], pinned: Mapping[str, int]) -> dict[str, int]:
    """How many of so many cases each set would get. With no fractions, the recommended ones."""
    weights = settings_files.validate(fractions, SplitSettings, "").weights
    return sizes_of_sets(cases, weights, pinned)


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
def from_library(caller: Caller, origin: str, key: str | None) -> str:
    draft = _draft(caller, key, None, None)
    dataset = caller.project.dataset(origin)
    draft.library = dataset.key
    if key is None or not caller.project.dataset(key).log.read().version:
        draft.settings = dataset.settings.model_dump(mode="json", include=_INHERITED, exclude_unset=True)
    return Staged.begin(caller.project, draft).id


@imports
def draft(caller: Caller, staged_id: str) -> Draft:
    return Staged(caller.project, staged_id).load(caller.actor)


@imports
def preview(caller: Caller, staged_id: str) -> tuple[Draft, Summary | None, Report]:
    """Read the file as chosen so far. The summary is None if it cannot be read at all."""
    staged, file = Staged(caller.project, staged_id), FileRef(staged_id)
    draft = staged.load(caller.actor)
    try:
        summary, draft.found = _previewed(staged, draft)
    except CaselineError as error:
        draft.found = Found(source=draft.source)
        staged.save(draft)
        return draft, None, Report([staging.by_name(str(error), file)])
    staged.save(draft)
    headline = staging.by_name(summary.headline, file)
    return draft, replace(summary, headline=headline), staging.report_by_name(summary.report, file)


@imports
def choose(
    caller: Caller,
    staged_id: str,
    reading: Mapping[str, Any],
    columns: Sequence[tuple[str, str, str]],
    replies: Mapping[str, str],
    grade: str,
) -> bool:
    """Take the settings in `READING`, each offered column's name, role and kind, and the replies to the questions.

    Returns whether the file is now read in another way, which the person has yet to see.
    """
    staged = Staged(caller.project, staged_id)
    draft = staged.load(caller.actor)
    _take_edits(draft, columns)
    draft.grade, draft.replies = grade, {topic: reply for topic, reply in replies.items() if reply}
    given = {name: reading[name] for name in READING if reading.get(name)}
    is_read_anew = given != {name: draft.source[name] for name in READING if name in draft.source}
    if is_read_anew:
        draft.edits = draft.source.get("columns", {}) | draft.edits
        draft.source = {
            name: value for name, value in draft.source.items() if name not in (*READING, "columns")
        } | given
        draft.replies.pop("roles", None)
    draft.found = Found(draft.found.columns)
    staged.save(draft)
    return is_read_anew


@imports
def progress(caller: Caller, staged_id: str) -> str:
    """The stage that the import has got to, or empty text."""
    staged = Staged(caller.project, staged_id)
    staged.load(caller.actor)
    return (files.read_if_there(staged.progress) or b"").decode()


@imports
def effect(caller: Caller, staged_id: str, allowed: Mapping[str, bool]) -> importing.Effect:
    """Tell what the prepared import would do to its dataset. `allowed` has `allow_removal` and `rekey`."""
    if draft(caller, staged_id).dataset is None:
        raise SettingsError("This import makes a new dataset, so it changes no case.")
    try:
        request = _request(caller, staged_id, {}, allowed)
    except SettingsError as error:
        return importing.Effect({}, [], Report([str(error)]))
    return importing.effect(caller, FileRef(staged_id), request)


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


def _request(caller: Caller, staged_id: str, settings: Mapping[str, Any], allowed: Mapping[str, bool]) -> ImportRequest:
    """The import that the person has prepared."""
    prepared = draft(caller, staged_id)
    found = prepared.found if prepared.found.is_valid else preview(caller, staged_id)[0].found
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
        rekey=allowed.get("rekey", False),
        whole_source=True,
        replaces=prepared.replaces,
    )


def _draft(caller: Caller, key: str | None, replaces: str | None, name: str | None) -> Draft:
    draft = Draft(author=caller.actor.name, token=caller.actor.token, dataset=key, replaces=replaces, file=name)
    tables = caller.project.dataset(key).settings.tables if key else []
    if replaces is None:
        return draft
    old = next((one for one in tables if isinstance(one, UploadSource) and one.place == replaces), None)
    if old is None:
        raise NotFoundError(f"The dataset has no source {replaces} any more. Choose another.")
    left_out = {"upload", "guessed"}
    if Path(old.location).suffix != Path(name or "").suffix:
        left_out |= set(ReadOptions.model_fields)
    draft.source = old.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=left_out)
    draft.source |= {"columns": {name: _spelled(one) for name, one in old.columns.items()}} if old.columns else {}
    return draft


def _offered(header: Sequence[str], chosen: Mapping[str, Column]) -> dict[str, dict[str, Any]]:
    """The file's columns in their order, then those that a path or a layout gives, or that the file lacks."""
    spelled = {roles.find_column(name, header): name for name in chosen}
    names = dict.fromkeys([*(spelled.get(name, name) for name in header[:_MOST_COLUMNS]), *chosen])
    return {name: _spelled(chosen[name]) if name in chosen else {} for name in names}


def _spelled(column: Column) -> dict[str, Any]:
    return {"role": column.role} | column.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def _previewed(staged: Staged, draft: Draft) -> tuple[Summary, Found]:
    source, settings = dict(draft.source), draft.settings | ({"grade": draft.grade} if draft.grade else {})
    if draft.replies.get("answer_form"):
        source["answer_form"] = draft.replies["answer_form"]
    standing: list[Question] = []
    if draft.edits:
        source, settings, standing = _with_edits(staged, draft, source, settings)
    summary = _preview_of(staged, draft, source, settings).summary(draft.replies)
    summary = replace(summary, questions=[*standing, *summary.questions])
    choice = summary.choice
    found = Found(
        columns={} if choice.layout == "caseline" else _offered(summary.columns, choice.columns),
        source=source,
        dataset=settings if draft.file else choice.dataset | settings,
        open_topics=[one.topic for one in summary.questions if draft.replies.get(one.topic) not in one.options],
        ready=summary.ready,
        pinned=summary.pinned,
        is_valid=not summary.report.errors,
    )
    return summary, found


def _preview_of(staged: Staged, draft: Draft, source: Mapping[str, Any], settings: dict[str, Any]) -> Preview:
    earlier, kept_grader = [], None
    if draft.dataset:
        snapshot = Snapshot(staged.project.dataset(draft.dataset))
        present, kept_grader = snapshot.dataset.settings, snapshot.policy.default if snapshot.version else None
        settings = settings | present.model_dump(include={"purpose", "allow_code", *_INHERITED}, exclude_unset=True)
        earlier = [other.columns for other in present.tables]
    origin = {"dataset": draft.library}
    if draft.file:
        origin = {"upload": staged.file(draft.file).relative_to(staged.project.root).as_posix()}
    return Preview(staged.project, {**source, **origin}, settings, earlier, kept_grader)


def _with_edits(
    staged: Staged, draft: Draft, source: dict[str, Any], settings: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], list[Question]]:
    """Once a person changes one role, all are written down, with the settings that were found along with them.

    Also returns the questions that these roles would hide, though the person has not touched their columns.
    """
    choice, questions, table = _preview_of(staged, draft, source, settings).choice(draft.replies)
    offered = _offered(table.frame.columns, choice.columns)
    edits = {name: column for name, column in draft.edits.items() if name in offered}
    if not edits:
        return source, settings, []
    columns = {name: column for name, column in (offered | edits).items() if column}
    new_output = next((name for name in reversed(edits) if edits[name]["role"] == "output"), None)
    for name, column in columns.items():
        if new_output and name != new_output and column["role"] == "output":
            columns[name] = {"role": "skip"}
    affected = {
        one.get("role") for name in edits for one in (offered[name], edits[name]) if edits[name] != offered[name]
    }
    found_source, found_settings = dict(choice.source), dict(choice.dataset)
    if any(question.topic == "answers" for question in questions):
        found_settings.pop("answers")
    if affected & {"choices", *roles.GRADED_BY}:
        found_source.pop("answer_form", None)
        found_settings = {}
    standing = [one for one in questions if one.columns and edits.keys().isdisjoint(one.columns)]
    return found_source | source | {"columns": columns}, found_settings | settings, standing


def _take_edits(draft: Draft, given: Sequence[tuple[str, str, str]]) -> None:
    for name, role, kind in given:
        shown = draft.found.columns.get(name)
        if shown is None or (role, kind) == (shown.get("role", "metadata"), shown.get("kind", "text")):
            continue
        edit = (shown if role == shown.get("role") else {}) | {"role": role, "kind": kind}
        settings_files.validate(edit, Column, f"`{name}`")
        draft.edits.pop(name, None)  # Of two outputs, the later counts.
        draft.edits[name] = edit
