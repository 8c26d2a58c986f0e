"""The search for near-duplicates: inputs whose sets of words are nearly the same. It flags, and never deletes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from caseline.core.model.near import join, words
from caseline.core.model.near.sets import Sets
from caseline.core.model.near.tokens import Array
from caseline.core.model.shape import Shape

INCOMPLETE = (
    "So many inputs resemble each other that the search for near-duplicates stopped early, and more may exist. "
    "Raise `near_duplicates` to a similarity such as 0.9, or set it to false."
)
_IN_DEV = ~pl.col("holdout")
_CROWDED = 100
"""From so many candidates for each input, it pays to look for families first."""


@dataclass(frozen=True)
class Matches:
    """The near-duplicates that a search found. It is not `complete` if it stopped at a limit."""

    nodes: pl.DataFrame
    """Each `twin` key and its `node`. The inputs of a node all match each other, and any other input alike."""
    pairs: pl.DataFrame
    """The nodes `a` and `b` that match, and their `similarity`. Each pair is here once."""
    complete: bool
    families: pl.DataFrame | None = None
    """The inputs of a node have the same words, except these: their `twin`, `node`, the similarity `within` it, and
    `same`, which those with the same words share."""

    @property
    def links(self) -> pl.DataFrame:
        """The pairs in both directions, and each node with itself."""
        own = self.nodes.select(a=pl.col("node").unique()).with_columns(b="a", similarity=1.0)
        if self.families is not None:
            own = own.update(self.families.select(a="node", similarity="within").unique("a"), on="a")
        return pl.concat([own, self.pairs, self.pairs.select(a="b", b="a", similarity="similarity")])

    def as_frame(self) -> pl.DataFrame:
        """The three frames in one, for a file."""
        return pl.concat([self.nodes, self.pairs, *([] if self.families is None else [self.families])], how="diagonal")

    @classmethod
    def from_frame(cls, rows: pl.DataFrame, *, complete: bool) -> "Matches":
        pairs, rows = rows.drop_nulls("a").select(list(join.PAIRS)), rows.drop_nulls("twin")
        if "same" not in rows.columns:
            return cls(rows.select("twin", "node"), pairs, complete)
        families = rows.drop_nulls("same").select("twin", "within", "node", "same")
        return cls(rows.filter(pl.col("same").is_null()).select("twin", "node"), pairs, complete, families)


def search(cases: pl.DataFrame, shape: Shape, least: float, sample: pl.Expr = _IN_DEV) -> Matches:
    """Cases need `twin` and `input`. Templates are looked for in those that `sample` marks."""
    cases = cases.select("twin", "input", is_outside=~sample).drop_nulls("twin")
    if cases["twin"].n_unique() < cases.height:
        cases = cases.sort("is_outside", maintain_order=True).unique("twin", keep="first", maintain_order=True)
    if cases.is_empty():
        return Matches(cases.select("twin", node=pl.lit(0, pl.Int64)), pl.DataFrame(schema=join.PAIRS), complete=True)
    sets = Sets(*words.word_sets(cases["input"], shape, ~cases["is_outside"].to_numpy()))
    nodes = cases.select("twin", sum=sets.sums, size=sets.sizes, own=np.arange(cases.height))
    nodes = nodes.with_columns(node=pl.when(size=0).then("own").otherwise(pl.col("own").min().over("sum", "size")))
    distinct = nodes.filter(pl.col("size") > 0, pl.col("node") == pl.col("own"))["node"].to_numpy()
    nodes, bands = nodes.select("twin", "node"), join.index(sets, distinct, least)
    if sum(band.later.sum() for band in bands) > _CROWDED * len(distinct):
        return _by_families(nodes, sets, distinct, least, bands)
    return Matches(nodes, *join.similar_pairs(sets, bands, least))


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
