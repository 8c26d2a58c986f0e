"""Writes tables that are hard in one way. Arguments: the kind, the file, a number, and for `changed` its original."""

import json
import sys

import numpy as np
import polars as pl

kind, path, number = sys.argv[1], sys.argv[2], int(sys.argv[3])
random = np.random.default_rng(7)
if kind == "chats":  # Of 201 messages, in one small vocabulary, so that any two share most of their words.
    vocabulary = np.array([f"word{n}" for n in range(3000)])

    def chat() -> str:
        said = (" ".join(words) for words in random.choice(vocabulary, (201, 30)))
        return json.dumps([{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)])

    rows = pl.DataFrame({"text": [chat() for _ in range(number)]})
elif kind == "numbers":
    rows = pl.DataFrame({"text": [f"Where is my order number {n}? It has not come to me yet." for n in range(number)]})
else:  # One row in so many gets another label.
    rows = pl.read_csv(sys.argv[4], infer_schema=False)
    rows = rows.with_columns(
        label=pl.when(pl.int_range(pl.len()) % number == 0).then(pl.lit("other")).otherwise("label")
    )
rows.with_columns(label=pl.col("label") if "label" in rows.columns else pl.lit("answer")).write_csv(path)
