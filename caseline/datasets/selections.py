"""Remembers which cases an export or a run took, since settings that have changed since would choose others."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.model import fingerprints
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.core.settings.grading import Policy
from caseline.store import files
from caseline.store.inventory import LOST, DamagedFileError, Inventory, decoded
from caseline.store.layout import DatasetFolder

_STAMP = re.compile(r"v(\d{1,18})-[0-9a-f]{16}")


def stamp(version: int, index: pl.DataFrame, scope: Scope = WHOLE_SPLIT) -> str:
    """The name of some cases of a version, each with its `part`. Two slices of the same cases have two names."""
    digest = fingerprints.of_rows(index.select("id", "part"))
    if not scope.is_whole:
        digest = hashing.of_values(digest, scope)
    return f"v{version}-{digest[:16]}"


def export_stamp(version: int, index: pl.DataFrame, scope: Scope, policy: Policy) -> str:
    """The name of an export. It covers content and graders, so that results tell which dataset and graders they had."""
    name = stamp(version, index, scope)
    if policy.default == "equals":  # What formats 1 and 2 have pinned keeps its bytes.
        return name
    graders = replace(policy, labels=(), tolerance=float(policy.tolerance))  # A stored 0 is read back as 0.0.
    digest = hashing.of_values(name, fingerprints.of_rows(index.select("digest")), graders)
    return f"v{version}-{digest[:16]}"


def version_of(name: str) -> int | None:
    return int(match[1]) if (match := _STAMP.fullmatch(name)) else None


class Recipe(msgspec.Struct, frozen=True):
    """All that decided an export's files, beside its cases and its format."""

    seq: int
    """The last row of the change log that it saw."""
    policy: Policy
    split: dict[str, Any] | None
    left_out: int


class Selections:
    """The selections of a dataset's runs."""

    def __init__(self, folder: DatasetFolder) -> None:
        self._inventory = Inventory(folder)
        self._folder = folder.selections

    def save(self, name: str, index: pl.DataFrame) -> None:
        self._inventory.put({self._path(name): _content(index, None)})

    def load(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self._inventory.read(self._path(name)))

    def _path(self, name: str, suffix: str = ".parquet") -> UPath:
        return self._folder / f"{name}{suffix}"


class Exported(Selections):
    """The selections of a dataset's exports, and how each export was made."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder)
        self._folder = folder.exported

    def remember(self, name: str, index: pl.DataFrame, scope: Scope, recipe: Recipe) -> None:
        path, how = self._path(name), msgspec.json.encode(recipe)
        contents = {} if scope.is_whole else {self._path(name, ".json"): msgspec.json.encode(scope)}
        contents[path] = self._intact(path) or _content(index, recipe.split)
        contents[self._path(name, f".{hashing.of_bytes(how)[:16]}.recipe")] = how
        is_repeated = path.exists()
        stored = self._inventory.put(contents)
        if is_repeated:
            files.write(path, stored[path], durable=True)  # The file's time is that of the last export.

    def _intact(self, path: UPath) -> bytes | None:
        with suppress(DamagedFileError):
            return self._inventory.find(path)
        return None

    def settings(self, name: str) -> Any:
        """The settings of the split that the cases were first taken from."""
        return files.facts_of(self._inventory.read(self._path(name)))

    def scope(self, name: str) -> Scope:
        """The slice or the conditions that the cases were chosen by."""
        path = self._path(name, ".json")
        content = self._inventory.find(path)
        return decoded(path, content, Scope) if content else WHOLE_SPLIT

    def replace_scope(self, name: str, scope: Scope) -> None:
        self._inventory.replace(self._path(name, ".json"), msgspec.json.encode(scope))

    def recipes(self, name: str) -> list[Recipe]:
        """Each way in which these cases were exported. Format 1 recorded none."""
        paths = [path for path in self._inventory.paths(self._folder) if path.match(f"{name}.*.recipe")]
        return [decoded(path, self._inventory.read(path), Recipe) for path in paths]

    def saved(self) -> dict[str, float]:
        """When each selection was last saved."""
        times = {}
        for path in self._inventory.paths(self._folder):
            if path.suffix == ".parquet":
                try:
                    times[path.stem] = files.modified(path)
                except FileNotFoundError:
                    raise DamagedFileError(path, LOST) from None
        return times


def _content(index: pl.DataFrame, split: Mapping[str, Any] | None) -> bytes:
    """A case is kept as the version of its last change, which is as unique as its id and much smaller."""
    return files.frame_bytes(index.select("version", "part").sort("version"), split)
