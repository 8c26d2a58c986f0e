"""The search for near-duplicates: inputs whose sets of words are nearly the same. It flags, and never deletes."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from caseline.core.model.matches import PAIRS, Matches
from caseline.core.model.near import join, words
from caseline.core.model.near.growing import Searched
from caseline.core.model.near.sets import Sets
from caseline.core.model.near.templates import Templates, least_inputs
from caseline.core.model.near.tokens import Array
from caseline.core.model.shape import Shape

__all__ = ["INCOMPLETE", "Matches", "search", "search_distinct"]

INCOMPLETE = (
    "So many inputs resemble each other that the search for near-duplicates stopped early, and more may exist. "
    "Raise `near_duplicates` to a similarity such as 0.9, or set it to false."
)
_IN_DEV = ~pl.col("holdout")
_CROWDED = 100
"""From so many candidates for each input, it pays to look for families first."""


def search(cases: pl.DataFrame, shape: Shape, least: float, sample: pl.Expr = _IN_DEV) -> Matches:
    """Cases need `twin` and `input`. Templates are looked for in those that `sample` marks."""
    cases = cases.select("twin", "input", is_outside=~sample).drop_nulls("twin")
    if cases["twin"].n_unique() < cases.height:
        cases = cases.sort("is_outside", maintain_order=True).unique("twin", keep="first", maintain_order=True)
    return search_distinct(cases.select("twin", is_sampled=~pl.col("is_outside")), [cases["input"]], shape, least)[0]


def search_distinct(
    inputs: pl.DataFrame, content: Iterable[pl.Series], shape: Shape, least: float
) -> tuple[Matches, Searched | None]:
    """Each input has a `twin` of its own, and `is_sampled`. Also returns what lets the search grow, if it can."""
    if inputs.is_empty():
        return Matches(inputs.select("twin", node=pl.lit(0, pl.Int64)), pl.DataFrame(schema=PAIRS), complete=True), None
    sample = inputs["is_sampled"].to_numpy()
    hashes, chunks = words.chunks(content, shape, sample)
    templates = Templates.of(chunks, least_inputs(int(sample.sum())))
    sets = Sets(*words.as_sets(hashes, chunks, templates))
    nodes = inputs.select("twin", node=join.nodes(pl.DataFrame({"sum": sets.sums, "size": sets.sizes})))
    distinct = np.flatnonzero((sets.sizes > 0) & (nodes["node"].to_numpy() == np.arange(nodes.height)))
    bands = join.index(sets, distinct, least)
    crowding = sum(band.later.sum() for band in bands) / max(1, len(distinct))
    if crowding > _CROWDED:
        return _by_families(nodes, sets, distinct, least, bands), None
    matches = Matches(nodes, *join.similar_pairs(sets, bands, least))
    can_grow = matches.complete and crowding <= _CROWDED / 2
    return matches, Searched.of(sets, sample, templates, room=len(distinct) // 10) if can_grow else None


def _by_families(nodes: pl.DataFrame, sets: Sets, distinct: Array, least: float, bands: list[join.Band]) -> Matches:
    """Inputs that differ only in a number or a name would give pairs by the square. One of each family is searched.

    A family whose members match each other becomes one node. Of any other, each member gets its head's matches.
    """
    families = sets.families(distinct)
    heads = families["head"].unique().sort().to_numpy()
    if len(heads) == len(distinct):
        return Matches(nodes, *join.similar_pairs(sets, bands, least))
    pairs, complete = join.similar_pairs(sets, join.index(sets, heads, least), least)
    is_one = (pl.col("within") >= least - join.SLACK) & pl.col("head").is_duplicated()
    families = families.with_columns(is_one=is_one, merged=pl.when(is_one).then("head").otherwise("node"))
    members = families.select("head", "merged").unique()
    sizes = np.bincount(members["head"].to_numpy())
    within_limit = np.cumsum(sizes[pairs["a"].to_numpy()] * sizes[pairs["b"].to_numpy()]) <= join.MOST_PAIRS
    pairs = pairs.filter(within_limit)
    for end in ("a", "b"):
        pairs = (
            pairs.join(members, left_on=end, right_on="head").with_columns(pl.col("merged").alias(end)).drop("merged")
        )
    nodes = nodes.join(families, on="node", how="left", maintain_order="left")
    merged = nodes.filter("is_one").select("twin", "within", node="merged", same="node")
    nodes = nodes.select("twin", node=pl.coalesce("merged", "node"))
    return Matches(nodes, pairs, complete and bool(within_limit.all()), merged)
