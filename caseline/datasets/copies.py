"""Which inputs are copies of each other: twins, near-duplicates, and rows that a load took for a variant."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import polars as pl

from caseline.datasets import likeness

if TYPE_CHECKING:
    from caseline.core.model.near import Matches

ALWAYS_PLACED = 10
"""A cluster of up to so many inputs is never taken for a template."""
_LARGE, _MOST_IN_LARGE = 0.3, 0.7
"""Clusters above the first share are templates if together they pass the second, which is what train can take."""
_PAIRS = {"a": pl.Int64, "b": pl.Int64}


@dataclass(frozen=True)
class Copies:
    """The inputs that match another, by their twin keys. Any other input is a copy of its twins only."""

    nodes: pl.DataFrame
    """Each `twin` and its `node`. The inputs of a node all match each other."""
    pairs: pl.DataFrame
    """The nodes `a` and `b` that match."""
    chained: int = 0
    """How many inputs are left out because their cluster is too large to place."""

    @classmethod
    def none(cls) -> Self:
        return cls(pl.DataFrame(schema={"twin": pl.String, "node": pl.Int64}), pl.DataFrame(schema=_PAIRS))

    @classmethod
    def of(cls, matches: "Matches") -> Self:
        pairs = matches.pairs.select("a", "b").cast(pl.Int64)
        paired = pl.concat([pairs["a"], pairs["b"]]).implode()
        nodes = matches.nodes.select("twin", pl.col("node").cast(pl.Int64))
        return cls(nodes.filter(pl.col("node").is_duplicated() | pl.col("node").is_in(paired)), pairs)

    def joined(self, links: pl.DataFrame) -> Self:
        """These copies, and also each `twin` in `links` with its `other`."""
        if links.is_empty():
            return self
        named = pl.concat([links["twin"], links["other"]]).unique().sort().to_frame("twin")
        new = named.join(self.nodes, on="twin", how="anti", maintain_order="left")
        first = self.nodes.select(pl.col("node").max().fill_null(-1)).item() + 1
        nodes = pl.concat([self.nodes, new.with_columns(node=pl.int_range(pl.len()) + first)])
        ends = links.join(nodes, on="twin").join(nodes, left_on="other", right_on="twin")
        return replace(self, nodes=nodes, pairs=pl.concat([self.pairs, ends.select(a="node", b="node_right")]))

    def around(self, twins: pl.Series) -> pl.Series:
        """These inputs, and every input that matches one of them."""
        own = self.nodes.filter(among("twin", twins))["node"]
        reached = [own, self.pairs.filter(among("a", own))["b"], self.pairs.filter(among("b", own))["a"]]
        return pl.concat([twins.drop_nulls(), self.nodes.filter(among("node", pl.concat(reached)))["twin"]])

    def clusters(self, twins: pl.Series) -> pl.Series:
        """A number for each input, shared by those that a chain of these inputs joins. Null if it matches none."""
        nodes = twins.to_frame("twin").join(self.nodes, on="twin", how="left", maintain_order="left")["node"]
        pairs = self.pairs.filter(among("a", nodes), among("b", nodes))
        if pairs.is_empty():
            return nodes
        size = self.nodes.select(pl.col("node").max()).item() + 1
        return likeness.components(size, [pairs]).gather(nodes)

    def without_clusters_over(self, most: int, twins: pl.Series) -> Self:
        """Leaves out the clusters that hold more than `most` of these inputs."""
        return self._without(twins.filter(self._sizes(twins) > most))

    def placeable(self, twins: pl.Series) -> Self:
        """Leaves out the clusters that make up most of these inputs, as when all follow a few templates."""
        if self.nodes.height <= max(ALWAYS_PLACED, _MOST_IN_LARGE * len(twins)):
            return self
        large = twins.filter(self._sizes(twins) > max(ALWAYS_PLACED, _LARGE * len(twins)))
        return self._without(large) if len(large) > _MOST_IN_LARGE * len(twins) else self

    def _sizes(self, twins: pl.Series) -> pl.Series:
        size = pl.when(pl.col("cluster").is_not_null()).then(pl.len().over("cluster")).otherwise(1)
        return self.clusters(twins).to_frame("cluster").select(size).to_series()

    def _without(self, twins: pl.Series) -> Self:
        if twins.is_empty():
            return self
        gone = self.nodes.filter(among("twin", twins))["node"]
        pairs = self.pairs.filter(~among("a", gone), ~among("b", gone))
        return type(self)(self.nodes.filter(~among("node", gone)), pairs, self.chained + len(twins))


def among(column: str, values: pl.Series) -> pl.Expr:
    """Whether a column has one of the values. A null is never one of them."""
    return pl.col(column).is_in(values.drop_nulls().implode()).fill_null(False)
