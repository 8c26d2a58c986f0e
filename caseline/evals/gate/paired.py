"""Paired tests of a candidate against a baseline: pure functions of the cases' differences.

Each test gives `p(margin)`: the one-sided p-value for "the true difference is below `margin`". The interval is made
of the margins that the same test cannot rule out, so it never contradicts the verdict. See docs/reference/gate.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Numbers = NDArray[np.float64]

ALPHA = 0.05
POWER = 0.8
_STEPS = 1000
_HALVES_BITS = 13
_MOST_BLOCKS = 1000
_ROUNDING = 1e-12
_SKEW_FACTOR = 1.5
"""The Cornish-Fisher expansion of t gives 1.07 for many cases. In simulations, a few dozen cases need this much."""


class Test(Protocol):
    """The differences of some cases, candidate minus baseline, with the test that suits them."""

    @property
    def cases(self) -> int: ...

    @property
    def clusters(self) -> int: ...

    @property
    def span(self) -> float:
        """The largest difference that a case can have."""

    @property
    def difference(self) -> Any: ...

    @property
    def noise(self) -> Any:
        """The variance that `difference` would have between two runs of one model."""

    def p(self, margin: float) -> Any: ...

    def mirrored(self) -> Self:
        """With baseline and candidate exchanged."""


@dataclass(frozen=True)
class McNemar:
    """Independent cases, each of which passes or fails in each run."""

    cases: int
    fixed: int
    regressed: int
    span: float = 1

    @property
    def clusters(self) -> int:
        return self.cases

    @property
    def difference(self) -> float:
        return (self.fixed - self.regressed) / self.cases

    @property
    def noise(self) -> float:
        return 2 * min(self.fixed, self.regressed) / self.cases**2

    def p(self, margin: float) -> float:
        """At a margin of 0 this is the exact McNemar test.

        Any other margin is tested as Clopper and Pearson test one share: add a case that speaks for the candidate,
        and take the shares of fixed, regressed and unchanged cases to be Dirichlet. At 0 the two agree.
        """
        if margin == 0:
            return float(special.bdtr(self.fixed, self.fixed + self.regressed, 0.5))
        if not self.regressed:
            return float(np.mean(self._changed_shares >= margin))
        most_regressed = np.clip((1 - margin / self._changed_shares) / 2, 0, 1)
        return float(special.betainc(self.regressed, self.fixed + 1, most_regressed).mean())

    def mirrored(self) -> Self:
        return replace(self, fixed=self.regressed, regressed=self.fixed)

    @cached_property
    def _changed_shares(self) -> Numbers:
        """Evenly spaced quantiles of the share of cases that change, to integrate over."""
        changed = self.fixed + self.regressed
        if changed == self.cases:
            return np.ones(1)
        return np.asarray(special.betaincinv(changed + 1, self.cases - changed, (np.arange(_STEPS) + 0.5) / _STEPS))


@dataclass(frozen=True)
class MeanDifference:
    """Clusters of cases with any differences. The t test and the sign-flip test must both find a drop.

    Alone, the t test raises too many alarms when few clusters change or their sizes differ.
    """

    sums: Numbers
    """The sum of the differences in each cluster. With a row for each of many comparisons, results are arrays."""
    sizes: Numbers
    span: float = 1
    skew: float = 0
    """How far `skew_allowance` moves each margin in the candidate's favour."""

    @property
    def cases(self) -> int:
        return int(self.sizes.sum())

    @property
    def clusters(self) -> int:
        return len(self.sizes)

    @cached_property
    def difference(self) -> Any:
        return self.sums.sum(axis=-1) / self.cases

    @cached_property
    def noise(self) -> Any:
        """The cluster-robust variance of the mean, with the usual correction for few clusters."""
        residuals = self.sums - np.multiply.outer(self.difference, self.sizes)
        return (residuals**2).sum(axis=-1) / self.cases**2 * self.clusters / max(self.clusters - 1, 1)

    def p(self, margin: float) -> Any:
        return np.maximum(self.t_test(margin - self.skew), self.sign_flip(margin - self.skew))

    def t_test(self, margin: float) -> Any:
        error = np.maximum(np.sqrt(self.noise), _ROUNDING)
        return special.stdtr(max(self.clusters - 1, 1), (self.difference - margin) / error)

    def sign_flip(self, margin: float) -> Any:
        """The share of the ways to exchange the runs in some clusters that leave the candidate no better off."""
        sums, sizes = self._half_totals
        counted = (sums >= margin * sizes - _ROUNDING * self.cases).mean(axis=-1)
        # A sample of the ways cannot show a tiny share. Hoeffding's bound on it can.
        shifted = self.sums - margin * self.sizes
        drop = np.minimum(shifted.sum(axis=-1) + _ROUNDING * self.cases, 0)
        bound = np.exp(-(drop**2) / np.maximum(2 * (shifted**2).sum(axis=-1), _ROUNDING**2))
        return np.minimum(counted, bound)

    def mirrored(self) -> Self:
        return replace(self, sums=-self.sums)

    @cached_property
    def _half_totals(self) -> tuple[Numbers, Numbers]:
        """The sum and size of each subset. Very many clusters are flipped in blocks, which bounds the work."""
        starts = np.linspace(0, self.clusters, min(self.clusters, _MOST_BLOCKS), endpoint=False, dtype=int)
        halves = _halves(len(starts))
        return np.add.reduceat(self.sums, starts, axis=-1) @ halves, np.add.reduceat(self.sizes, starts) @ halves


