"""Embeddings and paraphrases, with a toy model."""

import numpy as np
import polars as pl
import pytest

import caseline
from caseline.datasets.meaning import encoder, paraphrases
from caseline.store.embeddings import Embeddings
from caseline.store.memory import MEMORY
from tests import toy_model
from tests.workbench import WITH_ID

PAIRS = [
    {"id": f"{side}{n}", "q": text.format(f"item{n} from shop{n}"), "a": "x"}
    for n in range(20)
    for side, text in (("a", "where package {}"), ("b", "kindly whereabouts parcel {} please"))
]


@pytest.fixture
def embedded(bench, monkeypatch):
    return toy_model.install(bench, monkeypatch)


def leaks(cli):
    return {
        name: found["count"] for name, found in cli("check", "d", "--json").json["checks"].items() if "leak" in name
    }


def test_the_search_finds_exactly_the_pairs_that_comparing_all_would(monkeypatch):
    monkeypatch.setattr(paraphrases, "_ROWS", 64)
    monkeypatch.setattr(paraphrases, "_COLUMNS", 128)
    chance = np.random.default_rng(0)
    found = (chance.normal(size=(40, 128))[chance.integers(0, 40, 300)] + 0.23 * chance.normal(size=(300, 128))).astype(
        "f"
    )
    found /= np.linalg.norm(found, axis=1, keepdims=True)
    wanted = set(zip(*np.nonzero(np.triu(found.astype("d") @ found.T.astype("d"), 1) >= 0.95), strict=True))
    pairs = paraphrases.search(pl.Series(map(str, range(300))), found, 0.95).pairs
    assert 200 < len(wanted) < 1000 and sorted(pairs.select("a", "b").rows()) == sorted(wanted)


@pytest.mark.integration
def test_paraphrases_are_found_where_words_differ_and_can_be_kept_together(bench, cli, embedded):
    bench.upload(PAIRS, WITH_ID, embeddings="model", split={"seed": 1})
    bench.build()
    found = leaks(cli)
    assert found["paraphrase_leakage"] > 0 == found["near_duplicate_leakage"]
    bench.configure(split={"seed": 1, "group_by": "paraphrases"})
    bench.build()
    sets = bench.sets()
    assert leaks(cli)["paraphrase_leakage"] == 0 and len(embedded) == 40
    caseline.open(bench.root).dataset("d").tag("before")
    caseline.open(bench.root).dataset("d").erase("a3")
    assert bench.sets(version=40) == {id_: name for id_, name in sets.items() if id_ != "a3"}


@pytest.mark.integration
def test_each_input_is_embedded_once_and_a_read_stores_nothing(bench, cli, embedded):
    bench.upload(PAIRS, WITH_ID, embeddings="model", holdout=30, holdout_by="paraphrases")
    bench.load()
    MEMORY.forget_all()  # The next stage may run in another process.
    bench.build()
    sides = bench.sides()
    assert all(sides[f"a{n}"] == sides[f"b{n}"] for n in range(20)) and 0 < sum(sides.values()) < 40
    data = caseline.open(bench.root).dataset("d")
    data.edit("a0", expected="y")
    data.edit("a1", input="Something new")
    before = bench.contents()
    leaks(cli)
    assert bench.contents() == before
    bench.build()
    assert sorted(embedded) == sorted([*(row["q"] for row in PAIRS), "Something new"])

    (bench.root / "model/model.onnx").write_text("another")
    bench.build()
    assert len(embedded) == 81 and Embeddings(bench.dataset().folder).scan().collect()["vector"].count() == 40


@pytest.mark.integration
def test_erasure_reaches_the_vectors(bench, embedded):
    bench.upload(PAIRS, WITH_ID, embeddings="model")
    bench.build()

    def stored():
        parts = (bench.root / "store/datasets/d/embeddings").glob("*.parquet")
        return {vector for part in parts for vector in pl.read_parquet(part)["vector"].drop_nulls()}

    its_own = toy_model.vector("Zq7 asks").astype("<f4").tobytes()
    data = caseline.open(bench.root).dataset("d")
    data.edit("a0", input="Zq7 asks")
    bench.build()
    data.edit("a0", input="Edited since")
    assert its_own in stored()
    data.erase("a0")
    bench.build()
    assert its_own not in stored() and caseline.open(bench.root).verify().ok


def test_without_the_extra_nothing_is_downloaded_and_the_exports_are_built(bench, cli, monkeypatch):
    monkeypatch.setattr(encoder, "find_spec", lambda _: None)
    bench.upload(PAIRS, WITH_ID, embeddings="Xenova/all-MiniLM-L6-v2")
    assert "its `embeddings` extra" in cli("run", status=1).err and bench.exported()


def test_a_setting_that_lacks_its_model_says_so(bench, cli):
    bench.upload(PAIRS, WITH_ID, split={"group_by": "paraphrases"})
    assert "needs a model" in cli("run", status=1).err
    bench.configure(split=None, holdout_by="paraphrases")
    assert "needs a model" in cli("run", status=1).err
    bench.configure(holdout_by=None, embeddings="datasets")
    assert "needs the files tokenizer.json" in cli("run", status=1).err
