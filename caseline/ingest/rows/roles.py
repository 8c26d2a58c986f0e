"""Matches a file's columns to the roles in the settings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from caseline.core.base import words
from caseline.core.base.report import Report
from caseline.core.model.shape import Identity, Shape
from caseline.core.settings.files import nearest
from caseline.core.settings.sources import Column, Role

SHOWN: tuple[Role, ...] = ("input", "choices", "tools")
"""The roles whose columns go into a case's input."""
GRADED_BY: tuple[Role, ...] = ("output", "rubric", "assertions", "expected_tools")
"""The roles that give a case something to be graded by."""


@dataclass(frozen=True)
class Bound:
    """A column of the file, with its settings."""

    column: str
    name: str
    """The column as the settings spell it."""
    key: str
    role: Role
    kind: str = "text"
    also: Role | None = None
    split_at: str | None = None


@dataclass(frozen=True)
class Roles:
    """Every column of a file, with its role."""

    columns: tuple[Bound, ...]
    recorded: Shape = field(default_factory=Shape)
    """For full records, which of their input keys hold choices and tools."""

    def all(self, role: Role) -> list[Bound]:
        return [bound for bound in self.columns if role in (bound.role, bound.also)]

    def one(self, role: Role) -> Bound | None:
        return next(iter(self.all(role)), None)

    @property
    def answer(self) -> Bound | None:
        """The output column, or else the chat that ends in the answer."""
        return min(self.all("output"), key=lambda bound: bound.role != "output", default=None)

    @property
    def system(self) -> Bound | None:
        """The column whose text opens the chat of another input."""
        column = next((bound for bound in self.columns if bound.kind == "system"), None)
        return column if len(self.all("input")) > 1 else None

    @property
    def inputs(self) -> dict[str, Bound]:
        """Each input key, with its column. Several columns of options share a key, which has the first."""
        return dict(self.input_keys())

    def input_keys(self) -> list[tuple[str, Bound]]:
        options = self.all("choices")
        shown = [b for b in self.columns if b.role in SHOWN and b is not self.system and b not in options[1:]]
        return [("choices" if options[1:] and bound in options else bound.key, bound) for bound in shown]

    @property
    def shape(self) -> Shape:
        inputs, answer = self.inputs, self.answer
        output = answer.key if answer and answer.role == "output" else Shape.output
        images = tuple(sorted(key for key, bound in inputs.items() if bound.kind == "image"))

        def key_of(role: Role, recorded: str | None) -> str | None:
            keys = (key for key, bound in inputs.items() if bound.role == role)
            return next(keys, None) or next((key for key, bound in inputs.items() if bound.column == recorded), None)

        choices, tools = key_of("choices", self.recorded.choices), key_of("tools", self.recorded.tools)
        return Shape(tuple(inputs), output, images, choices=choices, tools=tools)

    def identity(self, id_prefix: str) -> Identity:
        def form(bound: Bound) -> str:
            if bound.also == "output":
                return "chat without its answer"
            return bound.kind if bound.role == "input" else bound.role

        inputs = tuple(sorted((bound.name, form(bound)) for bound in self.columns if bound.role in SHOWN))
        named = self.one("id")
        return Identity(inputs, named.name if named else None, id_prefix if named else "")


def are_complete(given: Mapping[str, Column], *, labelled: bool) -> bool:
    roles = {role for column in given.values() for role in column.roles}
    return "input" in roles and ("output" in roles or not labelled)


def bind(
    header: Sequence[str], given: Mapping[str, Column], short: Mapping[str, str], report: Report, *, guarded: bool
) -> Roles:
    """Match the settings to the columns. `short` has the last part of each column that is a path.

    With `guarded`, a header that has none of the columns is not quoted, as it may be a holdout case.
    """
    bound: list[Bound] = []
    missing: list[str] = []
    hidden = guarded and not any(find_column(name, header) for name in given)
    last_output = next((name for name in reversed(list(given)) if given[name].role == "output"), None)
    for name, column in given.items():
        role = column.role
        if role == "output" and name != last_output:
            role = "skip"
            report.notices.append(f"There is one output, `{last_output}`, so `{name}` is skipped.")
        if spelled := find_column(name, header):
            bound.append(Bound(spelled, name, column.key or name, role, column.kind, column.also, column.split_at))
        elif sum(_plain(other) == _plain(name) for other in header) > 1:
            report.errors.append(f"Several columns match `{name}`. Spell it exactly as the file does.")
        elif role != "skip":
            missing.append(name)
    if missing:
        absent = f"There is no column {words.listing(f'`{name}`' for name in missing)}."
        if hidden:
            report.errors.append(f"{absent} Is the header lost? `caseline preview` shows the file.")
        else:
            near = words.listing(dict.fromkeys(f"`{nearest(name, header)}`" for name in missing[:3]))
            names = words.listing(words.shorten(name, 60) for name in header)
            report.errors.append(f"{absent} The nearest is {near}; the file has {names}.")
    named = {item.column for item in bound}
    bound += [Bound(name, name, name, "metadata") for name in header if name not in named]
    unkeyed = {name: key for name, key in short.items() if name not in given or not given[name].key}
    roles = Roles(_with_short_keys(bound, unkeyed))
    _check(roles, report)
    return roles


def describe(columns: Mapping[str, Column]) -> str:
    return words.listing(f"`{name}` is {' and '.join(column.roles)}" for name, column in columns.items())


def _with_short_keys(bound: list[Bound], short: Mapping[str, str]) -> tuple[Bound, ...]:
    """A path's key is its last part, unless another column of that role would have the same."""
    keys = Counter((item.role, short.get(item.column, item.key)) for item in bound)
    return tuple(
        replace(item, key=short[item.column])
        if keys[item.role, short.get(item.column, "")] == 1 and item.column in short
        else item
        for item in bound
    )


def _check(roles: Roles, report: Report) -> None:
    if not roles.all("input") and not report.errors:
        report.errors.append("No column is an input. Give one the role `input`, or use --input COLUMN.")
    for single in ("id", "failure_class", "tools"):
        if len(roles.all(single)) > 1:
            report.errors.append(f"Several columns have the role `{single}`. Keep one.")
    if sum(bound.also == "output" for bound in roles.columns) > 1:
        report.errors.append("Several columns are both input and output. Keep one.")
    if sum(bound.kind == "system" for bound in roles.columns) > 1:
        report.errors.append("Several columns have the kind `system`. Keep one.")
    shown, kept = [key for key, _ in roles.input_keys()], [bound.key for bound in roles.all("metadata")]
    for several, keys in (("input", shown), ("metadata", kept)):
        if len(set(keys)) < len(keys):
            report.errors.append(f"Two {several} columns have the same key. Give one another with `as:`.")


def find_column(name: str, header: Sequence[str]) -> str | None:
    """The column of that name, or the only one that differs from it in letter case or outer spaces."""
    if name in header:
        return name
    alike = [column for column in header if _plain(column) == _plain(name)]
    return alike[0] if len(alike) == 1 else None


def _plain(name: str) -> str:
    return name.strip().casefold()
