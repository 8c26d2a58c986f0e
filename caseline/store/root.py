"""The storage root, and the lock file that ties a project to it."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

from upath import UPath

from caseline.errors import ConflictError, StorageError
from caseline.store import files

FORMAT = 1


@dataclass(frozen=True)
class Store:
    path: UPath
    id: str

    @property
    def shared(self) -> bool:
        """Whether other checkouts write to it too."""
        return not files.is_local(self.path)

    def folder(self, key: str) -> UPath:
        return self.path / "datasets" / key

    def keys(self) -> list[str]:
        """The datasets that have data, whether or not they still have a file."""
        parent = self.path / "datasets"
        return sorted({folder.name for folder in parent.iterdir()} - {".DS_Store"}) if parent.exists() else []


def open_store(path: UPath, lock: Path, *, adopt: bool = False) -> Store:
    """Open the store, or create it. With `adopt`, the lock file follows whatever store is there."""
    expected = _read(UPath(lock)).get("store") if lock.exists() and not adopt else None
    marker = path / "store.json"
    if not marker.exists():
        if expected:
            raise ConflictError(
                f"{lock.name} names a store that is not at {path}. Restore it from a backup or correct "
                "`storage:` in caseline.yaml. To start an empty one, run `caseline run --new-store`."
            )
        files.create_once(marker, json.dumps({"id": uuid.uuid4().hex, "format": FORMAT}).encode())
    found = _read(marker)
    if int(found["format"]) > FORMAT:
        raise StorageError(f"The store at {path} was written by a newer Caseline. Upgrade this one.")
    if expected and expected != found["id"]:
        raise ConflictError(
            f"The store at {path} is not the one that {lock.name} names, so its versions mean other cases. "
            "Correct `storage:` in caseline.yaml, or accept this store with `caseline run --new-store`."
        )
    if not expected:
        files.write(UPath(lock), f"{json.dumps({'store': found['id']})}\n".encode())
    return Store(path, found["id"])


def _read(path: UPath) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise StorageError(f"{path} is damaged. Restore it from git or from a backup.") from None
