"""A case as the fields of a form, and back. Only a field whose text was changed is ever sent on.

A field with rows, such as a chat, is one text of JSON. The page's script shows it as rows, and writes to it only once
a person changes something.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from string import ascii_uppercase
from typing import Any, Literal
from urllib.parse import quote, unquote

import msgspec

from caseline.core.base import cells
from caseline.core.base.errors import SettingsError
from caseline.core.model.shape import Shape
from caseline.interfaces.web import mirroring, reading
from caseline.operations.details import Usage

Kind = Literal["text", "value", "image", "label", "chat", "options", "list", "tree", "tools", "calls", "assertions"]
"""A `value` is a number, true or false. A `tree` is any other list or object."""
WITH_ROWS = ("chat", "options", "list", "tree", "tools", "calls", "assertions")
PASSAGES = ("context", "retrieval_context")
NO_CONTENT = dict.fromkeys(("input", "expected", "grading", "metadata", "failure_class"))
_GRADING: dict[str, Kind] = {
    "expected_tools": "calls",
    "context": "list",
    "retrieval_context": "list",
    "rubric": "text",
    "assertions": "assertions",
}
_HINTS = {
    "context": "Passages that the judge reads.",
    "retrieval_context": "What a search should find.",
    "rubric": "What a judge looks for in an output.",
    "assertions": "Checks that an output must pass.",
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
    kind: Kind = "text"
    answer: str | None = None
    """Of options, the cell of the answer. The two are one field, so that a letter never parts from its option."""
    is_used: bool = True
    """Whether this case or others have such a field."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the page's script needs to know beside the value."""
    hint: str = ""

    @property
    def has_rows(self) -> bool:
        return self.kind in WITH_ROWS

    @property
    def settings_text(self) -> str:
        return cells.dumps(self.settings)

    @property
    def picture(self) -> reading.Piece | None:
        return reading.image(self.text) if self.kind == "image" and self.text else None

    @property
    def text(self) -> str:
        """As a browser gives it back, if nobody touches it."""
        if self.cell is None or (self.cell in _EMPTY and self.kind != "value"):
            return ""
        if not self.has_rows:
            return re.sub("\r\n?", "\n", reading.readable(self.cell)).replace("\0", "\ufffd")
        return msgspec.json.format(cells.dumps(self.rows), indent=2)

    @property
    def rows(self) -> Any:
        """The stored value, in the form that its editor has."""
        value = None if self.cell in _EMPTY else reading.parse(self.cell or "")
        if value is None:
            return []
        if self.kind == "options":
            right = letters_in(self.answer)
            return [{"option": item, "right": ascii_uppercase[at] in right} for at, item in enumerate(value)]
        if self.kind == "chat" and isinstance(value, str):
            return [{"role": "user", "content": value}]
        return [value] if self.kind == "list" and not isinstance(value, list) else value


class Layout(msgspec.Struct, frozen=True, omit_defaults=True):
    """What other cases decided about a form. It is sent back with it, so that it is read as it was shown."""

    kinds: dict[str, Kind] = {}
    """By the field's name."""
    mirrors: dict[str, str] = {}
    """For passages that repeat an input, that input's key. They get no field of their own."""
    separators: dict[str, str] = {}
    """For such an input that is one text, what parts the passages in it. It is edited as their list."""

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def sent(cls, form: Mapping[str, str]) -> "Layout":
        try:
            return msgspec.json.decode(form.get("layout") or "{}", type=cls)
        except msgspec.DecodeError:
            raise SettingsError("The form cannot be read. Load the page again.") from None


def layout_of(case: Mapping[str, Any], shape: Shape, usage: Usage) -> Layout:
    """An empty field is of the kind that most other cases have there. Any text of a set with chats is a chat."""
    kinds: dict[str, Kind] = {}
    others = _by_field(usage.samples)
    for name, filled in others.items():
        seen = Counter(map(_kind_of, dict.fromkeys(filled)))
        if seen["chat"] and name.startswith("input."):
            kinds[name] = "chat"
        elif name not in _GRADING:
            kinds[name] = seen.most_common(1)[0][0]
    if usage.answers != "one":
        kinds["expected"] = "list"
    elif usage.labels:
        kinds["expected"] = "label"
    mirrors: dict[str, str] = {}
    separators: dict[str, str] = {}
    for name, key in product(PASSAGES, shape.inputs):
        if (separator := mirroring.separator(name, key, case, usage.samples)) is not None:
            mirrors[name] = key
            separators |= {key: separator} if separator else {}
    return Layout(kinds, mirrors, separators)


