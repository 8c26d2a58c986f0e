"""The corrected pass rate and its interval."""

import sys
from importlib import import_module
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import audits
from caseline.evals.audits import inference
from caseline.evals.audits.inference import Counts
from tests.support import unavailable

LENIENT = Counts(
    cases=3000, judge_passed=2052, true_positives=55, false_positives=14, false_negatives=4, true_negatives=27
)


@pytest.fixture
def ppi_mean_pointestimate(monkeypatch):
    """The package's own function. Numba, which is large, compiles only its regressions."""
    folder = Path(__file__).parents[2] / ".tools/ppi-python"
    if not folder.is_dir():
        unavailable("run .ci/install-ppi")
    monkeypatch.setattr(sys, "path", [*sys.path, str(folder)])
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(njit=lambda function: function))
    return import_module("ppi_py").ppi_mean_pointestimate


def failings(sizes, rates, judges, times):
    random = np.random.default_rng(30)
    tried = {
        (size, rate, judge): audits.simulate(random, size, 2000, rate, audits.JUDGES[judge], times)
        for size, rate, judge in product(sizes, rates, judges)
    }
    return {key: one for key, one in tried.items() if one.coverage < 0.93 or (key[0] >= 100 and one.width > 1.05)}


def test_the_interval_holds_where_wilsons_does_not():
    assert failings([50, 100], [0.99], ["Passes everything", "Passes 97% blindly", "Perfect"], 2000) == {}


@pytest.mark.integration
def test_the_interval_holds_the_truth_and_is_no_wider_than_wilsons():
    assert failings([30, 100, 300], [0.05, 0.3, 0.59, 0.9, 0.97, 0.99], audits.JUDGES, 4000) == {}


@pytest.mark.integration
def test_the_interval_holds_the_truth_for_the_judges_of_llmbar(shared):
    verdicts, random = pl.read_csv(shared / "data/llmbar/verdicts.csv"), np.random.default_rng(30)
    for judge, size in product(verdicts.columns[2:], (30, 100, 300)):
        quality = audits.on_verdicts(random, size, verdicts, judge)
        assert quality.coverage >= 0.93
        assert size < 100 or quality.width <= 1.05


@pytest.mark.integration
def test_the_estimate_is_that_of_ppi_python(ppi_mean_pointestimate):
    random = np.random.default_rng(30)
    for size, rate, (passes_right, fails_wrong) in product(
        (30, 100, 300), (0.05, 0.59, 0.95), ((0.5, 0.5), (0.3, 0.4), (0.93, 0.67), (1, 1))
    ):
        truth = random.random(1000) < rate
        judge = random.random(1000) < np.where(truth, passes_right, 1 - fails_wrong)
        pairs = list(zip(truth[:size], judge[:size], strict=True))
        counts = Counts(1000, judge.sum(), *(pairs.count(pair) for pair in ((1, 1), (0, 1), (1, 0), (0, 0))))
        [theirs] = ppi_mean_pointestimate(truth[:size] * 1.0, judge[:size] * 1.0, judge[size:] * 1.0)
        assert inference.estimate(counts) == pytest.approx(np.clip(theirs, 0, 1), abs=1e-9)


@settings(max_examples=60)
@given(st.lists(st.sampled_from([0, 0, 1, 2, 30, 5000]), min_size=6, max_size=6).filter(lambda n: sum(n[:4])))
def test_any_counts_give_an_interval_with_some_width_around_the_estimate(numbers):
    *sample, others_passed, others_failed = numbers
    counts = Counts(sum(sample) + others_passed + others_failed, sample[0] + sample[1] + others_passed, *sample)
    low, high = inference.interval(counts)
    assert 0 <= low <= inference.estimate(counts) <= high <= 1
    assert low < high


def test_the_promised_verdicts_halve_the_interval():
    low, high = inference.interval(LENIENT)
    new_low, new_high = inference.interval(LENIENT.scaled(1 + inference.verdicts_to_halve(LENIENT) / 100))
    assert new_high - new_low == pytest.approx((high - low) / 2, rel=0.01)


def test_a_small_run_cannot_halve_its_interval():
    assert inference.verdicts_to_halve(Counts(200, 138, 55, 14, 4, 27)) is None
