"""A sentence model in ONNX, from a folder or a hub. Its libraries are the `embeddings` extra."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from upath import UPath

from caseline.base import failures, hashing
from caseline.base.errors import CaselineError, SettingsError
from caseline.model.near.tokens import Array
from caseline.store import files

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING, _LENGTH = "tokenizer.json", "1_Pooling/config.json", "sentence_bert_config.json"
_FILES = (*_WEIGHTS, _TOKENIZER, _POOLING, _LENGTH)
_USUAL_LENGTH = 256
_MOST_WINDOWS = 8
_TOKENS_AT_ONCE = 512
"""A larger batch falls out of the processor's cache, and is slower."""


class Encoder:
    """Turns texts into vectors of length 1. Nothing is downloaded or loaded until it is needed."""

    def __init__(self, name: str, root: Path, known: files.Fingerprints) -> None:
        """`name` is a folder, from the project's `root`, or else a model of the Hugging Face hub."""
        self.name, self._known = name, known
        self._local = root / Path(name).expanduser()

    @property
    def is_local(self) -> bool:
        return self._local.is_dir()

    @cached_property
    def identity(self) -> str:
        """The hash of the model's files. Vectors of two models cannot be compared."""
        present = [self._folder / name for name in _FILES if (self._folder / name).is_file()]
        return hashing.of_values([self._sha256(path) for path in present])[:16]

    def encode(self, texts: Sequence[str]) -> Array:
        """A text that is longer than the model reads is cut into windows, whose vectors are averaged."""
        _require_libraries()
        try:
            return self._encode(texts)
        except CaselineError:
            raise
        except Exception as error:  # noqa: BLE001 - the libraries' errors have no common base.
            raise SettingsError(f"`embeddings: {self.name}` cannot be run: {failures.cause(error)}.") from None

    def _encode(self, texts: Sequence[str]) -> Array:
        # Windows of one length need no padding, so a text's vector does not depend on the texts beside it.
        by_length: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        for place, encoding in enumerate(self._tokenize(texts, add_special_tokens=False)):
            for window in self._windows(encoding.ids):
                by_length[len(window)].append((place, window))
        places, parts = [], []
        for length, windows in by_length.items():
            size = max(1, _TOKENS_AT_ONCE // length)
            for start in range(0, len(windows), size):
                batch = windows[start : start + size]
                places += [place for place, _ in batch]
                parts.append(length * self._run(np.array([window for _, window in batch], np.int64)))
        vectors = np.zeros((len(texts), parts[0].shape[1]), np.float32)
        np.add.at(vectors, places, np.concatenate(parts))
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

    def _windows(self, tokens: list[int]) -> list[list[int]]:
        """Of a very long text, those at its start and its end."""
        opening, closing = self._frame[:1], self._frame[1:]
        size = self._length - len(self._frame)
        starts = list(range(0, max(1, len(tokens)), size))
        if len(starts) > _MOST_WINDOWS:
            starts = starts[: _MOST_WINDOWS // 2] + starts[-_MOST_WINDOWS // 2 :]
        return [[*opening, *tokens[start : start + size], *closing] for start in starts]

    def _run(self, tokens: Array) -> Array:
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        feed = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        if any(output.name == "sentence_embedding" for output in self._session.get_outputs()):
            return np.asarray(self._session.run(["sentence_embedding"], feed)[0])
        states = self._session.run(None, feed)[0]
        return np.asarray(states[:, 0] if self._pools_first_token else states.mean(axis=1))

    def _tokenize(self, texts: Sequence[str], *, add_special_tokens: bool) -> Any:
        return self._tokenizer.encode_batch(
            list(texts), add_special_tokens=add_special_tokens, padding=None, truncation=None
        )

    @cached_property
    def _frame(self) -> list[int]:
        """The tokens that the model wants around each text."""
        return list(self._tokenize([""], add_special_tokens=True)[0].ids)

    @cached_property
    def _length(self) -> int:
        return int(self._configuration(_LENGTH).get("max_seq_length") or _USUAL_LENGTH)

    @cached_property
    def _pools_first_token(self) -> bool:
        pooling = self._configuration(_POOLING)
        return bool(pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls")

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self._folder / _TOKENIZER)).compile()

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        weights = next(self._folder / name for name in _WEIGHTS if (self._folder / name).is_file())
        return onnxruntime.InferenceSession(str(weights), providers=["CPUExecutionProvider"])

    @cached_property
    def _folder(self) -> Path:
        folder = self._local if self.is_local else _from_hub(self.name)
        if not _is_whole(folder):
            raise SettingsError(f"`embeddings: {self.name}` {_LACKS_FILES}")
        return folder

    def _configuration(self, name: str) -> dict[str, Any]:
        path = self._folder / name
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.is_file() else {}

    def _sha256(self, path: Path) -> str:
        token = files.probe(UPath(path)).token
        sha256 = self._known.recall(str(path), token)
        if not sha256:
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            self._known.remember(str(path), token, sha256)
        return sha256


_LACKS_FILES = (
    "needs the files tokenizer.json and onnx/model.onnx, or model.onnx. "
    "Name an ONNX export, such as Xenova/all-MiniLM-L6-v2."
)


def _is_whole(folder: Path) -> bool:
    return (folder / _TOKENIZER).is_file() and any((folder / name).is_file() for name in _WEIGHTS)


def _require_libraries() -> None:
    for library in _LIBRARIES:
        if not find_spec(library):
            raise SettingsError(
                f"`embeddings` needs the library {library}. Install Caseline with its `embeddings` extra."
            )


def _from_hub(name: str) -> Path:
    """A model that this machine has is used as it is, so the hub is asked once."""
    _require_libraries()
    import huggingface_hub as hub

    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise SettingsError(
            f"`embeddings: {name}` is no folder. A model of the hub has an owner, as in Xenova/all-MiniLM-L6-v2."
        )
    cached = hub.try_to_load_from_cache(name, _TOKENIZER)
    if isinstance(cached, str) and _is_whole(Path(cached).parent):
        return Path(cached).parent
    logging.getLogger("caseline.progress").info(f"the download of {name}")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=list(_FILES)))
    except Exception as error:  # noqa: BLE001 - the hub's errors have no common base.
        raise CaselineError(
            f"`embeddings: {name}` is no folder, and cannot be downloaded: {failures.cause(error)}. "
            "Check the name, or name a folder that holds the model."
        ) from None
