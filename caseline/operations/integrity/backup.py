"""Copies a store while others use it. The copy is a store itself, with the project's settings in `project/`."""

import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.datasets.context import ProjectContext
from caseline.operations.integrity import survey
from caseline.store import damage, files, tables
from caseline.store.case_log import CaseLog
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder, Folder, Home, StoreFolder

_MOST_TRIES = 5


@dataclass(frozen=True)
class Backup:
    """A whole copy of a store, which has passed every check."""

    location: str
    versions: dict[str, int]
    """The newest version of each dataset in the copy."""
    files: int
    left_out: list[str]
    """The damaged files that `caseline run` builds again."""

    def __str__(self) -> str:
        datasets, copied = words.count(len(self.versions), "dataset"), words.count(self.files, "file")
        return f"Copied {datasets} to {self.location} in {copied}, and verified the copy."


def back_up(project: ProjectContext, destination: UPath) -> Backup:
    """The copy gets its `store.json` last, so one that was interrupted opens as no store."""
    store = project.store
    if not store.id:
        raise NotFoundError("Nothing is stored yet, so there is nothing to back up.")
    _check_destination(store, destination)
    left_out = _refuse_damage(store)
    copy = StoreFolder(destination, lambda: False, Home(destination, notes=lambda: None))
    was_there = destination.exists()
    note = f"This backup is not whole. Delete it, and make another. {uuid.uuid4().hex}\n".encode()
    if files.create_once(copy.unfinished_backup, note) != note:
        raise ConflictError(f"Another backup is being written to {destination}. Choose another place.")
    if _others_in(copy):  # Another backup has begun and ended while the store was checked.
        copy.unfinished_backup.unlink()
        raise _not_empty(destination)
    try:
        _copy_until_whole(project, copy)
    except Exception:
        with suppress(Exception):  # It must not hide the failure that came first.
            _clear(copy)
            copy.unfinished_backup.unlink()
            if not was_there:
                files.remove_if_empty(destination)
        raise
    copy.unfinished_backup.unlink()
    versions = {key: CaseLog(copy.folder(key)).read().version for key in copy.dataset_keys()}
    return Backup(project.show(destination), versions, len(files.below(destination)), list(map(project.show, left_out)))


def _check_destination(store: StoreFolder, destination: UPath) -> None:
    if f"{_real(destination)}/".startswith(f"{_real(store.path)}/"):
        raise SettingsError(f"{destination} is inside the store. Choose a place outside it.")
    if destination.is_file() or (destination.exists() and any(destination.iterdir())):
        raise _not_empty(destination)


def _not_empty(destination: UPath) -> ConflictError:
    return ConflictError(f"{destination} is not empty. Choose a new folder for each backup.")


def _real(path: UPath) -> str:
    return Path(path.path).resolve().as_posix() if files.is_local(path) else str(path).rstrip("/")


def _refuse_damage(store: StoreFolder) -> list[UPath]:
    """Returns the damaged files that can be built again."""
    damages = survey.damages(store)
    damage.refuse([each for each in damages if not each.rebuildable])
    return [each.path for each in damages]


def _copy_until_whole(project: ProjectContext, copy: StoreFolder) -> None:
    """An erasure, a deletion or an upgrade can take away what the tables that are copied already refer to."""
    store = project.store
    for _ in range(_MOST_TRIES):
        marker = store.marker.read_bytes()
        _copy_store(store, copy)
        damages = survey.damages(copy)
        if all(each.rebuildable for each in damages) and store.marker.read_bytes() == marker:
            for each in damages:
                each.path.unlink()
            _copy_settings(project, copy)
            files.write(copy.marker, marker, durable=True)
            return
        _refuse_damage(store)
        _clear(copy)
    raise ConflictError(
        f"No copy in {copy.path} came out whole, in {_MOST_TRIES} tries. Check that place, and try again."
    )


def _copy_store(store: StoreFolder, copy: StoreFolder) -> None:
    """Whatever refers to something is written after it, and so is copied before it."""
    datasets = [store.folder(key) for key in tables.dataset_keys(store)]
    for path in _other_files(store, datasets):
        _copy_file(path, copy.path / store.name_of(path))
    tables.ledger(store).copy_to(copy.runs)
    for folder in datasets:
        copied = copy.folder(folder.path.name)
        _copy_inventory(folder, copied)
        logs = {log.path: log for log in tables.of_dataset(folder) if log.path != folder.inventory}
        for path in sorted(logs, key=lambda path: (path == folder.inbox, path == folder.cases)):
            logs[path].copy_to(copied.path / path.name)
    _copy_inventory(store, copy)
    for path in files.inside(store.images):
        _copy_file(path, copy.images / path.name)


def _other_files(store: StoreFolder, datasets: list[DatasetFolder]) -> list[UPath]:
    """All that is in no table and no inventory, the steps' records first."""
    apart = [*store.tables, store.tokens, store.evidence, store.images, store.home.witnesses, store.project]
    apart += [store.path / "exports", store.marker, store.unfinished_backup]
    for folder in datasets:
        apart += [*folder.tables, *folder.kept_folders, folder.new_twins]
    starts = tuple(f"{path.path}/" for path in apart)
    known = {folder.path.name for folder in datasets}
    paths = []
    for path in files.below(store.path):
        top, _, rest = store.name_of(path).partition("/")
        is_of_new_dataset = top == store.datasets.name and rest.partition("/")[0] not in known
        if not (f"{path.path}/".startswith(starts) or path.name.startswith(".") or is_of_new_dataset):
            paths.append(path)
    return sorted(paths, key=lambda path: "steps" not in store.name_of(path).split("/"))


def _copy_inventory(folder: Folder, copy: Folder) -> None:
    """Evidence moves to another file when some is erased. Then the inventory is copied again, with what is new."""
    inventory, copied = Inventory(folder), set[str]()
    while True:
        inventory.copy_to(copy.inventory)
        entries = Inventory(copy).entries(afresh=True)
        names = dict.fromkeys([*map(folder.name_of, folder.kept_files()), *entries])
        wanted = [name for name in names if entries.get(name, "") is not None]
        copied |= {name for name in wanted if name not in copied and _copy_file(folder.path / name, copy.path / name)}
        present = inventory.entries()
        if not any(present.get(name, "") is None for name in wanted if name not in copied):
            break
    for name in copied.difference(wanted):
        (copy.path / name).unlink()


def _copy_file(source: UPath, target: UPath) -> bool:
    """Returns whether the file was still there. It keeps its time, by which results find their export."""
    try:
        time, content = files.modified(source), source.read_bytes()
    except FileNotFoundError:
        return False
    files.write(target, content, durable=True)
    if files.is_local(target):
        os.utime(target.path, (time, time))
    return True


def _copy_settings(project: ProjectContext, copy: StoreFolder) -> None:
    for path in (project.root / "caseline.yaml", project.root / "caseline.lock", *project.files().values()):
        _copy_file(UPath(path), copy.project / path.relative_to(project.root).as_posix())


def _clear(copy: StoreFolder) -> None:
    for path in _others_in(copy):
        files.remove(path)


def _others_in(copy: StoreFolder) -> list[UPath]:
    """All but the note that the backup is unfinished, and a rival's draft of that note."""
    return [path for path in copy.path.iterdir() if copy.unfinished_backup.name not in path.name]
