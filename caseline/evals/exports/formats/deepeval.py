"""Goldens for DeepEval, and the module that loads and runs them."""

import re
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats import chat, fields, graded, offered, support
from caseline.evals.exports.formats.base import STAMP, Format, LoadImage, Rename

# The colon after a column's name can complete a marker, so a key that ends in the rest of one counts.
_MARKER = r'\[DEEPEVAL:(?:IMAGE|PDF)"?:'
_SCENARIO = "Continue the conversation."
_SPEAKERS = ("user", "assistant")
_SUPPORT = "caseline_goldens_support.py"
_RUNNER = '''"""`python caseline_goldens.py MODULE:FUNCTION` runs your model. Add `--help` for more.

Once you have edited this file, Caseline leaves it alone.
"""

import json
import runpy
import sys
from pathlib import Path

if __name__ == "__main__" and any(":" in argument for argument in sys.argv[1:]):
    # If this eval fails to start, the last one's results must not pass for its own.
    for old_results in Path(".deepeval").glob(".latest_*.json"):
        old_results.unlink()

HERE = Path(__file__).resolve().parent
FILES = {files!a}
# This goes into each golden's metadata: it tells `caseline eval import` which version was run.
METADATA = json.loads((HERE / {stamp_file!a}).read_bytes())["metadata"]
SUPPORT = runpy.run_path(str(HERE / {support_file!a}))
# For a loop of your own: `evaluate([make_test_case(golden, output), ...], [Graders()])`.
Graders, make_test_case = SUPPORT["Graders"], SUPPORT["make_test_case"]


def load(file):
    """One data file as an `EvaluationDataset`."""
    return SUPPORT["load_goldens"](HERE / file, METADATA)


def run(model, file={default_file!a}, *, judge=None, metrics=(), **options):
    """Call `model(messages)` for each case, with `tools=` if it offers any, and grade what that returns.

    `metrics` are applied beside each case's own graders. `options` go to `deepeval.evaluate`.
    """
    return SUPPORT["run_goldens"](model, load(file).goldens, HERE, judge, metrics, **options)


if __name__ == "__main__":
    sys.exit(SUPPORT["main"](FILES, {default_file!a}, load, run))
'''


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy = graded.DEFAULT) -> pl.DataFrame:
    """Adds `conversation` too. DeepEval refuses a file that mixes conversations with other goldens."""
    if "conversation" in cases.columns:
        return cases
    cases = graded.prepare(cases, shape, policy)
    can_converse = pl.repeat(False, cases.height, eager=True)
    if not (len(shape.inputs) > 1 or shape.images or shape.choices or shape.tools):
        if shape.inputs == ("scenario",) and not cases["graders"].has_nulls():
            can_converse = cases["input"].str.contains(r'^\{"scenario":"[^"]')
        elif cases["input"].str.contains('":[{', literal=True).any():
            can_converse = chat.is_chat(fields.inputs(cases, shape)[shape.inputs[0]])
        # A conversation has no place for these.
        can_converse &= ~cases["grading"].str.contains('"(retrieval_context|expected_tools)":').fill_null(False)
    return cases.with_columns(can_converse=can_converse, conversation=pl.lit(can_converse.all()))


def kind(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    return graded.kind(cases, shape).with_columns(cases["can_converse"])


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    cases = prepare(cases, shape)
    columns, question = offered.question_columns(cases, shape)
    options = offered.listed_options(cases, shape)
    if options.count():
        options = options.str.head(-1) + cells.dumps("\n\n" + cases["choosing"][0])[1:]
    first_accepted = cases["accepted"].str.extract(r'^\[("(?:[^"\\]|\\.)*")')
    answer = pl.coalesce(pl.lit(first_accepted), pl.lit(fields.answer(cases, shape)))
    if cases["conversation"].any():
        chats = columns[shape.inputs[0]]
        rich = ~chat.is_simple(chats, "|".join(_SPEAKERS))
        body = _conversations(cases, chats, rich, shape) | {"expected_outcome": answer}
    else:
        rich = chat.is_rich(columns, question)
        text = cases["input"].zip_with(rich, fields.joined(columns, question))
        text = fields.redo(text, rich, lambda given: cells.dumps(_transcript(chat.messages(given, question))))
        body = {
            "input": pl.lit(_with_options(text, options)),
            "expected_output": answer,
            "context": graded.member(cases, "context"),
            "retrieval_context": graded.member(cases, "retrieval_context"),
            "expected_tools": graded.member(cases, "expected_tools", _tool_calls),
        }
    own = graded.marks() | {
        "input": pl.col("input"),
        graded.GRADERS_KEY: graded.for_runner(cases),
        offered.TOOLS_KEY: pl.lit(offered.tools(cases, shape)),
        "caseline_messages": pl.lit(_messages(cases["input"], rich, options, question)),
    }
    extra = {"accepted_answers": pl.col("accepted"), "rubric": graded.member(cases, "rubric")}
    metadata = fields.metadata(cases, own, extra)
    return fields.finish(cases, {"name": cells.encode(pl.col("id")), **body, "additional_metadata": metadata})


def unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    texts = [fields.respell(cases["input"]), fields.answer(cases, shape)]
    if "grading" in cases.columns:
        texts.append(fields.respell(cases["grading"]))
    return pl.select(pl.any_horizontal(text.str.contains(_MARKER).fill_null(False) for text in texts)).to_series()


def runners(files: list[str], cases: pl.DataFrame, shape: Shape, rename: Rename = str) -> dict[str, str]:
    default_file = next((file for file in ("test.jsonl", "val.jsonl") if file in files), files[0])
    runner = _RUNNER.format(
        files=files, default_file=default_file, stamp_file=rename(STAMP), support_file=rename(_SUPPORT)
    )
    return {"caseline_goldens.py": runner, _SUPPORT: support.for_python("for_deepeval", graded.labels(cases))}


def _tool_calls(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"input_parameters" if key == "arguments" else key: value for key, value in call.items()} for call in calls]


