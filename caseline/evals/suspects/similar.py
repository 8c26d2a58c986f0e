"""What similar cases say of each case's label. No case has a say in its own.

Three simple judges each give every label a score, and their scores are added. They err in different ways, so the sum
is better than any of them. Each has a closed form for leaving one case out, so there are no folds and no training.
"""

import threading
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from caseline.core.model.near.tokens import Array
from caseline.evals.suspects.centres import MeaningCentres, WordCentres
from caseline.evals.suspects.influence import Block

_BLOCK = 4000
"""The judges that compare each case with each work on about so many at once, at most."""
_MOST_COMPARED = 20_000
"""With more cases only the labels' centres judge. They take linear time, and get better as cases are added."""


class Judges:
    """The judges of some inputs. Asked again, they work out only what the labels that have changed bear on."""

    def __init__(self, twins: pl.Series, texts: pl.Series, vectors: Array | None, folder: Path) -> None:
        """`folder` keeps what takes long, for each block of inputs that a later process finds unchanged."""
        is_large = len(texts) > _MOST_COMPARED
        places = [] if is_large else _places_by_block(twins)
        self._blocks: list[tuple[Array, Block]] = []
        for number, own in enumerate(places, start=1):
            own_vectors = None if vectors is None else vectors[own]
            block = Block(texts[own], own_vectors, folder / str(number), f"part {number} of {len(places)}")
            self._blocks.append((own, block))
        self._by_words = WordCentres(texts, with_characters=not is_large) if vectors is None or is_large else None
        self._by_meaning = None if vectors is None else MeaningCentres(vectors)
        self._lock = threading.Lock()
        self._labels = np.zeros(0, np.int64)
        self._support = np.zeros((0, 0), np.float32)

    def support(self, labels: Array) -> Array:
        """For each input and label, a score in which the input's best label has 1. `labels` count from 0."""
        with self._lock:
            if not np.array_equal(labels, self._labels):
                self._support, self._labels = self._judge(labels), labels
            return self._support

    def _judge(self, labels: Array) -> Array:
        given = labels[:, None] == np.arange(labels.max() + 1)
        total = np.zeros(given.shape, np.float32)
        for own, block in self._blocks:
            by_ridge, by_spreading = block.votes(given[own]).astype(np.float32)
            total[own] = _scaled(by_ridge) + _scaled(by_spreading)
        if self._by_words:
            total += _scaled(self._by_words.cosines(given))
        if self._by_meaning:
            is_trusted = _scaled(total)[np.arange(len(labels)), labels] > 0.2
            total += _scaled(self._by_meaning.cosines(given & is_trusted[:, None]))
        return _scaled(total)


def _places_by_block(twins: pl.Series) -> list[Array]:
    """An input's block follows from its own key, so one that comes or goes changes no other block."""
    blocks = -(-len(twins) // _BLOCK)
    drawn = np.array([zlib.crc32(twin.encode()) % blocks for twin in twins])
    return [np.flatnonzero(drawn == block) for block in np.unique(drawn)]


def _scaled(scores: Array) -> Array:
    best = scores.max(axis=1, keepdims=True)
    scaled = scores / np.where(best > 1e-6, best, np.inf)
    return np.asarray(np.maximum(scaled, -1, out=scaled))
