"""How often the gate fails a candidate, beside the rule "fail if the pass rate fell". It prints the docs' tables."""

import numpy as np
import polars as pl

from benchmarks.measure import Bench
from caseline.evals.gate.comparing import compare
from caseline.evals.gate.paired import ALPHA, McNemar, MeanDifference
from caseline.evals.gate.result import Criteria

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
    print("\n| Cases | Share of equal models that are `worse` by verdicts or scores | `incomplete` |\n|---|---|---|")
    for cases in (10, 50, 200):
        print(f"| {cases} | {' | '.join(f'{share:.1%}' for share in _false_alarms(random, cases))} |")


def _false_alarms(random: np.random.Generator, cases: int) -> tuple[float, float]:
    """How often two runs of one model are `worse`, and how often `incomplete`, when both metrics are compared."""
    frame = pl.DataFrame({"cluster": range(cases)}).with_columns(
        changed=False, trials_before=1, trials_after=1, errors_before=0, errors_after=0
    )
    worse = incomplete = 0
    for _ in range(SIMULATIONS):
        scores = np.clip(random.beta(4, 2, cases) + random.normal(0, 0.2, (2, cases)), 0, 1)
        verdicts = {
            compare(frame.with_columns(before=before, after=after), Criteria(), among=2).verdict
            for before, after in (scores, (scores >= 0.5).astype(float))
        }
        worse += "worse" in verdicts
        incomplete += "incomplete" in verdicts and "worse" not in verdicts
    return worse / SIMULATIONS, incomplete / SIMULATIONS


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
