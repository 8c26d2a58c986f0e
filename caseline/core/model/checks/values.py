"""JSON values in text, read as JavaScript reads them."""

import json
import re
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

NOT_JSON = object()
_JSON_PIECE = re.compile(r'"(?:[^"\\\n]|\\.)*"|[\[\]{}]')
_JSON_START = re.compile(r"[\[{]")
_MOST_JSON_TRIES = 200


class Embedded(NamedTuple):
    """A JSON object or list inside a text."""

    start: int
    end: int
    value: Any


def parse_json(text: str) -> Any:
    """The value of a JSON text, or `NOT_JSON`."""
    try:
        return json.loads(text, parse_int=_whole_number, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return NOT_JSON


def json_values_in(text: str) -> list[Embedded]:
    """The outermost JSON objects and lists in a text."""
    values = []
    opening = _JSON_START.search(text)
    for _ in range(_MOST_JSON_TRIES):
        if not opening:
            break
        start, end = opening.start(), _end_of_json(text, opening.start())
        value = parse_json(text[start:end])
        if value is not NOT_JSON:
            values.append(Embedded(start, end, value))
        opening = _JSON_START.search(text, max(end, start + 1))
    return values


def _end_of_json(text: str, start: int) -> int:
    depth = 0
    for piece in _JSON_PIECE.finditer(text, start):
        depth += (piece[0] in ("[", "{")) - (piece[0] in ("]", "}"))
        if not depth:
            return piece.end()
    return start


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def same_json(first: Any, second: Any) -> bool:
    """The order of keys does not count. Numbers are doubles, so `1` is `1.0`, but it is not `true`."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_json(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same_json, first, second))
    if type(first) in (int, float) and type(second) in (int, float):
        return float(Decimal(first)) == float(Decimal(second))
    return type(first) is type(second) and bool(first == second)


def printed(value: Any) -> str:
    """An assertion's value as the text that Promptfoo compares, in which `1.0` is `1`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    return value if isinstance(value, str) else json_text(value)


def _whole_number(digits: str) -> int | float:
    # Python refuses to read an integer of thousands of digits.
    return int(digits) if len(digits) < 300 else float(digits)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