def _with_options(texts: pl.Series, options: pl.Series) -> pl.Series:
    if options.null_count() == len(options):
        return texts
    return (texts.str.head(-1) + r"\n\n" + options.str.slice(1)).fill_null(texts)


def _messages(inputs: pl.Series, rich: pl.Series, options: pl.Series, shape: Shape) -> pl.Series:
    """What the runner sends to the model, for the cases whose golden has lost some of that."""
    sent = pl.repeat(None, len(inputs), dtype=pl.String, eager=True)
    at, chats = rich.arg_true(), []
    for given, listed in zip(inputs[at], options[at], strict=True):
        messages = chat.messages(given, shape)
        if listed:
            messages.append(chat.Message("user", [cells.loads(listed)]))
        chats.append(cells.dumps([message.as_openai() for message in messages]))
    return sent.scatter(at, pl.Series(chats, dtype=pl.String))


def _conversations(cases: pl.DataFrame, chats: pl.Series, hard: pl.Series, shape: Shape) -> dict[str, pl.Expr]:
    def turns(given: str) -> str:
        spoken = [message for message in chat.messages(given, shape) if message.role in _SPEAKERS]
        return cells.dumps([{"role": message.role, "content": _content(message)} for message in spoken])

    def context(given: str, grading: str | None) -> str:
        others = [message for message in chat.messages(given, shape) if message.role not in _SPEAKERS]
        passages = (cells.loads(grading) or {}).get("context", [])
        return cells.dumps([*(f"{message.role}: {_content(message)}" for message in others), *passages])

    at = (hard | cases["grading"].str.contains('"context":', literal=True).fill_null(False)).arg_true()
    contexts = pl.Series([context(*row) for row in cases[at].select("input", "grading").iter_rows()], dtype=pl.String)
    scenario = pl.coalesce(_as_imported(cases, shape, "scenario", str), pl.lit(cells.dumps(_SCENARIO)))
    spoken = pl.lit(fields.redo(cases["input"].zip_with(hard, chats), hard, turns))
    is_scenario = pl.lit(chats).str.starts_with('"')
    return {
        "scenario": pl.when(is_scenario).then(pl.lit(chats)).otherwise(scenario),
        "turns": pl.when(is_scenario).then(_as_imported(cases, shape, "turns", list)).otherwise(spoken),
        "user_description": _as_imported(cases, shape, "user_description", str),
        "persona": _as_imported(cases, shape, "persona", dict),
        "context": pl.lit(pl.repeat(None, cases.height, dtype=pl.String, eager=True).scatter(at, contexts)),
    }


def _as_imported(cases: pl.DataFrame, shape: Shape, key: str, kind: type) -> pl.Expr:
    """A field of a conversational golden that an import has kept as metadata."""

    def read(metadata: str) -> str | None:
        cell = cells.split(metadata).get(key)
        value = cells.loads(cell)
        return cell if value and isinstance(value, kind) and not re.search(_MARKER, cells.dumps(value)) else None

    is_golden = pl.col("graders").is_not_null() & pl.lit(shape.inputs[0] in ("scenario", "turns"))
    return pl.lit(fields.each(cases.select(pl.when(is_golden).then("metadata")).to_series(), read))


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
    prepare=prepare,
    kind=kind,
    shared=("conversation",),
    names_labels=False,
    warnings=graded.python_warnings,
)
