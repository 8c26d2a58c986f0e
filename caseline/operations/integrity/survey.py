"""Finds all the damage in a store. It reads every byte, and changes nothing."""

from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import DamagedStoreError
from caseline.datasets import tags
from caseline.ingest.traces.inbox import Inbox
from caseline.store import evidence, files, images, records, tables, uploads
from caseline.store.case_log import CaseLog
from caseline.store.damage import Damage
from caseline.store.history import History
from caseline.store.inventory import CHANGED, LOST, DamagedFileError, Entries, Inventory, checked
from caseline.store.layout import DatasetFolder, Folder, StoreFolder
from caseline.store.ledger import Ledger, RunRecord
from caseline.store.log import Log


@dataclass(frozen=True, kw_only=True)
class Loss(Damage):
    """Damage that ends when something is given up: a file, or a run."""

    folder: Folder = field(compare=False)
    name: str
    """What the folder's inventory then records as gone."""


def damages(store: StoreFolder, key: str | None = None) -> list[Damage]:
    """Those of the store, or of one dataset and all that it rests on.

    What others do meanwhile can look like damage, so it counts only if it is found twice.
    """
    first = list(_Survey(store, key).damages())
    again = set(_Survey(store, key).damages()) if first else set()
    return [damage for damage in dict.fromkeys(first) if damage in again]


class _Files:
    """The files of one inventory. While that is damaged, they are only checked for being readable."""

    def __init__(self, folder: Folder) -> None:
        self.folder, inventory = folder, Inventory(folder)
        self.table_damages = inventory.verify()
        self.entries: Entries = {} if self.table_damages else inventory.entries(afresh=True)

    def all(self) -> Iterator[Damage]:
        names = {*self.entries, *map(self.folder.name_of, self.folder.kept_files())}
        for name in sorted(names):
            yield from self.one(name, is_needed=False)

    def one(self, name: str, *, is_needed: bool = True) -> Iterator[Damage]:
        if self.is_given_up(name):
            return
        path = self.folder.path / name
        try:
            if checked(path, self.entries.get(name)) is None and is_needed and not self.table_damages:
                raise DamagedFileError(path, LOST)
        except DamagedFileError as error:
            yield self.loss(error)

    def is_given_up(self, name: str) -> bool:
        return self.entries.get(name, "") is None

    def loss(self, error: DamagedFileError, name: str | None = None) -> Loss:
        name = name or self.folder.name_of(error.path)
        return Loss(error.path, error.problem, error.way_back, folder=self.folder, name=name)


class _Survey:
    """One pass. Whatever refers to something else is read before it, so that a writer causes no false alarm."""

    def __init__(self, store: StoreFolder, key: str | None) -> None:
        self._store, self._key = store, key
        self._batches: set[str] = set()
        self._images: set[str] = set()

    def damages(self) -> Iterator[Damage]:
        store = self._store
        ledger_damages = tables.ledger(store).verify()
        yield from ledger_damages
        runs = [] if ledger_damages else Ledger(store).runs()
        for key in [self._key] if self._key else tables.dataset_keys(store):
            yield from self._dataset(store.folder(key), [run for run in runs if run.dataset == key])
        yield from self._shared.table_damages
        if self._key is None:
            yield from self._shared.all()
            self._images.update(map(store.name_of, files.inside(store.images)))
        for name in filter(None, evidence.files_of(sorted(self._batches), self._shared.entries).values()):
            if self._key or not self._shared.entries.get(name):  # The others have just been read.
                yield from self._shared.one(name)
        yield from self._of_images()

    @cached_property
    def _shared(self) -> _Files:
        return _Files(self._store)

    def _dataset(self, folder: DatasetFolder, runs: Collection[RunRecord]) -> Iterator[Damage]:
        own = _Files(folder)
        yield from own.table_damages
        yield from own.all()
        named = _readable_tags(folder)
        damaged = {log.path: log.verify() for log in tables.of_dataset(folder) if log.path != folder.inventory}
        for damage in damaged.values():
            yield from damage
        for log in (CaseLog(folder), Inbox(folder)):
            if not damaged[log.path]:
                self._batches.update(_batches(log))
        if not damaged[folder.cases]:
            history = History(CaseLog(folder).scan())
            self._images.update(_images(history))
            yield from _of_tags(own, folder, named, history)
            yield from _of_runs(own, folder, runs, history)
        yield from _of_steps(folder)

    def _of_images(self) -> Iterator[Damage]:
        for name in sorted(self._images):
            if images.is_reference(name) and not self._shared.is_given_up(name):
                try:
                    images.get(self._store, name)
                except DamagedFileError as error:
                    yield self._shared.loss(error)


