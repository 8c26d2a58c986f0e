"""A case as the fields of a form, and back. Only a field whose text was changed is ever sent on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec

from caseline.core.base import cells
from caseline.core.base.errors import SettingsError
from caseline.core.model import grading
from caseline.core.model.shape import Shape
from caseline.interfaces.web import reading

_GRADING_LABELS = {
    "rubric": "Rubric",
    "expected_tools": "Expected tool calls",
    "context": "Context",
    "retrieval_context": "Retrieved passages",
    "assertions": "Assertions",
}

_EXAMPLES = {
    "expected_tools": '[{"name": "find", "arguments": {"id": 7}}], or [] for no call',
    "assertions": '[{"type": "contains", "value": "red"}]',
}
_EMPTY = (None, "null", '""')


@dataclass(frozen=True)
class Field:
    """One thing that can be typed. `name` is the form's, and `part` and `key` are its place in the case."""

    name: str
    label: str
    part: str
    key: str
    cell: str | None
    like: str = ""
    """The cell that other cases have here, if all have a list or an object."""

    @property
    def text(self) -> str:
        """As a browser gives it back, if nobody touches it."""
        return re.sub("\r\n?", "\n", reading.readable(self.cell)).replace("\0", "\ufffd")

    @property
    def is_json(self) -> bool:
        return self.is_structure or (self.cell is not None and not self.cell.startswith('"'))

    @property
    def is_structure(self) -> bool:
        return self._model.startswith(("[", "{"))

    def value(self, typed: str) -> Any:
        """A text stays a text, even `007`. A number, a list or an object is read as JSON."""
        if not typed.strip():
            return typed
        if self.part == "grading":
            return self._grading(typed)
        if not self.is_json and not (self.part == "input" and self.cell in _EMPTY and _is_chat(typed)):
            return typed
        try:
            value = reading.parse(typed)
        except (msgspec.DecodeError, RecursionError) as error:
            if self.is_structure and (self.part == "input" or typed.lstrip().startswith(("[", "{"))):
                raise SettingsError(f"{self.label} is JSON, and cannot be read as it is now: {error}.") from None
            return typed
        if self.part == "input" and self.is_structure:
            self._require_same_kind(typed, value)
        return value

    @property
    def _model(self) -> str:
        """The cell whose kind the field has."""
        return self.like if self.cell in _EMPTY else self.cell or ""

    def _require_same_kind(self, typed: str, value: Any) -> None:
        if _is_chat(self._model) and not _is_chat(typed):
            raise SettingsError(f'{self.label} is a chat in JSON, such as [{{"role": "user", "content": "Hello"}}].')
        if not isinstance(value, list | dict):
            raise SettingsError(f"{self.label} is a JSON {'list' if self._model.startswith('[') else 'object'}.")

    def _grading(self, typed: str) -> str:
        """One line may stand for a list of one. More lines could be one item or several."""
        is_one_line = "\n" not in typed.strip() and not typed.lstrip().startswith(("[", "{"))
        is_name = self.key != "expected_tools" or " " not in typed.strip()
        if self.key == "rubric" or (is_one_line and is_name):
            return typed
        try:
            if isinstance(reading.parse(typed), list | dict):
                return typed
        except (msgspec.DecodeError, RecursionError):
            pass
        example = _EXAMPLES.get(self.key, '["One passage", "Another"]')
        raise SettingsError(f"{self.label} is a JSON list, such as {example}, and cannot be read as it is now.")


def fields(case: Mapping[str, Any], shape: Shape, others: Sequence[str] = ()) -> dict[str, Field]:
    """By name. `others` are the inputs of some other cases, which show what an empty field is to hold."""
    inputs, graded = cells.split(case["input"]), cells.split(case["grading"])
    answer = next(iter(cells.split(case["expected"]).values()), None)
    failure_class = cells.dumps(case["failure_class"]) if case["failure_class"] else None
    form_fields = [
        *(Field(f"input.{quote(key)}", key, "input", key, inputs.get(key), _like(key, others)) for key in shape.inputs),
        Field("expected", "Expected answer", "expected", "", answer),
        *(Field(name, _GRADING_LABELS[name], "grading", name, graded.get(name)) for name in grading.FIELDS),
        Field("failure_class", "Failure class", "failure_class", "", failure_class),
    ]
    return {field.name: field for field in form_fields}


def _like(key: str, others: Sequence[str]) -> str:
    filled = [cell for other in others if (cell := cells.split(other).get(key, "null")) not in _EMPTY]
    return filled[0] if filled and all(cell.startswith(("[", "{")) for cell in filled) else ""


def _is_chat(text: str) -> bool:
    try:
        return reading.is_chat(reading.parse(text))
    except (msgspec.DecodeError, RecursionError):
        return False


def changed(shown: Mapping[str, Field], form: Mapping[str, str]) -> dict[str, str]:
    """What was typed, where it is not what the form began with."""
    if any(name.startswith("input.") and name not in shown for name in form):
        raise SettingsError("The dataset's inputs have changed since this page was loaded. Check the fields again.")
    return {name: form[name] for name, field in shown.items() if name in form and form[name] != field.text}


def values(shown: Mapping[str, Field], typed: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of an `Edit` or a `NewCase`."""
    by_name: dict[str, Any] = {}
    for name, text in typed.items():
        field = shown[name]
        if field.key:
            by_name.setdefault(field.part, {})[field.key] = field.value(text)
        else:
            by_name[field.part] = field.value(text)
    return by_name
