"""Paraphrases and suspects in Banking77, with the real model from the hub."""

import shutil
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest

from benchmarks.flips import flipped
from caseline.datasets.meaning.encoder import Encoder
from caseline.store.files import Fingerprints
from tests.support import unavailable

pytestmark = pytest.mark.integration
MODEL = "Xenova/all-MiniLM-L6-v2"
COLUMNS = {"text": "input", "category": "output"}


@pytest.fixture(autouse=True)
def extra():
    if not find_spec("onnxruntime"):
        unavailable("the `embeddings` extra is not installed")


def test_banking77(bench, cli, shared):
    """One test, so that the 13,000 texts are embedded once. The other datasets get a copy of the vectors."""
    files = {
        name: {"upload": str(shared / f"data/banking77/{name}.csv"), "columns": COLUMNS} for name in ("train", "test")
    }
    bench.configure(sources=[source | {"split": name} for name, source in files.items()], embeddings=MODEL, exports=[])
    assert "d/embeddings" in cli("run", "--json").json["materialized"]
    found = cli("check", "d", "--json").json["checks"]
    assert (found["paraphrase_leakage"]["test"], found["near_duplicate_leakage"]["test"]) == (943, 490)

    def another(key, **settings):
        shutil.copytree(bench.root / "store/datasets/d/embeddings", bench.root / f"store/datasets/{key}/embeddings")
        bench.configure(key, exports=[], **settings)
        assert bench.build(key).errors == []

    rows = flipped(pl.read_csv(shared / "data/banking77/test.csv"), seed=0)
    rows.write_csv(bench.root / "flipped.csv")
    wrong = set(rows.filter(pl.col("category") != pl.col("truth"))["id"])
    source = {"upload": "flipped.csv", "columns": COLUMNS | {"id": "id", "truth": "skip"}}
    for key, model, least in (("words", None, 0.84), ("meaning", MODEL, 0.94)):
        another(key, sources=[source], embeddings=model)
        top = cli("suspects", key, "--limit", len(wrong), "--json").lines
        assert len(wrong & {one["id"] for one in top}) / len(wrong) >= least

    # Last, since its holdout binds the other datasets too.
    groups = {"holdout": 20, "holdout_by": "paraphrases", "split": {"group_by": "paraphrases"}}
    another("apart", sources=list(files.values()), embeddings=MODEL, **groups)
    assert cli("check", "apart", "--json").json["checks"]["paraphrase_leakage"]["count"] == 0
    assert 0.17 < np.mean(list(bench.sides("apart").values())) < 0.23 and len(set(bench.sets("apart").values())) == 3


def test_a_folder_gives_the_same_vectors_and_a_long_text_is_read_to_its_end(tmp_path):
    hub = Encoder(MODEL, tmp_path, Fingerprints(None))
    preamble = "You are a careful assistant for a bank. " * 40
    texts = ["Where is my card?", preamble + "I lost my card. " * 30, preamble + "Bake a cake. " * 30, "[SEP] 😀", " "]
    vectors = hub.encode(texts)
    shutil.copytree(hub._folder, tmp_path / "model")
    local = Encoder("model", tmp_path, Fingerprints(None))
    assert local.identity == hub.identity and np.allclose(local.encode(texts[:1]), vectors[:1], atol=1e-5)
    assert vectors[1] @ vectors[2] < 0.95 and np.allclose(np.linalg.norm(vectors, axis=1), 1)


def test_a_broken_model_is_a_clear_error(bench, cli):
    (bench.root / "model").mkdir()
    for name in ("tokenizer.json", "model.onnx"):
        (bench.root / "model" / name).write_text("damaged")
    bench.upload([{"q": f"q{n}", "a": "x"} for n in range(3)], embeddings="model")
    assert "`embeddings: model` cannot be run" in cli("run", status=1).err
    bench.configure(embeddings="MiniLM")
    assert "is no folder" in cli("run", status=1).err
