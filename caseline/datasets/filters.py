"""Keeps the cases that hold a text, or that meet conditions."""

import operator
import re
from collections.abc import Sequence
from decimal import Decimal

import polars as pl

from caseline.core.base import cells
from caseline.core.settings.conditions import Condition, number
from caseline.core.settings.slices import SliceSettings
from caseline.datasets import attributes
from caseline.datasets.snapshot import Snapshot

SEARCHED = ("input", "expected", "metadata", "grading")
_ORDERINGS = {"<": (operator.lt, min), "<=": (operator.le, min), ">": (operator.gt, max), ">=": (operator.ge, max)}
"""Each comparison, and which of several bounds implies the others."""


def passing(snapshot: Snapshot, index: pl.DataFrame, settings: SliceSettings) -> pl.DataFrame:
    """The cases that pass all of a slice's filters."""
    if settings.ids:
        index = index.filter(pl.col("id").is_in(list(settings.ids)))
    return containing(snapshot, meeting(snapshot, index, settings.where), settings.text)


def containing(snapshot: Snapshot, index: pl.DataFrame, text: str | None) -> pl.DataFrame:
    if not text:
        return index
    rows = snapshot.history.rows.select("seq", "id", *SEARCHED)
    if index.height * 10 < snapshot.history.seq:
        rows = rows.filter(pl.col("seq").is_in(index["seq"].implode()))
    candidates = rows.filter(_may_hold(("id", *SEARCHED), text)).collect()
    matches = candidates.filter(in_json(("id", *SEARCHED), text))["seq"]
    return index.filter(pl.col("seq").is_in(matches.implode()))


def _may_hold(columns: Sequence[str], text: str) -> pl.Expr:
    """A quick test that every match passes: it has the text's longest run of plain letters, in any letter case."""
    run = max(re.findall("[a-z0-9 ]*", text.lower()), key=len)[:100]
    pattern = "(?i)" + run.replace("i", "[iİ]")  # The lower case of İ starts with i.
    return pl.any_horizontal(pl.col(columns).str.contains(pattern))


def in_json(columns: Sequence[str], text: str) -> pl.Expr:
    """Whether a value in some columns of JSON holds a text, in any letter case."""
    # Parsing each case only to leave its keys out of the search would be much slower.
    keys = r'([{,])"(?:[^"\\]|\\.)*":'
    values = pl.col(columns).str.replace_all(keys, "$1")
    searched = pl.concat_str(values, separator="\n", ignore_nulls=True).str.to_lowercase()
    return searched.str.contains(cells.dumps(text)[1:-1].lower(), literal=True)


def meeting(snapshot: Snapshot, index: pl.DataFrame, where: Sequence[str]) -> pl.DataFrame:
    """The cases that meet all conditions. Of several `=` for one key, one is enough."""
    for key, conditions in _by_key(where).items():
        values = attributes.values(snapshot, index, key).fill_null('""')
        accepted = _accepted(values.unique(), conditions)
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


class _Values:
    """The values of some conditions. A stored value's type decides how they are read, so `007` is never 7."""

    def __init__(self, conditions: Sequence[Condition], sign: str) -> None:
        self.texts = {condition.value for condition in conditions if condition.operator == sign}
        self.numbers = {value for value in map(number, self.texts) if value is not None}
        self._lowered = {text.lower() for text in self.texts}

    def has(self, cell: str) -> bool:
        if cell.startswith('"'):
            return attributes.as_text(cell) in self.texts
        if cell in ("true", "false"):
            return cell in self._lowered
        return cell in self.texts or number(cell) in self.numbers


def _accepted(stored: pl.Series, conditions: Sequence[Condition]) -> list[str]:
    """The cells that meet the conditions on one key. A list meets a condition if one of its items does."""
    items = {cell: attributes.items(cell) for cell in stored}
    wanted, unwanted = _Values(conditions, "="), _Values(conditions, "!=")
    accepted = [cell for cell in items if not any(map(unwanted.has, items[cell]))]
    if wanted.texts:
        accepted = [cell for cell in accepted if any(map(wanted.has, items[cell]))]
    for sign, (compare, tightest) in _ORDERINGS.items():
        if bounds := _Values(conditions, sign).numbers:
            bound = tightest(bounds)
            accepted = [cell for cell in accepted if any(compare(amount, bound) for amount in _numbers(items[cell]))]
    return accepted


def _numbers(items: Sequence[str]) -> list[Decimal]:
    """A text that spells a number counts as one, since a CSV file has no other kind."""
    amounts = (number(attributes.as_text(item).strip()) for item in items)
    return [value for value in amounts if value is not None]