def _readable_tags(folder: DatasetFolder) -> list[tags.Tag]:
    """What keeps the others from being read is reported with the inventory."""
    readable, inventory = [], Inventory(folder)
    for path in files.inside(folder.tags):
        try:
            readable.append(tags.read(inventory, path) if path.suffix == ".json" else None)
        except DamagedStoreError:
            continue
    return list(filter(None, readable))


def _of_tags(own: _Files, folder: DatasetFolder, named: Collection[tags.Tag], history: History) -> Iterator[Damage]:
    for tag in named:
        if not tag.agrees_with(history):
            yield own.loss(tags.disagreement(folder, tag))
        if tag.sets:
            name = folder.name_of(folder.tagged_sets / tag.sets)
            yield from own.one(name)
            if own.is_given_up(name):
                path = folder.tags / f"{tag.name}.json"
                yield own.loss(DamagedFileError(path, "has lost its split"))


def _of_runs(own: _Files, folder: DatasetFolder, runs: Collection[RunRecord], history: History) -> Iterator[Damage]:
    pins = {(run.version, run.hash, run.log_created_at): run for run in runs}
    agreeing = {pin for pin, run in pins.items() if run.agrees_with(history)}
    for run in runs:
        if own.is_given_up(f"runs/{run.id}"):
            continue
        if (run.version, run.hash, run.log_created_at) not in agreeing:
            yield own.loss(run.disagreement(folder), f"runs/{run.id}")
        else:
            yield from own.one(folder.name_of(folder.selections / f"{run.selection}.parquet"))


def _of_steps(folder: DatasetFolder) -> Iterator[Damage]:
    """A file that is missing here is no damage: its step is out of date."""
    damage = Damage(folder.steps, CHANGED, records.WAY_BACK, rebuildable=True)
    for path in files.below(folder.steps):
        content = files.read_if_there(path) if path.suffix == ".json" else None
        if content is not None and not records.is_intact(content):
            yield replace(damage, path=path)
    for path in files.inside(folder.uploads):
        try:
            with suppress(FileNotFoundError):
                deque(uploads.in_pieces(path), maxlen=0)
        except DamagedFileError as error:
            if error.problem == CHANGED:
                yield replace(damage, path=path)
    hashes = {path: path.stem for path in files.inside(folder.typed)}
    last_split = records.read(folder, "splits", records.Outcome)
    if last_split:
        hashes |= {folder.path / name: stamp.sha256 for name, stamp in last_split.stamps.items()}
    for path, sha256 in hashes.items():
        if _differs(path, sha256):
            yield replace(damage, path=path)


def _differs(path: UPath, sha256: str) -> bool:
    content = files.read_if_there(path)
    return content is not None and hashing.of_bytes(content) != sha256


def _batches(log: Log) -> list[str]:
    return evidence.batches_of(log.scan().select(pl.col("evidence").drop_nulls()).collect()["evidence"])


def _images(history: History) -> list[str]:
    """The stored images that any version has."""
    if not any(era.shape.images for era in history.state.eras):
        return []
    cells = pl.col("input").str.extract_all(f':"{images.REFERENCE.strip("^$")}"')
    inputs = history.rows.select(cells).collect()["input"].drop_nulls().to_list()
    return [cell.strip(':"') for row in inputs for cell in row]
