"""The search for near-duplicates: inputs whose sets of words are nearly the same. It flags, and never deletes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from caseline.model.near import join, words
from caseline.model.shape import Shape

INCOMPLETE = (
    "So many inputs resemble each other that the search for near-duplicates stopped early, and more may exist. "
    "Raise `near_duplicates` to a similarity such as 0.9, or set it to false."
)


@dataclass(frozen=True)
class Matches:
    """The near-duplicates that a search found. It is not `complete` if it stopped at a limit."""

    nodes: pl.DataFrame
    """Each `twin` key and its `node`. Inputs with the same words share a node."""
    pairs: pl.DataFrame
    """The nodes `a` and `b` that match, and their `similarity`. Each pair is here once."""
    complete: bool

    @property
    def links(self) -> pl.DataFrame:
        """The pairs in both directions, and each node with itself."""
        own = self.nodes.select(a=pl.col("node").unique()).with_columns(b="a", similarity=1.0)
        return pl.concat([own, self.pairs, self.pairs.select(a="b", b="a", similarity="similarity")])


def search(cases: pl.DataFrame, shape: Shape, least: float) -> Matches:
    """Cases need `twin`, `input` and `holdout`. Only dev tells what is a template, so the holdout moves no split."""
    cases = (
        cases.drop_nulls("twin").sort("holdout", maintain_order=True).unique("twin", keep="first", maintain_order=True)
    )
    found, sizes = np.zeros(0, np.uint64), np.zeros(0, np.int64)
    if cases.height:
        found, sizes = words.word_sets(words.texts(cases["input"], shape), ~cases["holdout"].to_numpy())
    sets = join.Sets(found, sizes)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(found)])
    nodes = cases.select(
        "twin", sum=sums[sets.starts + sizes] - sums[sets.starts], size=sizes, own=np.arange(cases.height)
    )
    nodes = nodes.select(
        "twin", "size", node=pl.when(size=0).then("own").otherwise(pl.col("own").min().over("sum", "size"))
    )
    pairs, complete = join.similar_pairs(
        sets, nodes.filter(pl.col("size") > 0)["node"].unique().sort().to_numpy(), least
    )
    return Matches(nodes.drop("size"), pairs, complete)
