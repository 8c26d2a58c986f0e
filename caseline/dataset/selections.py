"""Remembers which cases an export or a run took, since settings that have changed since would choose others."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl
from upath import UPath

from caseline.model import fingerprints
from caseline.store import files

_STAMP = re.compile(r"v(\d{1,18})-[0-9a-f]{16}")


def stamp(version: int, index: pl.DataFrame) -> str:
    """The name of some cases of a version, each with its `part`."""
    return f"v{version}-{fingerprints.of_rows(index.select('id', 'part'))[:16]}"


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


def saved(folder: UPath) -> dict[str, float]:
    """When each selection was last saved."""
    return {path.stem: files.modified(path) for path in files.below(folder) if path.suffix == ".parquet"}