def fields(case: Mapping[str, Any], shape: Shape, layout: Layout) -> dict[str, Field]:
    """By name, in the order of the form."""
    held = _cells(case)
    inputs = [_input(key, held, shape, layout) for key in shape.inputs]
    answer = answer_field("expected", held.get("expected"), layout.kinds.get("expected"))
    graded = [grading_field(name, held.get(name)) for name in _GRADING if name not in layout.mirrors]
    keys = [*cells.split(case["metadata"]), *(_key_in(name) for name in layout.kinds if name.startswith("metadata."))]
    metadata = [_member("metadata", key, key, held, layout) for key in sorted(set(keys))]
    failure_class = cells.dumps(case["failure_class"]) if case["failure_class"] else None
    every = [
        *inputs,
        *([] if any(one.kind == "options" for one in inputs) else [answer]),
        *graded,
        Field("failure_class", "Failure class", "failure_class", "", failure_class),
        *metadata,
    ]
    return {one.name: one for one in every}


def for_page(case: Mapping[str, Any], shape: Shape, usage: Usage) -> tuple[dict[str, Field], Layout]:
    """The fields, each with whether the dataset uses it and with what its editor can offer."""
    layout = layout_of(case, shape, usage)
    used = {*usage.grading, *(["expected_tools"] if shape.tools else [])}
    if usage.has_answers or not usage.grading or case.get("evidence"):
        used.add("expected")
    shown, others = {}, _by_field(usage.samples)
    for name, one in fields(case, shape, layout).items():
        is_used = one.part not in ("expected", "grading") or one.cell is not None or name in used
        settings = {**one.settings, **_offers(one, others.get(name, []), shape, usage)}
        shown[name] = replace(one, is_used=is_used, settings=settings, hint=_hint(one, usage, layout))
    return shown, layout


def answer_field(name: str, cell: str | None, usual: Kind | None) -> Field:
    """`usual` is the kind of the dataset's answers, where it has one."""
    kind = usual or "text"
    if cell not in _EMPTY:
        own = _kind_of(cell or "")
        is_one_line = own == "value" or (own == "text" and not re.search(r"\\[nr]", cell or ""))
        fits = (usual == "list" and not (cell or "").startswith("{")) or (usual == "label" and is_one_line)
        kind = kind if fits else own
    kind = kind if kind in ("text", "value", "label", "list") else "tree"
    label = "Expected answers" if kind == "list" else "Expected answer"
    return Field(name, label, "expected", "", cell, kind, settings={"noun": "answer"})


def grading_field(key: str, cell: str | None, name: str = "") -> Field:
    return Field(name or key, reading.LABELS[key], "grading", key, cell, _GRADING[key], settings={"noun": "passage"})


def changed(shown: Mapping[str, Field], form: Mapping[str, str]) -> dict[str, str]:
    """What was typed, where it is not what the form began with."""
    if any(name.startswith("input.") and name not in shown for name in form):
        raise SettingsError("The dataset's inputs have changed since this page was loaded. Check the fields again.")
    return {name: form[name] for name, one in shown.items() if name in form and form[name] != one.text}


def usual_tools(shape: Shape, usage: Usage) -> dict[str, str]:
    """The text that a new case's tools begin with: those that most cases offer, if most offer the same."""
    name = _name("input", shape.tools or "")
    offered = Counter(_by_field(usage.samples).get(name, ()))
    usual = [cell for cell, number in offered.items() if 2 * number > offered.total()]
    return {name: reading.readable(usual[0])} if shape.tools and usual else {}


