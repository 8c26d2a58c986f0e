"""Keeps the cases that hold a text, or that meet conditions."""

import operator
from collections.abc import Sequence

import polars as pl

from caseline.base import cells
from caseline.dataset import attributes
from caseline.dataset.snapshot import Snapshot
from caseline.settings.conditions import Condition, number

_SEARCHED = ("input", "expected", "metadata", "grading")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def containing(snapshot: Snapshot, index: pl.DataFrame, text: str | None) -> pl.DataFrame:
    if not text:
        return index
    index = snapshot.fetch(index, _SEARCHED)
    # Parsing each case only to leave its keys out of the search would be much slower.
    keys = r'([{,])"(?:[^"\\]|\\.)*":'
    values = pl.col(_SEARCHED).str.replace_all(keys, "$1")
    searched = pl.concat_str("id", values, separator="\n", ignore_nulls=True).str.to_lowercase()
    return index.filter(searched.str.contains(cells.dumps(text)[1:-1].lower(), literal=True))


def meeting(snapshot: Snapshot, index: pl.DataFrame, where: Sequence[str]) -> pl.DataFrame:
    """The cases that meet all conditions. Of several `=` for one key, one is enough."""
    for key, conditions in _by_key(where).items():
        values = attributes.values(snapshot, index, key).fill_null('""')
        accepted = [cell for cell in values.unique() if _meets(cell, conditions)]
        index = index.filter(values.is_in(pl.Series(accepted, dtype=pl.String).implode()))
    return index


def require_keys(snapshot: Snapshot, known: pl.DataFrame, where: Sequence[str], blame: str = "") -> None:
    for key in _by_key(where):
        attributes.require(snapshot, known, key, blame)


def _by_key(where: Sequence[str]) -> dict[str, list[Condition]]:
    grouped: dict[str, list[Condition]] = {}
    for condition in map(Condition.parse, where):
        grouped.setdefault(condition.key, []).append(condition)
    return grouped


def _meets(cell: str, conditions: Sequence[Condition]) -> bool:
    items = attributes.items(cell)
    alternatives = []
    for condition in conditions:
        if condition.operator == "=":
            alternatives.append(any(_equals(item, condition.value) for item in items))
        elif condition.operator == "!=":
            if any(_equals(item, condition.value) for item in items):
                return False
        elif not any(_compares(item, condition) for item in items):
            return False
    return any(alternatives) or not alternatives


def _equals(cell: str, value: str) -> bool:
    """The stored value's type decides how the given one is read, so the text `007` is never 7."""
    if cell.startswith('"'):
        return attributes.as_text(cell) == value
    if cell in ("true", "false"):
        return cell == value.lower()
    stored = number(cell)
    return cell == value if stored is None else stored == number(value)


def _compares(cell: str, condition: Condition) -> bool:
    """A text that spells a number counts as one, since a CSV file has no other kind."""
    stored, given = number(attributes.as_text(cell).strip()), number(condition.value)
    return stored is not None and given is not None and _COMPARE[condition.operator](stored, given)
