"""Finds near-duplicates approximately, with rensa's MinHash and LSH, and verifies them. Argument: CSV file."""

import re
import sys

import polars as pl
from rensa import RMinHash, RMinHashLSH

texts = pl.read_csv(sys.argv[1])["text"].to_list()


def words(number: int) -> set[str]:
    return set(re.findall(r"\w+", texts[number].casefold()))


index, pairs = RMinHashLSH(threshold=0.8, num_perm=128, num_bands=16), 0
for number in range(len(texts)):
    own, sketch = words(number), RMinHash(num_perm=128, seed=7)
    sketch.update(list(own))
    pairs += sum(len(own & other) >= 0.8 * len(own | other) for other in map(words, index.query(sketch)))
    index.insert(number, sketch)
print(pairs)
