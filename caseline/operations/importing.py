"""Writes an upload into a dataset's file."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from caseline.base import hashing
from caseline.base.errors import SettingsError, UnreadableFileError
from caseline.base.report import Report
from caseline.base.words import without_credentials
from caseline.dataset import scaffold
from caseline.dataset.context import DatasetContext, ProjectContext
from caseline.dataset.editing import DatasetFile
from caseline.readers import read_table
from caseline.rows import records, roles
from caseline.settings import files as settings_files
from caseline.settings.dataset import DatasetSettings
from caseline.settings.options import Options
from caseline.settings.sources import Column, UploadSource
from caseline.sources.kinds import list_files
from caseline.sources.uploads import local_matches
from caseline.steps.rehearsal import rehearse


def source_entry(
    project: ProjectContext,
    file: str,
    columns: Mapping[str, Sequence[str] | None],
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """A source's settings from a command's options. `columns` lists the names for each role, and for `image`."""
    if "://" not in file:
        here = Path(os.path.normpath(Path(file).expanduser().absolute()))
        path = project.root / file if not here.exists() and (project.root / file).exists() else here
        file = project.show(path.parent.resolve() / path.name)
    named: dict[str, Any] = {}
    for role, names in columns.items():
        for name in names or ():
            if name in named and role != "image" and named[name] != role:
                raise SettingsError(f"Column `{name}` is given two roles. Keep one.")
            named[name] = {"role": "input", "kind": "image"} if role == "image" else role
    return {"upload": file, **_given({"columns": named, **options})}


def add_source(
    project: ProjectContext,
    key: str,
    entry: dict[str, Any],
    settings: Mapping[str, Any],
    allow: Callable[[DatasetContext], Options],
) -> tuple[Options, Report]:
    """Put the source into the dataset's file, if its load would be accepted with the options that `allow` gives."""
    _refuse_nested_project(project)
    file, report = DatasetFile(project.file(key)), Report()
    if not file.path.exists():
        settings = {**settings, "split": {**settings.get("split", {}), "stable": True}}
    for name, value in _given(settings).items():
        file.data[name] = (file.data.get(name) or {}) | value if isinstance(value, dict) else value
    position = _put_source(project.draft(key, file.settings()), file, entry, report)
    dataset = project.draft(key, file.settings())
    options, source = allow(dataset), dataset.settings.sources[position]
    assert isinstance(source, UploadSource)
    rehearse(dataset, source, options)
    if not (project.root / "caseline.lock").exists() or not file.path.parent.exists():
        scaffold.init(project)
    file.save()
    return options, report


def _refuse_nested_project(project: ProjectContext) -> None:
    outer = next((folder for folder in project.root.parents if (folder / "caseline.lock").exists()), None)
    if outer and not (project.root / "caseline.yaml").exists():
        raise SettingsError(
            f"{project.root} is inside the project {outer}. Import from there, or run `caseline init` for a second one."
        )


def _put_source(dataset: DatasetContext, file: DatasetFile, entry: dict[str, Any], report: Report) -> int:
    """Add the source or update it, and return its position. Roles that are not given are chosen."""
    project = dataset.project
    listed = file.data["sources"] = file.data.get("sources") or []
    same_file = [source for source in listed if _same_file(source.get("upload"), entry["upload"])]
    if not same_file and (same_file := _renamed(dataset, listed, entry["upload"])):
        report.notices.append(f"{entry['upload']} is taken as the new name of {same_file[0]['upload']}.")
    for other in same_file:
        other["upload"] = entry["upload"]
    source = _same_part(project, same_file, entry)
    earlier = [other.get("columns") or {} for other in listed] if source is None else []
    if source is None:
        listed.append(source := {})
    old = source.get("columns") or {}
    if "header" in entry and "header" not in source and old and "skip" not in map(_role, old.values()):
        # The roles were for a row of data. A skipped column keeps them, or it would return under its new name.
        source["columns"] = {name: column for name, column in old.items() if name in entry["header"]}
    source.update(entry | _given({"columns": _merged(source.get("columns") or {}, entry.get("columns", {}))}))
    draft = settings_files.validate(
        {"sources": [source], "purpose": dataset.settings.purpose}, DatasetSettings, "The options"
    )
    if chosen := _choose_roles(project, draft, earlier):
        source.setdefault("columns", {}).update(chosen)
        told = roles.describe({n: Column.model_validate({"role": _role(c)}) for n, c in chosen.items()})
        report.notices.append(f"Chose the roles: {told}. They are saved in {project.show(file.path)}.")
    return next(position for position, other in enumerate(listed) if other is source)


