"""Answers a query: the cases of a split that pass its filters, as one actor may see them."""

from dataclasses import dataclass

import polars as pl

from caseline.core.base import words
from caseline.core.base.access import Actor
from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.core.settings.split import SETS
from caseline.datasets import listing, slices
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot, Tally
from caseline.datasets.splits.split import Split, split
from caseline.datasets.visibility import OPEN

SPLITS = (*SETS, "dev", "holdout", "all")


@dataclass(frozen=True)
class Selection:
    """The cases that a query chose, ready or not."""

    index: pl.DataFrame
    tally: Tally
    """For the whole of `dev`, it also counts the cases that are withheld from it."""
    split: Split | None = None
    scope: Scope = WHOLE_SPLIT
    erased: int = 0
    """How many cases the split has lost to erasure. No filter can be tried on them."""


def select(snapshot: Snapshot, query: Query, actor: Actor) -> Selection:
    name, index, made = query.split, snapshot.visible(actor), None
    if name not in (None, *SPLITS):
        raise SettingsError(f"There is no split `{name}`. Choose one of {words.listing(SPLITS)}.")
    if name in ("holdout", "all") and actor.is_key:
        raise NotAllowedError("A key gets holdout cases only through a holdout run. Choose the split `dev`.")
    if "holdout" in (name, query.side) and slices.is_sample(snapshot, query.slice):
        raise SettingsError(f"The slice `{query.slice}` is a sample of dev, and so has no holdout case.")
    if name in SETS:
        made = split(snapshot)
        index = in_sets(snapshot, made.sets.filter(set=name)).filter(OPEN)
    elif name in ("dev", "holdout"):
        index = index.filter(OPEN if name == "dev" else "holdout")
    index = listing.matching(snapshot, index, query, actor)
    erased = made.erased.get(str(name), 0) if made else _erased(snapshot, name, actor)
    if name == "dev" and not query.has_filter:
        return Selection(index, Tally.of(snapshot.index.filter(holdout=False)), erased=erased)
    return Selection(index, Tally.of(index.with_columns(withheld=False)), made, slices.scope(snapshot, query), erased)


def _erased(snapshot: Snapshot, name: str | None, actor: Actor) -> int:
    """How many of a side's ready cases were erased."""
    if not snapshot.erased:
        return 0
    lost = snapshot.erased_index.filter("ready")
    if name == "dev" or actor.is_key:
        return lost.filter(OPEN).height
    return lost.filter("holdout").height if name == "holdout" else lost.height


def in_sets(snapshot: Snapshot, sets: pl.DataFrame) -> pl.DataFrame:
    """The index of a split's cases, set by set."""
    ordered = sets.sort("set", maintain_order=True).select("id", part=pl.col("set").cast(pl.String))
    rows = ordered.join(snapshot.index.select("id").with_row_index("row"), on="id", maintain_order="left")
    return rows.select("id", "part").hstack(snapshot.index.drop("id")[rows["row"]])
