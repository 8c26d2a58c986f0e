"""Numbers and JSON values in text, read as JavaScript reads them."""

import json
import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any, NoReturn

NOT_JSON = object()
_NUMBER = re.compile(
    r"(?:(?<![A-Za-z0-9)])([-−])[$€£]?)?"
    r"((?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![A-Za-z0-9.])\.[0-9]+)"
    r"([eE][-+]?[0-9]{1,3}(?![0-9]))?"
)
_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


def last_number(text: str) -> Decimal | None:
    """The last number in a text. A dash that follows a letter or a digit, as in `10-12`, is no minus sign."""
    found = _NUMBER.findall(text)
    if not found:
        return None
    minus, digits, exponent = found[-1]
    return Decimal(("-" if minus else "") + digits.replace(",", "") + exponent)


def are_close(first: Decimal, second: Decimal, tolerance: float) -> bool:
    """Compares exactly: in floats, 0.4 is more than 0.1 from 0.3."""
    return _EXACT.subtract(first, second).copy_abs() <= Decimal(str(tolerance))


def parse_json(text: str) -> Any:
    """The value of a JSON text, or `NOT_JSON`."""
    try:
        return json.loads(text, parse_int=_whole_number, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return NOT_JSON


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
