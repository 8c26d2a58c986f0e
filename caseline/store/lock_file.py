"""`caseline.lock`, which ties a checkout to its store, and each locked dataset to one version.

It is JSON with one line for each dataset, a blank line between two, and each comma at the start of its line. So git
merges branches that change different datasets, and a file with git's conflict marks can still be read.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from upath import UPath

from caseline.store import files
from caseline.store.inventory import DamagedFileError

NAME = "caseline.lock"
_PREFIX = "datasets/"
_CONFLICT_MARK = re.compile(r"^(<{7}|={7}|>{7}|\|{7}).*$", re.MULTILINE)


class Locked(msgspec.Struct, frozen=True):
    """The version of a dataset that a checkout takes, and what the checkout held when it was locked."""

    version: int
    hash: str
    pin: str
    """The name under which the store keeps that version's sets, graders and slices."""
    graders: list[str]
    split: dict[str, Any]
    settings: str
    """The hash of the dataset's settings."""
    sources: dict[str, str]
    """The SHA-256 of each file of the checkout that the dataset reads."""


class _Line(msgspec.Struct, omit_defaults=True):
    seeds: dict[str, int] = {}
    """The derived seeds, so that a clone which starts a new store splits as the original did."""
    locked: Locked | None = None


@dataclass
class LockFile:
    """The file's content. A checkout that has none has an empty one."""

    store: str | None = None
    seeds: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each dataset that has a line, its seeds by what they were derived for."""
    locked: dict[str, list[Locked]] = field(default_factory=dict)
    """A dataset has several if branches that both locked it were merged."""

    def newest(self, key: str) -> Locked | None:
        return max(self.locked.get(key, ()), key=lambda locked: locked.version, default=None)


def read(root: Path) -> LockFile:
    data = files.read_if_there(UPath(root / NAME))
    return LockFile() if data is None else parse(data.decode("utf-8-sig", "replace"), root)


def parse(text: str, root: Path) -> LockFile:
    path, content = root / NAME, LockFile()
    try:
        for name, value in _members(_CONFLICT_MARK.sub("", text)):
            if name == "store":
                if content.store not in (None, value):
                    raise ValueError("It names two stores.")
                content.store = msgspec.convert(value, str | None)
            elif name.startswith(_PREFIX):
                key, line = name.removeprefix(_PREFIX), msgspec.convert(value, _Line)
                content.seeds.setdefault(key, {}).update(line.seeds)
                if line.locked and line.locked not in content.locked.setdefault(key, []):
                    content.locked[key].append(line.locked)
    except (ValueError, RecursionError):
        raise DamagedFileError(UPath(path), "is damaged", "Restore it from git or from a backup.") from None
    return content


@contextmanager
def changing(root: Path, *, mend: bool = False) -> Iterator[LockFile]:
    """Read the file, and write what a block makes of it. With `mend`, one that is damaged starts anew."""
    with FileLock(root / ".caseline" / "locks" / f"{NAME}.lock"):
        try:
            content = read(root)
        except DamagedFileError:
            if not mend:
                raise
            content = LockFile()
        yield content
        if (data := _encoded(content)) != files.read_if_there(UPath(root / NAME)):
            files.write(UPath(root / NAME), data, durable=True)


def _members(text: str) -> list[tuple[str, Any]]:
    """The members of the outermost object, with those that it has twice."""
    objects: list[list[tuple[str, Any]]] = []

    def noted(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        objects.append(pairs)
        return dict(pairs)

    if not isinstance(json.loads(text, object_pairs_hook=noted), dict):
        raise ValueError("It is no object.")
    return objects[-1]


def _encoded(content: LockFile) -> bytes:
    lines = [f'{{ "store": {json.dumps(content.store)}']
    for key in sorted(content.seeds.keys() | content.locked.keys()):
        seeds = dict(sorted(content.seeds.get(key, {}).items()))
        entries: Sequence[Locked | None] = content.locked.get(key, [])
        for locked in entries or [None]:
            line = json.dumps(msgspec.to_builtins(_Line(seeds, locked)), ensure_ascii=False)
            lines.append(f", {json.dumps(_PREFIX + key)}: {line}")
    return "\n\n".join([*lines, "}\n"]).encode()
