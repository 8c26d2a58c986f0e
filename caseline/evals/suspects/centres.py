"""The judge that takes each input's cosine with the mean of each label's other inputs, by words or by meaning."""

import numpy as np
import polars as pl
from scipy import linalg, sparse

from caseline.core.model.near.tokens import Array
from caseline.evals.suspects import features

_TINY = 1e-9


class WordCentres:
    """A label's cosines depend only on which inputs have it, so they are worked out again only when that changes."""

    def __init__(self, texts: pl.Series, *, with_characters: bool) -> None:
        words = features.of_words(texts, with_characters=with_characters)
        is_used = np.bincount(words.indices, minlength=1) > 0
        columns = (np.cumsum(is_used, dtype=np.int32) - 1)[words.indices]
        self._words = sparse.csr_array((words.data, columns, words.indptr), shape=(len(texts), max(1, is_used.sum())))
        self._squares = np.asarray((words * words).sum(axis=1)).ravel()
        self._given: Array = np.zeros((len(texts), 0), bool)
        self._cosines: Array = np.zeros((len(texts), 0), np.float32)

    def cosines(self, given: Array) -> Array:
        """`given` says of each input and label whether it has that one."""
        if given.shape == self._given.shape:
            cosines, changed = self._cosines.copy(), np.flatnonzero((given != self._given).any(axis=0))
        else:
            cosines, changed = np.zeros(given.shape, np.float32), np.arange(given.shape[1])
        for label in changed:
            members = given[:, label]
            total = np.asarray(self._words[np.flatnonzero(members)].sum(axis=0)).ravel()
            cosines[:, label] = _without_own(self._words @ total, np.square(total).sum(), members, self._squares)
        self._given, self._cosines = given, cosines
        return cosines


class MeaningCentres:
    """It first shrinks the directions in which inputs of one label differ from each other."""

    def __init__(self, vectors: Array) -> None:
        self._vectors = vectors - vectors.mean(axis=0)
        self._scatter = (self._vectors.T @ self._vectors).astype(np.float64)

    def cosines(self, given: Array) -> Array:
        """An input that is `given` no label is judged, and has no say."""
        by_label = sparse.csr_array(given.T.astype(np.float32))
        whitened = self._whitened(by_label, given.sum(axis=1) == 0)
        totals = by_label @ whitened
        squares = np.einsum("ij,ij->i", whitened, whitened)[:, None]
        return _without_own(whitened @ totals.T, np.square(totals).sum(axis=1), given, squares)

    def _whitened(self, by_label: features.Matrix, is_left_out: Array) -> Array:
        totals, left_out = (by_label @ self._vectors).astype(np.float64), self._vectors[is_left_out]
        between = totals.T @ (totals / np.maximum(by_label.sum(axis=1), 1)[:, None])
        within = self._scatter - left_out.T @ left_out - between
        # Rounding must not outweigh the spread that is added to every direction.
        added = max(np.trace(within) / len(within), 1e-5 * np.trace(self._scatter), _TINY)
        factor = linalg.cholesky(within + added * np.eye(len(within)), lower=True, check_finite=False)
        inverse = linalg.lapack.dtrtri(factor, lower=True)[0].astype(np.float32)
        whitened = linalg.blas.strmm(1, inverse, self._vectors.T, lower=True).T
        whitened /= np.maximum(np.sqrt(np.einsum("ij,ij->i", whitened, whitened)), _TINY)[:, None]
        return np.asarray(whitened)


def _without_own(products: Array, total_squares: Array, is_member: Array, own_squares: Array) -> Array:
    """The cosines of inputs with the totals of labels, from which each member is first taken out."""
    own = is_member * own_squares
    lengths = total_squares - 2 * (is_member * products) + own
    return np.asarray(np.where(lengths > 1e-4, (products - own) / np.sqrt(np.maximum(lengths, 1e-4)), 0))
