"""Finds the passages that many inputs share, such as instructions. They are made of runs of 8 words, or shingles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from caseline.core.base import threads
from caseline.core.model.near.tokens import ODD, Array, Words

_SHINGLE = 8
_LEAST_TEMPLATE = 16
_EXACT = {"shingle": pl.UInt64, "inputs": pl.Int64}


class Chunk(NamedTuple):
    """The words of some inputs."""

    words: Words
    sample: Array
    """Marks the inputs in which templates are looked for."""


def least_inputs(sample_size: int) -> int:
    """How many inputs must have a passage for it to be a template."""
    return max(4, min(20, sample_size // 4))


@dataclass(frozen=True)
class Templates:
    """How many inputs have each shingle. Counting them by their first bits rules nearly all out."""

    least: int
    buckets: Array
    """At least the count of any shingle with these first bits, up to `least`. At that, a bucket is full."""
    exact: pl.DataFrame
    """The number of `inputs` of each `shingle` in a full bucket."""

    @classmethod
    def of(cls, chunks: Sequence[Chunk], least: int) -> Self:
        bits = max(8, (sum(len(chunk.words.hashes) for chunk in chunks) * 8 // least).bit_length())
        counts = np.zeros(2**bits, np.uint8)
        for bucketed in threads.mapped(lambda chunk: _buckets(_sampled(chunk)[0], counts), chunks):
            _count(counts, bucketed, least)
        return cls(least, counts, _summed(_exactly(chunks, counts >= least)))

    def changed(self, entering: Sequence[Chunk], leaving: Sequence[Chunk]) -> Self | None:
        """The counts of another sample. None if that may have other templates."""
        counts, is_full = self.buckets.copy(), self.buckets >= self.least
        for chunk in entering:
            bucketed = _buckets(_sampled(chunk)[0], counts)
            _count(counts, bucketed, self.least)
            if (counts[bucketed] >= self.least)[~is_full[bucketed]].any():
                return None
        lost = (counted.with_columns(-pl.col("inputs")) for counted in _exactly(leaving, is_full))
        changed = type(self)(self.least, counts, _summed([self.exact, *_exactly(entering, is_full), *lost]))
        return changed if np.array_equal(changed.shingles, self.shingles) else None

    @cached_property
    def shingles(self) -> Array:
        """Those of the templates, sorted."""
        return self.exact.filter(pl.col("inputs") >= self.least)["shingle"].sort().to_numpy()

    def marks(self, words: Words, owners: Array) -> Array:
        """Marks the words that lie in long passages which many inputs have, unless they are all that an input has."""
        shingles, whole = _shingles(words)
        nearest = self.shingles[np.searchsorted(self.shingles, shingles).clip(max=len(self.shingles) - 1)]
        places = np.flatnonzero(whole & (nearest == shingles))
        marked = np.zeros(len(owners), dtype=bool)
        for shift in range(_SHINGLE):
            marked[places + shift] = True
        covered = np.bincount(owners[marked], minlength=len(words.sizes))
        return np.asarray(marked & ((covered >= _LEAST_TEMPLATE) & (covered < words.sizes))[owners])


def _shingles(words: Words) -> tuple[Array, Array]:
    """The hash of the run of 8 words that starts at each word, and whether that lies within one long input."""
    shingles, factor = words.hashes, int(ODD)
    for width in (1, 2, 4):
        shingles = shingles[:-width] * np.uint64(factor) + shingles[width:]
        factor = factor * factor % 2**64
    starting = np.where(words.sizes >= _LEAST_TEMPLATE, words.sizes - _SHINGLE + 1, 0)
    spans = np.stack([starting, words.sizes - starting], axis=1).ravel()
    return shingles, np.repeat(np.tile([True, False], len(starting)), spans)[: len(shingles)]


def _sampled(chunk: Chunk) -> tuple[Array, Array]:
    """The shingles of the sample, and a mask of the words at which they start."""
    shingles, whole = _shingles(chunk.words)
    wanted = whole & np.repeat(chunk.sample, chunk.words.sizes)[: len(whole)]
    return shingles[wanted], wanted


def _buckets(shingles: Array, table: Array) -> Array:
    return np.asarray((shingles >> np.uint64(65 - len(table).bit_length())).view(np.int64))


def _count(counts: Array, buckets: Array, least: int) -> None:
    """Add to the counts, which stop at `least`."""
    distinct, numbers = np.unique(buckets.astype(np.uint32), return_counts=True)
    counts[distinct] = np.minimum(counts[distinct] + numbers, least)


def _exactly(chunks: Sequence[Chunk], is_full: Array) -> list[pl.DataFrame]:
    def inputs_of_each(chunk: Chunk) -> pl.DataFrame:
        """One input may repeat a passage."""
        shingles, wanted = _sampled(chunk)
        places = is_full[_buckets(shingles, is_full)]
        owners = chunk.words.owners[: len(wanted)][wanted]
        seen = pl.DataFrame({"shingle": shingles[places], "owner": owners[places]})
        return seen.unique().group_by("shingle").agg(inputs=pl.len().cast(pl.Int64))

    return list(threads.mapped(inputs_of_each, chunks)) if is_full.any() else []


def _summed(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    none = pl.DataFrame(schema=_EXACT)
    return pl.concat([none, *counts]).group_by("shingle").sum() if counts else none
