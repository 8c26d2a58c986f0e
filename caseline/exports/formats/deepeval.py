"""Goldens for DeepEval, and the module that loads them."""

import polars as pl

from caseline.base import cells
from caseline.exports.formats import chat, fields
from caseline.exports.formats.base import Format, LoadImage
from caseline.model.shape import Shape

# The colon after a column's name can complete a marker, so a key that ends in the rest of one counts.
_MARKER = r'\[DEEPEVAL:(?:IMAGE|PDF)"?:'
_SCENARIO = "Continue the conversation."
_SPEAKERS = ("user", "assistant")
_LOADER = '''"""`load(FILE).goldens` are the cases of one data file. Run this module to count them."""

import json
from pathlib import Path

from deepeval.dataset import EvaluationDataset, Golden

HERE = Path(__file__).resolve().parent
FILES = {files!a}
# Pass `metadata=golden.additional_metadata` to each test case: it tells `caseline eval import` which version was run.
METADATA = json.loads((HERE / {stamp_file!a}).read_bytes())["metadata"]


def load(file):
    dataset = EvaluationDataset()
    dataset.add_goldens_from_jsonl_file(str(HERE / file))
    # DeepEval looks for images in the working directory.
    anchored = f"[DEEPEVAL:IMAGE:{{(HERE / 'images').as_uri()}}/"
    for golden in dataset.goldens:
        golden.additional_metadata.update(METADATA)
        if isinstance(golden, Golden):
            golden.input = golden.input.replace("[DEEPEVAL:IMAGE:images/", anchored)
    return dataset


if __name__ == "__main__":
    for file in FILES:
        print(file, len(load(file).goldens))
'''


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    columns = fields.inputs(cases, shape)
    rich = chat.is_rich(columns, shape)
    answer = pl.lit(fields.answer(cases, shape))
    # DeepEval refuses a file that mixes conversations with other goldens.
    if len(shape.inputs) == 1 and not shape.images and rich.all():
        body = _conversations(cases["input"], columns[shape.inputs[0]], shape) | {"expected_outcome": answer}
    else:
        text = cases["input"].zip_with(rich, fields.joined(columns, shape))
        text = fields.redo(text, rich, lambda given: cells.dumps(_transcript(chat.messages(given, shape))))
        body = {"input": pl.lit(text), "expected_output": answer}
    metadata = fields.metadata(cases, fields.marks() | {"input": pl.col("input")})
    return fields.finish(cases, {"name": cells.encode(pl.col("id")), **body, "additional_metadata": metadata})


def unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    in_input = fields.respell(cases["input"]).str.contains(_MARKER)
    return in_input | fields.answer(cases, shape).str.contains(_MARKER).fill_null(False)


def runners(files: list[str], cases: pl.DataFrame, shape: Shape, stamp_file: str = "stamp.json") -> dict[str, str]:
    return {"caseline_goldens.py": _LOADER.format(files=files, stamp_file=stamp_file)}


def _conversations(inputs: pl.Series, chats: pl.Series, shape: Shape) -> dict[str, pl.Expr]:
    def turns(given: str) -> str:
        spoken = [message for message in chat.messages(given, shape) if message.role in _SPEAKERS]
        return cells.dumps([{"role": message.role, "content": _content(message)} for message in spoken])

    def context(given: str) -> str:
        others = [message for message in chat.messages(given, shape) if message.role not in _SPEAKERS]
        return cells.dumps([f"{message.role}: {_content(message)}" for message in others])

    hard = ~chat.is_simple(chats, "|".join(_SPEAKERS))
    return {
        "scenario": pl.lit(cells.dumps(_SCENARIO)),
        "turns": pl.lit(fields.redo(inputs.zip_with(hard, chats), hard, turns)),
        "context": pl.when(pl.lit(hard)).then(pl.lit(fields.redo(inputs, hard, context))),
    }


def _transcript(messages: list[chat.Message]) -> str:
    if [message.role for message in messages] == ["user"]:
        return _content(messages[0])
    return "\n\n".join(f"{message.role}: {_content(message)}" for message in messages)


def _content(message: chat.Message) -> str:
    return "\n".join(part if isinstance(part, str) else _image(part.source) for part in message.as_parts())


def _image(source: str) -> str:
    if source.startswith("data:"):
        # A marker cannot hold a data URI. The picture stays in the metadata's copy of the input.
        return "[image]"
    return f"[DEEPEVAL:IMAGE:{source.replace(']', '%5D')}]"


FORMAT = Format(
    lines,
    runners,
    unsupported,
    "their text holds a [DEEPEVAL:IMAGE:…] or [DEEPEVAL:PDF:…] marker, whose file DeepEval would open",
    image_files=True,
)
