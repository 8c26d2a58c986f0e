"""Writes an upload into a dataset's file."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from caseline.core.base import hashing
from caseline.core.base.errors import BadRowsError, SettingsError, UnreadableFileError
from caseline.core.base.report import Report
from caseline.core.base.words import without_credentials
from caseline.core.settings import files as settings_files
from caseline.core.settings.options import Options
from caseline.core.settings.sources import SecondRole, TableSource, UploadSource
from caseline.datasets import scaffold
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.editing import DatasetFile
from caseline.datasets.erased import Erased
from caseline.ingest.readers import read_table
from caseline.ingest.rows.reading import Reading
from caseline.ingest.sources.kinds import list_files
from caseline.ingest.sources.uploads import local_matches
from caseline.operations.saved_roles import Person, RoleSaver
from caseline.operations.steps.rehearsal import rehearse
from caseline.operations.steps.typed_cases import TypedCases
from caseline.store import uploads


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
    listed: dict[str, list[str]] = {}
    for role, names in columns.items():
        for name in names or ():
            listed[name] = list(dict.fromkeys([*listed.get(name, []), role]))
    named = {name: _column(name, given) for name, given in listed.items()}
    return {"upload": file, **_given({"columns": named, **options})}


def _column(name: str, given: list[str]) -> Any:
    if "image" in given and set(given) <= {"image", "input"}:
        return {"role": "input", "kind": "image"}
    if len(given) == 1:
        return given[0]
    if len(given) > 2 or "input" not in given or set(given).isdisjoint(get_args(SecondRole)):
        raise SettingsError(f"Column `{name}` is given two roles. Keep one.")
    return given


def add_source(
    project: ProjectContext,
    key: str,
    entry: dict[str, Any],
    settings: Mapping[str, Any],
    allow: Callable[[DatasetContext], Options],
    person: Person | None,
    given: Options,
) -> tuple[Options, Report]:
    """Put the source into the dataset's file, if its load would be accepted with the options that `allow` gives."""
    _refuse_nested_project(project)
    file, report = DatasetFile(project.file(key)), Report()
    for name, value in _given(settings).items():
        file.data[name] = (file.data.get(name) or {}) | value if isinstance(value, dict) else value
    saver = RoleSaver(project.draft(key, file.settings()), file, report, person, _flags(project, settings, given))
    position = _put_source(saver, entry)
    dataset = project.draft(key, file.settings())
    options, source = allow(dataset), dataset.settings.sources[position]
    assert isinstance(source, UploadSource)
    try:
        rehearse(dataset, source, options)
    except UnreadableFileError as error:
        raise BadRowsError(str(error), bad_values(dataset, source)) from None
    if not (project.root / "caseline.lock").exists() or not file.path.parent.exists():
        scaffold.init(project)
    file.save()
    return options, report


def ask_about_sources(dataset: DatasetContext, person: Person) -> Report:
    """Put the questions of hand-written sources to a person, and write the replies into the dataset's file."""
    report = Report()
    for position, source in enumerate(dataset.settings.sources):
        if not isinstance(source, UploadSource) or TypedCases(dataset).kept_choice(source):
            continue
        file, told = DatasetFile(dataset.project.file(dataset.key)), Report()
        saver = RoleSaver(dataset.project.draft(dataset.key, file.settings()), file, told, person)
        with suppress(UnreadableFileError):  # The load reports it.
            if saver.complete(file.data["sources"][position], is_new=False):
                file.save()
                report.include(told)
    return report


def bad_values(dataset: DatasetContext, source: TableSource) -> list[str]:
    """The values that put a source in error, read afresh. None are given if they might be held out or erased."""
    if dataset.settings.holdout or Erased(dataset.log.read()):
        return []
    reading = Reading(dataset, source, None, TypedCases(dataset).kept_choice(source))
    with suppress(UnreadableFileError):
        for source_file in list_files(dataset.project, source):
            reading.add(source_file.read(), source_file.name)
    return reading.bad_values


def _flags(project: ProjectContext, settings: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """An import's settings and permissions, by the names of their flags."""
    flags = {name: settings.get(name) for name in ("purpose", "labels", "grade", "answers", "holdout")}
    if isinstance(flags["labels"], list):
        flags["labels"] = ",".join(flags["labels"])
    flags |= {"seed": settings.get("split", {}).get("seed"), "format": settings.get("exports")}
    flags["project"] = None if project.root == Path.cwd().resolve() else project.root
    return _given(flags) | options.permissions


def _refuse_nested_project(project: ProjectContext) -> None:
    outer = next((folder for folder in project.root.parents if (folder / "caseline.lock").exists()), None)
    if outer and not (project.root / "caseline.yaml").exists():
        raise SettingsError(
            f"{project.root} is inside the project {outer}. Import from there, or run `caseline init` for a second one."
        )


def _put_source(saver: RoleSaver, entry: dict[str, Any]) -> int:
    """Add the source or update it, and return its position. Roles that are not given are chosen."""
    dataset, file, report = saver.dataset, saver.file, saver.report
    project = dataset.project
    listed = file.data["sources"] = file.data.get("sources") or []
    same_file = [source for source in listed if _same_file(source.get("upload"), entry["upload"])]
    if not same_file and (same_file := _renamed(dataset, listed, entry["upload"])):
        report.notices.append(f"{entry['upload']} is taken as the new name of {same_file[0]['upload']}.")
    for other in same_file:
        other["upload"] = entry["upload"]
    source = _same_part(project, same_file, entry)
    is_new = source is None
    if is_new:
        listed.append(source := {})
    _update(source, entry)
    saver.complete(source, is_new=is_new)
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
    return gone if uploads.find(dataset.folder, content) else []


def _roles(column: Any) -> set[str]:
    """The roles of a column as the file spells it."""
    found = [column.get("role"), column.get("also")] if isinstance(column, Mapping) else [column]
    return {str(role) for one in found for role in (one if isinstance(one, list) else [one]) if role}


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """New columns replace the old ones of their role. A new output comes last, so an earlier one is skipped."""
    replaced = {role for column in new.values() for role in _roles(column)} - {"output", "skip", "metadata"}
    kept = {name: column for name, column in old.items() if name not in new and not _main_role(column) & replaced}
    same = {
        n: old[n]
        for n, one in new.items()
        if n in old and not isinstance(one, Mapping) and _roles(old[n]) == _roles(one)
    }
    merged = kept | dict(new) | same
    return dict(old) if merged == dict(old) else merged


def _main_role(column: Any) -> set[str]:
    return {"input"} & _roles(column) or _roles(column)


def _update(source: Any, entry: Mapping[str, Any]) -> None:
    """Put an import's options into a source, and drop what was chosen on other grounds."""
    old, new = source.get("columns") or {}, entry.get("columns", {})
    skipped = {name: column for name, column in old.items() if "skip" in _roles(column)}
    if "header" in entry and "header" not in source and old and not skipped:
        # The roles were for a row of data. A skipped column keeps them, or it would return under its new name.
        old = source["columns"] = {name: column for name, column in old.items() if name in entry["header"]}
        source.pop("guessed", None)
    if entry.get("layout", source.get("layout")) != source.get("layout") and old:
        old = source["columns"] = skipped
        source.pop("guessed", None)
    merged = _merged(old, new)
    given = {role for column in new.values() for role in _roles(column)}
    if given & {"input", "output"}:
        source.pop("guessed", None)
    if given & {"choices", "output"} and merged != old:
        source.pop("answer_form", None)
    source.update({**entry, **_given({"columns": merged})})


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, [], {})}
