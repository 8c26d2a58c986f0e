"""Replaces an export folder as one unit."""

import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from upath import UPath

from caseline.errors import StorageError
from caseline.exports.render import MANIFEST, File
from caseline.store import files
from caseline.store.failures import storage_errors
from caseline.store.files import Stamp


def publish(folder: UPath, contents: Iterable[File]) -> dict[str, Stamp]:
    """Write every file aside, then swap. A failure before the swap leaves the earlier export whole."""
    draft = folder.with_name(f".{folder.name}.draft" if files.is_local(folder) else f".{uuid.uuid4().hex}.draft")
    retired = folder.with_name(f".{folder.name}.old")
    files.remove(draft)
    try:
        stamps = {name: files.write(draft / name, data, sha256) for name, data, sha256 in contents}
        if files.is_local(folder):
            _swap(Path(draft.path), Path(folder.path), Path(retired.path))
        else:
            _swap_by_copying(draft, folder, retired)
    finally:
        with suppress(StorageError), storage_errors():  # It must not hide the failure that came first.
            files.remove(draft)
    return stamps


def _swap(draft: Path, folder: Path, retired: Path) -> None:
    if folder.exists():
        shutil.rmtree(retired, ignore_errors=True)
        folder.rename(retired)
    draft.rename(folder)
    shutil.rmtree(retired, ignore_errors=True)


def _swap_by_copying(draft: UPath, folder: UPath, retired: UPath) -> None:
    """A bucket cannot rename. At every moment, the folder or else its retired copy holds a whole export."""
    if (folder / MANIFEST).exists():
        _copy(folder, retired)
    try:
        with storage_errors():
            _copy(draft, folder)
    except StorageError as error:
        raise StorageError(f"{error} Until then, the last export, if there was one, is whole in {retired}.") from None
    _clear(retired)


def _copy(source: UPath, target: UPath) -> None:
    _clear(target)
    start = len(source.path) + 1
    for path in sorted(files.below(source), key=lambda path: path.path[start:] == MANIFEST):
        target.fs.cp_file(path.path, f"{target.path}/{path.path[start:]}")


def _clear(folder: UPath) -> None:
    """The manifest goes first, since it is what says that a folder is whole."""
    (folder / MANIFEST).unlink(missing_ok=True)
    files.remove(folder)
