"""Writes an upload into a dataset's file."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from caseline.context import ProjectContext
from caseline.errors import SettingsError
from caseline.readers import read_table
from caseline.report import Report
from caseline.rows import records, roles
from caseline.settings import files as settings_files
from caseline.settings.dataset import DatasetSettings
from caseline.settings.editing import editing
from caseline.settings.sources import Column
from caseline.sources.kinds import offered
from caseline.words import without_credentials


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


def write(project: ProjectContext, key: str, entry: dict[str, Any], settings: Mapping[str, Any]) -> Report:
    """Add the source to the dataset's file, or update it there. Roles that are not given are chosen and saved."""
    report = Report()
    path = project.file(key)
    if not path.exists():
        settings = {**settings, "split": {**settings.get("split", {}), "stable": True}}
    with editing(path) as data:
        listed = data["sources"] = data.get("sources") or []
        source = next((source for source in listed if _same_file(source.get("upload"), entry["upload"])), None)
        if source is None:
            listed.append(source := {})
        source.update(entry | _given({"columns": _merged(source.get("columns") or {}, entry.get("columns", {}))}))
        for name, value in _given(settings).items():
            if isinstance(value, dict):
                data[name] = (data.get(name) or {}) | value
            else:
                data[name] = value
        draft = settings_files.validate(
            {"sources": [source], "purpose": data.get("purpose")}, DatasetSettings, "The options"
        )
        if chosen := _choose_roles(project, draft):
            source.setdefault("columns", {}).update({name: column.role for name, column in chosen.items()})
            report.notices.append(f"Chose the roles: {roles.describe(chosen)}. They are saved in {project.show(path)}.")
    return report


def _same_file(one: str | None, other: str) -> bool:
    """A URL that was signed again is the same file. One with another plain query is not."""
    signed = re.search("signature|token|[?&]sig=", other, re.IGNORECASE) or "?" not in other
    return one == other or bool(one and signed and without_credentials(one) == without_credentials(other))


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """New inputs replace the old ones. A new output comes last, which turns an earlier one into `skip`."""

    def role(column: Any) -> str:
        return column if isinstance(column, str) else str(column.get("role"))

    replaced = {role(column) for column in new.values()} & {"input", "id"}
    kept = {name: column for name, column in old.items() if name not in new and role(column) not in replaced}
    same = {n: old[n] for n, column in new.items() if n in old and isinstance(column, str) and role(old[n]) == column}
    merged = kept | dict(new) | same
    return dict(old) if merged == dict(old) else merged


def _choose_roles(project: ProjectContext, settings: DatasetSettings) -> dict[str, Column]:
    source, labelled = settings.tables[0], settings.purpose == "test"
    offer = offered(project, source)[0]
    if roles.are_complete(source.columns, labelled=labelled):
        return {}
    table = read_table(offer.read(), offer.name, source, project.settings.limits)
    if records.is_records(table) and not source.columns:
        return {}
    suggested = roles.suggest(table.frame.columns, source.columns, labelled=labelled)
    return {name: column for name, column in suggested.items() if name not in source.columns}


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, [], {})}
