"""Replaces the export in one of the pipeline's folders, and leaves the user's files there alone."""

import re
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress

from upath import UPath

from caseline.core.base.errors import StorageError
from caseline.core.base.failures import storage_errors
from caseline.core.base.report import Report
from caseline.evals.exports import ownership
from caseline.evals.exports.formats import FORMATS
from caseline.evals.exports.formats.base import is_runner
from caseline.evals.exports.ownership import Written
from caseline.evals.exports.render import MANIFEST
from caseline.evals.exports.writing import DataWriter
from caseline.store import files
from caseline.store.files import Stamp

SLICES = "slices"
"""The folder, among a dataset's exports, that has one folder for each slice."""
_NEXT = "next.json"
"""The manifest of the export that is being put in place, so that its files are known after a crash."""
_UNFINISHED = re.compile(rf"\.(.*[0-9a-f]{{32}}\.draft|({'|'.join(FORMATS)})\.(draft|old))")


def publish(folder: UPath, writer: DataWriter, recorded: Mapping[str, Stamp], report: Report) -> dict[str, Stamp]:
    """Write every file aside, then swap. `recorded` is what the last build wrote, in case its manifest is lost."""
    export = writer.export
    draft = folder.with_name(f".{folder.name}.draft" if files.is_local(folder) else f".{uuid.uuid4().hex}.draft")
    written = _written(folder)
    for name, stamp in recorded.items():
        written.setdefault(name, set()).add(stamp.sha256)
    files.remove(draft)
    stamps, spared = {}, {}
    try:
        for name in export.shards:
            stamps[name] = writer.write(name, draft / name)
            ownership.refuse_foreign(name, stamps[name].sha256, folder / name, written)
        for file in export.other_files({name: stamp.sha256 for name, stamp in stamps.items()}):
            if ownership.spare_runner(file, folder / file.name, written, export.stamp, report):
                spared[file.name] = Stamp(file.sha256, len(file.data), None)
            else:
                if not file.is_runner:
                    ownership.refuse_foreign(file.name, file.sha256, folder / file.name, written)
                stamps[file.name] = files.write(draft / file.name, file.data, file.sha256)
        _swap(folder, _own(folder, written), draft, stamps)
    finally:
        with suppress(StorageError), storage_errors():  # It must not hide the failure that came first.
            files.remove(draft)
    return spared | {name: Stamp(s.sha256, s.size, files.probe(folder / name).token) for name, s in stamps.items()}


def withdraw(folder: UPath) -> None:
    """Delete what Caseline wrote into a format's folder."""
    for name in reversed(_own(folder, _written(folder))):
        (folder / name).unlink()
    for leftover in (_retired(folder), folder.with_name(f".{folder.name}.draft")):
        files.remove(leftover)
    for emptied in (folder / "images", folder):
        files.remove_if_empty(emptied)


def drop_unfinished(exports: UPath) -> None:
    """Delete what killed builds have left among a dataset's exports. A folder that was half replaced is withdrawn."""
    for path in files.below(exports):
        hidden = next((folder for folder in (path, *path.parents) if _UNFINISHED.fullmatch(folder.name)), None)
        if hidden is None or not hidden.is_relative_to(exports) or not hidden.exists():
            continue
        if hidden.suffix == ".old":
            withdraw(hidden.with_name(hidden.stem.removeprefix(".")))
        else:
            files.remove(hidden)


def _written(folder: UPath) -> Written:
    return ownership.listed_in(folder / MANIFEST, _retired(folder) / MANIFEST, _retired(folder) / _NEXT)


def _own(folder: UPath, written: Written) -> list[str]:
    """The files in the folder that are Caseline's to replace, the manifest first."""
    present = (name for name in written if (folder / name).exists())
    own = (name for name in present if not (is_runner(name) and ownership.differs(folder / name, written[name])))
    return sorted(own, key=lambda name: name != MANIFEST)


def _swap(folder: UPath, old: list[str], draft: UPath, new: Iterable[str]) -> None:
    """Files of two exports are never side by side, and the folder or else its retired copy holds a whole one."""
    retired = _retired(folder)
    if MANIFEST in old:
        _clear(retired)
        for name in reversed(old):
            files.copy(folder / name, retired / name)
    try:
        with storage_errors():
            for name in old:
                (folder / name).unlink(missing_ok=True)
            files.copy(draft / MANIFEST, retired / _NEXT)
            for name in new:
                files.copy(draft / name, folder / name)
    except StorageError as error:
        raise StorageError(f"{error} Until then, the last export, if there was one, is whole in {retired}.") from None
    _clear(retired)


def _retired(folder: UPath) -> UPath:
    return folder.with_name(f".{folder.name}.old")


def _clear(folder: UPath) -> None:
    """The manifest goes first, since it is what says that a folder is whole."""
    (folder / MANIFEST).unlink(missing_ok=True)
    files.remove(folder)
