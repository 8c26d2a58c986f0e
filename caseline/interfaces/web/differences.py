"""What differs between two states of a case, in a reader's words, with the changed words marked."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.interfaces.web import reading
from caseline.interfaces.web.case_form import Field
from caseline.operations.details import Conflict

Content = Mapping[str, Any]
"""A case's `input`, `expected`, `metadata` and `grading` as JSON text, and its `failure_class`. Any may be absent."""

_TOKENS = re.compile(r"[^\W\u2e80-\ud7ff]+|\s+|.", re.DOTALL)  # Scripts without spaces are compared by character.
_MOST_COMPARISONS = 1_000_000
_CONTEXT = 160
_VISIBLE = str.maketrans({" ": "·", "\t": "→", "\n": "↵\n", "\r": "␍", "\xa0": "⍽"})


class Stretch(NamedTuple):
    """Some words of a text. A `gap` stands for many that did not change."""

    text: str
    kind: Literal["same", "changed", "gap"]


@dataclass(frozen=True)
class Changed:
    """One field. A side is None if the field was empty then."""

    label: str
    before: list[Stretch] | None
    after: list[Stretch] | None


def between(before: Content | None, after: Content | None, shape: Shape | None = None) -> list[Changed]:
    """The fields that differ. None stands for a case that was not there."""
    old, new = _cells_of(before or {}), _cells_of(after or {})
    return [of_field(name, old.get(name), new.get(name), shape) for name in new | old if old.get(name) != new.get(name)]


def of_field(name: str, before: str | None, after: str | None, shape: Shape | None = None) -> Changed:
    """One field, such as `expected` or `input.question`, from its two cells."""
    old, new = (as_text(name, cell, shape) for cell in (before, after))
    if old == new:  # Such as the text `7` and the number.
        old, new = before or "", after or ""
    if not (old and new):
        return Changed(label(name), [Stretch(old, "same")] if old else None, [Stretch(new, "same")] if new else None)
    return Changed(label(name), *marked(old, new))


def of_conflict(conflict: Conflict, shape: Shape) -> Changed:
    """The manual value against the source's."""
    sides = [conflict.manual, conflict.source]
    if conflict.field == "expected":
        sides = [next(iter(cells.split(side).values()), None) for side in sides]
    elif conflict.field == "failure_class":
        sides = [side and cells.dumps(side) for side in sides]
    return of_field(conflict.field, sides[0], sides[1], shape)


def of_texts(field: Field, one: str, other: str) -> Changed:
    """Two texts that a field of a form could have."""

    def cell(text: str) -> str | None:
        if not field.has_rows or not text.strip():
            return cells.dumps(text) if text else None
        if field.kind != "options":
            return text
        return cells.dumps([f"{row['option']}{' (right)' if row.get('right') else ''}" for row in cells.loads(text)])

    keys = {field.kind: field.key}
    shape = Shape(tools=keys.get("tools"), choices=keys.get("options"))
    return of_field(f"{field.part}.{field.key}", cell(one), cell(other), shape)


def label(name: str) -> str:
    """A field's name as the pages have it."""
    part, _, key = name.partition(".")
    if part == "input":
        return reading.input_label(key)
    if part == "metadata":
        return f"{key} (metadata)"
    return reading.LABELS.get(key if part == "grading" else part, name)


def as_text(name: str, cell: str | None, shape: Shape | None = None) -> str:
    """A cell with one line for each turn, option, passage, call or assertion."""
    if cell in (None, "null"):
        return ""
    value = reading.parse(cell or "")
    if not isinstance(value, list):
        return reading.readable(cell)
    if name == "grading.expected_tools" and not value:
        return "No call"
    if reading.is_chat(value):
        turns = map(reading.turn, value)
        return "\n".join(f"{turn.role}: {' '.join(map(reading.as_line, turn.pieces))}" for turn in turns)
    if name == "grading.assertions":
        return "\n".join(map(reading.assertion_line, value))
    tools = f"input.{shape.tools}" if shape and shape.tools else None
    lines = list(map(reading.as_line, reading.pieces_of(value, are_calls=name in ("grading.expected_tools", tools))))
    if shape and name == f"input.{shape.choices}" and len(lines) <= len(string.ascii_uppercase):
        return "\n".join(f"{letter}. {line}" for letter, line in zip(string.ascii_uppercase, lines, strict=False))
    return "\n".join(f"• {line}" for line in lines)


def marked(before: str, after: str) -> tuple[list[Stretch], list[Stretch]]:
    """Both texts, with the words that the other lacks marked."""
    old, new = _TOKENS.findall(before), _TOKENS.findall(after)
    sides: tuple[list[Stretch], list[Stretch]] = ([], [])
    for is_same, *texts in _joined(_blocks(old, new)):
        for side, text in zip(sides, texts, strict=True):
            if is_same:
                side.extend(_abridged(text))
            elif text:
                is_unseen = not text.strip() or texts[0].split() == texts[1].split()
                side.append(Stretch(text.translate(_VISIBLE) if is_unseen else text, "changed"))
    return sides


def _blocks(old: list[str], new: list[str]) -> list[tuple[bool, str, str]]:
    """Whether each block is the same, and its text on either side. A very long middle counts as changed whole."""
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    head, tail = "".join(old[:start]), "".join(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) * len(new) > _MOST_COMPARISONS:
        middle = [(False, "".join(old), "".join(new))]
    else:
        opcodes = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
        middle = [(kind == "equal", "".join(old[a:b]), "".join(new[c:d])) for kind, a, b, c, d in opcodes]
    return [block for block in [(True, head, head), *middle, (True, tail, tail)] if block[1] or block[2]]


def _common(old: list[str], new: list[str]) -> int:
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _joined(blocks: list[tuple[bool, str, str]]) -> list[tuple[bool, str, str]]:
    """Changed words with only a space between them read as one change."""
    joined: list[tuple[bool, str, str]] = []
    for place, (is_same, old, new) in enumerate(blocks):
        is_same = is_same and not (old == " " and 0 < place < len(blocks) - 1)
        if joined and joined[-1][0] == is_same:
            joined[-1] = (is_same, joined[-1][1] + old, joined[-1][2] + new)
        else:
            joined.append((is_same, old, new))
    return joined


def _abridged(text: str) -> list[Stretch]:
    if len(text) <= 4 * _CONTEXT:
        return [Stretch(text, "same")]
    return [Stretch(text[:_CONTEXT], "same"), Stretch("", "gap"), Stretch(text[-_CONTEXT:], "same")]


def _cells_of(case: Content) -> dict[str, str]:
    by_name = {f"input.{key}": cell for key, cell in cells.split(case.get("input")).items() if cell != '""'}
    for cell in cells.split(case.get("expected")).values():
        by_name["expected"] = cell
    for part in ("grading", "metadata"):
        by_name |= {f"{part}.{key}": cell for key, cell in cells.split(case.get(part)).items()}
    if case.get("failure_class"):
        by_name["failure_class"] = cells.dumps(case["failure_class"])
    if case.get("has_evidence"):
        by_name["evidence"] = cells.dumps("What the system really did")
    return by_name
