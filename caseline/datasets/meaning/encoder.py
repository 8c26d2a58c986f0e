"""A sentence model in ONNX, from a folder or a hub. Its libraries are the `embeddings` extra."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from upath import UPath

from caseline.core.base import failures, hashing
from caseline.core.base.errors import CaselineError, SettingsError
from caseline.core.model.near.tokens import Array
from caseline.datasets.meaning import model_files
from caseline.store import files

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda states: states.mean(axis=1),
    "max": lambda states: states.max(axis=1),
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
}
_USUAL_LENGTH = 256
_MOST_WINDOWS = 8
_TOKENS_AT_ONCE = 512
"""A larger batch falls out of the processor's cache, and is slower."""


class Encoder:
    """Turns texts into vectors of length 1. Nothing is downloaded or loaded until it is needed."""

    def __init__(self, name: str, root: Path, known: files.Fingerprints) -> None:
        """`name` is a folder, from the project's `root`, or else a model of the Hugging Face hub."""
        self.name, self._known = name, known
        self.warnings: list[str] = []
        self._local = root / Path(name).expanduser()

    @property
    def is_local(self) -> bool:
        return self._local.is_dir()

    @cached_property
    def identity(self) -> str:
        """The hash of the model's files. Vectors of two models cannot be compared."""
        parts = [self._sha256(path) for path in model_files.deciding(self._folder)]
        # A model that is read as BERT is has the hash of its files alone.
        if not model_files.opens_with_one_token(self._folder):
            parts.append("another opening")
        mode = model_files.pooling(self._folder)
        is_own_config = (self._folder / model_files.POOLING).is_file()
        if mode and mode != "mean" and not (mode == "cls" and is_own_config):
            parts.append(mode)
        return hashing.of_values(parts)[:16]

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
        opening, closing = self._frame
        size = self._length - len(opening) - len(closing)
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
        return np.asarray(self._pool(states))

    def _tokenize(self, texts: Sequence[str], *, add_special_tokens: bool) -> Any:
        return self._tokenizer.encode_batch(
            list(texts), add_special_tokens=add_special_tokens, padding=None, truncation=None
        )

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """The tokens that the model wants before each text, and after it."""
        bare, framed = (list(self._tokenize(["a"], add_special_tokens=adds)[0].ids) for adds in (False, True))
        start = next(place for place in range(len(framed) + 1) if framed[place : place + len(bare)] == bare)
        return framed[:start], framed[start + len(bare) :]

    @cached_property
    def _length(self) -> int:
        return int(model_files.configuration(self._folder / model_files.LENGTH).get("max_seq_length") or _USUAL_LENGTH)

    @cached_property
    def _pool(self) -> Callable[[Array], Array]:
        mode = model_files.pooling(self._folder)
        if mode is None:
            self.warnings.append(
                f"`embeddings: {self.name}` does not say how to pool its tokens, so they are averaged. If its card "
                f"says otherwise, put the model in a folder with its {model_files.POOLING}."
            )
        elif mode not in _POOLINGS:
            raise SettingsError(f"`embeddings: {self.name}` pools its tokens by {mode}, which Caseline cannot.")
        return _POOLINGS[mode or "mean"]

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self._folder / model_files.TOKENIZER)).compile()

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        return onnxruntime.InferenceSession(str(model_files.graph(self._folder)), providers=["CPUExecutionProvider"])

    @cached_property
    def _folder(self) -> Path:
        if not self.is_local:
            _require_libraries()
        folder = self._local if self.is_local else model_files.from_hub(self.name)
        if problem := model_files.lacking(folder):
            raise SettingsError(f"`embeddings: {self.name}` {problem}")
        return folder

    def _sha256(self, path: Path) -> str:
        token = files.probe(UPath(path)).token
        sha256 = self._known.recall(str(path), token)
        if not sha256:
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            self._known.remember(str(path), token, sha256)
        return sha256


def _require_libraries() -> None:
    for library in _LIBRARIES:
        if not find_spec(library):
            raise SettingsError(
                f"`embeddings` needs the library {library}. Install Caseline with its `embeddings` extra."
            )
