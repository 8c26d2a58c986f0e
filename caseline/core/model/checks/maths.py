"""Compares mathematical expressions, in LaTeX or as they are typed, by their values."""

import math
import re
from collections.abc import Callable

_MATH_SIGNS = {
    **dict.fromkeys(("\\cdot", "\\times", "×", "·"), "*"),
    **dict.fromkeys(("\\div", "÷"), "/"),
    "**": "^",
    "²": "^2",
    "³": "^3",
    "√": "\\sqrt",
    "π": "\\pi",
    "∞": "\\infty",
    "∪": "\\cup",
    "\\{": "⟨",
    "\\}": "⟩",
    "\\leq": "≤",
    "\\geq": "≥",
    "<=": "≤",
    ">=": "≥",
    " and ": ",",
}
_MATH_NOISE = re.compile(r"\$|\^\{?\\circ\}?|°|%|\\(?:begin|end)\{[a-z]*matrix\}|(?<!\\)\\ |\\q?quad|\.\Z")
_MATH_UNIT = re.compile(
    r"(?:(?<=[0-9})])|(?<=pi))(?: +(?!(?:sin|cos|tan|log|sqrt)\b)(?:[a-z]{3,}|[ckm]m|ft|kg))+(?:\^\{?[23]\}?)?\Z",
    re.ASCII,
)
_NAMED_VALUE = re.compile(r"^[A-Za-z](?:_[0-9a-z])? ?(?:=|\\in(?![a-z]))(?=[^=]*\Z)")
_MATH_TOKEN = re.compile(r"[0-9]*\.?[0-9]+|\\?(?:sqrt|sin|cos|tan|log|ln|pi)|\\[A-Za-z]+|[A-Za-z]{3,}|[^ \n]")
_SHORT_FRACTION = re.compile(r"\\frac ?([0-9])([0-9])")
_SEPARATORS = ("\\\\", "&", "\\cup", "=", ",")
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sqrt": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "log": math.log,
    "ln": math.log,
}
_CLOSING = {"(": ")", "{": "}", "[": "]"}
_TRIAL_POINTS = (0.37, 1.91)
_LONGEST_EXPRESSION = 400


def same_expression(first: str, second: str) -> bool:
    """Whether two answers are the same value, formula, tuple, interval, set or matrix."""
    return _same_maths(_bare_maths(first), _bare_maths(second))


def _bare_maths(text: str) -> str:
    for sign, usual in _MATH_SIGNS.items():
        text = text.replace(sign, usual)
    text = _MATH_UNIT.sub("", _MATH_NOISE.sub("", text).strip(" \n"))
    return _SHORT_FRACTION.sub(r"\\frac{\1}{\2}", text)


def _same_maths(first: str, second: str) -> bool:
    first, second = (_NAMED_VALUE.sub("", text.strip(" \n")).strip(" ") for text in (first, second))
    if first.replace(" ", "").lower() == second.replace(" ", "").lower():
        return True
    if max(len(first), len(second)) > _LONGEST_EXPRESSION:
        return False
    for separator in _SEPARATORS:
        ours, theirs = _outer_parts(first, separator), _outer_parts(second, separator)
        if len(ours) > 1 and len(ours) == len(theirs):
            # Solutions that are only listed have no order.
            return _same_set(ours, theirs) if separator in (",", "\\cup") else all(map(_same_maths, ours, theirs))
    if first[:1] == "⟨" or second[:1] == "⟨":
        return _same_maths(first.strip("⟨⟩"), second.strip("⟨⟩"))
    ours, theirs = _outer_parts(first[1:-1], ","), _outer_parts(second[1:-1], ",")
    if len(ours) > 1 and first[0] in "([":
        is_alike = len(ours) == len(theirs) and (first[0], first[-1]) == (second[0], second[-1])
        return is_alike and all(map(_same_maths, ours, theirs))
    return all(_are_equal(_value_at(first, point), _value_at(second, point)) for point in _TRIAL_POINTS)


def _same_set(ours: list[str], theirs: list[str]) -> bool:
    has_ours = all(any(_same_maths(one, other) for other in theirs) for one in ours)
    return has_ours and all(any(_same_maths(one, other) for one in ours) for other in theirs)


def _outer_parts(text: str, separator: str) -> list[str]:
    """The text cut at each separator that is outside all brackets."""
    parts: list[str] = []
    depth = 0
    for piece in text.split(separator):
        if depth > 0:
            parts[-1] += separator + piece
        else:
            parts.append(piece)
        depth += sum(map(piece.count, "([{⟨")) - sum(map(piece.count, ")]}⟩"))
    return parts


def _are_equal(first: float, second: float) -> bool:
    if not (math.isfinite(first) and math.isfinite(second)):
        return False
    return abs(first - second) <= 1e-13 * max(abs(first), abs(second))


def _value_at(expression: str, point: float) -> float:
    """The value when each variable has a number of its own near `point`. NaN if it has none."""
    formula = _Formula(_MATH_TOKEN.findall(expression), point)
    try:
        value = formula.sum()
    except (ValueError, ArithmeticError, IndexError):
        return math.nan
    return math.nan if formula.tokens else value


class _Formula:
    """Computes a formula as it reads its tokens. Raises `ValueError` or `IndexError` at what is no formula."""

    def __init__(self, tokens: list[str], point: float) -> None:
        self.tokens, self.point = tokens, point

    def takes(self, token: str) -> bool:
        is_next = self.tokens[:1] == [token]
        if is_next:
            del self.tokens[0]
        return is_next

    def sum(self) -> float:
        value = self.product()
        while self.tokens[:1] in (["+"], ["-"]):
            value += self.product()
        return value

    def product(self) -> float:
        value = self.signed()
        while self.tokens and self.tokens[0] not in ("+", "-", ")", "}", "]"):
            if self.takes("/"):
                value /= self.signed()
            elif self.takes("*"):
                value *= self.signed()
            elif self.tokens[0][0] in "0123456789.":
                raise ValueError("a number follows without a sign")
            else:
                value *= self.power()
        return value

    def signed(self) -> float:
        if self.takes("-"):
            return -self.signed()
        return self.signed() if self.takes("+") else self.power()

    def power(self) -> float:
        value = self.atom()
        return math.pow(value, self.signed()) if self.takes("^") else value

    def atom(self) -> float:
        token = self.tokens.pop(0)
        name = token.removeprefix("\\")
        if token in _CLOSING:
            value = self.sum()
            if not self.takes(_CLOSING[token]):
                raise ValueError("a bracket is not closed")
            return value
        if token == "\\frac":
            return self.atom() / self.atom()
        if name == "sqrt" and self.tokens[0] == "[":
            degree = self.atom()
            return math.pow(self.atom(), 1 / degree)
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](self.atom())
        if name == "pi":
            return math.pi
        if len(token) == 1 and token.isascii() and token.isalpha():
            return self.point + math.sqrt(ord(token)) % 1
        if token[-1] not in "0123456789":
            raise ValueError("this is no number")
        return float(token)
