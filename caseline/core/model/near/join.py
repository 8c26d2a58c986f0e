"""Finds every pair of sets with a Jaccard similarity of at least t, without comparing all pairs.

Two such sets differ in at most d = (1 - t) / (1 + t) of the sum of their sizes. Deal all words into m > d parts by
their hash: the two sets then agree completely in all but d parts. So if each set is indexed under its d + 1 rarest
parts, in one common order, the two share an entry. Only sets that share one are compared.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from caseline.core.base import threads
from caseline.core.model.matches import PAIRS
from caseline.core.model.near.sets import Sets, ranges
from caseline.core.model.near.tokens import ODD, Array

SLACK = 1e-9
MOST_CANDIDATES = 400_000_000
MOST_PAIRS = 5_000_000
_BATCH = 1_000_000
_SIGNATURES_AT_ONCE = 200_000
_MOST_DENSE = 3000
_DENSE_FROM = 256
"""From about this size a set's sketch rules no candidate out."""


class Band(NamedTuple):
    """The index of the sets with sizes from `low` on, and of the smaller ones that could match one of them."""

    low: int
    owners: Array
    """The set of each entry. Equal entries are neighbours."""
    later: Array
    """How many equal entries follow each."""


def nodes(sets: pl.DataFrame) -> pl.Series:
    """For each set's `sum` and `size`, the place of the first set with the same words. An empty one stands alone."""
    placed = sets.select("sum", "size", own=pl.int_range(pl.len()))
    return placed.select(node=pl.when(size=0).then("own").otherwise(pl.col("own").min().over("sum", "size")))["node"]


def index(sets: Sets, nodes: Array, least: float) -> list[Band]:
    sizes, low, bands = sets.sizes[nodes], 1, []
    while (sizes >= low).any():
        low = int(sizes[sizes >= low].min())
        high = int(low * 1.3) + 1
        chosen = nodes[(sizes >= low * least - SLACK) & (sizes <= high)]
        if len(chosen) > 1:
            entries, owners = _entries(sets, chosen, high, least)
            later = np.searchsorted(entries, entries, side="right") - np.arange(len(entries)) - 1
            bands.append(Band(low, owners, later))
        low = high + 1
    return bands


def similar_pairs(sets: Sets, bands: list[Band], least: float) -> tuple[pl.DataFrame, bool]:
    """The pairs `a`, `b` with their `similarity`, and whether the search stayed within its limits."""
    similar, candidates, pairs = [pl.DataFrame(schema=PAIRS)], 0, 0
    for band in bands:
        for number, part in _compared(sets, band, least):
            similar.append(part.filter(pl.col("similarity") >= least - SLACK))
            candidates, pairs = candidates + number, pairs + similar[-1].height
            if candidates > MOST_CANDIDATES or pairs > MOST_PAIRS:
                return pl.concat(similar).unique(["a", "b"]), False
    return pl.concat(similar).unique(["a", "b"]), True


def _compared(sets: Sets, band: Band, least: float) -> Iterator[tuple[int, pl.DataFrame]]:
    """Batches of pairs with their similarity, each with the number of candidates that it came from."""
    indexed, sizes = np.flatnonzero(np.bincount(band.owners)), sets.sizes
    if band.low >= _DENSE_FROM and len(indexed) <= _MOST_DENSE and band.later.sum() > 4 * len(indexed):
        first, second = np.triu_indices(len(indexed), 1)
        yield 0, _pairs(sizes, indexed[first], indexed[second], sets.shared_by_all(indexed)[first, second])
        return
    for places in np.split(np.arange(len(band.later)), np.flatnonzero(np.diff(np.cumsum(band.later) // _BATCH)) + 1):
        later = band.later[places]
        first, second = np.repeat(band.owners[places], later), band.owners[ranges(places + 1, later)]
        apart = sum(np.bitwise_count(row[first] ^ row[second]).astype(np.int16) for row in sets.sketches)
        close = apart <= _most_different(sizes[first] + sizes[second], least)
        close &= np.maximum(sizes[first], sizes[second]) >= band.low
        kept = pl.DataFrame({"a": first[close], "b": second[close]}).unique()
        yield len(first), pl.DataFrame(schema=PAIRS)
        yield from ((0, pairs) for pairs in compared(sets, kept, band.low))


def compared(sets: Sets, ends: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    """The pairs `a`, `b` of sets of about this size, with their `similarity`."""
    for part in ends.iter_slices(max(1, 3 * _BATCH // size)):
        a, b = part["a"].to_numpy(), part["b"].to_numpy()
        yield _pairs(sets.sizes, a, b, sets.shared(a, b))


def _pairs(sizes: Array, a: Array, b: Array, shared: Array) -> pl.DataFrame:
    common = shared.astype(np.int64)
    return pl.DataFrame({"a": a, "b": b, "similarity": common / (sizes[a] + sizes[b] - common)}, PAIRS)


def _entries(sets: Sets, chosen: Array, high: int, least: float) -> tuple[Array, Array]:
    """The index: each set's rarest parts that any other set has too, as sorted signatures and their sets."""
    sizes = sets.sizes[chosen]
    different = _most_different(sizes + np.minimum(high, np.floor(sizes / least + SLACK)), least)
    # Spare parts let a set pass over those that are empty or hold only common words.
    parts = int(different.max() * 1.5) + 1

    def signed(batch: Array) -> Array:
        words, owner = sets.members(batch)
        sums = np.tile(np.arange(parts, dtype=np.uint64) * ODD, len(batch))
        part = ((words >> np.uint64(32)) * np.uint64(parts)) >> np.uint64(32)
        np.add.at(sums, owner * parts + part.view(np.int64), words)
        return sums

    signatures = np.concatenate(list(threads.mapped(signed, sets.batches(chosen)))).reshape(len(chosen), parts)
    counts = _counts(signatures)
    # A set with more than d parts of its own can match no other.
    able = np.flatnonzero((counts == 1).sum(axis=1) <= different)
    counts, signatures, different, chosen = counts[able], signatures[able], different[able], chosen[able]
    order = np.argsort(counts, axis=1, kind="stable")  # Equal counts go by the part's number, for every set.
    keep = (np.arange(parts) <= different[:, None]) & (np.take_along_axis(counts, order, axis=1) > 1)
    entries = np.take_along_axis(signatures, order, axis=1)[keep]
    by_entry = np.argsort(entries, kind="stable")
    return entries[by_entry], chosen[np.nonzero(keep)[0]][by_entry]


def _counts(signatures: Array) -> Array:
    """How many sets have each signature. It names its part, so a few parts at a time will do, and fit the cache."""

    def counted(columns: Array) -> Array:
        counts = pl.DataFrame({"s": columns.ravel()}).select(pl.len().over("s"))
        return counts.to_numpy().reshape(columns.shape)

    pieces = min(signatures.shape[1], 1 + signatures.size // _SIGNATURES_AT_ONCE)
    return np.hstack(list(threads.mapped(counted, np.array_split(signatures, pieces, axis=1))))


def _most_different(total_size: Array, least: float) -> Array:
    return np.asarray(np.floor(total_size * (1 - least) / (1 + least) + SLACK).astype(np.int64))
