"""A case's JSON as a person reads it: chats as turns, options with letters, and numbers as they were written."""

import re
import string
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from caseline.core.base import cells, words
from caseline.core.model.shape import Shape

_DECODER = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))
_ORIGIN = re.compile(r"(https?://[A-Za-z0-9.-]+(?::\d+)?)(?:[/?#]|\Z)", re.IGNORECASE)
_OF_CALLS = ("expected_tools", "calls", "tools")
_STORED_IMAGE = re.compile(r"images/[0-9a-f]{64}\.[a-z0-9]+")


@dataclass(frozen=True)
class Piece:
    """Something to show. A `remote` image has the `origin` that it would be loaded from."""

    kind: Literal["text", "json", "image", "stored", "remote", "call"]
    text: str
    name: str = ""
    origin: str = ""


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
    groups = [pieces for part in shown for pieces in (part.pieces, *(turn.pieces for turn in part.turns))]
    return {piece.origin for pieces in groups for piece in pieces if piece.kind == "remote"}


def pieces_of(value: Any, *, are_calls: bool = False) -> list[Piece]:
    """A list, such as passages or tool calls, has a piece for each item."""
    items = value if isinstance(value, list) else [value]
    return [_call(item) if are_calls else _plain(item) for item in items]


def listed(content: str) -> dict[str, list[Piece]]:
    """The pieces of each field of a case's grading, or of each part of its evidence."""
    return {name: pieces_of(parse(cell), are_calls=name in _OF_CALLS) for name, cell in cells.split(content).items()}


def _part(key: str, value: Any, shape: Shape) -> Part:
    if key in shape.images and isinstance(value, str) and value:
        return Part(key, [_image(value)])
    if key == shape.choices and isinstance(value, list) and len(value) <= len(string.ascii_uppercase):
        return Part(key, options=list(zip(string.ascii_uppercase, map(_text, value), strict=False)))
    if key == shape.tools and isinstance(value, list):
        return Part(key, pieces_of(value, are_calls=True), is_tools=True)
    if is_chat(value):
        return Part(key, turns=[_turn(message) for message in value])
    are_texts = isinstance(value, list) and value and all(isinstance(item, str) for item in value)
    return Part(key, pieces_of(value) if are_texts else [_plain(value)])


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) and "role" in one for one in value)


def _turn(message: dict[str, Any]) -> Turn:
    content, calls = message.get("content"), message.get("tool_calls")
    pieces = [
        _content(item) for item in (content if isinstance(content, list) else [content]) if item not in ("", None)
    ]
    pieces += pieces_of(calls, are_calls=True) if calls else []
    rest = {name: value for name, value in message.items() if name not in ("role", "content", "tool_calls")}
    return Turn(_text(message["role"]), [*pieces, _plain(rest)] if rest else pieces)


def _content(item: Any) -> Piece:
    if isinstance(item, dict) and item.get("type") == "text" and isinstance(item.get("text"), str):
        return Piece("text", item["text"])
    picture = item.get("image_url") if isinstance(item, dict) else None
    address = picture.get("url") if isinstance(picture, dict) else picture
    return _image(address) if isinstance(address, str) else _plain(item)


def _call(item: Any) -> Piece:
    """A tool's call or its definition, by its name."""
    call = item.get("function", item) if isinstance(item, dict) else None
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        return _plain(item)
    rest = {name: value for name, value in call.items() if name != "name"}
    shown = rest["arguments"] if list(rest) == ["arguments"] else rest
    return Piece("call", _text(shown) if shown else "", call["name"])


def _image(address: str) -> Piece:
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


def _is_prose(cell: str) -> bool:
    return (cell.startswith('"') and not cell.startswith('"images/')) or '"role":' in cell[:2000]


def _gist(cell: str) -> str:
    if cell.startswith('"'):
        text = str(cells.loads(cell))
        return "(image)" if _STORED_IMAGE.fullmatch(text) else text
    value = parse(cell) if cell.startswith("[") else None
    if value and is_chat(value):
        last = next((message for message in reversed(value) if message["role"] == "user"), value[-1])
        return " ".join(piece.text for piece in _turn(last).pieces if piece.kind == "text")
    if value and all(isinstance(item, str) for item in value):
        return " | ".join(value)
    return cell
