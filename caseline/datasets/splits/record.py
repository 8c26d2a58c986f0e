"""Stores what must outlast a split: its derived seed, a stable split's sets, and the sets of a tag."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import polars as pl

from caseline.core.base import hashing
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.model import fingerprints
from caseline.datasets import tags
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import seeds, stable
from caseline.datasets.splits.split import Split, split
from caseline.store import files
from caseline.store.inventory import Inventory
from caseline.store.log import last_seq

Result = TypeVar("Result")


class OvertakenError(ConflictError):
    """Another process has placed some of a split's cases otherwise. `until_settled` then starts again."""


def build(snapshot: Snapshot, *, confirmed: bool = False) -> Split:
    """The pipeline's split, stored. If `confirmed`, new settings may move cases from test into train."""
    while True:
        made = split(snapshot, may_move=True, confirmed=confirmed)
        if _record(snapshot, made):
            return made


def hand_out(snapshot: Snapshot, made: Split | None) -> None:
    """Store a split whose cases are about to be used."""
    if made is None or snapshot.tag:
        return
    current = made
    while not _record(snapshot, current):
        current = split(snapshot)
        if current.seed != made.seed or not current.sets.equals(made.sets):
            raise OvertakenError("Another process has split this dataset otherwise.")


def until_settled(attempt: Callable[[], Result]) -> Result:
    """Repeat work that splits and hands out. Each time that it is overtaken, more of its cases have their sets."""
    while True:
        with suppress(OvertakenError):
            return attempt()


def try_to_split(snapshot: Snapshot) -> Split | None:
    """None if the version has too few or too many cases, or lacks a column that the split's settings name."""
    with suppress(ConflictError, SettingsError):
        return split(snapshot)
    return None


def freeze(dataset: DatasetContext, made: Split) -> str:
    """Store a split whole, for a tag. Returns the file's name."""
    name = f"{hashing.of_values(fingerprints.of_rows(made.sets), made.notices)}.parquet"
    Inventory(dataset.folder).put({dataset.folder.tagged_sets / name: files.frame_bytes(made.sets, made.notices)})
    return name


def _record(snapshot: Snapshot, made: Split) -> bool:
    """Returns False if another process has stored a seed or sets since the split was made."""
    if not seeds.keep(snapshot, made.seed):
        return False
    if made.news.is_empty:
        return True

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame | None, bool]:
        if last_seq(present) != made.basis:
            return None, False
        _freeze_tags(snapshot)
        return stable.as_rows(made.news, made.seed), True

    return stable.Assignments(snapshot.dataset.folder).change(decide)


def _freeze_tags(snapshot: Snapshot) -> None:
    """A tag of format 1 has no sets of its own. It gets them before the record that it is split by changes."""
    dataset = snapshot.dataset
    for tag in tags.every(dataset):
        made = None if tag.sets else try_to_split(Snapshot(dataset, tag.name, snapshot.history))
        if made:
            tags.add_sets(dataset, tag, freeze(dataset, made))
