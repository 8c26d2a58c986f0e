"""How often an audit's interval holds the true pass rate, and how wide it is. It prints the docs' tables."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import Bench
from caseline.evals.audits import inference
from caseline.evals.audits.inference import Counts, Numbers

LLMBAR = Path(__file__).parents[2] / "shared/data/llmbar/verdicts.csv"
JUDGES = {
    "Passes everything": (1.0, 0.0),
    "Tosses a coin": (0.5, 0.5),
    "Passes 97% blindly": (0.97, 0.03),
    "Lenient": (0.93, 0.67),
    "Good": (0.95, 0.95),
    "Perfect": (1.0, 1.0),
}
"""The true-positive and the true-negative rate of each."""
SAMPLES = (30, 50, 100, 200, 300)
TRUE_RATES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99)
RUN_SIZES = (500, 5000)
SIMULATIONS = 4000


@dataclass(frozen=True)
class Quality:
    """How some simulated audits did."""

    coverage: float
    width: float
    """The mean width, as a multiple of that of the Wilson interval of the reviewers' verdicts alone."""
    estimate: float

    @classmethod
    def of(cls, counts: Counts, truth: float) -> "Quality":
        low, high = inference.interval(counts)
        width = (high - low).mean() / _wilson_width(counts).mean()
        return cls(np.mean((low <= truth) & (truth <= high)), width, inference.estimate(counts).mean())


def measure(bench: Bench) -> None:
    random = np.random.default_rng(30)
    print(f"| Judge | TPR | TNR | {' | '.join(f'{size} verdicts' for size in SAMPLES)} |\n{'|---' * 8}|")
    for name, judge in JUDGES.items():
        columns = []
        for size in SAMPLES:
            tried = [simulate(random, size, cases, rate, judge) for rate, cases in product(TRUE_RATES, RUN_SIZES)]
            widths = [one.width for one in tried]
            columns.append(f"{min(one.coverage for one in tried):.1%}, {min(widths):.2f} to {max(widths):.2f}")
        print(f"| {name} | {judge[0]:.0%} | {judge[1]:.0%} | {' | '.join(columns)} |", flush=True)
    if LLMBAR.exists():
        _print_llmbar(random)


def simulate(
    random: np.random.Generator,
    size: int,
    cases: int,
    rate: float,
    judge: tuple[float, float],
    times: int = SIMULATIONS,
) -> Quality:
    """Each time, a new run of a model with this true rate is judged and audited."""
    passes_right, fails_wrong = judge
    chances = [rate * passes_right, (1 - rate) * (1 - fails_wrong), rate * (1 - passes_right), (1 - rate) * fails_wrong]
    sample = random.multinomial(size, chances, times).T
    judge_passed = sample[0] + sample[1] + random.binomial(cases - size, min(chances[0] + chances[1], 1), times)
    return Quality.of(Counts(cases, judge_passed, *sample), rate)


def on_verdicts(random: np.random.Generator, size: int, verdicts: pl.DataFrame, judge: str) -> Quality:
    """Samples of one real run. The truth is the reference's rate on the cases that the judge gave a verdict on."""
    pairs = verdicts.select("reference", judge).drop_nulls().rows()
    kinds = [pairs.count(pair) for pair in ((1, 1), (0, 1), (1, 0), (0, 0))]
    sample = random.multivariate_hypergeometric(kinds, size, SIMULATIONS).T
    return Quality.of(Counts(len(pairs), kinds[0] + kinds[1], *sample), (kinds[0] + kinds[2]) / len(pairs))


def _print_llmbar(random: np.random.Generator) -> None:
    verdicts = pl.read_csv(LLMBAR)
    heads = ["Judge", "TPR", "TNR", "True rate", "The judge's", "Corrected", *(f"{size} verdicts" for size in SAMPLES)]
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for judge in verdicts.columns[2:]:
        judged = verdicts.drop_nulls(judge)
        tried = {size: on_verdicts(random, size, verdicts, judge) for size in SAMPLES}
        rates = judged.select(
            true_positive=pl.col(judge).filter(reference=1).mean(),
            true_negative=1 - pl.col(judge).filter(reference=0).mean(),
            truth=pl.mean("reference"),
            own=pl.mean(judge),
        ).row(0)
        columns = [f"{rate:.1%}" for rate in (*rates, tried[100].estimate)]
        columns += [f"{one.coverage:.1%}, {one.width:.2f}" for one in tried.values()]
        print(f"| {judge} | {' | '.join(columns)} |")


def _wilson_width(counts: Counts) -> Numbers:
    rate, spread = (counts.true_positives + counts.false_negatives) / counts.sample, 1.959964**2 / counts.sample
    return 2 * np.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
