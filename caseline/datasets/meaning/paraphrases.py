"""Finds every pair of vectors whose cosine is at least a given one. The search is exact."""

import logging

import numpy as np
import polars as pl

from caseline.core.model.near import Matches
from caseline.core.model.near.join import MOST_PAIRS
from caseline.core.model.near.tokens import Array

INCOMPLETE = (
    "So many inputs mean the same that the search for paraphrases stopped early, and more may exist. "
    "Raise `paraphrases` to a similarity such as 0.98."
)

_LEADING = 63
_ROWS, _COLUMNS = 512, 16_384
_SLACK = 1e-4


def search(twins: pl.Series, vectors: Array, least: float) -> Matches:
    """`vectors` has a row of length 1 for each of the distinct twin keys."""
    nodes = pl.DataFrame({"twin": twins, "node": np.arange(len(twins))})
    pairs = [pl.DataFrame(schema={"a": pl.Int64, "b": pl.Int64, "similarity": pl.Float64})]
    short, number = _shortened(vectors), 0
    for top in range(0, len(twins), _ROWS):
        if top and not top % _COLUMNS:
            logging.getLogger("caseline.progress").info(f"paraphrases: {top:,} of {len(twins):,} inputs")
        for left in range(top, len(twins), _COLUMNS):
            bounds = short[top : top + _ROWS] @ short[left : left + _COLUMNS].T
            rows = np.flatnonzero(bounds.max(axis=1) >= least - _SLACK)
            columns = np.flatnonzero((bounds[rows] >= least - _SLACK).any(axis=0))
            pairs.append(_pairs(vectors, rows + top, columns + left, least))
            number += pairs[-1].height
            if number > MOST_PAIRS:
                return Matches(nodes, pl.concat(pairs), complete=False)
    return Matches(nodes, pl.concat(pairs), complete=True)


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
    """The last digits of a product depend on its neighbours in the matrix, so the verdict is in double precision."""
    similarity = vectors[rows].astype(np.float64) @ vectors[columns].astype(np.float64).T
    first, second = np.nonzero((similarity >= least - 1e-6) & (rows[:, None] < columns))
    return pl.DataFrame({"a": rows[first], "b": columns[second], "similarity": similarity[first, second].clip(max=1)})
