"""Remembers which cases an export or a run took, since settings that have changed since would choose others."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
import polars as pl
from upath import UPath

from caseline.base import hashing
from caseline.model import fingerprints
from caseline.model.scope import WHOLE_SPLIT, Scope
from caseline.store import files

_STAMP = re.compile(r"v(\d{1,18})-[0-9a-f]{16}")


def stamp(version: int, index: pl.DataFrame, scope: Scope = WHOLE_SPLIT) -> str:
    """The name of some cases of a version, each with its `part`. Two slices of the same cases have two names."""
    digest = fingerprints.of_rows(index.select("id", "part"))
    if not scope.is_whole:
        digest = hashing.of_values(digest, scope)
    return f"v{version}-{digest[:16]}"


def version_of(name: str) -> int | None:
    return int(match[1]) if (match := _STAMP.fullmatch(name)) else None


def save(folder: UPath, name: str, index: pl.DataFrame, split: Mapping[str, Any] | None = None) -> None:
    """A case is kept as the version of its last change, which is as unique as its id and much smaller."""
    files.write_frame(folder / f"{name}.parquet", index.select("version", "part").sort("version"), split)


def load(folder: UPath, name: str) -> pl.DataFrame:
    return files.read_frame(folder / f"{name}.parquet")


def settings(folder: UPath, name: str) -> Any:
    """The settings of the split that the cases were taken from."""
    return files.read_facts(folder / f"{name}.parquet")


def save_scope(folder: UPath, name: str, scope: Scope) -> None:
    if not scope.is_whole:
        files.write(folder / f"{name}.json", msgspec.json.encode(scope), durable=True)


def scope(folder: UPath, name: str) -> Scope:
    """The slice or the conditions that the cases were chosen by."""
    path = folder / f"{name}.json"
    return msgspec.json.decode(path.read_bytes(), type=Scope) if path.exists() else WHOLE_SPLIT


def saved(folder: UPath) -> dict[str, float]:
    """When each selection was last saved."""
    return {path.stem: files.modified(path) for path in files.below(folder) if path.suffix == ".parquet"}
