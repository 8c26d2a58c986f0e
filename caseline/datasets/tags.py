"""Names for versions. A tag pins the split's settings and the slices too, and never moves."""

import re
from datetime import datetime
from typing import Any, Literal

import msgspec
from upath import UPath

from caseline.core.settings.grading import Policy
from caseline.core.settings.split import SplitSettings
from caseline.datasets.context import DatasetContext
from caseline.store.damage import ACCEPT
from caseline.store.history import History
from caseline.store.inventory import DamagedFileError, Inventory, decoded
from caseline.store.layout import DatasetFolder

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,62}")


class Tag(msgspec.Struct, frozen=True):
    """A version with all that decides how it is read and split."""

    name: str
    version: int
    split: dict[str, Any]
    """The split's settings, with its fractions and seed filled in."""
    pins: dict[str, str]
    similarity: float | None
    author: str
    time: datetime
    seq: int | None = None
    """The last row of the change log when the tag was made. Format 1 recorded neither this nor what follows."""
    mode: Literal["pairs", "single"] | None = None
    sets: str | None = None
    """The name of the file that holds its split, if the version could be split."""
    slices: dict[str, dict[str, Any]] = {}
    """The definition of each slice that the dataset had."""
    policy: Policy = Policy()
    hash: str | None = None
    """The version's hash."""
    is_bound: bool = False
    """Whether it leaves out what other datasets held out when it was made. Before format 3, no tag did."""

    @property
    def split_settings(self) -> SplitSettings:
        return SplitSettings(**{"stable": False} | self.split)

    def agrees_with(self, history: History) -> bool:
        return history.has(self.version, self.hash) and (self.seq or 0) <= history.seq


def is_pin(name: str) -> bool:
    """Whether a tag is one that a lock made, which no list shows."""
    return bool(re.fullmatch("lock-[0-9a-f]{16}", name))


def named(dataset: DatasetContext) -> list[Tag]:
    """The tags that people made."""
    return [tag for tag in every(dataset) if not is_pin(tag.name)]


def find(dataset: DatasetContext, name: str) -> Tag | None:
    return read(Inventory(dataset.folder), _path(dataset, name)) if NAME.fullmatch(name) else None


def every(dataset: DatasetContext) -> list[Tag]:
    inventory = Inventory(dataset.folder)
    tags = (read(inventory, path) for path in inventory.paths(dataset.folder.tags) if path.suffix == ".json")
    return sorted(filter(None, tags), key=lambda tag: tag.time)


def read(inventory: Inventory, path: UPath) -> Tag | None:
    content = inventory.find(path)
    if content is None:
        return None
    tag = decoded(path, content, Tag)
    added = None if tag.sets else inventory.find(path.with_suffix(".sets"))
    return msgspec.structs.replace(tag, sets=decoded(path.with_suffix(".sets"), added, str)) if added else tag


def check_pin(dataset: DatasetContext, tag: Tag, history: History) -> None:
    """The log is read again before it is blamed, since the tag may be newer than this reading of it."""
    if not tag.agrees_with(history) and not tag.agrees_with(dataset.log.read()):
        raise disagreement(dataset.folder, tag)


def disagreement(folder: DatasetFolder, tag: Tag) -> DamagedFileError:
    return DamagedFileError(
        folder.tags / f"{tag.name}.json",
        f"pins a version {tag.version} that the change log does not have",
        f"Restore a whole backup. To give up the tag, run {ACCEPT}.",
    )


def put(dataset: DatasetContext, tag: Tag) -> Tag:
    """Store a tag unless its name is taken, and return the one that has the name."""
    path, inventory = _path(dataset, tag.name), Inventory(dataset.folder)
    inventory.put({path: msgspec.json.encode(tag)})
    return read(inventory, path) or tag


def add_sets(dataset: DatasetContext, tag: Tag, sets: str) -> None:
    """Give a tag of format 1 the file that holds its split."""
    Inventory(dataset.folder).put({_path(dataset, tag.name).with_suffix(".sets"): msgspec.json.encode(sets)})


def _path(dataset: DatasetContext, name: str) -> UPath:
    return dataset.folder.tags / f"{name}.json"
