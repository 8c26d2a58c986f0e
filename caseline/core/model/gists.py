"""What an input says, without what a correction is most likely to touch: letter case, spaces and punctuation."""

import polars as pl

from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape

_PUNCTUATION = r"""[\s\p{Cf}.,;:!?'"`\p{Pi}\p{Pf}¿¡。、।]"""
"""Operators and brackets are not among these, since `2 + 3` and `2 - 3` are two questions."""
DIGITS = r"\d+"
GIST = pl.col("gist")


def of(inputs: pl.Series, shape: Shape) -> pl.DataFrame:
    """Each input's folded `text`, its `gist`, and the `numbers` in it."""
    from caseline.core.model.near.words import texts  # numpy is slow to import, and most loads need none.

    text = pl.col("text")
    return (
        texts(inputs, shape)
        .fill_null("")
        .to_frame("text")
        .select(fingerprints.fold(text))
        .with_columns(
            gist=text.str.replace_all(_PUNCTUATION, ""),
            numbers=text.str.extract_all(r"\d+(?:[.,]\d+)*").list.join(" "),
        )
    )
