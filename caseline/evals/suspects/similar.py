"""What similar cases say of each case's label. No case has a say in its own.

Three simple judges each give every label a score, and their scores are added. They err in different ways, so the sum
is better than any of them. Each has a closed form for leaving one case out, so there are no folds and no training.
"""

import logging
from typing import Any

import numpy as np
import polars as pl
from scipy import linalg, sparse

from caseline.core.model import fingerprints
from caseline.core.model.near.tokens import ODD, Array, hashed_words

_BLOCK = 4000
"""The judges that compare each case with each work on at most so many at once."""
_MOST_COMPARED = 20_000
"""With more cases only the labels' centres judge. They take linear time, and get better as cases are added."""
_FEATURES = 2**18
_CHARACTERS = 1000
_RIDGE = 10
_NEIGHBOURS = 15
_SPREAD = 0.7
_TINY = 1e-9

Matrix = Any
"""A numpy array, or a sparse one of scipy."""


def support(texts: pl.Series, vectors: Array | None, labels: Array) -> Array:
    """For each case and label, a score in which the case's best label has 1. `labels` count from 0."""
    given = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    is_large = len(texts) > _MOST_COMPARED
    words = _word_features(texts, with_characters=not is_large)
    total = np.zeros_like(given)
    blocks = 0 if is_large else -(-len(texts) // _BLOCK)
    for block in range(blocks):
        logging.getLogger("caseline.progress").info(f"similar cases: part {block + 1} of {blocks}")
        own = np.arange(block, len(texts), blocks)
        by_words = (words[own] @ words[own].T).toarray()
        by_meaning = None if vectors is None else vectors[own] @ vectors[own].T
        kernel = by_words if by_meaning is None else 0.7 * np.square(np.square(by_meaning)) + 0.3 * by_words
        total[own] = _scaled(_by_ridge(kernel, given[own])) + _scaled(_by_spreading(kernel, given[own]))
    if vectors is None or is_large:
        total += _scaled(_by_centres(words, given))
    if vectors is not None:
        trusted = given * (_scaled(total)[np.arange(len(labels)), labels] > 0.2)[:, None]
        total += _scaled(_by_centres(_whitened(vectors, trusted), trusted))
    return _scaled(total)


def _by_ridge(kernel: Array, given: Array) -> Array:
    """Kernel ridge regression."""
    inverse = _inverse(kernel + _RIDGE * np.eye(len(kernel), dtype=np.float32))
    return np.asarray(given - inverse @ given / np.diag(inverse)[:, None])


def _by_spreading(kernel: Array, given: Array) -> Array:
    """Labels spread along the graph of nearest neighbours."""
    edges = kernel.copy()
    np.fill_diagonal(edges, 0)
    nearest = min(_NEIGHBOURS, len(edges))
    edges *= edges >= np.partition(edges, -nearest, axis=1)[:, [-nearest]]
    edges += edges.T
    scale = 1 / np.sqrt(edges.sum(axis=1) + _TINY)
    reach = _inverse(np.eye(len(edges), dtype=np.float32) - _SPREAD * edges * scale * scale[:, None])
    np.fill_diagonal(reach, 0)
    return np.asarray(reach @ given)


def _inverse(matrix: Array) -> Array:
    """Of a symmetric matrix that is positive definite, which is three times quicker than of any."""
    upper = np.triu(linalg.lapack.spotri(linalg.cholesky(matrix, check_finite=False))[0])
    return np.asarray(upper + np.triu(upper, 1).T)


def _by_centres(features: Matrix, given: Array) -> Array:
    """The cosine with the mean of each label's other cases. Each row of `features` has the length 1, or 0."""
    sums = features.T @ given
    products = features @ sums
    own = given * np.asarray((features * features).sum(axis=1)).reshape(-1, 1)
    lengths = np.square(sums).sum(axis=0) - 2 * given * products + own
    return np.asarray(np.where(lengths > 1e-4, (products - own) / np.sqrt(np.maximum(lengths, 1e-4)), 0))


def _whitened(vectors: Array, given: Array) -> Array:
    """The vectors, with the directions shrunk in which cases of one label differ from each other."""
    counted = given.any(axis=1)
    means = given.T @ vectors / np.maximum(given.sum(axis=0), 1)[:, None]
    within = (vectors - given @ means)[counted]
    spreads, axes = np.linalg.eigh(within.T @ within)
    whitened = (vectors - vectors.mean(axis=0)) @ (axes / np.sqrt(np.maximum(spreads + spreads.mean(), _TINY)))
    return np.asarray(whitened / np.maximum(np.linalg.norm(whitened, axis=1, keepdims=True), _TINY))


def _scaled(scores: Array) -> Array:
    best = scores.max(axis=1, keepdims=True)
    return np.asarray(np.where(best > 1e-6, scores / np.maximum(best, 1e-6), 0).clip(min=-1))


def _word_features(texts: pl.Series, *, with_characters: bool) -> Matrix:
    """TF-IDF of words and pairs of words, and of runs of four characters, which see through endings and typos."""
    hashed = hashed_words(texts)
    words, owner = hashed.hashes, hashed.owners
    parts = [_tf_idf([_runs(words, owner, 1), _runs(words, owner, 2)], len(texts))]
    if with_characters:
        padded = texts.to_frame("text").select(" " + fingerprints.fold(pl.first().str.head(_CHARACTERS)) + " ")
        codes = np.frombuffer("".join(padded.to_series()).encode("utf-32-le"), np.uint32).astype(np.uint64)
        owner = np.repeat(np.arange(len(texts), dtype=np.int32), padded.to_series().str.len_chars().to_numpy())
        parts.append(_tf_idf([_runs(codes, owner, 4)], len(texts)))
    return sparse.hstack(parts, format="csr") * np.float32(len(parts) ** -0.5)


def _runs(items: Array, owner: Array, length: int) -> tuple[Array, Array]:
    """The feature and the text of each run of so many items."""
    number = max(0, len(items) - length + 1)
    hashes = np.zeros(number, np.uint64)
    for shift in range(length):
        hashes = (hashes + items[shift : shift + number]) * ODD
    whole = owner[:number] == owner[length - 1 : length - 1 + number]
    return owner[:number][whole], ((hashes[whole] >> np.uint64(32)) % np.uint64(_FEATURES)).astype(np.int32)


def _tf_idf(runs: list[tuple[Array, Array]], number: int) -> Matrix:
    rows, columns = (np.concatenate(part) for part in zip(*runs, strict=True))
    counts = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(number, _FEATURES))
    rarity = np.log((1 + number) / (1 + np.bincount(counts.indices, minlength=_FEATURES))) + 1
    counts.data = (1 + np.log(counts.data)) * rarity.astype(np.float32)[counts.indices]
    lengths = np.sqrt(np.asarray((counts * counts).sum(axis=1)))
    counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    return counts
