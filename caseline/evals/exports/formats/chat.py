"""Inputs that are lists of chat messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model.checks.replies import NoVerdictError, read_reply
from caseline.core.model.checks.values import parse_json, printed
from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import fields

_CONTENT = r'"content":"(?:[^"\\]|\\.)*"'
_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}
_CALL_PARTS = ("functionCall", "function_call", "toolUse")
_HAS_CALLS = r'"(?:tool_calls|function_call|functionCall|toolUse|tool_use|parts)"'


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
    """In the form of OpenAI's chat API if they can be read, and otherwise as the chat spells them."""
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
    simple = is_simple(column)
    unsure = (maybe & ~simple).arg_true()
    if unsure.is_empty():
        return simple
    return simple.scatter(unsure, [_is_messages(cells.loads(cell)) for cell in column[unsure]])


def is_rich(columns: Mapping[str, pl.Series], shape: Shape) -> pl.Series:
    """The cases that hold a chat or an image, so that plain text cannot stand for them."""
    masks = [fields.text(column) != '""' if key in shape.images else is_chat(column) for key, column in columns.items()]
    return pl.select(pl.any_horizontal(pl.lit(mask) for mask in masks)).to_series()


def messages(case_input: str, shape: Shape) -> list[Message]:
    """A case's chats, then one user message with its other columns."""
    chat: list[Message] = []
    paragraphs: list[str] = []
    images: list[str | Image] = []
    members = cells.split(case_input)
    for key in shape.inputs:
        value = cells.loads(members[key])
        if key in shape.images:
            images += [Image(value)] if value else []
        elif _is_messages(value):
            chat += _chat(value)
        else:
            text = value if isinstance(value, str) else "" if value is None else members[key]
            paragraphs.append(fields.label(key, shape) + text)
    text = "\n\n".join(paragraphs)
    parts = [text, *images] if text else images
    return [*chat, Message("user", parts)] if parts else chat


def with_usual_calls(column: pl.Series) -> pl.Series:
    """The cells, with each chat that holds tool calls or parts in the form of OpenAI's chat API."""
    unusual = column.set(~column.str.starts_with("[{"), None).str.contains(_HAS_CALLS)

    def respelled(cell: str) -> str:
        given = cells.loads(cell)
        return cells.dumps([message.as_openai() for message in _chat(given)]) if _is_messages(given) else cell

    return fields.redo(column, unusual, respelled)


def function_calls(message: Message) -> list[FunctionCall]:
    """A message's tool calls, if all of them are in OpenAI's form."""
    given = message.tool_calls if isinstance(message.tool_calls, list) else []
    calls = [call for call in map(_function_call, given) if call]
    return calls if len(calls) == len(given) else []


def _function_call(given: Any) -> FunctionCall | None:
    match given:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": arguments}}:
            arguments = parse_json(arguments) if isinstance(arguments, str) else arguments
            return FunctionCall(call_id, name, arguments) if isinstance(arguments, dict) else None
    return None


def _is_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_message, value))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() & {"content", "parts", "tool_calls", "function_call"}:
        return False
    return isinstance(value.get("role"), str) and bool(value["role"])


def _chat(given: list[dict[str, Any]]) -> list[Message]:
    """A chat in any provider's spelling. A tool's result becomes a message of its own, with its call's id."""
    chat: list[Message] = []
    waiting: list[dict[str, Any]] = []
    for message in given:
        role = _ROLES.get(message["role"].lower(), message["role"].lower())
        content = message.get("content", message.get("parts"))
        parts = [] if content is None else content if isinstance(content, list) else [content]
        if role in ("tool", "function"):
            call_id = _answered(waiting, message.get("tool_call_id"), message.get("name"))
            chat.append(Message("tool" if call_id else role, list(map(_part, parts)), answers=call_id))
            continue
        results = [result for result in map(_result, parts) if result]
        chat += [Message("tool", [text], answers=_answered(waiting, call_id, name)) for call_id, name, text in results]
        spoken = [_part(part) for part in parts if not (_result(part) or _is_call(part))]
        spelled = (
            message.get("tool_calls") or message.get("function_call") or [part for part in parts if _is_call(part)]
        )
        calls = _usual_calls(spelled, len(chat)) if spelled else []
        waiting += calls
        if spoken or spelled or not results:
            chat.append(Message(role, spoken, calls or spelled or None))
    return chat


def _is_call(part: Any) -> bool:
    return isinstance(part, dict) and (part.get("type") == "tool_use" or any(map(part.get, _CALL_PARTS)))


def _usual_calls(spelled: Any, turn: int) -> list[dict[str, Any]]:
    """Empty unless all of the calls can be read."""
    calls = []
    for number, given in enumerate(spelled if isinstance(spelled, list) else [spelled]):
        try:
            [call] = read_reply([given], expects_calls=True).calls
        except (NoVerdictError, ValueError):
            return []
        if not isinstance(call["arguments"], dict):
            return []
        if _function_call(given):
            calls.append(given)
            continue
        inner = next(filter(None, map(given.get, _CALL_PARTS)), given)
        call_id = inner.get("id") or inner.get("toolUseId") or f"call_{turn}_{number}"
        function = {"name": call["name"], "arguments": printed(call["arguments"])}
        calls.append({"id": str(call_id), "type": "function", "function": function})
    return calls


def _result(part: Any) -> tuple[Any, Any, str] | None:
    """The call's id, the tool's name and the text of a part that is a tool's result."""
    match part:
        case {"type": "tool_result"}:
            call_id, name, content = part.get("tool_use_id"), None, part.get("content", "")
        case {"toolResult": dict(result)}:
            call_id, name, content = result.get("toolUseId"), None, result.get("content", "")
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            call_id, name, content = result.get("id"), result.get("name"), result.get("response", "")
        case _:
            return None
    pieces = map(_part, content if isinstance(content, list) else [content])
    return call_id, name, "\n".join(piece for piece in pieces if isinstance(piece, str))


def _answered(waiting: list[dict[str, Any]], call_id: Any, name: Any) -> str | None:
    """The id of the call that a result answers, which stops waiting. Gemini names only the tool."""
    for call in waiting:
        if call["id"] == call_id or (not call_id and name in (None, call["function"]["name"])):
            waiting.remove(call)
            return str(call["id"])
    return call_id if isinstance(call_id, str) else None


def _part(given: Any) -> str | Image:
    match given:
        case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"text": str(text)} if len(given) == 1:
            return text
        # A path is left as text: a message must not make a tool read a local file.
        case {"image_url": {"url": str(url)}} | {"image_url": str(url)} | {"image": str(url)} if url.startswith(
            ("http://", "https://", "data:image/")
        ):
            return Image(url)
    return cells.dumps(given)
