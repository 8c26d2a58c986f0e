"""How often the gate fails a candidate, beside the rule "fail if the pass rate fell". It prints the docs' table."""

import numpy as np

from benchmarks.measure import Bench
from caseline.evals.gate.paired import ALPHA, McNemar, MeanDifference

PASS_RATE = 0.9
DROPS = (0, 0.02, 0.05, 0.10)
SIMULATIONS = 4000


def measure(bench: Bench) -> None:
    random = np.random.default_rng(15)
    print("| Cases | Trials | Rule | No drop | 2 points | 5 points | 10 points |\n|---|---|---|---|---|---|---|")
    for cases in (50, 200, 1000):
        for trials in (1, 5):
            by_drop = [_failures(random, cases, trials, drop) for drop in DROPS]
            for rule, shares in zip(("The gate", "The pass rate fell"), zip(*by_drop, strict=True), strict=True):
                print(f"| {cases:,} | {trials} | {rule} | {' | '.join(f'{share:.0%}' for share in shares)} |")


def _failures(random: np.random.Generator, cases: int, trials: int, drop: float) -> tuple[float, float]:
    """The share of the simulated candidates that each rule fails."""
    chances = random.beta(PASS_RATE, 1 - PASS_RATE, (SIMULATIONS, cases))
    is_broken = random.random(chances.shape) < drop / PASS_RATE
    passes = random.binomial(trials, chances * ~is_broken) - random.binomial(trials, chances)
    if trials == 1:
        p = np.array([McNemar(cases, (row > 0).sum(), (row < 0).sum()).p(0) for row in passes])
    else:
        p = np.concatenate([MeanDifference(part / trials, np.ones(cases)).p(0) for part in np.split(passes, 8)])
    return np.mean(p <= ALPHA), np.mean(passes.sum(axis=1) < 0)
