"""Stands in for a sentence model in the quick tests. tests/integration/test_meaning.py runs the real one."""

import re
import zlib

import numpy as np

from caseline.datasets.meaning.encoder import Encoder
from caseline.store.memory import MEMORY

SYNONYMS = {"parcel": "package", "whereabouts": "where", "kindly": "", "please": ""}


def install(bench, monkeypatch):
    """Put a folder `model` into the project. Returns the list of the texts that get embedded."""
    (bench.root / "model").mkdir()
    for name in ("tokenizer.json", "model.onnx"):
        (bench.root / "model" / name).write_text("toy")
    embedded = []

    def encode(_, texts):
        embedded.extend(texts)
        return np.array([vector(text) for text in texts], np.float32)

    monkeypatch.setattr(Encoder, "encode", encode)
    MEMORY.forget_all()
    return embedded


def vector(text):
    meant = filter(None, (SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())))
    total = sum(np.random.default_rng(zlib.crc32(word.encode())).normal(size=96) for word in meant)
    return total / np.linalg.norm(total)
