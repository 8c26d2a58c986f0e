"""Stores what must outlast a split: its derived seed, a stable split's sets, and the sets of a tag."""

from contextlib import suppress

import polars as pl

from caseline.base import hashing
from caseline.base.errors import ConflictError, SettingsError
from caseline.dataset import tags
from caseline.dataset.context import DatasetContext
from caseline.dataset.snapshot import Snapshot
from caseline.model import fingerprints
from caseline.splits import seeds
from caseline.splits.split import Split, split
from caseline.splits.stable import Assignments
from caseline.store import files
from caseline.store.inventory import Inventory


def build(snapshot: Snapshot) -> Split:
    """The pipeline's split, stored."""
    while True:
        made = split(snapshot)
        if _record(snapshot, made, built=True):
            return made


def hand_out(snapshot: Snapshot, made: Split | None) -> None:
    """Store a split whose cases are about to be used."""
    if made and not snapshot.tag and not _record(snapshot, made, built=False):
        raise ConflictError("Another process split this dataset at the same moment, and otherwise. Try again.")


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


def _record(snapshot: Snapshot, made: Split, *, built: bool) -> bool:
    """Returns False if another process has stored something that the split contradicts."""
    if not seeds.keep(snapshot, made.seed):
        return False
    drawn = made.drawn
    if drawn is None:
        return True
    assignments = Assignments(snapshot, made.seed)

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame | None, bool]:
        new = assignments.lacking(drawn, present, built=built)
        if new is not None and new.height:
            _freeze_tags(snapshot)
        return new, new is not None

    return assignments.change(decide)


def _freeze_tags(snapshot: Snapshot) -> None:
    """A tag of format 1 has no sets of its own. It gets them before the record that it is split by changes."""
    dataset = snapshot.dataset
    for tag in tags.every(dataset):
        made = None if tag.sets else try_to_split(Snapshot(dataset, tag.name, snapshot.history))
        if made:
            tags.add_sets(dataset, tag, freeze(dataset, made))