def letters_in(answer: str | None) -> list[Any]:
    value = cells.loads(answer)
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _input(key: str, held: Mapping[str, str], shape: Shape, layout: Layout) -> Field:
    label = reading.LABELS["tools"] if key == shape.tools else reading.input_label(key)
    plain = _member("input", key, label, held, layout)
    is_list = plain.cell in _EMPTY or (plain.cell or "").startswith("[")
    if key in shape.images and plain.kind == "text":
        return replace(plain, kind="image")
    if key == shape.tools and is_list:
        return replace(plain, kind="tools")
    if key == shape.choices and is_list:
        number, answer = len(cells.loads(plain.cell) or ()), held.get("expected")
        letters = list(ascii_uppercase[:number])
        if number <= len(ascii_uppercase) and all(letter in letters for letter in letters_in(answer)):
            return replace(plain, kind="options", answer=answer)
    if key in layout.separators:
        passages = next((held.get(name) for name, own in layout.mirrors.items() if own == key), None)
        plain = replace(plain, kind="list", cell=passages)
    return replace(plain, settings={"noun": "passage"}) if key in layout.mirrors.values() else plain


def _member(part: str, key: str, label: str, held: Mapping[str, str], layout: Layout) -> Field:
    name = _name(part, key)
    cell, usual = held.get(name), layout.kinds.get(name, "text")
    if cell in _EMPTY or (cell == "[]" and usual in WITH_ROWS):
        kind: Kind = usual if usual in ("text", "value", "chat", "list") else "tree"
    else:
        own = _kind_of(cell or "")
        kind = "chat" if (own, usual) == ("text", "chat") else own
    return Field(name, label, part, key, cell, kind)


def _kind_of(cell: str) -> Kind:
    if not cell.startswith(("[", "{")):
        return "text" if cell.startswith('"') else "value"
    value = reading.parse(cell)
    if reading.is_chat(value):
        return "chat"
    return "list" if isinstance(value, list) and all(isinstance(item, str) for item in value) else "tree"


def _offers(one: Field, others: list[str], shape: Shape, usage: Usage) -> dict[str, Any]:
    if one.kind == "tree":
        return {"like": _blank(cells.loads(others[0]))} if others else {}
    if one.kind in ("tools", "calls"):
        items = [item for cell in dict.fromkeys(others) if cell.startswith("[") for item in reading.parse(cell)]
        known = {reading.pieces_of([item], are_calls=True)[0].name: item for item in items}
        return {"known": list(known.values())} if one.kind == "tools" else {"names": sorted(filter(None, known))}
    if one.kind == "options":
        return {"takes_several": usage.answers != "one"}
    if one.kind == "assertions":
        return {"types": list(reading.ASSERTIONS.items())}
    return {"labels": usage.labels} if one.part == "expected" else {"has_tools": bool(shape.tools)}


def _hint(one: Field, usage: Usage, layout: Layout) -> str:
    if one.kind == "options":
        return "Tick the right one." if usage.answers == "one" else "Tick the right ones."
    if one.part == "expected" and one.kind == "list":
        return {"any": "Any one of them is right.", "all": "All of them are needed."}.get(usage.answers, "")
    if one.part == "input" and one.key in layout.mirrors.values():
        return "The judge reads this too."
    return _HINTS.get(one.name, "")


def _blank(value: Any) -> Any:
    """A value of the same form that says nothing."""
    return {key: _blank(item) for key, item in value.items()} if isinstance(value, dict) else type(value)()


def _by_field(samples: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """The cells that are not empty."""
    filled: dict[str, list[str]] = {}
    for other in samples:
        for name, cell in _cells(other).items():
            if cell not in (*_EMPTY, "[]"):
                filled.setdefault(name, []).append(cell)
    return filled


def _cells(case: Mapping[str, Any]) -> dict[str, str]:
    """By the name of its field."""
    held = {_name(part, key): cell for part in ("input", "metadata") for key, cell in cells.split(case[part]).items()}
    answers = list(cells.split(case["expected"]).values())
    return held | cells.split(case["grading"]) | ({"expected": answers[0]} if answers else {})


def _name(part: str, key: str) -> str:
    return f"{part}.{quote(key, safe='')}"


def _key_in(name: str) -> str:
    return unquote(name.partition(".")[2])
