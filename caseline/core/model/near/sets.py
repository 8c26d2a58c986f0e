"""Many sets of hashed words, and the ways to compare them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from caseline.core.base import threads
from caseline.core.model.near.tokens import Array

_WORDS_AT_ONCE = 200_000
_DENSE_COLUMNS = 2048


@dataclass
class Sets:
    """The sets are laid end to end in one array."""

    words: Array
    sizes: Array
    sketch_width: int | None = None
    """In words of 64 bits. By default it follows from the sizes."""

    @cached_property
    def starts(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def members(self, chosen: Array) -> tuple[Array, Array]:
        """The words of some sets, and for each word its set's place among them."""
        sizes = self.sizes[chosen]
        return self.words[ranges(self.starts[chosen], sizes)], np.repeat(np.arange(len(chosen)), sizes)

    def batches(self, chosen: Array) -> Iterator[Array]:
        """The chosen sets, as many at a time as fit the processor's cache."""
        yield from np.split(chosen, np.flatnonzero(np.diff(np.cumsum(self.sizes[chosen]) // _WORDS_AT_ONCE)) + 1)

    @cached_property
    def sums(self) -> Array:
        """Equal for equal sets."""
        sums, filled = np.zeros(len(self.sizes), np.uint64), self.sizes > 0
        sums[filled] = np.add.reduceat(self.words, self.starts[filled])
        return sums

    @cached_property
    def sketches(self) -> Array:
        """A column of bits for each set. The bits in which two differ are at most the words in which they differ."""
        usual_size = int(np.quantile(self.sizes, 0.9))
        width = self.sketch_width or min(32, max(4, 2 ** (usual_size // 64).bit_length()))
        bits = 64 * width

        def sketched(batch: Array) -> Array:
            start, sizes = self.starts[batch[0]], self.sizes[batch]
            places = self.words[start : start + sizes.sum()] >> np.uint64(65 - bits.bit_length())
            marks = np.zeros(len(batch) * bits, dtype=bool)
            marks[np.repeat(np.arange(len(batch)) * bits, sizes) + places.view(np.int64)] = True
            return np.packbits(marks).view(np.uint64).reshape(-1, width).T

        return np.hstack(list(threads.mapped(sketched, self.batches(np.arange(len(self.sizes))))))

    def shared(self, first: Array, second: Array) -> Array:
        """How many words each pair has in common."""
        sides = [pl.DataFrame(dict(zip(("word", "pair"), self.members(side), strict=True))) for side in (first, second)]
        return np.bincount(sides[0].join(sides[1], on=["pair", "word"])["pair"].to_numpy(), minlength=len(first))

    def shared_by_all(self, chosen: Array) -> Array:
        """The same for every two of some sets, as a product of matrices. That is quicker for few sets that are long."""
        words, owner = self.members(chosen)
        rows = pl.DataFrame({"word": words, "owner": owner}).filter(pl.col("word").is_duplicated()).sort("word")
        columns, owner = rows["word"].rle_id().to_numpy(), rows["owner"].to_numpy()
        shared = np.zeros((len(chosen), len(chosen)), np.float32)
        for block in np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns // _DENSE_COLUMNS)) + 1):
            has = np.zeros((len(chosen), _DENSE_COLUMNS), np.float32)
            has[owner[block], columns[block] % _DENSE_COLUMNS] = 1
            shared += has @ has.T
        return shared

    def families(self, chosen: Array) -> pl.DataFrame:
        """Sets of one size that differ only in words which no other set has are alike to every set outside them.

        Each `node` gets the `head` of its family, and the similarity `within` that.
        """
        words, owner = self.members(chosen)
        common = pl.DataFrame({"word": words, "node": chosen[owner]}).filter(pl.col("word").is_duplicated())
        cores = common.group_by("node").agg(core=pl.col("word").sum(), common=pl.len())
        nodes = pl.DataFrame({"node": chosen, "size": self.sizes[chosen]}).join(cores, on="node", how="left")
        within = pl.col("common") / (2 * pl.col("size") - pl.col("common"))
        return nodes.fill_null(0).select(
            "node", head=pl.col("node").min().over("core", "common", "size"), within=within
        )


def ranges(starts: Array, lengths: Array) -> Array:
    """The concatenation of `range(start, start + length)`."""
    return np.asarray(np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))
