"""A case's JSON as a person reads it: chats as turns, options with letters, and numbers as they were written."""

import re
import string
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from caseline.core.base import cells, words
from caseline.core.model.shape import Shape
from caseline.interfaces.web import tools

LABELS = {
    "expected": "Answer",
    "failure_class": "Failure class",
    "evidence": "Evidence",
    "rubric": "Rubric",
    "expected_tools": "Expected calls",
    "context": "Context",
    "retrieval_context": "Retrieved passages",
    "assertions": "Assertions",
    "passages": "Passages retrieved",
    "calls": "Calls made",
    "tools": "Tools on offer",
}
"""What the pages call the fields of a case, and the parts of its evidence."""
ASSERTIONS = {
    "contains": "Contains",
    "icontains": "Contains, in any letter case",
    "not-contains": "Does not contain",
    "not-icontains": "Does not contain, in any letter case",
    "equals": "Is exactly",
    "not-equals": "Is not",
    "starts-with": "Starts with",
    "contains-any": "Contains one of",
    "contains-all": "Contains all of",
    "regex": "Matches the pattern",
    "not-regex": "Does not match the pattern",
    "is-json": "Is valid JSON",
    "llm-rubric": "Is judged to meet",
}
"""The common types of assertion, as what they ask of an output."""

_DECODER = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))
_ORIGIN = re.compile(r"(https?://[A-Za-z0-9.-]+(?::\d+)?)(?:[/?#]|\Z)", re.IGNORECASE)
_OF_A_TURN = ("role", "content", "tool_calls", "tool_call_id")
_OF_CALLS = ("expected_tools", "calls", "tools")
_STORED_IMAGE = re.compile(r"images/[0-9a-f]{64}\.[a-z0-9]+")


@dataclass(frozen=True)
class Piece:
    """Something to show. A `remote` image has the `origin` that it would be loaded from."""

    kind: Literal["text", "json", "image", "stored", "remote", "call"]
    text: str
    name: str = ""
    origin: str = ""
    arguments: tuple[tuple[str, str], ...] = ()
    """Of a call, each argument's name and value. Of a tool's definition, each argument's name and what it is."""


@dataclass(frozen=True)
class Turn:
    """One message of a chat."""

    role: str
    pieces: list[Piece]


@dataclass(frozen=True)
class Part:
    """One key of an input. It has either `pieces`, `turns` or `options`."""

    key: str
    pieces: list[Piece] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    options: list[tuple[str, str]] = field(default_factory=list)
    is_tools: bool = False

    @property
    def label(self) -> str:
        return input_label(self.key)

    @property
    def is_empty(self) -> bool:
        return not (self.turns or self.options or any(piece.text or piece.name for piece in self.pieces))


class Section(NamedTuple):
    """One field of a case's grading, or one part of its evidence."""

    name: str
    label: str
    pieces: list[Piece]


def parse(cell: str) -> Any:
    """Like `json.loads`, but a fraction keeps its spelling."""
    return _DECODER.decode(cell)


def readable(cell: str | None) -> str:
    """A text as it is, and any other value as indented JSON."""
    if cell is None:
        return ""
    return str(cells.loads(cell)) if cell.startswith('"') else msgspec.json.format(cell, indent=2)


def gist(content: str | None, most: int = 160) -> str:
    """An input or an answer in one line. Of a chat it has the last thing that the user said."""
    members = cells.split(content)
    lines = {key: _gist(cell) for key, cell in members.items()}
    texts = sorted((key for key in lines if lines[key]), key=lambda key: not _is_prose(members[key]))
    return words.shorten(" · ".join(lines[key][: 4 * most] for key in texts), most)


def parts(case_input: str, shape: Shape) -> list[Part]:
    members = cells.split(case_input)
    keys = dict.fromkeys([*(key for key in shape.inputs if key in members), *members])
    return [_part(key, parse(members[key]), shape) for key in keys]


def remote_origins(shown: list[Part]) -> set[str]:
    groups = [pieces for part in shown for pieces in (part.pieces, *(one.pieces for one in part.turns))]
    return {piece.origin for pieces in groups for piece in pieces if piece.kind == "remote"}


def pieces_of(value: Any, *, are_calls: bool = False) -> list[Piece]:
    """A list, such as passages or tool calls, has a piece for each item."""
    items = value if isinstance(value, list) else [value]
    return [_call(item) if are_calls else _plain(item) for item in items]


def listed(content: str) -> list[Section]:
    """Each field of a case's grading, or each part of its evidence."""
    values = {name: parse(cell) for name, cell in cells.split(content).items()}
    if isinstance(values.get("assertions"), list):
        values["assertions"] = list(map(assertion_line, values["assertions"]))
    return [section(name, values[name]) for name in LABELS if name in values]


def section(name: str, value: Any) -> Section:
    return Section(name, LABELS[name], pieces_of(value, are_calls=name in _OF_CALLS))


def graded(content: str, shown: list[Part]) -> list[Section]:
    """A case's grading, without the passages that its input shows already."""
    inputs = [_words(part.pieces) for part in shown]
    return [one for one in listed(content) if not (one.name.endswith("context") and _words(one.pieces) in inputs)]


def answer(expected: str | None) -> Any:
    """The one value of a case's `expected`, or None."""
    return next(map(parse, cells.split(expected).values()), None)


def answer_line(value: Any, shown: list[Part]) -> str:
    """An answer in words. A letter comes with its option."""
    options = {letter: text for part in shown for letter, text in part.options}
    texts = map(_text, value if isinstance(value, list) else [] if value is None else [value])
    return " · ".join(f"{text}. {options[text]}" if text in options else text for text in texts)


