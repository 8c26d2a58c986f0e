"""The suspects beside cleanlab's, on Banking77's test set with 5% of its labels flipped."""

import json
import os
import statistics
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks import projects
from benchmarks.flips import flipped
from benchmarks.measure import Bench, run, verdict
from caseline.datasets.meaning.encoder import Encoder
from caseline.store.files import Fingerprints

_SEEDS = range(5)


def measure(bench: Bench) -> None:
    path = Path(os.environ.get("BANKING77", projects.BANKING77)) / "test.csv"
    if not path.exists():
        print(f"Suspects: not measured, as there is no {path}. Name Banking77's folder in BANKING77.")
        return
    rows = pl.read_csv(path)
    vectors = Encoder(projects.MODEL, bench.folder, Fingerprints(None)).encode(rows["text"].to_list())
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(rows["text"])
    for name, model, features, target in (("words", None, words, 0.84), ("MiniLM", projects.MODEL, vectors, 0.94)):
        source = {"upload": "flipped.csv", "columns": {"id": "id", "text": "input", "category": "output"}}
        project = projects.fresh(bench, "p", {"d": {"sources": [source], "exports": [], "embeddings": model}})
        for kind, neighbours in (("any label", None), ("the neighbouring label", _neighbours(rows, vectors))):
            tables = [flipped(rows, seed, neighbours) for seed in _SEEDS]
            ours = [_share(table, _by_caseline(project, table)) for table in tables]
            theirs = [_share(table, _by_cleanlab(features, table)) for table in tables]
            is_met = statistics.mean(ours) >= max(statistics.mean(theirs), 0 if neighbours else target)
            goal = "" if neighbours else f" (target {target} and cleanlab's: {verdict(is_met)})"
            print(f"Suspects by {name}, flips to {kind}: {_spread(ours)}; cleanlab {_spread(theirs)}{goal}", flush=True)


def _by_caseline(project: Path, table: pl.DataFrame) -> list[str]:
    table.drop("truth").write_csv(project / "flipped.csv")
    run(projects.command(project, "run"))
    command = [str(part) for part in projects.command(project, "suspects", "d", "--json")]
    return [json.loads(line)["id"] for line in subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()]


def _by_cleanlab(features: Any, table: pl.DataFrame) -> list[str]:
    """Its self-confidence, from a logistic regression in five folds."""
    labels = np.unique(table["category"].to_numpy(), return_inverse=True)[1]
    chances = cross_val_predict(LogisticRegression(C=10, max_iter=300), features, labels, cv=5, method="predict_proba")
    return table["id"][np.argsort(get_label_quality_scores(labels, chances))].to_list()


def _neighbours(rows: pl.DataFrame, vectors: Any) -> dict[str, str]:
    """For each label, the other one whose mean embedding is nearest."""
    names = rows["category"].unique().sort().to_list()
    means = np.array([vectors[(rows["category"] == name).to_numpy()].mean(axis=0) for name in names])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return dict(
        zip(names, (names[place] for place in (means @ means.T - 2 * np.eye(len(names))).argmax(1)), strict=True)
    )


def _share(table: pl.DataFrame, ranked: list[str]) -> float:
    wrong = set(table.filter(pl.col("category") != pl.col("truth"))["id"])
    return len(wrong & set(ranked[: len(wrong)])) / len(wrong)


def _spread(shares: list[float]) -> str:
    return f"{statistics.mean(shares):.3f} ({min(shares):.2f} to {max(shares):.2f})"
