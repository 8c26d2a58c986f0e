"""Gives generated ids to rows, so that a reloaded row finds its case again."""

from collections.abc import Sequence

import polars as pl

from caseline.core.model.fingerprints import STEM_LENGTH

GENERATED = pl.col("id").str.contains(rf"^c[0-9a-f]{{{STEM_LENGTH - 1}}}(-\d+)?$")


def match(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Fill `id` where a row is one of the source's known cases: by whole row first, then by input and order.

    A case whose input was corrected is known by the input that its source last gave.
    Of repeats, one that is `removed` is taken last and one that is `edited` first, in case the file has lost some.
    """
    if known.is_empty():
        return rows
    known = known.with_columns(
        stem=pl.coalesce(pl.when(GENERATED).then("stem"), pl.col("id").str.head(STEM_LENGTH)),
        file=pl.col("source").str.json_path_match("$.file"),
        row=pl.col("source").str.json_path_match("$.row").cast(pl.Int64, strict=False),
    ).sort("file", "row", "seq")
    by_worth = known.sort("removed", ~pl.col("edited"), maintain_order=True)
    passes = [(by_worth, ["stem", "digest", "file"]), (by_worth, ["stem", "digest"]), (known, ["stem"])]
    for cases, keys in passes:
        if rows["id"].has_nulls():
            rows = pair(rows, cases.join(rows.select("id"), on="id", how="anti", maintain_order="left"), keys)
    return rows


def allot(rows: pl.DataFrame, taken: pl.Series) -> pl.DataFrame:
    """Fill each remaining `id` with the row's stem, or with the lowest counter that is free."""
    taken = pl.concat([taken, rows["id"].drop_nulls()])
    waiting = rows.select("id", "stem", "digest").with_row_index().filter(pl.col("id").is_null())
    contested = waiting.filter(
        pl.col("stem").is_duplicated() | pl.col("stem").is_in(taken.str.head(STEM_LENGTH).implode())
    )
    ids = rows["id"].fill_null(rows["stem"])
    if contested.is_empty():
        return rows.with_columns(id=ids)
    claims = pl.concat([contested["stem"], taken.str.head(STEM_LENGTH)]).to_frame("stem")
    free = (
        claims.join(contested, on="stem", how="semi")
        .with_columns(number=_occurrence(["stem"]) + 1)
        .sort("number")
        .select("stem", id=pl.when(number=1).then("stem").otherwise(pl.format("{}-{}", "stem", "number")))
        .filter(~pl.col("id").is_in(taken.implode()))
    )
    # Repeats are numbered by content, so that the order of the file's rows does not matter.
    filled = pair(contested.sort("digest", "index"), free, ["stem"])
    return rows.with_columns(id=ids.scatter(filled["index"], filled["id"]))


def pair(rows: pl.DataFrame, candidates: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Give the nth row without an id the nth candidate's id that has the same keys."""
    waiting = rows.select("id", *keys).with_row_index("place").filter(pl.col("id").is_null()).drop("id")
    paired = waiting.with_columns(nth=_occurrence(keys)).join(
        candidates.select("id", *keys, nth=_occurrence(keys)), on=[*keys, "nth"]
    )
    return rows.with_columns(id=rows["id"].clone().scatter(paired["place"], paired["id"]))


def _occurrence(keys: Sequence[str]) -> pl.Expr:
    return pl.int_range(pl.len()).over(keys)
