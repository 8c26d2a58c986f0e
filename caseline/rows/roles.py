"""Matches a file's columns to the roles in the settings, or suggests roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from caseline.base import words
from caseline.base.report import Report
from caseline.model.shape import Identity, Shape
from caseline.settings.files import nearest
from caseline.settings.sources import Column, Role

_INPUTS = ("input", "question", "prompt", "text")
_OUTPUTS = ("expected", "output", "label", "answer", "target", "ideal", "expected_output", "ground_truth")
_MOST_GUESSED_INPUTS = 200
"""So many columns are no prompt's variables. Past this, the first is the input and the others are metadata."""


@dataclass(frozen=True)
class Bound:
    """A column of the file, with its settings."""

    column: str
    name: str
    """The column as the settings spell it."""
    key: str
    role: Role
    kind: str = "text"


@dataclass(frozen=True)
class Roles:
    columns: tuple[Bound, ...]

    def all(self, role: Role) -> list[Bound]:
        return [bound for bound in self.columns if bound.role == role]

    def one(self, role: Role) -> Bound | None:
        return next(iter(self.all(role)), None)

    @property
    def shape(self) -> Shape:
        inputs, output = self.all("input"), self.one("output")
        images = tuple(sorted(bound.key for bound in inputs if bound.kind == "image"))
        return Shape(tuple(bound.key for bound in inputs), output.key if output else Shape.output, images)

    def identity(self, id_prefix: str) -> Identity:
        inputs = tuple(sorted((bound.name, bound.kind) for bound in self.all("input")))
        named = self.one("id")
        return Identity(inputs, named.name if named else None, id_prefix if named else "")


def are_complete(given: Mapping[str, Column], *, labelled: bool) -> bool:
    roles = {column.role for column in given.values()}
    return "input" in roles and ("output" in roles or not labelled)


def suggest(header: Sequence[str], given: Mapping[str, Column], *, labelled: bool) -> dict[str, Column]:
    """The given roles, completed by the usual names unless they name an input."""
    if are_complete(given, labelled=labelled):
        return dict(given)
    roles = {column.role for column in given.values()}
    taken = {find_column(name, header) for name in given}
    free = [name for name in header if name not in taken]

    def usual(names: Sequence[str]) -> list[str]:
        return [column for name in names for column in free if _plain(column) == name]

    ids = [] if "id" in roles else usual(["id"])[:1]
    if labelled:  # A name that the file lacks is then reported as a missing column.
        inputs = [] if "input" in roles else (usual(["input"]) or usual(_INPUTS) or ["input"])
        outputs = [] if "output" in roles else (usual(["label"]) or usual(_OUTPUTS) or ["label"])[:1]
    else:
        inputs, outputs = usual(_INPUTS), [] if "output" in roles else usual(_OUTPUTS)[:1]
        inputs = inputs or usual(["message", "query"])[:1]
        others = [name for name in free if name not in (*ids, *inputs, *outputs)]
        if not outputs and "output" not in roles and len(others) > (0 if inputs else 1):
            outputs = [others.pop()]
        inputs = inputs or (others if len(others) <= _MOST_GUESSED_INPUTS else others[:1])
    chosen: list[tuple[Role, list[str]]] = [("input", inputs), ("output", outputs), ("id", ids)]
    return {name: Column(role=role) for role, names in chosen for name in names} | dict(given)


def bind(header: Sequence[str], given: Mapping[str, Column], report: Report, *, guarded: bool) -> Roles:
    """With `guarded`, a header that has none of the columns is not quoted, as it may be a holdout case."""
    bound: list[Bound] = []
    missing: list[str] = []
    hidden = guarded and not any(find_column(name, header) for name in given)
    last_output = next((name for name in reversed(list(given)) if given[name].role == "output"), None)
    for name, column in given.items():
        role = column.role
        if role == "output" and name != last_output:
            role = "skip"
            report.notices.append(f"There is one output, `{last_output}`, so `{name}` is skipped.")
        if found := find_column(name, header):
            bound.append(Bound(found, name, column.key or name, role, column.kind))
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
    roles = Roles((*bound, *(Bound(name, name, name, "metadata") for name in header if name not in named)))
    _check(roles, report)
    return roles


def describe(columns: Mapping[str, Column]) -> str:
    return words.listing(f"`{name}` is {column.role}" for name, column in columns.items())


def _check(roles: Roles, report: Report) -> None:
    if not roles.all("input") and not report.errors:
        report.errors.append("No column is an input. Give one the role `input`, or use --input COLUMN.")
    for single in ("id", "failure_class"):
        if len(roles.all(single)) > 1:
            report.errors.append(f"Several columns have the role `{single}`. Keep one.")
    for several in ("input", "metadata"):
        keys = [bound.key for bound in roles.all(several)]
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
