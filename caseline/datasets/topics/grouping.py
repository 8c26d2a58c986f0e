"""Puts texts that are alike into groups."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from caseline.core.model.near.tokens import Array
from caseline.datasets.topics import space
from caseline.datasets.topics.space import Matrix

_MOST_CLUSTERED = 4000
"""Clustering compares each text with each. Any further text joins the group of the nearest among so many."""


def groups(vectors: Matrix, weights: Array, alike: float) -> list[list[int]]:
    """The places of each group's texts, the most typical first. The heaviest group comes first.

    Two groups join while their texts are on average at least so `alike`.
    """
    size = vectors.shape[0]
    if size < 2:
        return [[0]] * size
    sample = np.unique(np.linspace(0, size - 1, min(size, _MOST_CLUSTERED)).astype(int))
    distances = (1 - space.similarities(vectors[sample], vectors[sample])).clip(0)
    clustering = AgglomerativeClustering(None, metric="precomputed", linkage="average", distance_threshold=1 - alike)
    labels = clustering.fit_predict(distances)
    if len(sample) < size:
        places, similarity = space.nearest(vectors, vectors[sample])
        labels = np.where(similarity >= alike, labels[places], size + np.arange(size))
    members: dict[int, list[int]] = {}
    for place, label in enumerate(labels):
        members.setdefault(int(label), []).append(place)
    ordered = [_typical_first(vectors, own) for own in members.values()]
    return sorted(ordered, key=lambda own: -weights[own].sum())


def _typical_first(vectors: Matrix, places: list[int]) -> list[int]:
    if len(places) < 3:
        return places
    centre = np.asarray(vectors[places].mean(axis=0)).reshape(1, -1)
    closeness = space.similarities(vectors[places], centre)[:, 0]
    return [places[at] for at in np.argsort(-closeness, kind="stable")]
