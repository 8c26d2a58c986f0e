"""The storage root, its format, and the lock file that ties a project to it."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from upath import UPath

from caseline.core.base.errors import ConflictError, StorageError
from caseline.core.base.failures import unless_read_only
from caseline.store import files, lock_file, migrations
from caseline.store.damage import Damage
from caseline.store.inventory import LOST, DamagedFileError
from caseline.store.layout import Home, StoreFolder
from caseline.store.migrations import FORMAT

Content = TypeVar("Content")
_Format = Annotated[int, msgspec.Meta(ge=1)]


class _Marker(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    format: _Format
    upgrading_from: _Format | None = None
    """Set while a migration is under way. The new format stands from its start, to keep older releases out."""


class NewerStoreError(StorageError):
    """The store has a format that this release does not know."""

    def __init__(self, marker: UPath, found: int) -> None:
        remedy = "Upgrade this one. If there is no newer one, copy that file back from a backup."
        self.damage = Damage(marker, f"has format {found}, so the store was written by a newer Caseline", remedy)
        super().__init__(str(self.damage))


class Store(StoreFolder):
    """Opening a store changes nothing. The first write creates it, or brings it to the present format."""

    def __init__(self, path: UPath, root: Path, *, adopt: bool = False) -> None:
        """`root` is the project's folder. With `adopt`, its lock file will follow whatever store is there."""
        super().__init__(path, self._prepare, Home(path, self._notes))
        self._root = root
        self._locked_id = None if adopt else lock_file.read(root).store
        self._marker = self._read_marker()

    @property
    def id(self) -> str:
        """Empty while nothing has been stored."""
        return self._marker.id if self._marker else ""

    @property
    def format(self) -> int:
        return self._marker.format if self._marker else FORMAT

    @property
    def finished_format(self) -> int:
        """The format that every dataset has. While an upgrade is under way, that is the old one."""
        return (self._marker and self._marker.upgrading_from) or self.format

    @property
    def shared(self) -> bool:
        """Whether other checkouts write to it too."""
        return not files.is_local(self.path)

    @property
    def is_read_only(self) -> bool:
        """Whether it is a folder that this process may not write to."""
        return files.is_local(self.path) and self.path.exists() and not os.access(self.path.path, os.W_OK)

    def create(self) -> None:
        """Make sure that the store exists, and that the lock file names it."""
        if self._marker is None:
            files.create_once(self.marker, msgspec.json.encode(_Marker(uuid.uuid4().hex, FORMAT)))
            self._marker = self._read_marker()
        if self._locked_id is None:
            with lock_file.changing(self._root, mend=True) as content:
                content.store = self._locked_id = self.id

    def locked_seed(self, key: str, request: str) -> int | None:
        """A dataset's seed in the lock file. One that is lost or damaged has none."""
        with suppress(DamagedFileError):
            return lock_file.read(self._root).seeds.get(key, {}).get(request)
        return None

    def lock_seed(self, key: str, request: str, seed: int) -> None:
        """Note a derived seed in the lock file. The store has it too, so a checkout that is read-only does without."""
        if self.locked_seed(key, request) != seed:
            with unless_read_only(), lock_file.changing(self._root) as content:
                content.store = self.id
                content.seeds.setdefault(key, {})[request] = seed

    def _notes(self) -> Path | None:
        return self._root / ".caseline" / "seen" / self.id if self.id else None

    def _prepare(self) -> bool:
        self.create()
        current = _Marker(self.id, FORMAT)
        if self._marker == current:
            return False
        found = self._read_marker()  # Another process may have done the work.
        if found and found != current:
            start = found.upgrading_from or found.format
            files.write(self.marker, msgspec.json.encode(_Marker(self.id, FORMAT, start)), durable=True)
            for target in range(start + 1, FORMAT + 1):
                migrations.STEPS[target](self)
            files.write(self.marker, msgspec.json.encode(current), durable=True)
        self._marker = current
        return True

    def _read_marker(self) -> _Marker | None:
        if not self.marker.exists():
            self._refuse_remains()
            if self._locked_id:
                raise ConflictError(
                    f"{lock_file.NAME} names a store that is not at {self.path}. Restore it from a backup or correct "
                    "`storage:` in caseline.yaml. If it is a server's, set CASELINE_URL and CASELINE_KEY. "
                    "To start an empty one, run `caseline run --new-store`."
                )
            return None
        marker = _read(self.marker, _Marker)
        if marker.format > FORMAT:
            raise NewerStoreError(self.marker, marker.format)
        if self._locked_id not in (None, marker.id):
            raise ConflictError(
                f"The store at {self.path} is not the one that {lock_file.NAME} names, so its versions mean other "
                "cases. Correct `storage:` in caseline.yaml, or accept this store with `caseline run --new-store`. "
                f"If it is the same store, its {self.marker.name} is damaged: copy that from a backup."
            )
        return marker

    def _refuse_remains(self) -> None:
        """Data without a marker is no empty store."""
        if self.unfinished_backup.exists():
            raise DamagedFileError(self.marker, "is missing, as this backup was not finished", "Use another backup.")
        if self._locked_id and self.datasets.exists():
            content = msgspec.json.encode(_Marker(self._locked_id, 1)).decode()
            raise DamagedFileError(self.marker, LOST, f"Copy it back from a backup, or write it anew as {content}.")


def _read(path: UPath, kind: type[Content]) -> Content:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except ValueError:
        raise DamagedFileError(path, "is damaged", "Restore it from git or from a backup.") from None
