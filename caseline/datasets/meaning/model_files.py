"""The files of a sentence model: which they are, where they come from, and how they say to pool its tokens."""

import logging
import re
from pathlib import Path
from typing import Any

import msgspec

from caseline.core.base import failures
from caseline.core.base.errors import CaselineError, SettingsError

GRAPHS = ("onnx/model.onnx", "model.onnx")
TOKENIZER, POOLING, LENGTH = "tokenizer.json", "1_Pooling/config.json", "sentence_bert_config.json"
_ORIGIN = "config.json"
_NEEDED = (*GRAPHS, TOKENIZER, POOLING, LENGTH)
_HUB_NAME = r"\w[\w.-]*/\w[\w.-]*"
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
"""How ONNX names the file that holds a tensor, up to the name's length."""
_LARGEST_BARE_GRAPH = 32_000_000
_MODES = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "max_tokens": "max"}


def graph(folder: Path) -> Path:
    return next(folder / name for name in GRAPHS if (folder / name).is_file())


def weights(folder: Path) -> list[Path]:
    """The files beside the graph that hold its tensors, as those of any model over 2 GB do."""
    path = graph(folder)
    with path.open("rb") as file:
        start = file.read(_LARGEST_BARE_GRAPH)
    names = {start[match.end() : match.end() + match[1][0]] for match in _LOCATION.finditer(start)}
    return [path.with_name(Path(name.decode(errors="replace")).name) for name in sorted(names)]


def deciding(folder: Path) -> list[Path]:
    """The files that decide the model's vectors."""
    return [*(folder / name for name in _NEEDED if (folder / name).is_file()), *weights(folder)]


def lacking(folder: Path) -> str | None:
    """What a folder needs in order to be a model, or None."""
    if not (folder / TOKENIZER).is_file() or not any((folder / name).is_file() for name in GRAPHS):
        return (
            "needs the files tokenizer.json and onnx/model.onnx, or model.onnx. "
            "Name an ONNX export, such as Xenova/all-MiniLM-L6-v2."
        )
    absent = [path.name for path in weights(folder) if not path.is_file()]
    return f"needs the file {absent[0]} beside its model.onnx." if absent else None


def configuration(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.is_file() else {}
    except msgspec.DecodeError:
        raise SettingsError(f"{path} is no JSON object. Get the model's file again.") from None


def pooling(folder: Path) -> str | None:
    """How the model's own config pools its tokens, or else that of the model which it was exported from."""
    config = configuration(folder / POOLING)
    if not config and (origin := _origin(folder)):
        import huggingface_hub as hub

        cached = hub.try_to_load_from_cache(origin, POOLING)
        config = configuration(Path(cached)) if isinstance(cached, str) else {}
    flagged = [
        name.removeprefix("pooling_mode_") for name in config if name.startswith("pooling_mode_") and config[name]
    ]
    modes = config.get("pooling_mode") or [_MODES.get(name, name) for name in flagged]
    return "+".join([modes] if isinstance(modes, str) else modes) or None


def opens_with_one_token(folder: Path) -> bool:
    """Whether the tokenizer puts just one token before a text, as BERT's does. T5's puts none."""
    template = re.search(rb'"single"\s*:\s*\[(.*?)"Sequence"', (folder / TOKENIZER).read_bytes(), re.DOTALL)
    return template is None or template[1].count(b'"SpecialToken"') == 1


def from_hub(name: str) -> Path:
    """A model that this machine has is used as it is, so the hub is asked once."""
    import huggingface_hub as hub

    if not re.fullmatch(_HUB_NAME, name):
        raise SettingsError(
            f"`embeddings: {name}` is no folder. A model of the hub has an owner, as in Xenova/all-MiniLM-L6-v2."
        )
    cached = hub.try_to_load_from_cache(name, TOKENIZER)
    if isinstance(cached, str) and not lacking(Path(cached).parent):
        return Path(cached).parent
    logging.getLogger("caseline.progress").info(f"the download of {name}")
    try:
        folder = Path(hub.snapshot_download(name, allow_patterns=[*_NEEDED, _ORIGIN]))
        if any((folder / file).is_file() for file in GRAPHS):
            for path in weights(folder):
                hub.hf_hub_download(name, path.relative_to(folder).as_posix(), revision=folder.name)
    except Exception as error:  # noqa: BLE001 - the hub's errors have no common base.
        raise CaselineError(
            f"`embeddings: {name}` is no folder, and cannot be downloaded: {failures.cause(error)}. "
            "Check the name, or name a folder that holds the model."
        ) from None
    _fetch_pooling_of_origin(folder)
    return folder


def _fetch_pooling_of_origin(folder: Path) -> None:
    """ONNX exports often leave the pooling config out, and name the model that has it."""
    import huggingface_hub as hub

    if (folder / POOLING).is_file() or not (origin := _origin(folder)):
        return
    try:
        hub.hf_hub_download(origin, POOLING)
    except Exception:  # noqa: BLE001 - the encoder then says that it does not know the pooling.
        return


def _origin(folder: Path) -> str | None:
    name = configuration(folder / _ORIGIN).get("_name_or_path")
    return name if isinstance(name, str) and re.fullmatch(_HUB_NAME, name) else None
