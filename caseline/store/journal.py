"""The erasures that were asked for. Each is written down before it starts, so that any writer can finish it."""

import uuid
from datetime import datetime

import msgspec

from caseline.store import files
from caseline.store.history import History
from caseline.store.inventory import Inventory, decoded
from caseline.store.layout import StoreFolder

_OF_CASES, _OF_A_DATASET = "erase-", "delete-"


class Target(msgspec.Struct, frozen=True):
    """The cases to erase from one dataset."""

    ids: tuple[str, ...]
    log_created_at: str | None
    """Tells the dataset from a later one with the same key. None if it had only an inbox."""
    twins: dict[str, str] = {}
    """The hash of each case's last input, by which a restored backup that never had the case still keeps it out."""

    def is_of(self, history: History) -> bool:
        return self.log_created_at in (None, history.created_at)


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One erasure, or the deletion of a dataset. It holds no content of any case."""

    author: str
    time: datetime
    note: str | None = None
    targets: dict[str, Target] = {}
    deleted: str | None = None
    """The key of a dataset that was deleted."""


def add(store: StoreFolder, entry: Entry) -> str:
    """Returns the entry's name."""
    store.prepare()
    name = f"{_OF_A_DATASET if entry.deleted else _OF_CASES}{uuid.uuid4().hex}.json"
    Inventory(store).put({store.erasures / name: msgspec.json.encode(entry)})
    return name


def names(store: StoreFolder) -> set[str]:
    """One listing of a folder, which is all that an ordinary write pays for erasure."""
    return {path.name for path in files.inside(store.erasures) if path.suffix == ".json"}


def is_of_cases(name: str) -> bool:
    return name.startswith(_OF_CASES)


def has_erased_cases(store: StoreFolder) -> bool:
    return any(map(is_of_cases, names(store)))


def concerns(store: StoreFolder, key: str, history: History) -> bool:
    """Whether something was erased from a dataset, be it only a text in one of its files."""
    targets = (read(store, name).targets.get(key) for name in names(store) if is_of_cases(name))
    return any(target and target.is_of(history) for target in targets)


def read(store: StoreFolder, name: str) -> Entry:
    path = store.erasures / name
    return decoded(path, Inventory(store).read(path), Entry)


def is_done(store: StoreFolder, name: str) -> bool:
    """Whether the store is clear of it. If the mark is lost, the work is only repeated."""
    return (store.erasures / name).with_suffix(".done").exists()


def mark_done(store: StoreFolder, name: str) -> None:
    files.write((store.erasures / name).with_suffix(".done"), b"", durable=True)
