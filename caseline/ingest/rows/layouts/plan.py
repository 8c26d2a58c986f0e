"""The roles while they are being chosen."""

from collections.abc import Mapping
from typing import Any

from caseline.core.base import words
from caseline.core.settings.sources import Column, Role
from caseline.ingest.rows.layouts.sample import Sample
from caseline.ingest.rows.roles import find_column

Candidates = dict[str, str]
"""Columns, each with the name that it goes by: for `inputs.question`, that is `question`."""
_ORDER = {"input": 0, "choices": 1, "tools": 2, "output": 3}


class RoleDraft:
    """Adds to the roles that were given. A role or a column that was given is left as it is."""

    def __init__(self, sample: Sample, given: Mapping[str, Column]) -> None:
        self.sample = sample
        self.given = dict(given)
        self.chosen: dict[str, Column] = {}
        self.doubts: list[str] = []
        """Other reasons why the roles are a guess. Without any, and without `guessed`, they are settled."""
        self.guessed: list[str] = []
        """The columns whose roles no name has settled."""
        self.withheld: list[str] = []
        """Inputs in another tool that are not shown here, because of their names."""
        self._taken = {find_column(name, sample.header) or name for name in given}

    @property
    def columns(self) -> dict[str, Column]:
        ordered = sorted(self.chosen, key=lambda name: _ORDER.get(self.chosen[name].role, len(_ORDER)))
        return {name: self.chosen[name] for name in ordered} | self.given

    @property
    def all_doubts(self) -> list[str]:
        return [*([f"no usual name settles {words.quoted(self.guessed)}"] if self.guessed else []), *self.doubts]

    def named(self, role: Role) -> list[str]:
        return [name for name, column in self.columns.items() if role in column.roles]

    def is_given(self, role: Role) -> bool:
        return any(role in column.roles for column in self.given.values())

    def free(self, candidates: Candidates) -> Candidates:
        """Those without a role. A column that a path leads into has one."""
        used = self._taken | self.chosen.keys()
        used |= {name.rpartition(".")[0] for name in used}
        return {column: name for column, name in candidates.items() if column not in used}

    def put(self, column: str, role: Role, key: str | None = None, **fields: Any) -> None:
        if column in self._taken or column in self.chosen or (self.is_given(role) and role not in ("skip", "metadata")):
            return
        if column not in self.sample.header and any(column.startswith(f"{name}.") for name in self._taken):
            return
        if fields.get("also") and self.is_given(fields["also"]):
            del fields["also"]
        own_key = column if column in self.sample.header else column.rpartition(".")[2]
        is_keyed = role in ("input", "output", "choices", "tools", "metadata") and key != own_key
        self.chosen[column] = Column(role=role, key=key if is_keyed else None, **fields)

    def change(self, column: str, **fields: Any) -> None:
        self.chosen[column] = self.chosen[column].model_copy(update=fields)
