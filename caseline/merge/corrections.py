"""A row that nearly matches one removed in the same load is its correction, and keeps its side."""

import polars as pl

from caseline.model import fingerprints
from caseline.model.shape import Shape

_SHORT = (8, 120)
"""The lengths of text in which one changed word is too much for the search by words."""


def keep_sides(added: pl.DataFrame, removed: pl.DataFrame, shape: Shape, least: float) -> pl.DataFrame:
    """Fill `holdout` where an added case has a match, with the holdout if it has one on each side."""
    matches = pl.concat([_by_words(added, removed, shape, least), _by_one_slip(added, removed, shape)])
    found = added.join(matches.group_by("twin").agg(pl.col("side").any()), on="twin", how="left", maintain_order="left")
    return found.with_columns(holdout=pl.coalesce("holdout", "side")).drop("side")


def _by_words(added: pl.DataFrame, removed: pl.DataFrame, shape: Shape, least: float) -> pl.DataFrame:
    from caseline.model import near  # numpy is slow to import, and most merges need none.

    both = pl.concat(frame.select("twin", "input", holdout=False) for frame in (added, removed))
    matches = near.search(both, shape, least)
    return (
        removed.select("twin", side="holdout")
        .join(matches.nodes, on="twin")
        .group_by("node")
        .agg(pl.col("side").any())
        .join(matches.links, left_on="node", right_on="a")
        .join(matches.nodes, left_on="b", right_on="node")
        .select("twin", "side")
    )


def _by_one_slip(added: pl.DataFrame, removed: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Two texts that differ by one character, or by a swap of two, are equal once each has lost at most one."""
    new, old = _short_texts(added, shape), _short_texts(removed, shape)
    found = [new.clear().select("twin", side="holdout")]
    longest = max(frame.select(pl.col("text").str.len_chars().max()).item() or 0 for frame in (new, old))
    for place in range(longest if new.height and old.height else 0):
        before = pl.concat([old, _without(old, place)]).group_by("text").agg(side=pl.col("holdout").any())
        after = pl.concat([new, _without(new, place), _without(new, place + 1)])
        found.append(after.join(before, on="text").select("twin", "side"))
    return pl.concat(found)


def _short_texts(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    from caseline.model.near.words import texts  # As above.

    cases = cases.select("twin", "holdout", text=fingerprints.fold(pl.lit(texts(cases["input"], shape))))
    return cases.filter(pl.col("text").str.len_chars().is_between(*_SHORT))


def _without(cases: pl.DataFrame, place: int) -> pl.DataFrame:
    """Each text less one character. Another digit makes another question, so digits stay."""
    text = pl.col("text")
    cases = cases.filter(text.str.slice(place, 1).str.contains(r"\D"))
    return cases.with_columns(text.str.head(place) + text.str.slice(place + 1))
