"""The gate's statistics agree with statsmodels and SciPy, and raise at most 5% false alarms."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from caseline.evals.gate.paired import ALPHA, McNemar, MeanDifference, interval, skew_allowance, smallest_drop

SIMULATIONS = 1000
MOST_ALARMS = ALPHA + 2 * (ALPHA * (1 - ALPHA) / SIMULATIONS) ** 0.5
UNEVEN = [40, 20, 5, 3, 2, 1, 1, 1, 1, 1]
counts = st.integers(0, 40)


def clustered(differences, sizes, **more):
    starts = np.cumsum(sizes) - sizes
    return MeanDifference(np.add.reduceat(differences, starts, axis=-1), np.array(sizes, float), **more)


@given(counts, counts, counts)
def test_single_trials_get_the_exact_mcnemar_test(fixed, more, same):
    regressed = fixed + more + 1
    test = McNemar(fixed + regressed + same, fixed, regressed)
    assert test.p(0) == pytest.approx(mcnemar([[same, regressed], [fixed, 0]], exact=True).pvalue / 2)
    assert test.mirrored().p(0) == pytest.approx(
        stats.binomtest(regressed, fixed + regressed, alternative="less").pvalue
    )
    assert test.p(-1e-12) == pytest.approx(test.p(0), abs=1e-6)


@pytest.mark.parametrize(("cases", "fixed", "regressed"), [(50, 3, 12), (200, 0, 15), (12, 2, 10)])
def test_a_tolerance_is_tested_on_the_dirichlet_shares(cases, fixed, regressed):
    shares = np.random.default_rng(1).gamma([fixed + 1, regressed, cases - fixed - regressed], size=(200_000, 3))
    wanted = np.mean((shares[:, 0] - shares[:, 1]) / shares.sum(axis=1) >= -0.05)
    assert McNemar(cases, fixed, regressed).p(-0.05) == pytest.approx(wanted, abs=0.003)


@pytest.mark.parametrize("sizes", [[1] * 12, [4] * 6, UNEVEN])
@pytest.mark.parametrize("margin", [0, -0.03])
def test_mean_differences_get_the_larger_p_of_two_known_tests(sizes, margin):
    differences = np.random.default_rng(2).normal(-0.08, 0.2, sum(sizes))
    test, groups = clustered(differences, sizes), np.repeat(range(len(sizes)), sizes)
    fit = sm.OLS(differences - margin, np.ones(sum(sizes))).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    t_test = fit.pvalues[0] / 2 if fit.params[0] < 0 else 1 - fit.pvalues[0] / 2
    sums = test.sums - margin * test.sizes
    flips = stats.permutation_test([sums], np.sum, permutation_type="samples", alternative="less", n_resamples=np.inf)
    assert (test.difference - margin, test.noise**0.5) == pytest.approx((fit.params[0], fit.bse[0]))
    assert (test.t_test(margin), test.sign_flip(margin)) == pytest.approx((t_test, flips.pvalue))
    assert test.p(margin) == pytest.approx(max(t_test, flips.pvalue))


@pytest.mark.parametrize("cases", [300, 5000])
def test_many_cases_get_nearly_the_paired_t_test(cases):
    differences = np.random.default_rng(3).normal(0, 0.2, cases)
    differences -= differences.mean() + 0.4 / cases**0.5
    test, wanted = clustered(differences, [1] * cases), stats.ttest_1samp(differences, 0)
    assert test.p(0) == pytest.approx(wanted.pvalue / 2, abs=0.005)
    assert interval(test) == pytest.approx(wanted.confidence_interval(0.9), abs=0.03 / cases**0.5)


@given(st.lists(st.sampled_from([-1, -1, -0.4, 0, 0, 0.2, 1]), min_size=1, max_size=30), st.sampled_from([0, 0.1]))
def test_the_interval_never_contradicts_the_verdict(differences, tolerance):
    cases = len(differences)
    single = McNemar(cases, differences.count(1), differences.count(-1))
    for test in (single, clustered(np.array(differences, float), [1] * cases)):
        low, high = interval(test)
        assert -1 <= low <= test.difference + 1e-7 and test.difference - 1e-7 <= high <= 1
        assert (test.p(-tolerance) <= ALPHA) == (high < -tolerance)
        assert (test.mirrored().p(0) <= ALPHA) == (low > 0)


def test_runs_that_agree_everywhere_prove_no_equality():
    for test in (McNemar(20, 0, 0), clustered(np.zeros(20), [1] * 20)):
        assert interval(test) == pytest.approx((-0.139, 0.139), abs=0.001)
        assert 0.3 < smallest_drop(test, 0) < 0.4
    assert smallest_drop(clustered(np.zeros(400), [100] * 4), 0) is None


def simulated(sizes, chances, trials=(1, 1), drop=0):
    """Many pairs of runs, in which the cases of a cluster pass and fail together. Returns the cases' differences."""
    random = np.random.default_rng(4)
    shape = (SIMULATIONS, len(sizes))
    # Most real cases are easy or hard. A single chance for all gives the most noise.
    chance = random.beta(0.9, 0.1, shape) if chances == "varied" else np.full(shape, chances)
    lowered = chance * (1 - drop / (0.9 if chances == "varied" else chances))
    before, after = random.binomial(trials[0], chance) / trials[0], random.binomial(trials[1], lowered) / trials[1]
    return np.repeat(after - before, sizes, axis=1)


