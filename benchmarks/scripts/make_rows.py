"""Writes seeded rows of about 500 bytes. Arguments: the CSV file and the number of rows."""

import sys

import numpy as np
import polars as pl

random = np.random.default_rng(7)
letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
vocabulary = pl.Series(["".join(random.choice(letters, random.integers(3, 10))) for _ in range(30_000)])
frequency = 1 / np.arange(10, len(vocabulary) + 10)

with open(sys.argv[1], "wb") as file:  # noqa: PTH123
    for start in range(0, int(sys.argv[2]), 100_000):
        rows = min(100_000, int(sys.argv[2]) - start)
        words = vocabulary[random.choice(len(vocabulary), rows * 69, p=frequency / frequency.sum())]
        text = words.reshape((rows, 69)).arr.join(" ")
        label = pl.Series(random.integers(0, 20, rows)).cast(pl.String)
        frame = pl.DataFrame({"text": text + ", please.", "label": "intent_" + label, "lang": "en"})
        frame.write_csv(file, include_header=not start)
