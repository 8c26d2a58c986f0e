"""Brings a search up to date by comparing only the inputs that are new. It finds what a search from nothing would."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from caseline.core.model.matches import PAIRS, Matches
from caseline.core.model.near import join, words
from caseline.core.model.near.sets import Sets
from caseline.core.model.near.templates import Chunk, Templates, least_inputs
from caseline.core.model.near.tokens import Array
from caseline.core.model.shape import Shape

Read = Callable[[pl.Series], Iterable[pl.Series]]
"""Gives the inputs at some places, which ascend, a piece at a time."""
_MOST_NEW = 3000
"""Each new input is held against every sketch, so for more of them a whole search is quicker."""
_MOST_CANDIDATES = 100_000


@dataclass(frozen=True)
class Searched:
    """What a search must keep of its inputs in order to take in more. It holds no text."""

    inputs: pl.DataFrame
    """The `sum`, `size` and `sketch` of each one's set of words, and whether it `is_sampled` for templates."""
    templates: Templates
    room: int
    """How many more inputs and pairs may come before the inputs could be so crowded that families are looked for."""

    @classmethod
    def of(cls, sets: Sets, sample: Array, templates: Templates, room: int) -> Self:
        return cls(_described(sets).with_columns(is_sampled=sample), templates, room)

    def as_tables(self) -> list[pl.DataFrame]:
        numbers = pl.DataFrame({"least": self.templates.least, "room": self.room})
        return [self.inputs, pl.DataFrame({"count": self.templates.buckets}), self.templates.exact, numbers]

    @classmethod
    def from_tables(cls, tables: list[pl.DataFrame]) -> Self:
        inputs, buckets, exact, numbers = tables
        least, room = numbers.row(0)
        return cls(inputs, Templates(least, buckets["count"].to_numpy(), exact), room)


def grown(
    matches: Matches, searched: Searched, inputs: pl.DataFrame, read: Read, shape: Shape, least: float
) -> tuple[Matches, Searched] | None:
    """The search of `inputs`, each with its `twin` and `is_sampled`. None if only a whole search can tell."""
    known = searched.inputs.height
    if not inputs["twin"][:known].equals(matches.nodes["twin"]) or inputs.height - known > _MOST_NEW:
        return None
    sample = inputs["is_sampled"].to_numpy()
    flipped = np.flatnonzero(sample[:known] != searched.inputs["is_sampled"].to_numpy())
    room = searched.room - (inputs.height - known)
    if room < 0 or least_inputs(int(sample.sum())) != searched.templates.least:
        return None

    def chunks(places: Array) -> tuple[Array, list[Chunk]]:
        return words.chunks(read(pl.Series(places)), shape, np.ones(len(places), bool))

    def sets_at(places: Array) -> Sets:
        return Sets(*words.as_sets(*chunks(places), searched.templates), searched.inputs["sketch"].dtype.size)  # type: ignore[attr-defined]

    new = np.arange(known, inputs.height)
    entering = np.concatenate([flipped[sample[flipped]], new[sample[new]]])
    templates = searched.templates.changed(chunks(entering)[1], chunks(flipped[~sample[flipped]])[1])
    if templates is None:
        return None
    if not len(new):
        return matches, Searched(searched.inputs.with_columns(is_sampled=sample), templates, room)
    every = pl.concat([searched.inputs.drop("is_sampled"), _described(sets_at(new))])
    nodes = join.nodes(every)
    candidates = _candidates(every, nodes.to_numpy(), known, least)
    if candidates is None:
        return None
    pairs = _similar(candidates, sets_at, least)
    if pairs.height > room:
        return None
    matches = Matches(inputs.select("twin", node=nodes), pl.concat([matches.pairs, pairs]), complete=True)
    return matches, Searched(every.with_columns(is_sampled=sample), templates, room - pairs.height)


def _described(sets: Sets) -> pl.DataFrame:
    return pl.DataFrame({"sum": sets.sums, "size": sets.sizes, "sketch": np.ascontiguousarray(sets.sketches.T)})


def _candidates(inputs: pl.DataFrame, nodes: Array, known: int, least: float) -> tuple[Array, Array] | None:
    """The pairs of a node and a later, new one whose sketches do not rule a match out. None if there are too many."""
    sizes, sketches = inputs["size"].to_numpy(), np.ascontiguousarray(inputs["sketch"].to_numpy().T)
    is_node = (nodes == np.arange(len(nodes))) & (sizes > 0)
    share = ((1 - least) / (1 + least) * sizes).astype(np.float32)
    firsts, seconds, count = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0
    for new in np.flatnonzero(is_node[known:]) + known:
        apart = np.zeros(new, np.uint16)
        for row in sketches:
            apart += np.bitwise_count(row[:new] ^ row[new])
        close = np.flatnonzero(apart <= share[:new] + (share[new] + 1))
        close = close[is_node[close]]
        firsts.append(close)
        seconds.append(np.full(len(close), new))
        count += len(close)
        if count > _MOST_CANDIDATES:
            return None
    return np.concatenate(firsts), np.concatenate(seconds)


def _similar(candidates: tuple[Array, Array], sets_at: Callable[[Array], Sets], least: float) -> pl.DataFrame:
    first, second = candidates
    if not len(first):
        return pl.DataFrame(schema=PAIRS)
    places = np.unique(np.concatenate(candidates))
    sets = sets_at(places)
    ends = pl.DataFrame({"a": np.searchsorted(places, first), "b": np.searchsorted(places, second)})
    pairs = pl.concat(join.compared(sets, ends, int(sets.sizes.max())))
    pairs = pairs.filter(pl.col("similarity") >= least - join.SLACK)
    return pairs.with_columns(a=places[pairs["a"].to_numpy()], b=places[pairs["b"].to_numpy()])
