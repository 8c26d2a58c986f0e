"""Makes every 20th row a near-copy of the one before. Arguments: CSV in, CSV out, words of template to add."""

import sys

import polars as pl

template = " ".join(f"rule{number}" for number in range(int(sys.argv[3])))
text = pl.col("text")
if template:  # Keep the file's size, with a short question after the template.
    text = text.str.extract(r"^((?:\S+ ){20})")
copied = pl.when(pl.int_range(pl.len()) % 20 == 19).then(text.shift(1) + " thanks").otherwise(text)
pl.read_csv(sys.argv[1]).with_columns(text=(template + " " + copied).str.strip_chars()).write_csv(sys.argv[2])
