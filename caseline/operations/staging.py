"""Preparing an import on a page: getting the file, looking at it, and giving its columns roles. Nothing is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from caseline.base.errors import CaselineError, NotFoundError, SettingsError
from caseline.base.report import Report
from caseline.operations.caller import Caller, operation
from caseline.readers import check_size
from caseline.rows import roles
from caseline.rows.preview import Preview, Summary
from caseline.settings import files as settings_files
from caseline.settings.reading import ReadOptions
from caseline.settings.sources import Column, UploadSource
from caseline.sources import on_request
from caseline.sources.staged import Draft, Found, Staged, safe_name
from caseline.store import files

__all__ = ["Draft"]

READING = ("sheet", "records", "separator", "quote", "encoding", "header_row", "header", "layout")
"""The settings of a source that decide which columns it has."""
_MOST_COLUMNS = 200
imports = operation("member", "import a file", people_only=True)


@imports
def expect_file(caller: Caller, name: str, size: int, key: str | None, replaces: str | None) -> tuple[str, Path]:
    """Returns the import's id, and where to put the file. One that is too large is refused before it is sent."""
    name = safe_name(name)
    check_size(size, name, caller.project.settings.limits)
    staged = Staged.begin(caller.project, _draft(caller, key, replaces, name))
    staged.file(name).parent.mkdir()
    return staged.id, staged.file(name)


@imports
def fetch(caller: Caller, place: str, key: str | None, replaces: str | None, *, from_galileo: bool = False) -> str:
    """Take a copy of what is at a URL, or of a dataset in Galileo. So nothing asks that host again, unchecked."""
    if not place.strip():
        raise SettingsError("Give the dataset's name in Galileo." if from_galileo else "Give a URL.")
    name, data = (on_request.from_galileo if from_galileo else on_request.from_url)(caller.project, place.strip())
    staged_id, path = expect_file(caller, name, len(data), key, replaces)
    path.write_bytes(data)
    return staged_id


@imports
def from_library(caller: Caller, origin: str, key: str | None) -> str:
    draft = _draft(caller, key, None, None)
    draft.source = {"dataset": caller.project.dataset(origin).key}
    return Staged.begin(caller.project, draft).id


@imports
def draft(caller: Caller, staged_id: str) -> Draft:
    return Staged(caller.project, staged_id).load(caller.actor)


@imports
def size(caller: Caller, staged_id: str) -> int:
    """The file's bytes, by which a server decides where to do the work."""
    staged = Staged(caller.project, staged_id)
    name = staged.load(caller.actor).file
    return staged.file(name).stat().st_size if name else 0


@imports
def preview(caller: Caller, staged_id: str) -> tuple[Draft, Summary | None, Report]:
    """The summary is None if the file cannot be read at all."""
    staged = Staged(caller.project, staged_id)
    draft = staged.load(caller.actor)
    settings, earlier = dict(draft.settings), []
    if draft.dataset:
        present = caller.project.dataset(draft.dataset).settings
        names = {"purpose", "labels", "grade", "answers", "tolerance", "allow_code"}
        settings |= present.model_dump(include=names, exclude_unset=True)
        earlier = [source.columns for source in present.tables]
    try:
        summary = Preview(caller.project, source_of(staged, draft), settings, earlier).summary()
    except CaselineError as error:
        draft.found = Found()
        staged.save(draft)
        return draft, None, by_name(staged, Report([str(error)]))
    choice = summary.choice
    columns = {} if choice.layout == "caseline" else _offered(summary.columns, choice.columns)
    draft.found = Found(columns, choice.source, choice.dataset, summary.ready, not summary.report.errors)
    staged.save(draft)
    [headline] = by_name(staged, Report([summary.headline])).errors
    return draft, replace(summary, headline=headline), by_name(staged, summary.report)


@imports
def choose(
    caller: Caller,
    staged_id: str,
    reading: Mapping[str, Any],
    columns: Sequence[tuple[str, str]],
    answer_form: str | None,
    grade: str | None,
) -> Literal["reading", "roles", None]:
    """Take the settings in `READING`, and a role and a kind for each offered column. Returns what has changed."""
    staged = Staged(caller.project, staged_id)
    draft = staged.load(caller.actor)
    before = dict(draft.source), dict(draft.settings)
    given = {name: reading[name] for name in READING if reading.get(name)}
    if given != {name: draft.source[name] for name in READING if name in draft.source}:
        kept = {name: value for name, value in draft.source.items() if name not in (*READING, "columns")}
        draft.source, draft.settings, draft.found = kept | given, {}, Found()
        staged.save(draft)
        return "reading"
    if answer_form:
        draft.source["answer_form"] = answer_form
    _set_roles(draft, columns)
    if grade:
        draft.settings["grade"] = grade
    staged.save(draft)
    return None if before == (draft.source, draft.settings) else "roles"


@imports
def discard(caller: Caller, staged_id: str) -> None:
    staged = Staged(caller.project, staged_id)
    staged.load(caller.actor)
    staged.discard()


@imports
def progress(caller: Caller, staged_id: str) -> str:
    """The stage that the import has got to, or empty text."""
    staged = Staged(caller.project, staged_id)
    staged.load(caller.actor)
    return (files.read_if_there(staged.progress) or b"").decode()


def source_of(staged: Staged, draft: Draft, path: Path | None = None) -> dict[str, Any]:
    if draft.file is None:
        return dict(draft.source)
    location = (path or staged.file(draft.file)).relative_to(staged.project.root).as_posix()
    return {"upload": location, **draft.source}


def by_name(staged: Staged, report: Report) -> Report:
    """A person knows the file by its name, and not by where it waits."""
    folder = f"{staged.file('x').parent.relative_to(staged.project.root).as_posix()}/"
    parts = (report.errors, report.warnings, report.notices)
    return Report(*([line.replace(folder, "") for line in lines] for lines in parts))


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


def _set_roles(draft: Draft, given: Sequence[tuple[str, str]]) -> None:
    """Once a person changes one role, all are written down, with the settings that were found along with them."""
    found = draft.found.columns
    if len(given) != len(found):
        return
    changed = {}
    for (name, column), (role, kind) in zip(found.items(), given, strict=True):
        if (role, kind) != (column.get("role", "metadata"), column.get("kind", "text")):
            same_role = column if role == column.get("role") else {}
            changed[name] = same_role | {"role": role, "kind": kind}
            settings_files.validate(changed[name], Column, f"`{name}`")
    if not changed:
        return
    columns = {name: column for name, column in (found | changed).items() if column}
    new_output = next((name for name in reversed(changed) if changed[name]["role"] == "output"), None)
    for name, column in columns.items():
        if new_output and name != new_output and column["role"] == "output":
            columns[name] = {"role": "skip"}
    draft.source = {name: value for name, value in draft.found.source.items() if name != "guessed"} | draft.source
    draft.source["columns"] = columns
    affected = {one.get("role") for name in changed for one in (found[name], changed[name])}
    if affected & {"output", "choices"}:
        draft.source.pop("answer_form", None)
    else:
        draft.settings = draft.found.dataset | draft.settings
