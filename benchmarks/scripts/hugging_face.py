"""Read, hash, split and write JSONL with Hugging Face `datasets`. Arguments: CSV file, folder."""

import hashlib
import os
import sys

os.environ |= {"HF_HOME": f"{sys.argv[2]}/cache", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import datasets

rows = datasets.load_dataset("csv", data_files=sys.argv[1], split="train")
rows = rows.map(
    lambda batch: {"id": [hashlib.sha256(text.encode()).hexdigest() for text in batch["text"]]}, batched=True
)
rows = rows.rename_columns({"text": "input", "label": "target"})
first = rows.train_test_split(0.3, seed=7)
rest = first["test"].train_test_split(0.5, seed=7)
for name, part in {"train": first["train"], "val": rest["train"], "test": rest["test"]}.items():
    part.to_json(f"{sys.argv[2]}/{name}.jsonl", force_ascii=False)
