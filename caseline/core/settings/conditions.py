"""Conditions on a case, such as `language=de`, as the command line, a settings file and Python give them."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from caseline.core.base import words
from caseline.core.base.errors import SettingsError

Value = str | int | float | bool | None
Where = str | Sequence[str] | Mapping[str, Value | Sequence[Value]]
"""One condition, several, or each key with the value or values that it may have."""

MOST_CONDITIONS = 1000
ORDERINGS = ("<", "<=", ">", ">=")
_CONDITION = re.compile(r'("(?:[^"\\]|\\["\\])*" *|[^"=<>][^=<>]*?)(!=|<=|>=|=|<|>)(.*)', re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,4})?")


class Condition(NamedTuple):
    """A key, an operator and a value. An empty value stands for none."""

    key: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        match = _CONDITION.fullmatch(text)
        if match is None or not match[1].strip():
            raise SettingsError(
                f"`{words.shorten(text, 60)}` is no condition. Write KEY=VALUE, KEY!=VALUE, or a comparison such as "
                "KEY>=3."
            )
        key, operator, value = match.groups()
        if key.endswith(" "):  # As in `level >= 3`. Otherwise a space is a part of the value.
            value = value.lstrip(" ")
        if operator in ORDERINGS and number(value) is None:
            raise SettingsError(f"`{words.shorten(text, 60)}`: {operator} compares numbers. Give one after it.")
        key = key.strip(" ")
        return cls(json.loads(key, strict=False) if key.startswith('"') else key, operator, value)


def number(text: str) -> Decimal | None:
    """The number that a text is in JSON, exactly. `007` is none."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def as_texts(where: Where | None) -> tuple[str, ...]:
    """The conditions as the command line takes them, which is also how they are stored and sent."""
    if where is None:
        return ()
    if isinstance(where, Mapping):
        texts = [text for key, values in where.items() for text in _equalities(key, values)]
    elif isinstance(where, str):
        texts = [where]
    elif isinstance(where, Sequence) and all(isinstance(text, str) for text in where):
        texts = list(where)
    else:
        raise SettingsError("`where` takes conditions such as `language=de`, or keys with their values.")
    if len(texts) > MOST_CONDITIONS:
        raise SettingsError(f"`where` takes at most {MOST_CONDITIONS:,} conditions.")
    for text in texts:
        Condition.parse(text)
    return tuple(texts)


def _equalities(key: object, given: object) -> list[str]:
    values = given if isinstance(given, list | tuple) else [given]
    if not (isinstance(key, str) and values and all(isinstance(value, Value) for value in values)):
        raise SettingsError(f"In `where`, give `{key}` a text, a number, true or false, or a list of these.")
    if re.search(r'[=<>!"]|^ | $|^$', key):
        key = '"' + re.sub(r'(["\\])', r"\\\1", key) + '"'
    return [f"{key}={words.setting(value)}" for value in values]
