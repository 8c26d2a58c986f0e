"""Samples for Inspect, and the task file that runs them."""

import keyword
from collections.abc import Iterator
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import chat, fields, graded, names, offered, support
from caseline.evals.exports.formats.base import STAMP, Format, LoadImage, Rename

_SUPPORT = "caseline_task_support.py"
_HEADER = '''"""`inspect eval caseline_task.py --model MODEL` runs every task. Add `@NAME` for one.

Choose a judge with `--model-role grader=MODEL`. Once you have edited this file, Caseline leaves it alone.
"""

import json
import runpy
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset

HERE = Path(__file__).resolve().parent
# Keep this in each task: it tells `caseline eval import` which version was run.
METADATA = json.loads((HERE / {stamp_file!a}).read_bytes())["metadata"]
SUPPORT = runpy.run_path(str(HERE / {support_file!a}))
# `respond` asks the model, with a sample's options and tools. `graders` applies the sample's own graders.
respond, graders = SUPPORT["respond"], SUPPORT["graders"]
'''
_TASK = """

@task
def {name}():
    dataset = json_dataset(str(HERE / {file!a}))
    return Task(dataset=dataset, solver=respond(), scorer=graders(), metadata=METADATA)
"""
_TAKEN = {
    *keyword.kwlist,
    *("Path", "Task", "task", "json_dataset", "respond", "graders", "str", "json", "runpy"),
    *("HERE", "METADATA", "SUPPORT"),
}


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    cases = graded.prepare(cases, shape)
    own = graded.marks()
    if len(shape.inputs) > 1:
        own["input"] = pl.col("input")
    own[graded.GRADERS_KEY] = graded.for_runner(cases)
    own[offered.TOOLS_KEY] = pl.lit(offered.tools(cases, shape))
    extra = {key: graded.member(cases, key) for key in ("context", "retrieval_context", "expected_tools", "rubric")}
    return fields.finish(
        cases,
        {
            "id": cells.encode(_sample_id(pl.col("id"))),
            "input": pl.lit(_input(cases, shape)),
            "choices": pl.lit(offered.options(cases, shape)),
            # Inspect's own judges take their criterion from the target.
            "target": pl.coalesce("accepted", pl.lit(fields.answer(cases, shape)), extra["rubric"]),
            "metadata": fields.metadata(cases, own, extra),
        },
    )


def runners(files: list[str], cases: pl.DataFrame, shape: Shape, rename: Rename = str) -> dict[str, str]:
    header = _HEADER.format(stamp_file=rename(STAMP), support_file=rename(_SUPPORT))
    tasks = [_TASK.format(name=name, file=file) for file, name in names.file_identifiers(files, _TAKEN).items()]
    return {
        "caseline_task.py": header + "".join(tasks),
        _SUPPORT: support.for_python("for_inspect", graded.labels(cases)),
    }


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    cases = graded.prepare(cases, shape)
    calling = cases.filter(graded.has_grader("tools"), offered.column(cases, shape.tools).is_null())
    return graded.python_warnings(cases, shape) + graded.warning(
        calling,
        "expects tool calls and offers no tools",
        "expect tool calls and offer no tools",
        "Add a `tools` column, or make your own agent the solver of the Inspect task.",
    )


def _sample_id(case_id: pl.Expr) -> pl.Expr:
    # Inspect's filter takes `007` for `7`, crashes at `²`, and reads `*`, `,` and `:` as syntax.
    return (
        pl.when(case_id.str.contains(r"^[A-Za-z][A-Za-z0-9_.-]*$"))
        .then(case_id)
        .when(case_id.str.contains(r"^[A-Za-z0-9_.-]+$"))
        .then(pl.lit("id~") + case_id)
        .otherwise(pl.lit("hex~") + case_id.str.encode("hex"))
    )


def _input(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    columns, shape = offered.question_columns(cases, shape)
    rich = chat.is_rich(columns, shape)
    text = fields.joined(columns, shape)
    # One empty string would fail the whole file.
    text = text.set(text == '""', '[{"role":"user","content":""}]')
    if not rich.any():
        return text
    if len(shape.inputs) == 1:
        only = columns[shape.inputs[0]]
        simple = chat.is_simple(only)
        text, rich = only.zip_with(simple, text), rich & ~simple
    return fields.redo(
        cases["input"].zip_with(rich, text),
        rich,
        lambda case_input: cells.dumps(list(_messages(chat.messages(case_input, shape)))),
    )


def _messages(messages: list[chat.Message]) -> Iterator[dict[str, Any]]:
    functions: dict[str | None, str] = {}
    for message in messages:
        role, parts, extra = message.role, message.parts, dict[str, Any]()
        if role == "assistant" and (calls := chat.function_calls(message)):
            functions |= {call.id: call.function for call in calls}
            extra = {"tool_calls": calls}
        elif role == "tool" and message.answers in functions:
            extra = {"tool_call_id": message.answers, "function": functions[message.answers]}
        elif role in ("system", "user", "assistant"):
            parts = message.as_parts()
        else:
            # Inspect refuses other roles, and providers refuse a tool message that answers no call.
            role, parts = "user", [f"{role}:", *message.as_parts()]
        yield {"role": role, "content": _content(parts), **extra}


def _content(parts: list[str | chat.Image]) -> str | list[dict[str, str]]:
    match parts:
        case []:
            return ""
        case [str(text)]:
            return text
    return [_part(part) for part in parts]


def _part(part: str | chat.Image) -> dict[str, str]:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "image": part.source}


FORMAT = Format(
    lines, runners, image_files=True, prepare=graded.prepare, kind=graded.kind, names_labels=False, warnings=warnings
)
