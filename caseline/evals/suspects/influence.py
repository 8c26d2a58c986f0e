"""How much each input of a block has to say about the label of each other, by two judges.

That depends on the inputs alone, and takes seconds to work out, so it is kept. The weights are whole numbers: their
sums for each label come out the same whether they are added up anew or corrected for one changed label.
"""

import logging
from pathlib import Path

import numpy as np
import polars as pl
from scipy import linalg, sparse

from caseline.core.base import hashing
from caseline.core.model.near.tokens import Array
from caseline.evals.suspects import features
from caseline.store import derived

_RIDGE = 10
_NEIGHBOURS = 15
_SPREAD = 0.7
_TINY = 1e-9
_HEAVIEST = np.iinfo(np.int16).max
_AT_ONCE = 256
_LOGIC = 1
"""Raise it when the same inputs get other weights."""


class Block:
    """Some inputs that judge each other. It keeps the votes for the labels that they had last."""

    def __init__(self, texts: pl.Series, vectors: Array | None, path: Path, name: str) -> None:
        """The weights are kept at `path`. `name` is what the block is called while they are worked out."""
        content = [hashing.of_values(_LOGIC, texts.to_list()).encode(), b"" if vectors is None else vectors.tobytes()]
        basis = hashing.of_pieces(content)
        tables, kept_basis = derived.read(path, str) or ([], "")
        if kept_basis != basis:
            logging.getLogger("caseline.progress").info(f"similar cases: {name}")
            tables = [pl.DataFrame({"weight": _weights(texts, vectors).ravel()})]
            derived.write(path, tables, basis)
        self._weights = tables[0]["weight"].to_numpy().reshape(len(texts), len(texts))
        self._given: Array = np.zeros((len(texts), 0), np.int32)
        self._votes: Array = np.zeros((2, 0, len(texts)), np.int32)

    def votes(self, given: Array) -> Array:
        """By judge, input and label, the weight of the others that have it. `given` has a 1 for each input's label."""
        if given.shape != self._given.shape:
            self._given = np.zeros(given.shape, np.int32)
            self._votes = np.zeros((2, *given.T.shape), np.int32)
        change = given.astype(np.int32) - self._given
        changed = np.flatnonzero(change.any(axis=1))
        votes = self._votes.copy()
        for start in range(0, len(changed), _AT_ONCE):
            places = changed[start : start + _AT_ONCE]
            rows, columns = self._weights[places], self._weights[:, places].T
            is_above = np.arange(len(given)) > places[:, None]
            by_label = sparse.csr_array(change[places].T)
            votes[0] += by_label @ np.where(is_above, rows, columns)
            votes[1] += by_label @ np.where(is_above, columns, rows)
        self._given, self._votes = self._given + change, votes
        return votes.transpose(0, 2, 1)


def _weights(texts: pl.Series, vectors: Array | None) -> Array:
    """Both judges' weights are symmetric, so the ridge's are above the diagonal and the spreading's under it."""
    words = features.of_words(texts, with_characters=True)
    kernel = (words @ words.T).toarray()
    if vectors is not None:
        kernel = 0.7 * np.square(np.square(vectors @ vectors.T)) + 0.3 * kernel
    return np.asarray(_whole(_by_ridge(kernel)) + _whole(_by_spreading(kernel)).T)


def _by_ridge(kernel: Array) -> Array:
    """Kernel ridge regression with one input left out, as a share of the most that a weight can be."""
    inverse = _inverse(kernel + _RIDGE * np.eye(len(kernel), dtype=np.float32))
    return inverse * (-_RIDGE * (_RIDGE + 1))


def _by_spreading(kernel: Array) -> Array:
    """Labels spread along the graph of nearest neighbours. This too is a share of the most."""
    edges = kernel.copy()
    np.fill_diagonal(edges, 0)
    nearest = min(_NEIGHBOURS, len(edges))
    edges *= edges >= np.partition(edges, -nearest, axis=1)[:, [-nearest]]
    edges += edges.T
    scale = 1 / np.sqrt(edges.sum(axis=1) + _TINY)
    reach = _inverse(np.eye(len(edges), dtype=np.float32) - _SPREAD * edges * scale * scale[:, None])
    return reach * ((1 - _SPREAD**2) / _SPREAD)


def _inverse(matrix: Array) -> Array:
    """The upper half of the inverse of a symmetric matrix that is positive definite, which is quicker than of any."""
    factor = linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.lapack.spotri(factor, overwrite_c=True)[0])


def _whole(shares: Array) -> Array:
    """What is above the diagonal, so that no input has a say in its own label."""
    weights: Array = np.rint(shares.clip(-1, 1) * _HEAVIEST).astype(np.int16)
    return np.triu(weights, 1)
