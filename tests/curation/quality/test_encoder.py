"""Models of other shapes than BERT's. Each is a real ONNX graph that looks its tokens up in a table."""

import json

import numpy as np
import pytest

from caseline.core.base.errors import SettingsError
from caseline.datasets.meaning.encoder import Encoder
from caseline.store.files import Fingerprints

pytest.importorskip("onnxruntime")
WORDS = ["</s>", "red", "green"]


def field(number, value):
    """One field of a protobuf message, whose numbers and lengths are all small."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    content = value.encode() if isinstance(value, str) else value
    size = len(content)
    return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content


def graph():
    def typed(name, element):
        return field(1, name) + field(2, field(1, field(1, element)))

    external = field(13, field(1, "location") + field(2, "model.onnx_data")) + field(14, 1)
    table = field(1, 3) + field(1, 3) + field(2, 1) + field(8, "table") + external
    node = field(1, "table") + field(1, "input_ids") + field(2, "states") + field(4, "Gather")
    body = field(1, node) + field(2, "g") + field(5, table) + field(11, typed("input_ids", 7))
    return field(1, 8) + field(7, body + field(12, typed("states", 1))) + field(8, field(2, 13))


@pytest.fixture
def model(tmp_path):
    """A model that ends each text with one token and opens it with none, as T5 does."""
    folder = tmp_path / "model"
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(graph())
    (folder / "model.onnx_data").write_bytes(np.eye(3, dtype="<f4").tobytes())
    single = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "</s>", "type_id": 0}}]
    special = {"</s>": {"id": "</s>", "ids": [0], "tokens": ["</s>"]}}
    pair = [*single, {"Sequence": {"id": "B", "type_id": 0}}]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": special},
        "model": {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(WORDS)}, "unk_token": "green"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def encoder(model, **pooling):
    if pooling:
        (model / "1_Pooling/config.json").write_text(json.dumps(pooling))
    return Encoder("model", model.parent, Fingerprints(None))


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [("cls_token", [0, 1, 0]), ("lasttoken", [1, 0, 0]), ("max_tokens", [1, 1, 1]), ("mean_tokens", [1, 1, 2])],
)
def test_the_end_token_comes_last_and_tokens_are_pooled_as_the_model_says(model, mode, wanted):
    reader = encoder(model, **{f"pooling_mode_{mode}": True})
    assert reader.encode(["red green green"])[0] == pytest.approx(wanted / np.linalg.norm(wanted))
    assert reader.warnings == []


def test_a_pooling_that_is_not_known_is_refused(model):
    with pytest.raises(SettingsError, match="weightedmean_tokens"):
        encoder(model, pooling_mode_weightedmean_tokens=True).encode(["red"])


def test_a_model_that_names_no_pooling_is_not_averaged_in_silence(model):
    reader = encoder(model)
    reader.encode(["red"])
    assert "1_Pooling/config.json" in reader.warnings[0]


def test_the_weights_beside_the_graph_are_hashed_and_needed(model):
    before = encoder(model).identity
    (model / "model.onnx_data").write_bytes(np.ones((3, 3), "<f4").tobytes())
    assert encoder(model).identity != before
    (model / "model.onnx_data").unlink()
    with pytest.raises(SettingsError, match=r"needs the file model\.onnx_data"):
        encoder(model).encode(["red"])
