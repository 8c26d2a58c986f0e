"""Finds each row's earlier case after the input or id columns have changed."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Identity
from caseline.ingest.merge import fields


class _Row(NamedTuple):
    """A row or a case as plain text, by key. `values` has every column, whatever its role."""

    id: str | None
    inputs: dict[str, str]
    values: dict[str, str]


def predecessors(rows: pl.DataFrame, cases: pl.DataFrame, before: Identity, now: Identity) -> pl.Series:
    """The id of the case that each row continues, or null. Rows are paired by their values, then in order."""
    if cases.is_empty():
        return rows["id"].clear(rows.height)
    old = [_describe(case["id"], fields.base(case), before) for case in cases.iter_rows(named=True)]
    new = [_describe(row["id"], fields.content(row), now) for row in rows.iter_rows(named=True)]
    common = sorted(set(old[0].values) & set(new[0].values))
    identifying = [key for key in common if key in {*old[0].inputs, *new[0].inputs, before.id_column, now.id_column}]
    # From the surest way to recognise a case to the least sure.
    passes: list[Callable[[_Row], Hashable]] = [lambda row: tuple(sorted(row.values.values()))]
    if identifying:
        passes += [_values_of(common), _values_of(identifying)]
    passes += [lambda row: tuple(sorted(row.inputs.values()))]
    if before.id_column and before.id_column == now.id_column:
        passes.insert(0, _values_of([before.id_column]))
    old_ids: list[str | None] = [None] * len(new)
    for key in passes:
        waiting: defaultdict[Hashable, deque[str | None]] = defaultdict(deque)
        taken = set(old_ids)
        for case in old:
            if case.id not in taken:
                waiting[key(case)].append(case.id)
        for place, row in enumerate(new):
            if old_ids[place] is None and (queue := waiting.get(key(row))):
                old_ids[place] = queue.popleft()
    return pl.Series(old_ids, dtype=pl.String)


def _values_of(keys: list[str]) -> Callable[[_Row], Hashable]:
    return lambda row: tuple(row.values.get(key) for key in keys)


def _describe(case_id: str | None, content: Mapping[str, str | None], identity: Identity) -> _Row:
    def texts(part: str) -> dict[str, str]:
        return {key: str(cells.loads(cell)) for key, cell in cells.split(content[part]).items()}

    inputs = texts("input")
    values = texts("metadata") | texts("expected") | inputs
    if identity.id_column and case_id:
        values[identity.id_column] = case_id.removeprefix(identity.id_prefix)
    return _Row(case_id, inputs, values)
