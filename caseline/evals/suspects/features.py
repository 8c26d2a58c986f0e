"""The words of texts as sparse vectors of length 1."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from caseline.core.model import fingerprints
from caseline.core.model.near.tokens import ODD, Array, hashed_words

_FEATURES = 2**18
_CHARACTERS = 1000

Matrix = Any
"""A sparse array of scipy."""


def of_words(texts: pl.Series, *, with_characters: bool) -> Matrix:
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
