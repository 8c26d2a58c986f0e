"""What a project's folder remembers of where a dataset's settings and files came from.

A server takes them from its clients' checkouts. The note lets it tell a stale checkout from a change that is meant.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from upath import UPath

from caseline.core.base import hashing
from caseline.store import files


class Origin(msgspec.Struct):
    """The note on one dataset."""

    is_sent: bool = False
    """Whether a checkout has sent its settings and files."""
    pin: str | None = None
    """What the checkout that last did so had locked."""
    replaced: dict[str, list[str]] = {}
    """By setting, the hashes of the values that an operation here has replaced."""
    unseen: set[str] = set()
    """The settings whose new value no checkout has yet."""


def read(root: Path, key: str) -> Origin:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_path(root, key).read_bytes(), type=Origin)
    return Origin()


def write(root: Path, key: str, origin: Origin) -> None:
    files.write(_path(root, key), msgspec.json.encode(origin))


def forget(root: Path, key: str) -> None:
    _path(root, key).unlink(missing_ok=True)


def note_edit(root: Path, key: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    """Remember the values that an edit has replaced. Both are the settings as a checkout would have them."""
    origin = read(root, key)
    for name in before.keys() | after.keys():
        if before.get(name) != after.get(name):
            origin.replaced[name] = sorted({*origin.replaced.get(name, ()), hashing.of_values(before.get(name))})
            origin.unseen.add(name)
    write(root, key, origin)


def _path(root: Path, key: str) -> UPath:
    return UPath(root / ".caseline" / "origins" / key)
