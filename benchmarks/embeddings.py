"""What embeddings cost on 20,000 and 200,000 short texts. Each is measured once, as the larger takes minutes."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import projects
from benchmarks.measure import Bench, run, show

SIZES = (20_000, 200_000)


def measure(bench: Bench) -> None:
    path = Path(os.environ.get("BANKING77", projects.BANKING77)) / "train.csv"
    if not path.exists():
        print(f"Embeddings: not measured, as there is no {path}. Name Banking77's folder in BANKING77.")
        return
    for number in SIZES:
        upload = bench.folder / "texts.csv"
        _spliced(pl.read_csv(path), number).write_csv(upload)
        project = projects.fresh(bench, "p", {"d": projects.dataset(upload, embeddings=projects.MODEL)})
        show(f"{number:,} cases with embeddings: the first run", run(projects.command(project, "run")))
        print(f"  the store holds {projects.size(project / 'store') / 1e6:.0f} MB")
        run(projects.command(project, "case", "add", "d", "--input", "text=One more", "--expected", "card_arrival"))
        show("  a run after one new case", run(projects.command(project, "run")))
        show("  caseline suspects", run(projects.command(project, "suspects", "d")))


def _spliced(rows: pl.DataFrame, number: int) -> pl.DataFrame:
    """Distinct texts of the usual length: the first half of one question, and the second half of any other."""
    chance, words = np.random.default_rng(0), [text.split() for text in rows["text"]]
    first, second = chance.integers(0, rows.height, (2, 2 * number))
    texts = [
        " ".join(words[a][: len(words[a]) // 2 + 1] + words[b][len(words[b]) // 2 + 1 :])
        for a, b in zip(first, second, strict=True)
    ]
    table = pl.DataFrame({"text": texts, "label": rows["category"][first]})
    return table.unique("text", keep="first", maintain_order=True).head(number)
