"""Rows that lie in a list inside each row, as `records: data.paragraphs.qas` names them."""

from dataclasses import replace

import polars as pl

from caseline.core.base import words
from caseline.ingest.readers import json_rows
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table


def unnest(source: Source, table: Table, path: str) -> Table:
    """One row for each object at the end of the path, with the fields of the objects around it."""
    parent = "parent"
    for step in path.split("."):
        table = _step_into(source, table, step, parent)
        parent = step
    return table


def _step_into(source: Source, table: Table, step: str, parent: str) -> Table:
    if step not in table.frame.columns:
        known = words.quoted(table.frame.columns)
        raise source.refusal(
            f"`records: {source.options.records}` names no list. In place of `{step}` there is {known}."
        )
    owners: list[int] = []
    items: list[bytes] = []
    childless = 0
    for owner, cell in enumerate(table.frame[step]):
        listed = [] if cell in (None, "null") else json_rows.ITEMS.decode(cell if cell[0] == "[" else f"[{cell}]")
        owners += [owner] * len(listed)
        items += map(bytes, listed)
        childless += not listed
    if childless:
        source.notices.append(f"Passed over {words.count(childless, 'object')} with nothing under `{step}`.")
    children = json_rows.build(source, enumerate(items, 1), "item", table.format)
    kept = pl.Series([owners[number - 1] for number in children.rows], dtype=pl.UInt32)
    columns = {column.name: column for column in children.frame}
    size = 0
    for column in table.frame:
        if column.name == step:
            continue
        name = column.name
        while name in columns:
            name = f"{parent}.{name}"
        columns[name] = column.alias("").gather(kept)
        size += int(columns[name].str.len_bytes().cast(pl.Int64).sum())
    source.check_unpacked(size, "the table, with each parent's fields on all of its rows,")
    return replace(children, frame=pl.DataFrame(columns))
