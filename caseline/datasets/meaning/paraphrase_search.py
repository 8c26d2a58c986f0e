"""A dataset's search for paraphrases. The pairs are kept, without any text, and only new inputs are compared.

Whether two inputs match depends on their two vectors alone. So one kept search serves every choice of its inputs: the
dev side, both sides, or an older version.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from caseline.core.base import hashing
from caseline.core.model.matches import PAIRS, Matches
from caseline.core.model.near.join import MOST_PAIRS
from caseline.core.model.near.tokens import Array
from caseline.datasets.context import DatasetContext
from caseline.datasets.meaning import paraphrases
from caseline.datasets.meaning.vectors import Vectors
from caseline.store import derived

_INPUTS = {"twin": pl.String, "checksum": pl.UInt32}
_LOGIC = 1
"""Raise it when the search finds something else in the same vectors."""


@dataclass(frozen=True)
class _Searched:
    """Some inputs, and every pair among them."""

    inputs: pl.DataFrame
    """Each one's `twin`, and the `checksum` of its vector."""
    pairs: pl.DataFrame

    def has(self, inputs: pl.DataFrame) -> Array:
        """Whether each of the inputs was searched, with the vector that it has now."""
        return self._places(inputs).is_not_null().to_numpy()

    def pairs_among(self, inputs: pl.DataFrame) -> pl.DataFrame:
        """As a search of these inputs alone, in their order, would give them."""
        renumbered = _Searched(inputs, self.pairs)._places(self.inputs)
        pairs = self.pairs.with_columns(a=renumbered.gather(self.pairs["a"]), b=renumbered.gather(self.pairs["b"]))
        pairs = pairs.drop_nulls().with_columns(a=pl.min_horizontal("a", "b"), b=pl.max_horizontal("a", "b"))
        return pairs.sort("a", "b")

    def _places(self, inputs: pl.DataFrame) -> pl.Series:
        numbered = self.inputs.with_columns(place=pl.int_range(pl.len()))
        return inputs.join(numbered, on=list(_INPUTS), how="left", maintain_order="left")["place"]


def matches(dataset: DatasetContext, embeddings: Vectors, cases: pl.DataFrame, least: float) -> Matches:
    """What a search from nothing would find. Each of the cases has its own `twin`, and its `input`."""
    vectors = embeddings.of(cases, lambda some: some["input"])
    inputs = _described(cases["twin"], vectors)
    path, basis = dataset.derived / "paraphrases", hashing.of_values(_LOGIC, least)
    searched = _kept(path, basis)
    is_known = searched.has(inputs)
    if not is_known.all():
        # The inputs that this search does not ask for stay, since the next one may.
        absent = searched.inputs.join(inputs, on="twin", how="anti")["twin"]
        other_twins, other_vectors = embeddings.stored(absent, cases)
        others = _described(other_twins, other_vectors)
        stays = searched.has(others)
        known = pl.concat([others.filter(stays), inputs.filter(is_known)])
        every = pl.concat([known, inputs.filter(~is_known)])
        ordered = _stacked([other_vectors[stays], vectors[is_known], vectors[~is_known]]) if known.height else vectors
        new = paraphrases.search(every["twin"], ordered, least, known.height)
        searched = _Searched(every, pl.concat([searched.pairs_among(known), new.pairs]))
        if searched.pairs.height > MOST_PAIRS:  # Only a whole search can tell where it would stop.
            return paraphrases.search(cases["twin"], vectors, least) if known.height else new
        if dataset.project.exists:  # An import may be about to create it.
            derived.write(path, [searched.inputs, searched.pairs], basis)
    return Matches(inputs.select("twin", node=pl.int_range(pl.len())), searched.pairs_among(inputs), complete=True)


def _kept(path: Path, basis: str) -> _Searched:
    tables, kept_basis = derived.read(path, str) or ([], "")
    if kept_basis == basis:
        return _Searched(*tables)
    return _Searched(pl.DataFrame(schema=_INPUTS), pl.DataFrame(schema=PAIRS))


def _described(twins: pl.Series, vectors: Array) -> pl.DataFrame:
    return pl.DataFrame({"twin": twins, "checksum": [zlib.crc32(vector) for vector in vectors]}, _INPUTS)


def _stacked(parts: list[Array]) -> Array:
    return np.concatenate([part for part in parts if len(part)])
