"""A case that was pinned to test stays out of train, whatever becomes of its source."""

import pytest

import caseline
from tests.workbench import QA, WITH_ID, table


@pytest.fixture(params=[WITH_ID, QA], ids=["with ids", "without"])
def source(request):
    return lambda name, split: {"upload": name, "columns": request.param, "split": split}


@pytest.fixture
def pinned(bench, source):
    """The sets of a dataset whose test source was then removed, and whose cases were restored."""
    for name, start in (("train.csv", 0), ("test.csv", 10), ("more.csv", 20)):
        bench.write(table(10, start), name)
    bench.configure(sources=[source("train.csv", "train"), source("test.csv", "test")])
    bench.load()
    sets = bench.sets()
    bench.configure(sources=[source("train.csv", "train")])
    bench.load(allow_removal=True)
    assert bench.snapshot().index.height == 10
    caseline.open(bench.root).dataset("d").restore(20)
    return sets


@pytest.mark.integration
def test_restored_cases_keep_the_pin_of_their_removed_source(bench, source, pinned):
    assert bench.sets() == pinned
    halfway = bench.sets(version=25)
    assert len(halfway) == 15 and halfway.items() <= pinned.items()

    bench.configure(sources=[source("train.csv", "train"), source("more.csv", "train")])
    assert not bench.load().errors
    assert len(bench.sets()) == 30 and pinned.items() <= bench.sets().items()


def test_a_source_that_comes_back_takes_over_its_restored_cases(bench, source, pinned):
    bench.configure(sources=[source("train.csv", "train"), source("test.csv", "val")])
    assert not bench.load().errors
    assert bench.sets() == {id_: "val" if name == "test" else name for id_, name in pinned.items()}
