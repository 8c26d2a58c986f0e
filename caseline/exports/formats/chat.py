"""Inputs that are lists of chat messages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.base import cells
from caseline.exports.formats import fields
from caseline.model.shape import Shape

_CONTENT = r'"content":"(?:[^"\\]|\\.)*"'
_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}


@dataclass(frozen=True)
class Image:
    """A URL, a data URI or a file under `images/`."""

    source: str


@dataclass(frozen=True)
class Message:
    """One turn of a chat, in a form that suits every export format."""

    role: str
    parts: list[str | Image]
    tool_calls: Any = None
    """As the chat spells them."""
    answers: str | None = None
    """The id of the call whose result this is."""

    def as_parts(self) -> list[str | Image]:
        """The whole message as content, for a tool that has no place for its calls."""
        return [*self.parts, cells.dumps({"tool_calls": self.tool_calls})] if self.tool_calls else self.parts

    def as_openai(self) -> dict[str, Any]:
        """The message as OpenAI's chat API takes it."""
        content: Any = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": part.source}}
            for part in self.parts
        ]
        if all(isinstance(part, str) for part in self.parts):
            content = "\n".join(part["text"] for part in content)
        extra = {"tool_calls": self.tool_calls, "tool_call_id": self.answers}
        return {"role": self.role, "content": content} | {key: value for key, value in extra.items() if value}


@dataclass(frozen=True)
class FunctionCall:
    """A call that an assistant's turn made."""

    id: str
    function: str
    arguments: dict[str, Any]


def is_simple(column: pl.Series, roles: str = "system|user|assistant") -> pl.Series:
    """Chats that hold only text in these roles, which can be spliced into a line as they are."""
    role = f'"role":"(?:{roles})"'
    message = rf"\{{(?:{role},{_CONTENT}|{_CONTENT},{role})\}}"
    return column.str.contains(rf"^\[{message}(?:,{message})*\]$")


def is_chat(column: pl.Series) -> pl.Series:
    maybe = column.str.starts_with("[{")
    if not maybe.any():
        return maybe
    found = is_simple(column)
    unsure = (maybe & ~found).arg_true()
    if unsure.is_empty():
        return found
    return found.scatter(unsure, [_is_messages(cells.loads(cell)) for cell in column[unsure]])


def is_rich(columns: Mapping[str, pl.Series], shape: Shape) -> pl.Series:
    """The cases that hold a chat or an image, so that plain text cannot stand for them."""
    masks = [fields.text(column) != '""' if key in shape.images else is_chat(column) for key, column in columns.items()]
    return pl.select(pl.any_horizontal(pl.lit(mask) for mask in masks)).to_series()


def messages(case_input: str, shape: Shape) -> list[Message]:
    """A case's chats, then one user message with its other columns."""
    found: list[Message] = []
    paragraphs: list[str] = []
    images: list[str | Image] = []
    members = cells.split(case_input)
    for key in shape.inputs:
        value = cells.loads(members[key])
        if key in shape.images:
            images += [Image(value)] if value else []
        elif _is_messages(value):
            found += map(_message, value)
        else:
            text = value if isinstance(value, str) else "" if value is None else members[key]
            paragraphs.append(fields.label(key, shape) + text)
    text = "\n\n".join(paragraphs)
    parts = [text, *images] if text else images
    return [*found, Message("user", parts)] if parts else found


def function_calls(message: Message) -> list[FunctionCall]:
    """A message's tool calls, if all of them are in OpenAI's form."""
    given = message.tool_calls if isinstance(message.tool_calls, list) else []
    calls = [call for call in map(_function_call, given) if call]
    return calls if len(calls) == len(given) else []


def _function_call(given: Any) -> FunctionCall | None:
    match given:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": arguments}}:
            try:
                arguments = cells.loads(arguments) if isinstance(arguments, str) else arguments
            except json.JSONDecodeError:
                return None
            return FunctionCall(call_id, name, arguments) if isinstance(arguments, dict) else None
    return None


def _is_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_message, value))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() & {"content", "tool_calls"}:
        return False
    return isinstance(value.get("role"), str) and bool(value["role"])


def _message(given: dict[str, Any]) -> Message:
    content = given.get("content")
    parts = [] if content is None else content if isinstance(content, list) else [content]
    role, answers = given["role"].lower(), given.get("tool_call_id")
    return Message(
        _ROLES.get(role, role),
        [_part(part) for part in parts],
        given.get("tool_calls"),
        answers if isinstance(answers, str) else None,
    )


def _part(given: Any) -> str | Image:
    match given:
        case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        # A path is left as text: a message must not make a tool read a local file.
        case {"image_url": {"url": str(url)}} | {"image_url": str(url)} | {"image": str(url)} if url.startswith(
            ("http://", "https://", "data:image/")
        ):
            return Image(url)
    return cells.dumps(given)
