"""Chooses the texts that add most to some cases.

Taking the farthest text each time takes junk, which is far from everything. So a text's novelty counts only as far as
other traffic vouches for it: by using its words, or by repeating it.
"""

from typing import NamedTuple

import numpy as np

from caseline.core.model.near.tokens import Array
from caseline.datasets.topics import space
from caseline.datasets.topics.space import Matrix

_NOVELTY_POWER, _CENTRE_POWER = 5, 0.75
_USUAL_SHARE, _LEAST_USUAL = 0.1, 0.3
"""Only the texts with the least similar neighbours lose by it: this share of them, and all below this similarity."""
_ENOUGH_WORDS, _ENOUGH_REPEATS = 4, 20


class Chosen(NamedTuple):
    """The places of the chosen texts, best first, and how many traces each stands for."""

    places: list[int]
    traces: list[int]


def choose(number: int, words: Matrix, vectors: Matrix, cases: Matrix, traces: Array, alike: float) -> Chosen:
    """`vectors` and `cases` are by words or by meaning. `traces` counts each text, and `alike` is a similarity."""
    near = space.neighbours(vectors)
    trust = _trust(words, near if vectors is words else space.neighbours(words), traces)
    if vectors is not words:  # A model tells well which texts are at the heart of a topic.
        trust *= _support(near) ** _CENTRE_POWER + 0.01
    smooth = space.smoothed(vectors, near, vectors)
    likeness = np.zeros(len(traces), np.float32)
    if cases.shape[0]:
        close = cases[np.unique(space.nearest(vectors, cases)[0])]
        likeness = space.nearest(smooth, space.smoothed(close, space.neighbours(close, vectors), vectors))[1]
    places: list[int] = []
    for _ in range(min(number, len(traces))):
        gain = trust * (1.01 - likeness.clip(0, 1)) ** _NOVELTY_POWER
        gain[places] = -1
        places.append(int(gain.argmax()))
        likeness = np.maximum(likeness, space.similarities(smooth, smooth[[places[-1]]])[:, 0])
    owners, similarity = space.nearest(vectors, vectors[places])
    owners[places], similarity[places] = np.arange(len(places)), 1
    counted = np.bincount(owners, traces * (similarity >= alike), len(places))
    return Chosen(places, [max(1, round(count)) for count in counted])


def _trust(words: Matrix, near: Matrix, traces: Array) -> Array:
    """How surely each text is a real request. Words judge that, as a model finds all gibberish alike."""
    support = _support(near)
    usual = max(float(np.quantile(support, _USUAL_SHARE)), _LEAST_USUAL)
    vouched = np.maximum(support / usual, (traces - traces.min()) / _ENOUGH_REPEATS).clip(0.01, 1)
    substance = (np.diff(words.indptr) / _ENOUGH_WORDS).clip(0.1, 1) ** 2
    # Among equals, the commoner question goes first.
    return np.asarray(vouched * substance * (1 + 0.001 * np.log(traces)))


def _support(near: Matrix) -> Array:
    """Each text's mean similarity with its neighbours."""
    return np.asarray(np.ravel(near.sum(axis=1)) / np.diff(near.indptr))
