"""Replaces an export folder as one unit."""

import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from upath import UPath

from caseline.exports.render import MANIFEST
from caseline.store import files
from caseline.store.files import Stamp


def publish(folder: UPath, contents: Iterable[tuple[str, bytes]]) -> dict[str, Stamp]:
    """Write every file aside, then swap. A failure before the swap leaves the earlier export whole."""
    draft = folder.with_name(f".{folder.name}.draft" if files.is_local(folder) else f".{uuid.uuid4().hex}.draft")
    files.remove(draft)
    try:
        stamps = {name: files.write(draft / name, data) for name, data in contents}
        if files.is_local(folder):
            _swap(Path(draft.path), Path(folder.path))
        else:
            _copy(draft, folder, list(stamps))
    finally:
        files.remove(draft)
    return stamps


def _swap(draft: Path, folder: Path) -> None:
    retired = folder.with_name(f".{folder.name}.old")
    shutil.rmtree(retired, ignore_errors=True)
    if folder.exists():
        folder.rename(retired)
    draft.rename(folder)
    shutil.rmtree(retired, ignore_errors=True)


def _copy(draft: UPath, folder: UPath, names: list[str]) -> None:
    """A bucket cannot rename, so the old files go first and the folder has no manifest until it is whole."""
    (folder / MANIFEST).unlink(missing_ok=True)
    files.remove(folder)
    for name in names:
        folder.fs.cp_file((draft / name).path, (folder / name).path)
