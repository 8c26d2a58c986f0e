"""The cases that were pulled from the very dataset to which they are pushed.

Each has its item there already. So it gets no second one, and only the fields that a person has edited go back.
"""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from caseline.core.base import cells, words
from caseline.core.model.checks.values import same_json
from caseline.datasets.snapshot import Snapshot
from caseline.evals.pushing.changes import Changes
from caseline.ingest.merge import fields
from caseline.ingest.platforms.base import Item, Platform, Write
from caseline.store.history import CONTENT


@dataclass(frozen=True)
class Link:
    """A source of the dataset that reads the destination."""

    name: str
    """The source's stable name."""
    id_prefix: str
    roles: Sequence[Mapping[str, str]]
    """The `column`, `role`, `kind` and `key` of each column of its last load."""

    def column(self, role: str, key: str | None = None) -> str | None:
        """The column that gave a field as it is. Options, and what was parsed out of a text, have none."""
        plain = (one for one in self.roles if one["kind"] in ("text", "chat") and one["role"] == role)
        return next((one["column"] for one in plain if key in (None, one["key"])), None)


@dataclass
class Pulled:
    """The items of a linked source's cases."""

    platform: Platform
    link: Link
    items: Sequence[Item]
    """Those that the dataset did not write."""

    @cached_property
    def by_case(self) -> dict[str, Item]:
        column = self.link.column("id")
        ids = (_value_at(self.platform.as_row(item), column) if column else None for item in self.items)
        pairs = zip(ids, self.items, strict=True)
        return {f"{self.link.id_prefix}{id_}": item for id_, item in pairs if id_ is not None}

    def add_changes(self, changes: Changes, snapshot: Snapshot, index: pl.DataFrame, erased: Collection[str]) -> None:
        """`index` has the source's cases that are in the set."""
        changes.erased += [item for case_id, item in self.by_case.items() if case_id in erased]
        edited = snapshot.fetch(index.select("id", "seq"), [*CONTENT, "base"]).drop_nulls("base")
        changes.unchanged += index.height - edited.height
        left = []
        for case in edited.sort("id").iter_rows(named=True):
            old = self.by_case.get(case["id"])
            new = old and self._edited(old, case)
            if not (old and new and self.platform.can_change(old, new)):
                left.append(case["id"])
            elif new == old:
                changes.unchanged += 1
            else:
                changes.writes.append(Write(new, old))
        if left:
            changes.warnings.append(
                f"The edits of {words.count(len(left), 'case')} are not sent: {words.listing(left, 5)}. Their items "
                "have changed since the last pull, or cannot hold the edit. Another destination would take them whole."
            )

    def _edited(self, item: Item, case: Mapping[str, Any]) -> Item | None:
        """The item with the case's edits, or None if one has no place in it or would overwrite a newer value."""
        pulled, mine = fields.flat(fields.base(case)), fields.flat(fields.content(case))
        given, answer = self.platform.fields
        row = deepcopy({given: item.input, answer: item.output, "metadata": item.metadata})
        for field in dict.fromkeys([*pulled, *mine]):
            if pulled.get(field) == mine.get(field) or field[0] in ("failure_class", "grading"):
                continue
            before, after = (_plain(field, side.get(field)) for side in (pulled, mine))
            column = self._column(field)
            if column is None or after is None:
                return None
            present = _value_at(row, column)
            if same_json(present, after):
                continue
            is_as_pulled = same_json(present, before) or (before is None and present in ("", {}))
            if not (is_as_pulled and _put(row, column, after)):
                return None
        return replace(item, input=row[given], output=row[answer], metadata=row["metadata"])

    def _column(self, field: fields.Field) -> str | None:
        if field == ("expected",):
            has_options = any(one["role"] == "choices" for one in self.link.roles)  # The case has a letter instead.
            return None if has_options else self.link.column("output")
        role, key = field
        return self.link.column(role, key) or (f"metadata.{key}" if role == "metadata" else None)


def _plain(field: fields.Field, cell: str | None) -> Any:
    value = cells.loads(cell)
    return next(iter(value.values()), None) if field == ("expected",) and value else value


def _value_at(row: Any, column: str) -> Any:
    """A column's name is a dotted path, and a key may hold dots too."""
    if not isinstance(row, dict):
        return None
    first, _, rest = column.partition(".")
    return row.get(column) if column in row or not rest else _value_at(row.get(first), rest)


def _put(row: dict[str, Any], column: str, value: Any) -> bool:
    """Returns whether the path leads through objects."""
    first, _, rest = column.partition(".")
    if column in row or not rest:
        row[column] = value
        return True
    if first in row and row[first] is None:
        row[first] = {}
    return isinstance(row.get(first), dict) and _put(row[first], rest, value)
