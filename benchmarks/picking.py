"""How many of Banking77's intents a pick holds, and what picking adds to a large pull."""

import os
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import projects
from benchmarks.measure import Bench, run, script, show, verdict
from caseline.datasets.meaning.encoder import Encoder
from caseline.datasets.topics import choosing, space
from caseline.store.files import Fingerprints

SEEDS = range(10)
_TRACES, _PICK, _TARGET = 5000, 50, 36


def measure(bench: Bench) -> None:
    if (rows := banking77(bench)) is not None:
        variety(rows)
    cost(bench)


def banking77(bench: Bench) -> pl.DataFrame | None:
    """Its training set, with each text's `vector` by MiniLM."""
    path = Path(os.environ.get("BANKING77", projects.BANKING77)) / "train.csv"
    if not path.exists():
        print(f"Not measured, as there is no {path}. Name Banking77's folder in BANKING77.")
        return None
    rows = pl.read_csv(path)
    vectors = Encoder(projects.MODEL, bench.folder, Fingerprints(None)).encode(rows["text"].to_list())
    return rows.with_columns(vector=vectors)


def ranked_intents(rows: pl.DataFrame, seed: int) -> list[str]:
    return list(map(str, np.random.default_rng(seed).permutation(rows["category"].unique().sort())))


def traffic(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The distinct texts of some `traces`, whose intents are drawn with the weight 1/rank^1.2."""
    chance, intents = np.random.default_rng([seed, 1]), ranked_intents(rows, seed)
    weights = np.arange(1, len(intents) + 1) ** -1.2
    counts = chance.multinomial(_TRACES, weights / weights.sum())
    own = [(rows["category"] == intent).arg_true() for intent in intents]
    drawn = np.concatenate([chance.choice(places, count) for places, count in zip(own, counts, strict=True)])
    places, traces = np.unique(drawn, return_counts=True)
    return rows[places].with_columns(traces=traces)[chance.permutation(len(places))]


def variety(rows: pl.DataFrame) -> None:
    held: dict[str, list[int]] = {}
    for seed in SEEDS:
        asked, chance = traffic(rows, seed), np.random.default_rng(seed)
        words, traces = space.by_words(asked["text"].to_list()), asked["traces"].to_numpy()
        places: dict[str, Any] = {
            "at random": chance.choice(np.repeat(np.arange(asked.height), traces), _PICK, replace=False),
            "distinct, at random": chance.choice(asked.height, _PICK, replace=False),
        }
        for name, vectors in (("picked by words", words), ("picked by MiniLM", asked["vector"].to_numpy())):
            places[name] = choosing.choose(_PICK, words, vectors, vectors[:0], traces, 1).places
        for name, chosen in places.items():
            held.setdefault(name, []).append(asked["category"][chosen].n_unique())
    for name, counts in held.items():
        goal = f" (target {_TARGET}: {verdict(statistics.mean(counts) >= _TARGET)})" if "picked" in name else ""
        print(f"Intents among {_PICK} traces, {name}: {spread(counts)}{goal}", flush=True)


def spread(counts: Sequence[int]) -> str:
    return f"{statistics.mean(counts):.1f} ({min(counts)} to {max(counts)})"


def cost(bench: Bench, sizes: Sequence[int] = (25_000, 100_000)) -> None:
    """Every trace has another text, which is the most work."""
    for size in sizes:
        path = bench.folder / "traces.jsonl"
        run(script("make_traces", path, size))
        for name, where in (("all", {}), ("`pick: 50`", {"pick": _PICK})):
            source = {"traces": {"store": "otlp", "path": str(path), "where": where}}
            datasets = {"d": {"sources": [source], "near_duplicates": False}}
            command = projects.command(bench.folder / "p", "run")
            spent = bench.median(command, lambda: projects.fresh(bench, "p", datasets))  # noqa: B023
            show(f"`run` on {size:,} OTLP traces, taking {name}", spent)
