"""Turns the cells of `json` and `image` columns into what a case holds."""

from collections.abc import Callable

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import UnreadableFileError
from caseline.core.model.fingerprints import EMPTY_CELLS
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import read_table
from caseline.ingest.rows.bad_cells import BadCells

KeepImage = Callable[[str], str]
"""Takes a path, data URI or URL and returns the case's reference. Raises `UnreadableFileError`."""


def parse_json(values: pl.Series, rows: pl.Series, column: str, limits: Limits, bad_cells: BadCells) -> pl.Series:
    places = (values.str.starts_with('"') & ~values.is_in(EMPTY_CELLS)).arg_true()
    lines, bad = [], []
    for row, cell in zip(rows[places], values[places], strict=True):
        try:
            lines.append(b'{"v":%b}' % msgspec.json.format(cells.loads(cell).encode(), indent=-1))
        except (msgspec.DecodeError, RecursionError):
            bad.append(row)
    bad_cells.add(column, bad, "not valid JSON. Mend it or drop `kind: json`")
    if bad or not lines:
        return values
    try:  # The reader applies the limits, and spells values as it does in a JSON file.
        parsed = read_table(b"\n".join([b'{"v":0}', *lines]), "cells.jsonl", ReadOptions(), limits)
    except UnreadableFileError:
        problem = f"Column `{column}` holds JSON that is malformed or deeper than `limits.json_depth`."
        bad_cells.report.errors.append(problem)
        return values
    return values.clone().scatter(places, parsed.frame["v"][1:])


def keep_images(values: pl.Series, rows: pl.Series, column: str, keep: KeepImage, bad_cells: BadCells) -> pl.Series:
    kept: dict[str, str] = {}
    failed: dict[str, list[str]] = {}
    for cell in values.filter(~values.is_in(EMPTY_CELLS)).unique(maintain_order=True):
        try:
            if not isinstance(text := cells.loads(cell), str):
                raise UnreadableFileError("this is no path, data URI or URL")
            kept[cell] = cells.dumps(keep(text))
        except UnreadableFileError as error:
            failed.setdefault(str(error), []).append(cell)
    for cause, failures in failed.items():
        bad_cells.add(column, rows.filter(values.is_in(failures)), cause)
    return values.replace(kept) if kept else values
