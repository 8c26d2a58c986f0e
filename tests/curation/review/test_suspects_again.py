"""Suspects that are ranked again after a change are those of a ranking from nothing, for less work."""

import random
import shutil

import numpy as np
import polars as pl
import pytest

import caseline
from caseline.evals.suspects import influence, ranking, similar
from caseline.store.memory import MEMORY
from tests import toy_model
from tests.curation.review.test_suspects import TOPICS, tickets
from tests.workbench import WITH_ID


@pytest.fixture
def weighed(monkeypatch):
    """The size of each block whose weights were worked out. A block has about 25 inputs."""
    sizes, weights = [], influence._weights
    monkeypatch.setattr(similar, "_BLOCK", 25)
    monkeypatch.setattr(
        influence, "_weights", lambda texts, vectors: sizes.append(len(texts)) or weights(texts, vectors)
    )
    return sizes


def from_nothing(bench):
    MEMORY.forget_all()
    shutil.rmtree(bench.dataset().derived, ignore_errors=True)
    return ranking.rank(bench.snapshot())


@pytest.mark.parametrize("has_vectors", [False, True])
@pytest.mark.parametrize("most_compared", [10, 100])
def test_judges_that_saw_other_labels_give_the_support_of_new_ones(tmp_path, monkeypatch, has_vectors, most_compared):
    monkeypatch.setattr(similar, "_BLOCK", 25)
    monkeypatch.setattr(similar, "_MOST_COMPARED", most_compared)
    texts = pl.Series([row["q"] for row in tickets()])
    vectors = np.array([toy_model.vector(text) for text in texts], np.float32) if has_vectors else None
    chance, labels = np.random.default_rng(0), np.arange(len(texts)) % 3
    judges = similar.Judges(texts, texts, vectors, tmp_path / "kept")
    for step in range(8):
        labels = labels.copy()
        labels[chance.choice(len(labels), chance.integers(1, 4))] = chance.integers(4)
        anew = similar.Judges(texts, texts, vectors, tmp_path / str(step))
        assert np.array_equal(judges.support(labels), anew.support(labels))


@pytest.mark.parametrize("embeddings", [None, pytest.param("model", marks=pytest.mark.integration)])
def test_the_ranking_after_any_changes_is_that_from_nothing(bench, monkeypatch, weighed, embeddings):
    toy_model.install(bench, monkeypatch)
    bench.upload(tickets(), WITH_ID, embeddings=embeddings)
    bench.load()
    data, chance, labels = caseline.open(bench.root).dataset("d"), random.Random(0), list(TOPICS)
    changes = [
        lambda id_: data.edit(id_, expected=chance.choice(labels)),
        lambda id_: data.edit(id_, expected="a new label"),
        lambda id_: data.edit(id_, input=f"late parcel {id_}"),
        lambda id_: data.add(f"refund fee for {id_}", chance.choice(labels)),
        lambda id_: data.add(bench.cases()[id_]["input"]["q"].upper(), chance.choice(labels)),
        data.remove,
    ]
    ranking.rank(bench.snapshot())
    for change, number in zip(
        chance.sample(changes, len(changes)), chance.sample(range(60), len(changes)), strict=True
    ):
        change(f"r{number}")
        assert ranking.rank(bench.snapshot()) == from_nothing(bench)
    assert from_nothing(bench).total > 1


def test_a_label_weighs_no_block_again_and_an_input_weighs_its_own(bench, weighed):
    bench.upload(tickets(), WITH_ID)
    bench.load()
    data = caseline.open(bench.root).dataset("d")
    data.suspects()
    assert len(weighed) == 3

    data.edit("r0", expected="account")
    MEMORY.forget_all()
    assert data.suspects()[0].id == "r0"
    assert len(weighed) == 3

    data.add("Another late parcel", "delivery")
    data.suspects()
    assert len(weighed) == 4
