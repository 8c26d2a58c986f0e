"""Finds every pair of sets with a Jaccard similarity of at least t, without comparing all pairs.

Two such sets differ in at most d = (1 - t) / (1 + t) of the sum of their sizes. Deal all words into m > d parts by
their hash: the two sets then agree completely in all but d parts. So if each set is indexed under its d + 1 rarest
parts, in one common order, the two share an entry. Only sets that share one are compared.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from caseline.model.near.words import ODD, Array

_SLACK = 1e-9
_BATCH = 1_000_000
MOST_CANDIDATES = 400_000_000
MOST_PAIRS = 5_000_000


@dataclass
class Sets:
    """Many sets of hashed words, laid end to end in one array."""

    words: Array
    sizes: Array

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def members(self, chosen: Array) -> tuple[Array, Array]:
        """The words of some sets, and for each word its set's place among them."""
        sizes = self.sizes[chosen]
        return self.words[_ranges(self.starts[chosen], sizes)], np.repeat(np.arange(len(chosen)), sizes)

    @cached_property
    def sketches(self) -> Array:
        """256 bits for each set. The bits in which two differ are at most the words in which they differ."""
        sketches = np.zeros((4, len(self.sizes)), dtype=np.uint64)
        for start in range(0, len(self.sizes), 20_000):
            chosen = np.arange(start, min(start + 20_000, len(self.sizes)))
            words, owner = self.members(chosen)
            bit = words >> np.uint64(56)
            np.bitwise_xor.at(
                sketches, ((bit >> np.uint64(6)).astype(np.int64), owner + start), np.uint64(1) << (bit & np.uint64(63))
            )
        return sketches

    def shared(self, first: Array, second: Array) -> Array:
        """How many words each pair has in common."""
        sides = [pl.DataFrame(dict(zip(("word", "pair"), self.members(side), strict=True))) for side in (first, second)]
        return np.bincount(sides[0].join(sides[1], on=["pair", "word"])["pair"].to_numpy(), minlength=len(first))


def similar_pairs(sets: Sets, nodes: Array, least: float) -> tuple[pl.DataFrame, bool]:
    """The pairs `a`, `b` among `nodes` with their `similarity`, and whether the search stayed within its limits."""
    found = [pl.DataFrame(schema={"a": pl.Int64, "b": pl.Int64, "similarity": pl.Float64})]
    sizes, candidates, pairs = sets.sizes, 0, 0
    for first, second in _candidates(sets, nodes, least):
        candidates += len(first)
        if candidates > MOST_CANDIDATES or pairs > MOST_PAIRS:
            return pl.concat(found).unique(["a", "b"]), False
        apart = sum(np.bitwise_count(row[first] ^ row[second]).astype(np.int16) for row in sets.sketches)
        close = apart <= _most_different(sizes[first] + sizes[second], least)
        kept = pl.DataFrame({"a": first[close], "b": second[close]}).unique()
        for part in kept.iter_slices(max(1, 4 * _BATCH // int(sizes[first].max()))):
            a, b = part["a"].to_numpy(), part["b"].to_numpy()
            common = sets.shared(a, b)
            part = part.with_columns(similarity=common / (sizes[a] + sizes[b] - common))
            found.append(part.filter(pl.col("similarity") >= least - _SLACK))
            pairs += found[-1].height
    return pl.concat(found).unique(["a", "b"]), True


def _candidates(sets: Sets, nodes: Array, least: float) -> Iterator[tuple[Array, Array]]:
    """One pass for each band of sizes, with the smaller sets that could match one in the band."""
    sizes, low = sets.sizes[nodes], 1
    while (sizes >= low).any():
        low = int(sizes[sizes >= low].min())
        high = int(low * 1.3) + 1
        chosen = nodes[(sizes >= low * least - _SLACK) & (sizes <= high)]
        if len(chosen) > 1:
            for first, second in _sharing(*_entries(sets, chosen, high, least)):
                in_band = np.maximum(sets.sizes[first], sets.sizes[second]) >= low
                if in_band.any():
                    yield first[in_band], second[in_band]
        low = high + 1


def _entries(sets: Sets, chosen: Array, high: int, least: float) -> tuple[Array, Array]:
    """The index: each set's rarest parts that any other set has too, as sorted signatures and their sets."""
    sizes = sets.sizes[chosen]
    different = _most_different(sizes + np.minimum(high, np.floor(sizes / least + _SLACK)), least)
    # Spare parts let a set pass over those that are empty or hold only common words.
    parts = int(different.max() * 1.5) + 1
    signatures = np.tile(np.arange(parts, dtype=np.uint64) * ODD, (len(chosen), 1))
    for start in range(0, len(chosen), 20_000):
        words, owner = sets.members(chosen[start : start + 20_000])
        np.add.at(signatures, (owner + start, ((words >> np.uint64(32)) % np.uint64(parts)).astype(np.int64)), words)
    counts = pl.DataFrame({"s": signatures.ravel()}).select(pl.len().over("s")).to_numpy().reshape(signatures.shape)
    order = np.argsort(counts, axis=1, kind="stable")  # Equal counts go by the part's number, for every set.
    keep = (np.arange(parts) <= different[:, None]) & (np.take_along_axis(counts, order, axis=1) > 1)
    entries = np.take_along_axis(signatures, order, axis=1)[keep]
    by_entry = np.argsort(entries, kind="stable")
    return entries[by_entry], chosen[np.nonzero(keep)[0]][by_entry]


def _sharing(entries: Array, owners: Array) -> Iterator[tuple[Array, Array]]:
    """The pairs of sets under each entry, a batch at a time."""
    later = np.searchsorted(entries, entries, side="right") - np.arange(len(entries)) - 1
    cuts = np.flatnonzero(np.diff(np.cumsum(later) // _BATCH)) + 1
    for places in np.split(np.arange(len(entries)), cuts):
        yield np.repeat(owners[places], later[places]), owners[_ranges(places + 1, later[places])]


def _most_different(total_size: Array, least: float) -> Array:
    result: Array = np.floor(total_size * (1 - least) / (1 + least) + _SLACK).astype(np.int64)
    return result


def _ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `range(start, start + length)`."""
    result: Array = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    return result
