"""The two ways in which inputs can be alike, in their words or in their meaning, and the groups that follow."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from caseline.core.model.shape import Shape
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.split import NEAR_DUPLICATES, PARAPHRASES
from caseline.datasets.context import DatasetContext

# numpy and scipy are slow to import, and most commands need neither.
if TYPE_CHECKING:
    from caseline.core.model.near import Matches
    from caseline.datasets.meaning.encoder import Encoder
    from caseline.datasets.meaning.vectors import Vectors

NOUNS = {NEAR_DUPLICATES: "near-duplicates", PARAPHRASES: "paraphrases"}


def encoder(dataset: DatasetContext) -> "Encoder":
    from caseline.datasets.meaning.encoder import Encoder

    assert dataset.settings.embeddings
    return Encoder(dataset.settings.embeddings, dataset.project.root, dataset.project.fingerprints)


def vectors(dataset: DatasetContext, shape: Shape) -> "Vectors":
    from caseline.datasets.meaning.vectors import Vectors

    return Vectors(dataset.folder, encoder(dataset), shape)


def searches(settings: DatasetSettings, names: Sequence[str]) -> list[str]:
    """Those of the names in `group_by` or `holdout_by` that stand for a search which is on."""
    is_on = {NEAR_DUPLICATES: settings.similarity, PARAPHRASES: settings.embeddings}
    return [name for name in names if is_on.get(name)]


def search(
    kind: str, dataset: DatasetContext, settings: DatasetSettings, cases: pl.DataFrame, shape: Shape
) -> "Matches":
    """The cases need `twin`, `input` and `holdout`. `settings` are the dataset's, or those that a tag pinned."""
    from caseline.core.model import near
    from caseline.datasets.meaning import paraphrase_search

    if kind == NEAR_DUPLICATES:
        return near.search(cases, shape, settings.similarity or 1)
    distinct = cases.drop_nulls("twin").unique("twin", keep="first", maintain_order=True)
    return paraphrase_search.matches(dataset, vectors(dataset, shape), distinct, settings.paraphrases)


def incomplete(kind: str) -> str:
    """What to say of a search that stopped at its limit."""
    from caseline.core.model import near
    from caseline.datasets.meaning import paraphrases

    return near.INCOMPLETE if kind == NEAR_DUPLICATES else paraphrases.INCOMPLETE


def linked(keys: Sequence[pl.Series]) -> pl.Series:
    """A group for each case. Cases that share any one of the keys share a group."""
    places = pl.int_range(len(keys[0]), eager=True)
    keys = [key for key in keys if key.drop_nulls().n_unique() < key.count()]
    if not keys:
        return places.alias("group")
    links = [
        pl.DataFrame({"key": key, "a": places}).drop_nulls().select("a", b=pl.col("a").min().over("key"))
        for key in keys
    ]
    return components(len(places), links)


def components(size: int, links: Sequence[pl.DataFrame]) -> pl.Series:
    """The connected component of each of `size` nodes. Each frame has edges from `a` to `b`."""
    from scipy.sparse import coo_array, csgraph

    edges = pl.concat(frame.select("a", "b", weight=1.0) for frame in links)
    graph = coo_array((edges["weight"].to_numpy(), (edges["a"].to_numpy(), edges["b"].to_numpy())), shape=(size, size))
    return pl.Series("group", csgraph.connected_components(graph, directed=False)[1])
