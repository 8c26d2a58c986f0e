"""Uploads rows as a Phoenix dataset, and writes them out again. Arguments: CSV file, folder."""

import json
import sys
import uuid
from pathlib import Path

from phoenix.client import Client

dataset = Client().datasets.create_dataset(
    name=uuid.uuid4().hex, csv_file_path=sys.argv[1], input_keys=["text"], output_keys=["label"], timeout=600
)
Path(sys.argv[2], "all.jsonl").write_text("".join(json.dumps(example) + "\n" for example in dataset.examples))
