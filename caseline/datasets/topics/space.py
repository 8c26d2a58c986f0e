"""Texts as vectors of length 1, by their words or by their meaning, and the search for the nearest."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from caseline.core.model.near.tokens import UNSPACED, Array

Matrix = Any
"""A numpy array, or a sparse one of scipy, with a row for each text."""

_WORD = regex.compile(rf"([{UNSPACED}]+)|((?:(?![{UNSPACED}])[\p{{L}}\p{{M}}])+)|\d+")
_STEM = 5
"""Words that begin with the same so many letters are one, which serves most languages for a stemmer."""
_NEIGHBOURS = 8
_CELLS_AT_ONCE = 4_000_000


def words_in(text: str) -> list[str]:
    """All numbers are one word. In a script without spaces, each pair of characters is one."""
    words = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        words += [unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1))] if unspaced else [word or "0"]
    return words


def without_plain_words(text: str) -> str:
    """The text without English words such as `the`, unless it has no others."""
    return " ".join(word for word in words_in(text) if word not in ENGLISH_STOP_WORDS) or text


def by_words(texts: Sequence[str]) -> Matrix:
    """TF-IDF. A text without a word has only zeros."""
    stems = [[word[:_STEM] for word in words_in(text)] for text in texts]
    if not any(stems):
        return sparse.csr_matrix((len(texts), 1), dtype=np.float32)
    return TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32).fit_transform(stems)


def similarities(rows: Matrix, others: Matrix) -> Array:
    """The cosine of each row with each of the others."""
    return np.asarray(safe_sparse_dot(rows, others.T, dense_output=True))


def nearest(rows: Matrix, others: Matrix) -> tuple[Array, Array]:
    """For each row, the place of the most similar of the others, and that similarity. It is 0 if there are none."""
    places, best = np.zeros(rows.shape[0], np.int64), np.zeros(rows.shape[0], np.float32)
    for part, block in _blocks(rows, others):
        places[part], best[part] = block.argmax(axis=1), block.max(axis=1)
    return places, best


def neighbours(rows: Matrix, others: Matrix | None = None) -> Matrix:
    """Each row's similarities with the few nearest of the others, or else of the other rows, as a sparse matrix."""
    among = rows if others is None else others
    shape, number = (rows.shape[0], among.shape[0]), min(_NEIGHBOURS, among.shape[0])
    places, values = np.zeros((shape[0], number), np.int64), np.zeros((shape[0], number), np.float32)
    for part, block in _blocks(rows, among):
        if others is None:
            np.fill_diagonal(block[:, part], 0)
        places[part] = np.argpartition(-block, number - 1, axis=1)[:, :number]
        values[part] = np.take_along_axis(block, places[part], axis=1).clip(0)
    return sparse.csr_matrix((values.ravel(), places.ravel(), np.arange(shape[0] + 1) * number), shape=shape)


def smoothed(rows: Matrix, near: Matrix, others: Matrix) -> Matrix:
    """Each row drawn towards its `neighbours`. Two wordings of one question share few words, but many neighbours."""
    return normalize(rows + near @ others)


def telling_words(groups: Sequence[Sequence[str]], background: Sequence[str], most: int = 5) -> list[list[str]]:
    """For each group of texts, the words that many of them have and few of the background's."""
    common = Counter(word for text in background for word in set(words_in(text)))
    told = []
    for texts in groups:
        own = Counter(word for text in texts for word in dict.fromkeys(words_in(text)) if word != "0")
        weights = {
            word: count * np.log(1 + len(background) / max(1, common[word]))
            for word, count in own.items()
            if count > 1 or len(texts) < 3
        }
        plain = {word for word in weights if word in ENGLISH_STOP_WORDS or (len(word) < 3 and word.isascii())}
        ranked = sorted(weights.keys() - plain or weights or own, key=lambda word: (-weights.get(word, 0), word))
        told.append(ranked[:most])
    return told


def _blocks(rows: Matrix, others: Matrix) -> Iterator[tuple[slice, Array]]:
    """The similarities, for so many rows at a time that memory stays small."""
    if not others.shape[0]:
        return
    size = max(1, _CELLS_AT_ONCE // others.shape[0])
    columns = others.T.tocsr() if sparse.issparse(others) else others.T
    for start in range(0, rows.shape[0], size):
        part = slice(start, start + size)
        yield part, np.asarray(safe_sparse_dot(rows[part], columns, dense_output=True))