def expectation(case: Mapping[str, Any], shape: Shape) -> str:
    """What a case expects, in one line: its answer, else its calls, else its rubric or assertions."""
    options = cells.split(case["input"]).get(shape.choices) if shape.choices else None
    if options and case["expected"]:
        return answer_line(answer(case["expected"]), [_part(shape.choices or "", parse(options), shape)])
    if case["expected"]:
        return gist(case["expected"])
    by_name = {one.name: one.pieces for one in listed(case["grading"])}
    if "expected_tools" in by_name:
        return "Calls " + (", ".join(piece.name for piece in by_name["expected_tools"]) or "no tool")
    return " · ".join(piece.text for piece in by_name.get("rubric") or by_name.get("assertions", []))


def input_label(key: str) -> str:
    """An input's key as a heading. A key of one letter, or with capitals of its own, stays as it is."""
    return key.replace("_", " ").capitalize() if len(key) > 1 and key.islower() else key


def as_line(piece: Piece) -> str:
    """A piece as plain text. A call has its name and then its arguments."""
    if piece.kind in ("image", "stored"):
        return f"(image …{piece.text[-16:]})"
    if piece.kind == "call":
        heading = f"{piece.name}: {piece.text}" if piece.text else piece.name
        return "\n    ".join([heading, *(f"{name}: {text}" for name, text in piece.arguments)])
    return piece.text


def assertion_line(assertion: Any) -> str:
    """An assertion as what it asks of an output."""
    if not isinstance(assertion, dict) or not isinstance(assertion.get("type"), str):
        return _text(assertion)
    value = assertion.get("value", "")
    wanted = ", ".join(map(_text, value)) if isinstance(value, list) else _text(value)
    others = [f"{name}: {_brief(item)}" for name, item in assertion.items() if name not in ("type", "value")]
    kind: str = assertion["type"]
    line = ASSERTIONS.get(kind, kind) + (f": {wanted}" if wanted else "")
    return f"{line} ({', '.join(others)})" if others else line


def _words(pieces: list[Piece]) -> list[str]:
    return " ".join(piece.text for piece in pieces).split()


def _part(key: str, value: Any, shape: Shape) -> Part:
    if key in shape.images and isinstance(value, str) and value:
        return Part(key, [image(value)])
    if key == shape.choices and isinstance(value, list) and len(value) <= len(string.ascii_uppercase):
        return Part(key, options=list(zip(string.ascii_uppercase, map(_text, value), strict=False)))
    if key == shape.tools and isinstance(value, list):
        return Part(key, pieces_of(value, are_calls=True), is_tools=True)
    if is_chat(value):
        return Part(key, turns=[turn(message) for message in value])
    are_texts = isinstance(value, list) and value and all(isinstance(item, str) for item in value)
    return Part(key, pieces_of(value) if are_texts else [_plain(value)])


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) and "role" in one for one in value)


def turn(message: dict[str, Any]) -> Turn:
    content, calls = message.get("content"), message.get("tool_calls")
    pieces = [
        _content(item) for item in (content if isinstance(content, list) else [content]) if item not in ("", None)
    ]
    pieces += pieces_of(calls, are_calls=True) if calls else []
    rest = {name: value for name, value in message.items() if name not in _OF_A_TURN and value is not None}
    pieces += [Piece("text", f"{name}: {_brief(value)}") for name, value in rest.items()]
    return Turn(_text(message["role"]), pieces)


def _content(item: Any) -> Piece:
    if isinstance(item, dict) and item.get("type") == "text" and isinstance(item.get("text"), str):
        return Piece("text", item["text"])
    picture = item.get("image_url") if isinstance(item, dict) else None
    address = picture.get("url") if isinstance(picture, dict) else picture
    return image(address) if isinstance(address, str) else _plain(item)


def _call(item: Any) -> Piece:
    """A tool's call or its definition, by its name."""
    call = item.get("function", item) if isinstance(item, dict) else None
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        return _plain(item)
    if tool := tools.definition(item):
        takes = tuple((argument.name, argument.summary) for argument in tool.arguments)
        return Piece("call", tool.description, tool.name, arguments=takes)
    rest = {name: value for name, value in call.items() if name != "name"}
    given = rest.get("arguments")
    if isinstance(given, str):  # A provider gives them as JSON text.
        with suppress(msgspec.DecodeError, RecursionError):
            given = parse(given)
    if isinstance(given, dict):
        rest = given | {name: value for name, value in rest.items() if name != "arguments"}
    return Piece("call", "", call["name"], arguments=tuple((name, _brief(value)) for name, value in rest.items()))


def image(address: str) -> Piece:
    """An image by its reference, its data or its address."""
    if _STORED_IMAGE.fullmatch(address):
        return Piece("stored", address)
    if address.startswith("data:image/"):
        return Piece("image", address)
    origin = _ORIGIN.match(address)
    return Piece("remote", address, origin=origin[1]) if origin else Piece("text", address)


def _plain(value: Any) -> Piece:
    return Piece("text" if isinstance(value, str) else "json", _text(value))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else readable(cells.dumps(value))


def _brief(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(cells.dumps(value), indent=0)


def _is_prose(cell: str) -> bool:
    return (cell.startswith('"') and not cell.startswith('"images/')) or '"role":' in cell[:2000]


def _gist(cell: str) -> str:
    if cell.startswith('"'):
        text = str(cells.loads(cell))
        return "(image)" if _STORED_IMAGE.fullmatch(text) else text
    value = parse(cell) if cell.startswith("[") else None
    if value and is_chat(value):
        last = next((message for message in reversed(value) if message["role"] == "user"), value[-1])
        return " ".join(piece.text for piece in turn(last).pieces if piece.kind == "text")
    if value and all(isinstance(item, str) for item in value):
        return " | ".join(value)
    if value and all(map(tools.definition, value)):
        return ""
    return cell
