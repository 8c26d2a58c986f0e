"""Chat lines for OpenAI's fine-tuning: the input's messages, then the expected reply."""

from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.model.checks.prompts import CHOICE_INSTRUCTION, CHOICES_INSTRUCTION
from caseline.core.model.graders import answer_texts
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats import chat, fields, graded, offered
from caseline.evals.exports.formats.base import Format, LoadImage
from caseline.store import images


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.DataFrame:
    """Adds `reply`, the message that the model should learn, which is null for a case that has none."""
    is_reply = not any(name == "regex" or name.startswith("not-") for name in policy.grade)
    answers = cells.unpack(cases["expected"], [shape.output])[shape.output]
    has_options = offered.column(cases, shape.choices).is_not_null()
    replies, dropped = [], []
    for answer, grading, is_choice in zip(answers, cases["grading"], has_options, strict=True):
        several = policy.answers != "one" or is_choice
        texts = answer_texts(msgspec.Raw(answer), several=several) if answer and is_reply else []
        texts = [", ".join(texts)] if texts and policy.answers == "all" else texts
        calls = (cells.loads(grading) or {}).get("expected_tools")
        text = f"ANSWER: {texts[0]}" if texts and is_choice else next(iter(texts), None)
        replies.append(_reply(text, calls))
        dropped.append(bool(calls and texts))
    return cases.with_columns(
        reply=pl.Series(replies, dtype=pl.String),
        answer_dropped=pl.Series(dropped, dtype=pl.Boolean),
        choosing=pl.lit(CHOICES_INSTRUCTION if policy.answers == "all" else CHOICE_INSTRUCTION),
    )


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    question = offered.question_shape(shape)
    chats = []
    for given, options, reply in zip(cases["input"], offered.listed_options(cases, shape), cases["reply"], strict=True):
        messages = chat.messages(given, question)
        if options:
            messages = _with_options(messages, f"{cells.loads(options)}\n\n{cases['choosing'][0]}")
        spoken = [_inlined(message, load_image).as_openai() for message in messages]
        chats.append(cells.dumps([*spoken, cells.loads(reply)]))
    members = {"messages": pl.lit(pl.Series(chats, dtype=pl.String)), "tools": pl.lit(offered.tools(cases, shape))}
    return fields.finish(cases, members)


def unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    return cases["reply"].is_null()


def kind(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    return cases.select("answer_dropped")


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    lines = graded.warning(
        cases.filter("answer_dropped"),
        "has expected calls and an answer",
        "have expected calls and an answer",
        "The line ends with the calls, since the tools' results, which the answer would follow, are not known.",
    )
    if others := [f"`{name}`" for name in cases["part"].unique(maintain_order=True) if name != "train"]:
        lines.append(
            f"These are lines for fine-tuning, and they include {words.listing(others)}. "
            "Train on the split `train` only: a model cannot be scored on cases that it has learnt."
        )
    return lines


def _reply(text: str | None, calls: list[dict[str, Any]] | None) -> str | None:
    if not calls:
        return None if text is None else cells.dumps({"role": "assistant", "content": text})
    spelled = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": call["name"], "arguments": cells.dumps(call.get("arguments", {}))},
        }
        for number, call in enumerate(calls, 1)
    ]
    return cells.dumps({"role": "assistant", "tool_calls": spelled})


def _with_options(messages: list[chat.Message], options: str) -> list[chat.Message]:
    if not messages or messages[-1].role != "user":
        return [*messages, chat.Message("user", [options])]
    return [*messages[:-1], replace(messages[-1], parts=[*messages[-1].parts, f"\n{options}"])]


def _inlined(message: chat.Message, load_image: LoadImage) -> chat.Message:
    """The message with each stored image as a data URI, since a training file stands alone."""
    parts = [
        part if isinstance(part, str) else chat.Image(cells.loads(images.inline(cells.dumps(part.source), load_image)))
        for part in message.parts
    ]
    return replace(message, parts=parts)


FORMAT = Format(
    lines,
    unsupported=unsupported,
    unsupported_reason="they have no answer or expected call that a model could learn as its reply",
    prepare=prepare,
    kind=kind,
    warnings=warnings,
)
