"""The least that a script could do: read, hash, write Delta, split, write JSONL. Arguments: CSV file, folder."""

import hashlib
import sys

import polars as pl
from deltalake import write_deltalake

rows = pl.read_csv(sys.argv[1], infer_schema=False)
rows = rows.with_columns(id=pl.Series([hashlib.sha256(text.encode()).hexdigest() for text in rows["text"]]))
write_deltalake(f"{sys.argv[2]}/delta", rows)
rows = rows.sort("id").select("id", input="text", target="label")
cuts = [0, rows.height * 70 // 100, rows.height * 85 // 100, rows.height]
for name, start, end in zip(("train", "val", "test"), cuts, cuts[1:], strict=False):
    rows[start:end].write_ndjson(f"{sys.argv[2]}/{name}.jsonl")
