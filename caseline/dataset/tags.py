"""Names for versions. A tag pins the split's settings and the slices too, and never moves."""

import re
from datetime import datetime
from typing import Any, Literal

import msgspec

from caseline.dataset.context import DatasetContext
from caseline.settings.grading import Policy
from caseline.store import files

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


def find(dataset: DatasetContext, name: str) -> Tag | None:
    path = dataset.folder.tags / f"{name}.json"
    return msgspec.json.decode(path.read_bytes(), type=Tag) if NAME.fullmatch(name) and path.exists() else None


def every(dataset: DatasetContext) -> list[Tag]:
    paths = [path for path in files.below(dataset.folder.tags) if path.suffix == ".json"]
    return sorted((msgspec.json.decode(path.read_bytes(), type=Tag) for path in paths), key=lambda tag: tag.time)


def put(dataset: DatasetContext, tag: Tag) -> Tag:
    """Store a tag unless its name is taken, and return the one that has the name."""
    stored = files.create_once(dataset.folder.tags / f"{tag.name}.json", msgspec.json.encode(tag))
    return msgspec.json.decode(stored, type=Tag)


def update(dataset: DatasetContext, tag: Tag) -> None:
    files.write(dataset.folder.tags / f"{tag.name}.json", msgspec.json.encode(tag), durable=True)
