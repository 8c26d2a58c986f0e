"""Stores rows as an MLflow evaluation dataset, and writes them out again. Arguments: CSV file, folder."""

import csv
import os
import sys
from pathlib import Path

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": f"sqlite:///{sys.argv[2]}/mlflow.db"}

from mlflow.genai.datasets import create_dataset

with Path(sys.argv[1]).open(newline="") as file:
    rows = [{"inputs": {"text": row["text"]}, "expectations": {"label": row["label"]}} for row in csv.DictReader(file)]
dataset = create_dataset("rows", experiment_id="0").merge_records(rows)
dataset.to_df()[["inputs", "expectations"]].to_json(f"{sys.argv[2]}/all.jsonl", orient="records", lines=True)
