"""A case as the fields of a form, and back. Only a field whose text was changed is ever sent on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec

from caseline.base import cells
from caseline.base.errors import SettingsError
from caseline.model import grading
from caseline.model.shape import Shape
from caseline.operations.cases import Edit
from caseline.web import reading

_GRADING_LABELS = {
    "rubric": "Rubric",
    "expected_tools": "Expected tool calls",
    "context": "Context",
    "retrieval_context": "Retrieved passages",
    "assertions": "Assertions",
}


@dataclass(frozen=True)
class Field:
    """One thing that can be typed. `name` is the form's, and `part` and `key` are its place in the case."""

    name: str
    label: str
    part: str
    key: str
    cell: str | None

    @property
    def text(self) -> str:
        """As a browser gives it back, if nobody touches it."""
        return re.sub("\r\n?", "\n", reading.readable(self.cell)).replace("\0", "\ufffd")

    @property
    def is_json(self) -> bool:
        return self.cell is not None and not self.cell.startswith('"')

    def value(self, typed: str) -> Any:
        """A text stays a text, even `007`. A number, a list or an object is read as JSON."""
        if not self.is_json or not typed.strip():
            return typed
        try:
            value = reading.parse(typed)
        except (msgspec.DecodeError, RecursionError) as error:
            if (self.cell or "").startswith(("[", "{")) and typed.lstrip().startswith(("[", "{")):
                raise SettingsError(f"{self.label} is JSON, and cannot be read as it is now: {error}.") from None
            return typed
        return typed if self.part == "grading" else value


def fields(case: Mapping[str, Any], shape: Shape) -> dict[str, Field]:
    """By name."""
    inputs, graded = cells.split(case["input"]), cells.split(case["grading"])
    answer = next(iter(cells.split(case["expected"]).values()), None)
    failure_class = cells.dumps(case["failure_class"]) if case["failure_class"] else None
    found = [
        *(Field(f"input.{quote(key)}", key, "input", key, inputs.get(key)) for key in shape.inputs),
        Field("expected", "Expected answer", "expected", "", answer),
        *(Field(name, _GRADING_LABELS[name], "grading", name, graded.get(name)) for name in grading.FIELDS),
        Field("failure_class", "Failure class", "failure_class", "", failure_class),
    ]
    return {field.name: field for field in found}


def changed(shown: Mapping[str, Field], form: Mapping[str, str]) -> dict[str, str]:
    """What was typed, where it is not what the form began with."""
    if any(name.startswith("input.") and name not in shown for name in form):
        raise SettingsError("The dataset's inputs have changed since this page was loaded. Check the fields again.")
    return {name: form[name] for name, field in shown.items() if name in form and form[name] != field.text}


def values(shown: Mapping[str, Field], typed: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of an `Edit` or a `NewCase`."""
    found: dict[str, Any] = {}
    for name, text in typed.items():
        field = shown[name]
        if field.key:
            found.setdefault(field.part, {})[field.key] = field.value(text)
        else:
            found[field.part] = field.value(text)
    return found


def edit(case_id: str, version: int, shown: Mapping[str, Field], typed: Mapping[str, str]) -> Edit:
    return Edit(case_id, if_version=version, is_required=True, **values(shown, typed))
