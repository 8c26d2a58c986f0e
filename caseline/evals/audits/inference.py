"""The true pass rate, from a judge's verdicts on all cases and reviewers' verdicts on a random sample of them.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic, 2023). Its usual interval is a normal approximation, which
has no width when the sample shows no mistake. So the interval here inverts a score test, as Wilson's does.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
_Z = 1.959963984540054
_HALVINGS = 45
_SKEW = 0.3
"""How much of the skewness is allowed for. It keeps the coverage near 0% and 100%, where Wilson's falls to 91%."""


@dataclass(frozen=True)
class Counts:
    """One audit in numbers. With arrays of one length it is many audits, as in a simulation."""

    cases: Any
    """The run's cases that have a result, with those of the sample."""
    judge_passed: Any
    true_positives: Any
    false_positives: Any
    """Sampled cases that the judge passed and the reviewers failed."""
    false_negatives: Any
    true_negatives: Any

    @property
    def sample(self) -> Any:
        return self.true_positives + self.false_positives + self.false_negatives + self.true_negatives

    def scaled(self, factor: Any) -> "Counts":
        """A sample of another size that has the same mix."""
        return replace(
            self,
            true_positives=self.true_positives * factor,
            false_positives=self.false_positives * factor,
            false_negatives=self.false_negatives * factor,
            true_negatives=self.true_negatives * factor,
        )


def estimate(counts: Counts) -> Numbers:
    """The reviewers' rate, moved by as much as the judge finds the other cases better or worse than the sample."""
    sample, others = counts.sample, counts.cases - counts.sample
    judge_passed_in_sample = counts.true_positives + counts.false_positives
    by_reviewers = (counts.true_positives + counts.false_negatives) / sample
    by_judge = judge_passed_in_sample / sample
    by_judge_on_others = _ratio(counts.judge_passed - judge_passed_in_sample, others)

    covariance = counts.true_positives / sample - by_reviewers * by_judge
    judge_variance = _ratio(counts.judge_passed * (1 - counts.judge_passed / counts.cases), counts.cases - 1)
    trust = np.clip(_ratio(covariance, judge_variance) * others / counts.cases, 0, 1)  # The tuned power, lambda.
    return np.asarray(np.clip(by_reviewers + trust * (by_judge_on_others - by_judge), 0, 1))


def interval(counts: Counts) -> tuple[Numbers, Numbers]:
    """The 95% interval of the true pass rate. It always holds the estimate."""
    strata, rate = _Strata.of(counts), estimate(counts)
    low = strata.lower_bound()
    high = 1 - replace(strata, passed=strata.sampled - strata.passed).lower_bound()
    return np.clip(low, 0, rate), np.clip(high, rate, 1)


def verdicts_to_halve(counts: Counts) -> int | None:
    """How many more verdicts would halve the interval, if they were like these. None if the run has too few cases."""
    sizes = np.unique(np.geomspace(counts.sample, counts.cases, 1000).round())
    low, high = interval(counts.scaled(sizes / counts.sample))
    enough = sizes[high - low <= (high[0] - low[0]) / 2]
    return int(enough[0] - counts.sample) if len(enough) else None


@dataclass(frozen=True)
class _Strata:
    """The cases that the judge passed, and those that it failed. The first axis of each array is the stratum."""

    share: Numbers
    sampled: Numbers
    passed: Numbers
    """By the reviewers' verdicts."""
    cases: Numbers

    @classmethod
    def of(cls, counts: Counts) -> "_Strata":
        cases, judge_passed, true_positives, false_positives, false_negatives, true_negatives = (
            values.astype(float) for values in np.broadcast_arrays(*vars(counts).values())
        )
        share = np.array([judge_passed, cases - judge_passed]) / cases
        sampled = np.array([true_positives + false_positives, false_negatives + true_negatives])
        passed = np.array([true_positives, false_negatives])
        # If the sample has only one kind of verdict by the judge, it says nothing of the judge. Two equal halves
        # then give the interval of the reviewers' verdicts alone.
        is_telling = (sampled > 0).all(axis=0)
        return cls(
            share=np.where(is_telling, share, 0.5),
            sampled=np.where(is_telling, sampled, sampled.mean(axis=0)),
            passed=np.where(is_telling, passed, passed.mean(axis=0)),
            cases=cases,
        )

    def lower_bound(self) -> Numbers:
        """The lowest true rate that the test does not reject, found by bisection of the logarithm of the `pull`."""
        accepted, rejected = np.full(self.cases.shape, -12.0), np.full(self.cases.shape, 25.0)
        for _ in range(_HALVINGS):
            middle = (accepted + rejected) / 2
            is_rejected = self._rejects(self._likeliest_rates(np.exp(middle)))
            accepted, rejected = np.where(is_rejected, accepted, middle), np.where(is_rejected, middle, rejected)
        return np.asarray((self.share * self._likeliest_rates(np.exp(accepted))).sum(axis=0))

    def _likeliest_rates(self, pull: Numbers) -> Numbers:
        """The rates of the strata that fit the verdicts best, given a lower overall rate. `pull` is the multiplier."""
        force = pull * self.share
        total = force + self.sampled
        root = np.sqrt(np.maximum(total**2 - 4 * force * self.passed, 0))
        return np.minimum(2 * self.passed / (total + root), 1)

    def _rejects(self, rates: Numbers) -> NDArray[np.bool_]:
        """Whether the verdicts are too good for these to be the true rates."""
        excess = (self.share * (self.passed / self.sampled - rates)).sum(axis=0)
        weights = self.share / self.sampled
        within = weights * self.share * rates * (1 - rates)
        between = self.share.prod(axis=0) * (rates[0] - rates[1]) ** 2 / self.cases
        variance = within.sum(axis=0) + between
        # Rare events come in bunches more often than the normal curve says. Allow for that, and for small samples.
        skew = _ratio((within * weights * (1 - 2 * rates)).sum(axis=0), variance)
        z = _Z * (1 + 1 / self.sampled.sum(axis=0))
        return np.asarray(excess > z * np.sqrt(variance) + _SKEW * np.maximum(skew, 0) + 1e-12)


def _ratio(numerator: Any, denominator: Any) -> Numbers:
    """Zero where the denominator is."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))
