"""Which texts have a similar case, and the groups of those that have none."""

from typing import NamedTuple

import numpy as np

from caseline.core.model.near.tokens import Array
from caseline.datasets.topics import grouping, space
from caseline.datasets.topics.space import Matrix


class Bars(NamedTuple):
    """The similarities from which a case covers a text, and from which texts are one group."""

    covers: float
    groups: float


BY_WORDS, BY_MEANING = Bars(0.52, 0.2), Bars(0.78, 0.65)
_CLEARLY = 0.1


def uncovered(vectors: Matrix, cases: Matrix, traces: Array, bars: Bars) -> list[list[int]]:
    """The places of the texts without a similar case, in groups, the one with most `traces` first.

    A text's neighbours have a say, unless a case is clearly similar. Or the odd wordings of a common, well covered
    question would outnumber a topic that has no case.
    """
    best, near = space.nearest(vectors, cases)[1], space.neighbours(vectors)
    around = (best + near @ best) / (1 + np.asarray(near.sum(axis=1)).ravel())
    lacking = np.flatnonzero(np.maximum(around, best - _CLEARLY) < bars.covers)
    smooth = space.smoothed(vectors, near, vectors)[lacking]
    return [lacking[group].tolist() for group in grouping.groups(smooth, traces[lacking], bars.groups)]