def _same_part(project: ProjectContext, sources: Sequence[Any], entry: Mapping[str, Any]) -> Any:
    """The one of a file's sources that reads the entry's sheet or list. Another sheet or list is another source."""

    def part(source: Mapping[str, Any]) -> str:
        return str(source.get("sheet") or source.get("records") or "")

    def rows(source: Mapping[str, Any]) -> Any:
        options = settings_files.validate(dict(source), UploadSource, "The options")
        source_file = list_files(project, options)[0]
        try:
            return read_table(source_file.read(), source_file.name, options, project.settings.limits).frame.rows()
        except UnreadableFileError:
            return None

    if named := [source for source in sources if part(source) == part(entry)]:
        return named[0]
    if len(sources) == 1 and not part(entry) and entry.get("split") in (None, sources[0].get("split")):
        return sources[0]
    # One of the two may go by the default where the other gives its name. A part that is gone has a new name.
    wanted = rows(entry) if sources else None
    for source in sources:
        found = rows(source)
        by_default = not (part(source) and part(entry))
        renamed = found is None and len(sources) == 1 and entry.get("split") in (None, source.get("split"))
        if renamed or (by_default and found == wanted):
            return source
    return None


def _same_file(one: str | None, other: str) -> bool:
    """A URL that was signed again is the same file. One with another plain query is not."""
    signed = re.search("signature|token|[?&]sig=", other, re.IGNORECASE) or "?" not in other
    return one == other or bool(one and signed and without_credentials(one) == without_credentials(other))


def _renamed(dataset: DatasetContext, listed: Sequence[Any], upload: str) -> list[Any]:
    """The sources of the one file that is gone, if the dataset has loaded this file's content before."""
    project = dataset.project

    def is_here(location: str) -> bool:
        return any(path.exists() for path in local_matches(project.root, location))

    local = (source for source in listed if source.get("upload") and "://" not in str(source["upload"]))
    gone = [source for source in local if not is_here(str(source["upload"]))]
    if len({source["upload"] for source in gone}) != 1 or not is_here(upload):
        return []
    content = hashing.of_bytes(list_files(project, UploadSource(upload=upload))[0].read())
    return gone if (dataset.folder.uploads / content).exists() else []


def _role(column: Any) -> str:
    return str(column.get("role") if isinstance(column, Mapping) else column)


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """New inputs replace the old ones. A new output comes last, which turns an earlier one into `skip`."""
    replaced = {_role(column) for column in new.values()} & {"input", "id"}
    kept = {name: column for name, column in old.items() if name not in new and _role(column) not in replaced}
    same = {n: old[n] for n, column in new.items() if n in old and isinstance(column, str) and _role(old[n]) == column}
    merged = kept | dict(new) | same
    return dict(old) if merged == dict(old) else merged


def _choose_roles(
    project: ProjectContext, settings: DatasetSettings, earlier: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """The roles that were not given: those that the `earlier` sources have, else the usual ones."""
    source, labelled = settings.tables[0], settings.purpose == "test"
    source_file = list_files(project, source)[0]
    skipped = {name: "skip" for columns in earlier for name in columns if _role(columns[name]) == "skip"}
    complete = roles.are_complete(source.columns, labelled=labelled)
    if complete and not skipped:
        return {}
    table = read_table(source_file.read(), source_file.name, source, project.settings.limits)
    if records.is_records(table) and not source.columns:
        return {}
    header = table.frame.columns
    chosen = {name: role for name, role in skipped.items() if name in header}
    for columns in () if complete else earlier:
        if (inputs := {name for name in columns if _role(columns[name]) == "input"}) and inputs <= set(header):
            taken = {column.role for column in source.columns.values()} & {"output", "id", "failure_class"}
            chosen |= {n: deepcopy(c) for n, c in columns.items() if n in header and _role(c) not in taken}
            break
    known = settings_files.validate(
        {"upload": source_file.name, "columns": chosen}, UploadSource, "An earlier source"
    ).columns
    suggested = roles.suggest(header, {**known, **source.columns}, labelled=labelled)
    return {name: chosen.get(name, column.role) for name, column in suggested.items() if name not in source.columns}


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, [], {})}