def mcnemar_alarms(differences, tolerance):
    tables = np.stack([(differences > 0).sum(axis=1), (differences < 0).sum(axis=1)], axis=1)
    distinct, times = np.unique(tables, axis=0, return_counts=True)
    alarms = [McNemar(differences.shape[1], *map(int, table)).p(-tolerance) <= ALPHA for table in distinct]
    return np.average(alarms, weights=times)


@pytest.mark.parametrize("tolerance", [0, 0.05])
@pytest.mark.parametrize(("cases", "chances"), [(10, 0.5), (50, 0.9), (200, "varied")])
def test_single_trials_raise_few_false_alarms(cases, chances, tolerance):
    assert mcnemar_alarms(simulated([1] * cases, chances, drop=tolerance), tolerance) <= MOST_ALARMS


@pytest.mark.parametrize("tolerance", [0, 0.05])
@pytest.mark.parametrize(
    ("sizes", "chances", "trials"),
    [
        ([1] * 8, 0.8, (5, 5)),
        ([1] * 30, 0.9, (5, 5)),
        ([1] * 100, "varied", (3, 3)),
        ([1] * 30, 0.9, (1, 5)),
        ([1] * 30, 0.97, (2, 10)),
        ([10] * 6, 0.7, (1, 1)),
        ([5] * 40, 0.7, (1, 1)),
        (UNEVEN, 0.7, (1, 1)),
        (UNEVEN, 0.7, (3, 3)),
        ([50] + [2] * 25, 0.7, (1, 5)),
    ],
    ids=lambda value: str(len(value) if isinstance(value, list) else value),
)
def test_repeats_and_clusters_raise_few_false_alarms(sizes, chances, trials, tolerance):
    skew = skew_allowance(abs(1 / trials[0] - 1 / trials[1]) * np.array(sizes), np.array(sizes), 1)
    test = clustered(simulated(sizes, chances, trials, tolerance), sizes, skew=skew)
    assert np.mean(test.p(-tolerance) <= ALPHA) <= MOST_ALARMS


def test_simpler_tests_would_raise_too_many():
    """This also shows that the simulations above can fail."""
    assert mcnemar_alarms(simulated([5] * 40, 0.7), 0) > 0.15
    assert np.mean(clustered(simulated(UNEVEN, 0.7, (3, 3)), UNEVEN).t_test(0) <= ALPHA) > 0.1
    assert np.mean(clustered(simulated([1] * 30, 0.9, (1, 5)), [1] * 30).p(0) <= ALPHA) > 0.08


@pytest.mark.parametrize(("cases", "flaky", "tolerance"), [(20, 0, 0), (200, 5, 0), (200, 5, 0.05)])
def test_the_smallest_drop_is_found_about_four_times_in_five(cases, flaky, tolerance):
    drop, noise = smallest_drop(McNemar(cases, flaky, flaky), tolerance), flaky / cases
    chances = [noise, noise + drop, 1 - 2 * noise - drop]
    differences = np.random.default_rng(5).choice([1, -1, 0], (SIMULATIONS, cases), p=chances)
    assert 0.75 < mcnemar_alarms(differences, tolerance) < 0.92
