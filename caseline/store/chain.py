"""The hash of each version, chained to the one before.

It covers what a version changed, through the digest of the case's content, and nothing that an erasure takes away.
Author and time are left out, so that the same changes give the same hashes wherever they are made.
"""

from hashlib import sha256

import polars as pl

START = sha256(b"").hexdigest()
"""The hash of version 0, which has no cases."""
COLUMNS = ("version", "change", "holdout", "digest", "id")


def following(previous: str, versions: pl.DataFrame) -> pl.Series:
    """The hashes of rows that each make a version, in order, after the version whose hash is `previous`."""
    side = pl.when("holdout").then(pl.lit("holdout")).otherwise(pl.lit("dev"))
    line = pl.concat_str(pl.lit(""), "version", "change", side, pl.col("digest").fill_null(""), "id", separator=" ")
    hashes = []
    for text in versions.select(line).to_series().to_list():
        previous = sha256((previous + text).encode()).hexdigest()
        hashes.append(previous)
    return pl.Series("hash", hashes, pl.String)
