"""How a file gets to an operation: it is uploaded and named by an id, or a local caller says where it lies."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.core.base.report import Report
from caseline.ingest.readers import check_size
from caseline.ingest.sources import on_request
from caseline.ingest.sources.staged import Draft, Staged, safe_name
from caseline.operations.caller import Caller, operation


@dataclass(frozen=True)
class FileRef:
    """The file that an operation is to read. Give one of the two."""

    staged: str | None = None
    """The id that `stage` returned."""
    location: str | None = None
    """A path, a glob or a URL. Only a caller on this machine may give one."""


@operation("member", "upload a file", needs_store=True)
def stage(caller: Caller, name: str, size: int, content: Iterable[bytes]) -> str:
    """Keep a file of `size` bytes for a day, for this caller alone, and return its id.

    It takes a stream, so a server offers it only as the route that uploads a file.
    """
    name, limits = safe_name(name), caller.project.settings.limits
    check_size(size, name, limits)
    staged = Staged.begin(caller.project, Draft(author=caller.actor.name, token=caller.actor.token, file=name))
    try:
        staged.file(name).parent.mkdir()
        with staged.file(name).open("wb") as file:
            for chunk in content:
                check_size(file.tell() + len(chunk), name, limits)
                file.write(chunk)
            if file.tell() != size:
                raise SettingsError("The file did not arrive whole. Try again.")
    except BaseException:
        staged.discard()
        raise
    return staged.id


@operation("member", "import a file", people_only=True)
def fetch(caller: Caller, place: str, *, from_galileo: bool = False) -> str:
    """Stage a copy of a URL's file, or of a dataset in Galileo, if `pages.fetch_from` allows the host."""
    if not place.strip():
        raise SettingsError("Give the dataset's name in Galileo." if from_galileo else "Give a URL.")
    name, data = (on_request.from_galileo if from_galileo else on_request.from_url)(caller.project, place.strip())
    return stage(caller, name, len(data), [data])


@operation("member", "upload a file")
def size(caller: Caller, staged_id: str) -> int:
    """The file's bytes, by which a server decides where to do the work."""
    staged = Staged(caller.project, staged_id)
    name = staged.load(caller.actor).file
    return staged.file(name).stat().st_size if name else 0


@operation("member", "upload a file")
def discard(caller: Caller, staged_id: str) -> None:
    """Delete a staged file."""
    staged = Staged(caller.project, staged_id)
    staged.load(caller.actor)
    staged.discard()


def path_of(caller: Caller, file: FileRef) -> Path:
    """Where an operation finds the file on this machine."""
    if file.staged is None:
        return Path(caller.project.root, location_of(caller, file))
    staged = Staged(caller.project, file.staged)
    name = staged.load(caller.actor).file
    if name is None or file.location is not None:
        raise SettingsError("Give the id of a staged file, or a location.")
    return staged.file(name)


def location_of(caller: Caller, file: FileRef) -> str:
    """The file as a source names it: by a URL, or by a path that is relative if it lies in the project."""
    project = caller.project
    if file.staged is not None:
        return path_of(caller, file).relative_to(project.root).as_posix()
    if caller.folder is None or file.location is None:
        raise NotAllowedError("A server reads no path or URL for you. Upload the file.")
    if file.location.startswith("hf://") and not caller.server:
        from caseline.ingest.sources import hub  # Its HTTP client is slow to import.

        return hub.pinned(file.location)
    if "://" in file.location:
        return file.location
    path = Path(os.path.normpath(Path(caller.folder.path, Path(file.location).expanduser())))
    if not path.exists() and (project.root / file.location).exists():
        path = project.root / file.location
    return project.show(path.parent.resolve() / path.name)


def by_name(text: str, file: FileRef) -> str:
    """Take a staged file's folder out of a message, since a person knows the file by its name."""
    if file.staged is None:
        return text
    return re.sub(rf"(\.caseline/staged/{file.staged}/file|uploads/[\w-]+/{file.staged})/", "", text)


def report_by_name(report: Report, file: FileRef) -> Report:
    """The report with `by_name` applied to each line."""
    parts = (report.errors, report.warnings, report.notices)
    return Report(*([by_name(line, file) for line in lines] for lines in parts))
