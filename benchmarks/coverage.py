"""How many of five intents that a dataset lacks are among its first ten gaps, on Banking77."""

import statistics
from collections import Counter

import polars as pl

from benchmarks import picking
from benchmarks.measure import Bench, verdict
from caseline.datasets.topics import gaps, space

_LEFT_OUT = (10, 14, 18, 22, 26)
_CASES_EACH = 40


def measure(bench: Bench) -> None:
    if (rows := picking.banking77(bench)) is not None:
        named(rows)


def named(rows: pl.DataFrame) -> None:
    """A gap names the intent that most of its examples have."""
    counts: dict[str, list[int]] = {"words": [], "MiniLM": []}
    for seed in picking.SEEDS:
        left_out = {picking.ranked_intents(rows, seed)[rank] for rank in _LEFT_OUT}
        shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
        is_early = pl.int_range(pl.len()).over("category") < (pl.len().over("category") // 2).clip(0, _CASES_EACH)
        is_case = is_early & ~pl.col("category").is_in(left_out)
        cases, asked = shuffled.filter(is_case), picking.traffic(shuffled.filter(~is_case), seed)
        words = space.by_words([*asked["text"], *cases["text"]])
        for name, vectors, others, bars in (
            ("words", words[: asked.height], words[asked.height :], gaps.BY_WORDS),
            ("MiniLM", asked["vector"].to_numpy(), cases["vector"].to_numpy(), gaps.BY_MEANING),
        ):
            first = gaps.uncovered(vectors, others, asked["traces"].to_numpy(), bars)[:10]
            intents = {Counter(asked["category"][group[:5]]).most_common(1)[0][0] for group in first}
            counts[name].append(len(left_out & intents))
    for name, target in (("words", 3), ("MiniLM", 4)):
        goal = f"target {target}: {verdict(statistics.mean(counts[name]) >= target)}"
        print(f"Missing intents in the first ten gaps, by {name}: {picking.spread(counts[name])} ({goal})", flush=True)
