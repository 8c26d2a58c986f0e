"""Every path in a store. `docs/reference/store.md` says what each holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from upath import UPath

from caseline.store import files

Prepare = Callable[[], bool]
"""Makes a store ready for a write. Returns whether that changed how it reads."""


@dataclass(frozen=True)
class _Child:
    """Declares a path inside a folder."""

    name: str

    def __get__(self, folder: "Folder", _: type) -> UPath:
        return folder.path / self.name


@dataclass(frozen=True)
class Home:
    """Where the store starts, and where the checkout keeps its notes of that store."""

    root: UPath
    notes: Callable[[], Path | None]
    """None while there is no store."""

    @property
    def witnesses(self) -> UPath:
        return self.root / "witnesses"


@dataclass(frozen=True)
class Folder(ABC):
    """A folder of a store, with the call that must come before a write to it."""

    path: UPath
    prepare: Prepare
    home: Home

    inventory = _Child("inventory")

    @property
    def marker(self) -> UPath:
        """The file with the store's id and format."""
        return self.home.root / "store.json"

    @abstractmethod
    def kept_files(self) -> list[UPath]:
        """The files that belong in the folder's inventory."""

    def name_of(self, path: UPath) -> str:
        """A file's name as step records and the inventory spell it."""
        return "/".join(path.parts[len(self.path.parts) :])


class DatasetFolder(Folder):
    """The data of one dataset."""

    cases = _Child("cases")
    inbox = _Child("inbox")
    assignments = _Child("assignments")
    trials = _Child("trials")
    votes = _Child("votes")
    audits = _Child("audits")
    embeddings = _Child("embeddings")
    tags = _Child("tags")
    tagged_sets = _Child("tagged_sets")
    seeds = _Child("seeds")
    secret = _Child("seeds/pseudonyms")
    selections = _Child("selections")
    exported = _Child("exported")
    uploads = _Child("uploads")
    superseded = _Child("superseded")
    typed = _Child("typed")
    splits = _Child("splits")
    steps = _Child("steps")
    new_twins = _Child("new_twins.parquet")

    @property
    def former_sets(self) -> UPath:
        """Only a dataset from before format 3 has this file."""
        return self.tagged_sets / "before-format-3.parquet"

    @property
    def tables(self) -> list[UPath]:
        logs = [self.cases, self.inbox, self.assignments, self.trials, self.votes, self.audits]
        return [*logs, self.embeddings, self.inventory]

    @property
    def kept_folders(self) -> list[UPath]:
        """Each comes before those that its files refer to, which is the order for a copy."""
        return [self.tags, self.tagged_sets, self.seeds, self.selections, self.exported]

    def kept_files(self) -> list[UPath]:
        paths = [path for folder in self.kept_folders for path in files.inside(folder)]
        return [*paths, self.new_twins] if self.new_twins.exists() else paths


class StoreFolder(Folder):
    """What all datasets share."""

    datasets = _Child("datasets")
    runs = _Child("runs")
    tokens = _Child("keys")
    erasures = _Child("erasures")
    evidence = _Child("evidence")
    erased_evidence = _Child("evidence/erased")
    images = _Child("images")
    unfinished_backup = _Child("backup.unfinished")
    project = _Child("project")

    @property
    def tables(self) -> list[UPath]:
        return [self.runs, self.inventory]

    def kept_files(self) -> list[UPath]:
        # Evidence that is written anew has a longer name, and counts only once the inventory names it.
        evidence = [path for path in files.inside(self.evidence) if "." not in path.stem]
        journal = [path for path in files.inside(self.erasures) if path.suffix == ".json"]
        return [*files.inside(self.tokens), *evidence, *journal]

    def folder(self, key: str) -> DatasetFolder:
        return DatasetFolder(self.datasets / key, self.prepare, self.home)

    def image(self, reference: str) -> UPath:
        return self.path / reference

    def dataset_keys(self) -> list[str]:
        """The datasets that have data, whether or not they still have a file."""
        if not self.datasets.exists():
            return []
        return sorted({folder.name for folder in self.datasets.iterdir()} - {".DS_Store"})
