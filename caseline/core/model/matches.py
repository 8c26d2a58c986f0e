"""What a search for inputs that are alike has found."""

from dataclasses import dataclass

import polars as pl

PAIRS = {"a": pl.Int64, "b": pl.Int64, "similarity": pl.Float64}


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
