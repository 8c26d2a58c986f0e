"""Tools and calls as people write them into a spreadsheet, such as `refund(order=1042, reason=late)`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from caseline.core.base import cells
from caseline.core.model.checks.values import NOT_JSON, parse_json

Call = dict[str, Any]
Tool = dict[str, Any]

_NAME = r"[A-Za-z_][\w.-]*"
_CALL = re.compile(rf"({_NAME})\s*(?:\((.*)\))?", re.DOTALL)
_TOOL = re.compile(rf"({_NAME})\s*(?:\(([^()]*)\))?(?:(?:\s*:|\s+[-\u2013\u2014])\s+(.+))?")
_PAIR = re.compile(rf"\s*({_NAME})\s*(?:=|:(?!//))\s*(.*?)\s*", re.DOTALL)
_NOTHING = re.compile(r"(?i)\s*(none|nothing|no (tool|call|tool call)s?)\.?\s*")
_UNCLEAR = re.compile(r"(?i)\s*(null|no|na)\.?\s*")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_PIECE = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*'(?!\w)|\u201c[^\u201d]*\u201d)|.""", re.DOTALL)
_QUOTES = ('""', "''", "\u201c\u201d")
_BULLET = re.compile(r"^\s*(?:\d+[.)]|[-*\u2022])\s+", re.MULTILINE)
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


class Unquoted(str):
    """A value whose type is open: `1042` may be a number or a text. `settle` decides."""


class WrittenTool(dict[str, Any]):
    """A tool whose arguments have no types yet. Its `parameters` are their names, or None if it gives none."""


def calls_in(text: str) -> list[Call] | None:
    """Calls parted by lines, commas or semicolons. None if the text is not written so."""
    if _NOTHING.fullmatch(text):
        return []
    matches = [_CALL.fullmatch(part) for part in _parts(_BULLET.sub("", text), ",;\n")]
    if not matches or not all(matches) or _UNCLEAR.fullmatch(text):
        return None
    return [
        {"name": match[1]} | ({} if match[2] is None else {"arguments": arguments_in(match[2])})
        for match in filter(None, matches)
    ]


def arguments_in(text: str) -> dict[str, Any]:
    """Pairs such as `city=Paris, days=3`. Raises `ValueError`."""
    starts = [place for place in _gaps(text, ",;\n") if _PAIR.fullmatch(text[place + 1 :])]
    parts = [text[start + 1 : end] for start, end in zip([-1, *starts], [*starts, len(text)], strict=True)]
    pairs = [_PAIR.fullmatch(part.rstrip(",; \n")) for part in parts if part.strip()]
    arguments = {pair[1]: value_of(pair[2]) for pair in pairs if pair}
    if len(arguments) < len(pairs):
        raise ValueError("each argument needs a name of its own. Write them like city=Paris, days=3")
    return arguments


def value_of(text: str) -> Any:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in _QUOTES else Unquoted(text)


def tools_in(text: str) -> list[Tool] | None:
    """Names, each with its arguments' names and a description if wanted. None if the text is not written so."""
    if _NOTHING.fullmatch(text):
        return []
    tools: list[Tool] = []
    for line in filter(str.strip, _BULLET.sub("", text).splitlines()):
        for part in [line.strip()] if _TOOL.fullmatch(line.strip()) else _parts(line, ",;"):
            match = _TOOL.fullmatch(part)
            names = None if not match or match[2] is None else _parts(match[2], ",;")
            if not match or not all(re.fullmatch(_NAME, name) for name in names or ()):
                return None
            described = {"description": match[3]} if match[3] else {}
            tools.append(WrittenTool(name=match[1], **described, parameters=names))
    return tools


def settle(offered: Sequence[list[Tool] | None], expected: Sequence[list[Call] | None]) -> None:
    """Give each argument one type in all rows, in the calls and in the tools.

    A definition in JSON decides. Otherwise an argument is a number, say, only if all of its values are.
    """
    types = _types(call for calls in expected for call in calls or ())
    for tools, calls in zip(offered, expected, strict=True):
        for place, tool in enumerate(tools or ()):
            if tools and isinstance(tool, WrittenTool):
                tools[place] = _defined(tool, types[tool["name"]])
        for call in calls or ():
            declared = declared_arguments(tools or [], call["name"]) or {}
            for name, value in call.get("arguments", {}).items():
                if isinstance(value, Unquoted):
                    schema = declared.get(name)
                    kind = schema.get("type") if isinstance(schema, dict) else None
                    is_text = (kind or types[call["name"]][name]) in ("string", "str")
                    call["arguments"][name] = str(value) if is_text else _typed(value)


def declared_arguments(tools: Sequence[Tool], name: str) -> dict[str, Any] | None:
    """The schema of each argument of the tool with this name. None if no such tool is on offer."""
    for tool in tools:
        inner = tool["function"] if isinstance(tool.get("function"), dict) else tool
        if inner.get("name") == name:
            schema = inner.get("parameters") or inner.get("input_schema")
            properties = schema.get("properties") if isinstance(schema, dict) else None
            return properties if isinstance(properties, dict) else {}
    return None


def _types(calls: Iterable[Call]) -> dict[str, dict[str, str]]:
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for call in calls:
        for name, value in call.get("arguments", {}).items():
            typed = _typed(value) if isinstance(value, Unquoted) else value
            seen[call["name"], name].add(_JSON_TYPES.get(type(typed), "string"))
    types: dict[str, dict[str, str]] = defaultdict(dict)
    for (tool, name), kinds in sorted(seen.items()):
        types[tool][name] = kinds.pop() if len(kinds) == 1 else "string"
    return types


def _defined(tool: WrittenTool, types: dict[str, str]) -> Tool:
    """A tool that names no arguments has those that any row passes to it."""
    names = types if tool["parameters"] is None else tool["parameters"]
    properties: dict[str, Any] = {name: {"type": types.get(name, "string")} for name in names}
    for schema in (schema for schema in properties.values() if schema["type"] == "array"):
        schema["items"] = {}
    return {**tool, "parameters": {"type": "object", "properties": properties}}


def _typed(text: str) -> Any:
    if text.casefold() in ("true", "false"):
        return text.casefold() == "true"
    is_json = _NUMBER.fullmatch(text) or (text[:1] in ("[", "{") and parse_json(text) is not NOT_JSON)
    return cells.loads(str(text)) if is_json else str(text)


def _parts(text: str, separators: str) -> list[str]:
    gaps = _gaps(text, separators)
    parts = (text[start + 1 : end].strip() for start, end in zip([-1, *gaps], [*gaps, len(text)], strict=True))
    return [part for part in parts if part]


def _gaps(text: str, separators: str) -> list[int]:
    """The places of the separators that are outside quotes and brackets."""
    places, depth = [], 0
    for piece in _PIECE.finditer(text):
        depth += (piece[0] in ("(", "[", "{")) - (piece[0] in (")", "]", "}"))
        if not depth and len(piece[0]) == 1 and piece[0] in separators:
            places.append(piece.start())
    return places
