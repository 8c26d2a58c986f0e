"""Keeps a load from undoing what other git branches have loaded into the same store.

A checkout's lock says which version its sources gave. A row that is still as it was then is no change by this
checkout, so what another branch has made of its case since then stays.
"""

from dataclasses import dataclass
from typing import Self

import polars as pl

from caseline.datasets import origins, tags
from caseline.datasets.context import DatasetContext
from caseline.store import lock_file
from caseline.store.history import SOURCE_DIGEST, History

TAKEN_OUT, PUT_BACK = "Another branch's work, set aside for a lock", "Another branch's work, put back after a lock"
"""The notes of the versions by which a lock gets one that has only its own checkout's sources."""


@dataclass(frozen=True)
class OtherBranches:
    """What the sources of other checkouts have changed since this one was locked."""

    cases: pl.DataFrame
    """The `id` of each such case, and in `when_locked` what this checkout's source gave for it, if anything."""
    sources: frozenset[str]
    """The names of the sources that had no case then."""

    @classmethod
    def of(cls, dataset: DatasetContext, history: History, *, is_stale: bool) -> Self | None:
        """None without a lock. Only work that is locked too counts, unless the checkout's files are `is_stale`."""
        own = tags.find(dataset, name) if (name := _pin_of(dataset)) else None
        if own is None:
            return None
        put_back = history.rows.filter(note=PUT_BACK).select(pl.max("seq")).collect().item() or 0
        newest_seq = max(put_back, *(tag.seq or 0 for tag in tags.every(dataset) if tags.is_pin(tag.name)))
        then = _given(history.as_it_was(own.seq), own.version)
        theirs = now = _given(history)
        if not is_stale:
            theirs = _given(history.as_it_was(newest_seq))
        cases = now.join(theirs, on=["id", "given"], how="semi", nulls_equal=True)
        cases = cases.join(then.select("id", when_locked="given"), on="id", how="left")
        cases = cases.filter(pl.col("given").ne_missing(pl.col("when_locked")))
        new_sources = set(cases["owner"]) - set(then.drop_nulls("given")["owner"])
        return cls(cases.select("id", "when_locked"), frozenset(new_sources))

    def kept(self, rows: pl.DataFrame) -> pl.Series:
        """The ids of those cases for which a load's rows say what they said when they were locked."""
        loaded = self.cases.join(rows.select("id", "digest"), on="id", how="left")
        return loaded.filter(pl.col("digest").eq_missing(pl.col("when_locked")))["id"]


def _pin_of(dataset: DatasetContext) -> str | None:
    root = dataset.project.root
    if (origin := origins.read(root, dataset.key)).is_sent:
        return origin.pin
    locked = lock_file.read(root).newest(dataset.key)
    return locked.pin if locked else None


def _given(history: History, version: int | None = None) -> pl.DataFrame:
    """The cases of sources, each with the digest of what its source gave, or null if that no longer lists it."""
    cases = history.latest(["owner", "listed", SOURCE_DIGEST], version=version).drop_nulls("owner")
    return cases.select("id", "owner", given=pl.when("listed").then(SOURCE_DIGEST))
