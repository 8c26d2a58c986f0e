"""Files on a disk, in a bucket or behind a URL."""

import glob
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from upath import UPath

from caseline.context import ProjectContext
from caseline.errors import CaselineError, UnreadableFileError
from caseline.readers import check_size
from caseline.sources.offers import MissingSourceError, Offer, UnsettledError
from caseline.store import failures, files


def offers(project: ProjectContext, location: str, *, settled: bool = False) -> list[Offer]:
    """The files at a path or glob. With `settled`, one that was touched just now is refused."""
    with _reaching(location):
        found = [_offer(project, path, settled) for path in matches(project.root, location)]
    if not found:
        raise MissingSourceError(f"{location}: no file matches. Check the pattern.")
    return found


def matches(base: Path, location: str) -> list[UPath]:
    """The files that a glob matches, without hidden files and lock files. Any other path stands for itself."""
    path = files.locate(base, location)
    if not glob.has_magic(location) or path.is_file():
        return [path]
    parts = location.split("/")
    fixed = next(place for place, part in enumerate(parts) if glob.has_magic(part))
    folder = files.locate(base, "/".join(parts[:fixed]) or ".")
    found = (match for match in folder.glob("/".join(parts[fixed:])) if match.is_file())
    hidden = (".", "~$")
    return sorted(m for m in found if not any(part.startswith(hidden) for part in m.parts[len(folder.parts) :]))


def _offer(project: ProjectContext, path: UPath, settled: bool) -> Offer:
    name = project.show(path)
    if files.is_local(path) and path.is_dir():
        raise UnreadableFileError(f"{name} is a folder. Name a file, or a pattern such as {name}/*.csv.")
    size, token = files.probe(path)
    check_size(size, name, project.settings.limits)
    if settled and files.is_local(path):
        status = Path(path.path).stat()
        # A copy may carry an old or a future time of modification; the time of the last change is always true.
        ages = (time.time() - moment for moment in (status.st_mtime, status.st_ctime))
        if any(-1 < age < project.settings.settle.total_seconds() for age in ages):
            raise UnsettledError(f"{name} is still being written.")
    return Offer(name, token, partial(_read, path, name, token))


def _read(path: UPath, name: str, token: str | None) -> bytes:
    with _reaching(name):
        data = path.read_bytes()
        if files.probe(path)[1] != token:
            raise UnsettledError(f"{name} changed while it was being read. Run again when it is saved.")
    return data


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        with failures.storage_errors():
            try:
                yield
            except (FileNotFoundError, NotADirectoryError):
                raise MissingSourceError(f"{name}: there is no such file. Check the path.") from None
    except CaselineError as error:
        if error.__cause__ is None:
            raise
        raise UnreadableFileError(f"{name} cannot be read: {failures.cause(error.__cause__)}.") from None
