"""Krippendorff's alpha, against the `krippendorff` package."""

import krippendorff
import numpy as np
import polars as pl
import pytest

from caseline.curation.review import alpha
from tests.curation.review.conftest import LABELS


def theirs(matrix, level="nominal"):
    return pytest.approx(krippendorff.alpha(np.array(matrix, float), level_of_measurement=level))


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_alpha_is_that_of_the_package(level):
    chance = np.random.default_rng(1)
    for _ in range(25):
        truth = chance.integers(0, chance.integers(2, 7), 30)
        shape = (chance.integers(2, 6), 30)
        matrix = np.where(chance.random(shape) < chance.random(), truth, chance.integers(0, 6, shape)).astype(float)
        matrix[chance.random(shape) < 0.3] = np.nan
        votes = pl.DataFrame({"unit": np.tile(np.arange(30), shape[0]), "value": matrix.ravel()}).fill_nan(None)
        assert getattr(alpha, level)(votes) == theirs(matrix, level)


@pytest.mark.parametrize("measure", [alpha.nominal, alpha.ordinal])
def test_there_is_no_alpha_without_pairs_or_without_variation(measure):
    assert measure(pl.DataFrame({"unit": [1, 2], "value": [0, 1]})) is None
    assert measure(pl.DataFrame({"unit": [1, 1], "value": [0, 0]})) is None


@pytest.mark.integration
def test_the_queue_gives_it_by_label_and_by_reviewer(bench, queue_of):
    matrix = np.array([[0, 1, 2, 0], [0, 1, 1, 2], [0, 2, np.nan, np.nan]])
    for name, row in zip(("ann", "bo", "cy"), matrix, strict=True):
        for place in np.flatnonzero(~np.isnan(row)):
            queue_of(name).vote(f"r{place}", LABELS[int(row[place])])
    found = queue_of("lead").progress()
    assert found.alpha == theirs(matrix)
    assert {one.label: one.alpha for one in found.by_label} == {
        label: theirs(np.where(np.isnan(matrix), np.nan, matrix == place)) for place, label in enumerate(LABELS)
    }
    assert found.by_reviewer[2].alpha == theirs([np.tile(matrix[2], 2), matrix[:2].ravel()])
    assert (found.agreed, found.to_decide, found.open, found.votes_missing) == (1, 1, 2, 2)
    bench.configure(ordered=True)
    assert queue_of("lead").progress().alpha == theirs(matrix, "ordinal")
