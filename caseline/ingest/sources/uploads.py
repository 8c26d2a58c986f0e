"""Files on a disk, in a bucket or behind a URL."""

import glob
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from fsspec.utils import glob_translate
from upath import UPath

from caseline.core.base import failures
from caseline.core.base.errors import SettingsError, StorageError, UnreadableFileError
from caseline.core.base.words import without_credentials
from caseline.datasets.context import ProjectContext
from caseline.ingest.readers import check_size
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile, UnsettledError
from caseline.store import files

_HIDDEN = (".", "~$")


def list_files(project: ProjectContext, location: str, *, settled: bool = False) -> list[SourceFile]:
    """The files at a path or glob. With `settled`, one that was touched just now is refused."""
    name = without_credentials(location)
    if location.startswith(("http://", "https://")):
        with _reaching(name):
            from caseline.ingest.sources import web  # Its HTTP client is slow to import.

            return [web.fetch(project, location)]
    if location.startswith("hf://"):
        from caseline.ingest.sources import hub

        return hub.list_files(project, location)
    if "://" in location and not location.startswith(("s3://", "gs://", "file://")):
        raise UnreadableFileError(
            f"{location.partition('://')[0]}:// is not read. Use http(s)://, s3://, gs:// or hf://."
        )
    with _reaching(name):
        source_files = [_source_file(project, path, settled) for path in matches(project.root, location)]
    if not source_files:
        raise MissingSourceError(f"{name}: no file matches. Check the pattern.")
    return source_files


def matches(base: Path, location: str) -> list[UPath]:
    """The files that a glob matches, without hidden files and lock files. Any other path stands for itself."""
    path = files.locate(base, location)
    if not glob.has_magic(without_credentials(location)) or _is_file(path):
        return [path]
    parts = location.split("/")
    first = 3 if "://" in location else 0  # A bucket's name is no pattern.
    fixed = next((place for place in range(first, len(parts)) if _is_pattern(base, parts[: place + 1])), None)
    if fixed is None:
        return [path]
    folder = files.locate(base, "/".join(parts[:fixed]) or ".")
    pattern = "/".join(parts[fixed:])
    if not files.is_local(folder):
        wanted = re.compile(glob_translate(pattern))
        names = _listed(folder, "", None if "**" in pattern else pattern.count("/"))
        return [folder / name for name in sorted(names) if wanted.match(name)]
    matching = (match for match in folder.glob(pattern) if match.is_file())
    return sorted(m for m in matching if not any(part.startswith(_HIDDEN) for part in m.parts[len(folder.parts) :]))


def local_matches(base: Path, location: str) -> list[Path]:
    """A URL has none, and is not contacted."""
    return [] if "://" in location else [Path(path.path) for path in matches(base, location)]


def is_being_written(project: ProjectContext, path: Path) -> bool:
    """A copy may carry an old or a future time of modification; the time of the last change is always true."""
    status = path.stat()
    ages = (time.time() - moment for moment in (status.st_mtime, status.st_ctime))
    return any(-1 < age < project.settings.settle.total_seconds() for age in ages)


def _is_pattern(base: Path, parts: list[str]) -> bool:
    """Whether a path's last part is a pattern. The name of a local folder, such as `[old] x`, stands for itself."""
    if not glob.has_magic(parts[-1]):
        return False
    path = files.locate(base, "/".join(parts))
    return not (files.is_local(path) and path.is_dir())


def _is_file(path: UPath) -> bool:
    if files.is_local(path):
        return path.is_file()
    with suppress(FileNotFoundError):
        return bool(path.fs.info(path.path)["type"] == "file")
    return False


def _listed(folder: UPath, prefix: str, depth: int | None) -> Iterator[str]:
    """A bucket's files below a folder. fsspec's own walk passes over failures, which would look like removals."""
    here = f"{folder.path.rstrip('/')}/{prefix}"
    for entry in folder.fs.ls(here, detail=True):
        name = entry["name"][len(here) :].rstrip("/")
        if not name or name.startswith(_HIDDEN):
            continue
        if entry["type"] == "file":
            yield prefix + name
        elif depth != 0:
            yield from _listed(folder, f"{prefix}{name}/", depth and depth - 1)


def _source_file(project: ProjectContext, path: UPath, settled: bool) -> SourceFile:
    name = project.show(path)
    size, token = files.probe(path)
    if (files.is_local(path) or not token) and path.is_dir():
        raise UnreadableFileError(f"{name} is a folder. Name a file, or a pattern such as {name}/*.csv.")
    check_size(size, name, project.settings.limits)
    if settled and files.is_local(path) and is_being_written(project, Path(path.path)):
        raise UnsettledError(f"{name} is still being written.")
    stream = partial(_pieces, path, name, token)
    return SourceFile(name, token, lambda: b"".join(stream()), stream if files.is_local(path) else None)


def _pieces(path: UPath, name: str, token: str | None) -> Iterator[bytes]:
    with _reaching(name):
        yield from files.pieces(path) if files.is_local(path) else [path.read_bytes()]
        if files.probe(path).token != token:
            raise UnsettledError(f"{name} changed while it was being read. Run again when it is saved.")


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    """Turn a failure of a disk or a bucket into an error that names the source."""
    try:
        with failures.storage_errors():
            yield
    except SettingsError as error:
        raise UnreadableFileError(f"{name} cannot be read: {error}") from None
    except StorageError as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
            raise MissingSourceError(f"{name}: there is no such file. Check the path.") from None
        cause = failures.remote_cause if name.startswith(("s3://", "gs://")) else failures.cause
        raise UnreadableFileError(f"{name} cannot be read: {cause(error.__cause__ or error)}.") from None