def skew_allowance(imbalances: Numbers, sizes: Numbers, span: float) -> float:
    """The shift that offsets the largest skew that unequal repeats can give a mean difference.

    One trial against the mean of five gives many small losses and a few large gains, and a sample that lacks the
    gains looks like a drop. `imbalances` has each cluster's sum of |1/trials before - 1/trials after|.
    """
    return float(_SKEW_FACTOR * span * (imbalances * sizes).sum() / sizes.sum() ** 2)


def interval(test: Test, alpha: float = ALPHA) -> tuple[float, float]:
    """Each end is a one-sided bound at `alpha`."""
    if not test.noise and not test.difference and isinstance(test, MeanDifference):
        # Runs that agree everywhere show only that clusters which differ are rare.
        unseen = test.span * (1 - alpha ** (1 / test.clusters))
        return -unseen, unseen
    return -_upper_bound(test.mirrored(), alpha), _upper_bound(test, alpha)


def smallest_drop(test: Test, tolerance: float, alpha: float = ALPHA) -> float | None:
    """About the least true drop that is found with the chance `POWER`, if it breaks whole cases at random.

    It is None if these cases can show no drop.
    """
    if 0.5**test.clusters > alpha:  # Every cluster falls by chance more often than that.
        return None
    t_alpha, t_power = special.stdtrit(test.clusters - 1, [1 - alpha, POWER])

    def lead(drop: float) -> float:
        """How far the drop is beyond what it takes."""
        variance_of_alarm = test.noise + (drop * test.span - tolerance**2) / test.cases
        variance_of_drop = test.noise + drop * (test.span - drop) / test.cases
        needed = t_alpha * np.sqrt(variance_of_alarm) + t_power * np.sqrt(variance_of_drop)
        return float(drop - tolerance - test.span / (2 * test.cases) - needed)

    if tolerance >= test.span or lead(test.span) <= 0:
        return None
    return float(optimize.brentq(lead, tolerance, test.span))


def _upper_bound(test: Test, alpha: float) -> float:
    if test.p(test.span) > alpha or test.difference >= test.span:
        return test.span
    lowest = test.difference - 1e-9
    bound: float = optimize.bisect(lambda margin: test.p(margin) - alpha, lowest, test.span, xtol=1e-9)
    return round(bound, 8) or 0.0  # Not -0.0.


@lru_cache(maxsize=1)
def _halves(clusters: int) -> Numbers:
    """A column of 0 and 1 for each subset of a few clusters, or for a fixed sample of the subsets of more."""
    if clusters <= _HALVES_BITS:
        return (np.arange(2**clusters) >> np.arange(clusters)[:, None] & 1).astype(np.float64)
    # The bit generator's raw stream, unlike NumPy's distributions, is the same in each release.
    words = np.random.PCG64(0).random_raw(clusters * 2**_HALVES_BITS // 64).astype("<u8")
    halves = np.unpackbits(words.view(np.uint8)).reshape(clusters, -1).astype(np.float64)
    halves[:, 0] = 0  # Counting the runs as they are keeps a sampled test exact.
    return halves
