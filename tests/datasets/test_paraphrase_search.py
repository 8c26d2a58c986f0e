"""A search for paraphrases that builds on the last one finds what a search from nothing would."""

import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from caseline.core.model.shape import Shape
from caseline.datasets import likeness
from caseline.datasets.meaning import paraphrase_search, paraphrases
from caseline.store.memory import MEMORY
from tests import toy_model
from tests.workbench import table

LEAST = 0.7
SEARCH = paraphrases.search


@pytest.fixture
def dataset(bench, monkeypatch):
    toy_model.install(bench, monkeypatch)
    bench.upload(table(1), embeddings="model")
    bench.load()
    return bench.dataset()


@pytest.fixture
def compared(monkeypatch):
    """How many inputs each search held against the others."""
    numbers = []

    def search(twins, vectors, least, known=0):
        numbers.append(len(twins) - known)
        return SEARCH(twins, vectors, least, known)

    monkeypatch.setattr(paraphrases, "search", search)
    return numbers


def cases_of(numbers, spelling="topic"):
    """Those with the same last digit are mostly paraphrases."""
    texts = (f'{{"q":"{spelling}{n % 10} on{n % 10} about{n % 10} case{n}"}}' for n in numbers)
    return pl.DataFrame({"twin": map(str, numbers), "input": texts}, {"twin": pl.String, "input": pl.String})


def embeddings_of(dataset):
    return likeness.vectors(dataset, Shape(("q",), "a"))


def store(dataset, cases):
    embeddings_of(dataset).store(cases, lambda some: some["input"])


def check(dataset, cases, least=LEAST):
    """Returns the matches, which must be those of a search from nothing."""
    embeddings = embeddings_of(dataset)
    matches = paraphrase_search.matches(dataset, embeddings, cases, least)
    expected = SEARCH(cases["twin"], embeddings.of(cases, lambda some: some["input"]), least)
    assert_frame_equal(matches.nodes, expected.nodes)
    assert_frame_equal(matches.pairs, expected.pairs, check_exact=True)
    assert matches.complete == expected.complete
    return matches


@pytest.mark.parametrize(("seed", "most_pairs"), [(0, 10_000), (1, 40)])
def test_any_sequence_of_searches(dataset, monkeypatch, seed, most_pairs):
    for name, value in {"_ROWS": 8, "_COLUMNS": 16, "_FEW": 5, "MOST_PAIRS": most_pairs}.items():
        monkeypatch.setattr(paraphrases, name, value)
    monkeypatch.setattr(paraphrase_search, "MOST_PAIRS", most_pairs)
    chance, outcomes = random.Random(seed), set()
    store(dataset, cases_of(range(0, 60, 2)))
    for size in [0, 1, *chance.choices(range(10, 50), k=12)]:
        matches = check(dataset, cases_of(chance.sample(range(60), size)), chance.choice([LEAST] * 5 + [0.75]))
        outcomes.add((matches.complete, matches.pairs.height > 0))
    assert (True, True) in outcomes
    assert ((False, True) in outcomes) == (most_pairs == 40)


def test_only_new_inputs_are_compared_whichever_are_asked_for(dataset, compared):
    store(dataset, cases_of(range(41)))
    for numbers in (range(40), range(20), [*range(20), 40], range(41)):
        check(dataset, cases_of(numbers))
    assert compared == [40, 1]


def test_an_input_whose_vector_has_changed_is_compared_again(dataset, compared):
    check(dataset, cases_of(range(20)))
    MEMORY.forget_all()
    check(dataset, pl.concat([cases_of([0], spelling="subject"), cases_of(range(1, 20))]))
    assert compared == [20, 1]


def test_a_kept_search_that_is_damaged_is_not_used(dataset, compared):
    check(dataset, cases_of(range(20)))
    path = dataset.derived / "paraphrases"
    path.write_bytes(np.roll(np.frombuffer(path.read_bytes(), np.uint8), 1).tobytes())
    check(dataset, cases_of(range(20)))
    assert compared == [20, 20]
