"""Decides which source of a dataset's file an import concerns, and writes the import's settings into it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from caseline.core.base import hashing
from caseline.core.base.errors import ConflictError, UnreadableFileError
from caseline.core.base.report import Report
from caseline.core.base.words import without_credentials
from caseline.core.settings import files as settings_files
from caseline.core.settings.sources import Column, TableSource, UploadSource, as_in_checkout
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.ingest.readers import read_table
from caseline.ingest.sources.kinds import list_files
from caseline.ingest.sources.staged import is_uploaded
from caseline.ingest.sources.uploads import local_matches
from caseline.operations.import_request import without_empty
from caseline.operations.saved_roles import as_saved
from caseline.store import uploads


def update(dataset: DatasetContext, listed: list[Any], entry: dict[str, Any], report: Report) -> tuple[int, bool]:
    """Update the source of the same file in `listed`, or add one. Returns its position, and whether it is new."""
    location = entry["upload"]
    same_file = [source for source in listed if _same_file(source.get("upload"), location)]
    if not same_file and (same_file := _uploaded_before(dataset.key, listed, location)):
        report.notices.append(f"{location} replaces the earlier upload of that name.")
    if not same_file and (same_file := _renamed(dataset, listed, location)):
        report.notices.append(as_in_checkout(f"{location} is taken as the new name of {same_file[0]['upload']}."))
    for other in same_file:
        other["upload"] = location
    source = _same_part(dataset.project, same_file, entry)
    is_new = source is None
    if is_new:
        listed.append(source := {})
    _put_options(source, entry)
    return next(position for position, other in enumerate(listed) if other is source), is_new


def put_whole(dataset: DatasetContext, listed: list[Any], entry: dict[str, Any], replaces: str | None) -> int:
    """Add a complete source, and return its position. One that is replaced keeps its place and its comments."""
    present: Sequence[Any] = dataset.settings.sources
    given = {name: settings_files.validate(one, Column, name) for name, one in entry.get("columns", {}).items()}
    if given:
        entry["columns"] = {name: as_saved(column) for name, column in given.items()}
    if replaces is None:
        listed.append(entry)
        return len(listed) - 1
    places = [source.place if isinstance(source, TableSource) else None for source in present]
    if replaces not in places:
        raise ConflictError(f"The dataset has no source {replaces} any more. Start the import again.")
    position = places.index(replaces)
    if given and given == present[position].columns:
        entry["columns"] = listed[position]["columns"]
    for name in set(listed[position]) - set(entry):
        del listed[position][name]
    listed[position].update(entry)
    return position


def _uploaded_before(key: str, listed: Sequence[Any], location: str) -> list[Any]:
    """The sources of the earlier upload that has this upload's name."""
    name = PurePosixPath(location).name
    uploaded = [source for source in listed if is_uploaded(key, str(source.get("upload")))]
    namesakes = [source for source in uploaded if PurePosixPath(source["upload"]).name == name]
    if not is_uploaded(key, location):
        return []
    if len({source["upload"] for source in namesakes}) > 1:
        raise ConflictError(f"The dataset has several uploads named {name}. Choose the one to replace on the pages.")
    return namesakes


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
        read = rows(source)
        by_default = not (part(source) and part(entry))
        renamed = read is None and len(sources) == 1 and entry.get("split") in (None, source.get("split"))
        if renamed or (by_default and read == wanted):
            return source
    return None


def _same_file(one: str | None, other: str) -> bool:
    """A URL that was signed again is the same file. One with another plain query is not."""
    if one and other.startswith("hf://"):  # So is another revision of a file on the Hub.
        from caseline.ingest.sources import hub

        return hub.unpinned(one) == hub.unpinned(other)
    signed = re.search("signature|token|[?&]sig=", other, re.IGNORECASE) or "?" not in other
    one, other = one and as_in_checkout(one), as_in_checkout(other)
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
    spelled = [column.get("role"), column.get("also")] if isinstance(column, Mapping) else [column]
    return {str(role) for one in spelled for role in (one if isinstance(one, list) else [one]) if role}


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


def _put_options(source: Any, entry: Mapping[str, Any]) -> None:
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
    source.update({**entry, **without_empty({"columns": merged})})
