"""Finds every pair of vectors whose cosine is at least a given one. The search is exact."""

import logging

import numpy as np
import polars as pl

from caseline.core.model.matches import PAIRS, Matches
from caseline.core.model.near.join import MOST_PAIRS
from caseline.core.model.near.tokens import Array

INCOMPLETE = (
    "So many inputs mean the same that the search for paraphrases stopped early, and more may exist. "
    "Raise `paraphrases` to a similarity such as 0.98."
)

_LEADING = 63
_ROWS, _COLUMNS = 512, 16_384
_SLACK = 1e-4
_FEW = 200
"""So few inputs are compared in less time than it takes to shorten the others."""
_UNITS = 2**26
"""The product of two vectors that are this long is exact in double precision."""


def search(twins: pl.Series, vectors: Array, least: float, known: int = 0) -> Matches:
    """`vectors` has a row of length 1 for each distinct twin key. It skips the pairs of the first `known`."""
    nodes = pl.DataFrame({"twin": twins, "node": np.arange(len(twins))})
    pairs, number = [pl.DataFrame(schema=PAIRS)], 0
    short = _shortened(vectors) if len(twins) - known > _FEW else vectors
    for top in range(known, len(twins), _ROWS):
        if top > known and not (top - known) % _COLUMNS:
            logging.getLogger("caseline.progress").info(f"paraphrases: {top:,} of {len(twins):,} inputs")
        earlier = short[: top + _ROWS]
        for left in range(0, len(earlier), _COLUMNS):
            bounds = earlier[top:] @ earlier[left : left + _COLUMNS].T
            rows = np.flatnonzero(bounds.max(axis=1) >= least - _SLACK)
            columns = np.flatnonzero((bounds[rows] >= least - _SLACK).any(axis=0))
            pairs.append(_pairs(vectors, rows + top, columns + left, least))
            number += pairs[-1].height
            if number > MOST_PAIRS:
                return Matches(nodes, pl.concat(pairs).sort("a", "b"), complete=False)
    return Matches(nodes, pl.concat(pairs).sort("a", "b"), complete=True)


def _shortened(vectors: Array) -> Array:
    """Shorter vectors whose products are never below the true ones: the leading axes, and the length of the rest."""
    if vectors.shape[1] <= _LEADING:
        return vectors
    sample = vectors[:: max(1, len(vectors) // 10_000)].astype(np.float64)
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_LEADING:].astype(np.float32)
    leading = vectors @ axes
    rest = np.sqrt(np.maximum(0, 1 + 1e-6 - np.square(leading).sum(axis=1, keepdims=True)))
    return np.hstack([leading, rest])


def _pairs(vectors: Array, rows: Array, columns: Array, least: float) -> pl.DataFrame:
    """The pairs of a row and an earlier column that match."""
    # The last digits of a product depend on the order of its sum, and so on its neighbours in the matrix. Whole
    # numbers have no such digits: a pair has one similarity, in whichever search it is found.
    own, others = (np.rint(vectors[places].astype(np.float64) * _UNITS) for places in (rows, columns))
    similarity = own @ others.T / _UNITS**2
    later, earlier = np.nonzero((similarity >= least - 1e-6) & (columns < rows[:, None]))
    matching = similarity[later, earlier].clip(max=1)
    return pl.DataFrame({"a": columns[earlier], "b": rows[later], "similarity": matching})
