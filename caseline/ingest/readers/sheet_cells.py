"""A sheet's cells as the text that its author would expect."""

from datetime import timedelta
from typing import NamedTuple

import fastexcel
import polars as pl

from caseline.core.base import words
from caseline.ingest.readers.source import Source

_NUMBER = r"^-?\d+(\.\d+)?$"
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"


class SheetCells(NamedTuple):
    """A sheet's columns from row 1 down, and how many empty columns lie to their left."""

    columns: list[pl.Series]
    left_margin: int


def load(source: Source, reader: fastexcel.ExcelReader, name: str) -> SheetCells:
    def sheet(dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
        # The header is read as data, because the loader renames repeated and blank names.
        return reader.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, schema_sample_rows=1)

    as_text = sheet("string")
    if not as_text.width:
        return SheetCells([], 0)
    left = as_text.selected_columns[0].absolute_index
    batch, errors = as_text.to_arrow_with_errors()
    del as_text
    # One long column lets each rule run once, however wide the sheet is.
    height, text = batch.num_rows, _stacked(pl.DataFrame(batch)).fill_null("")
    if text.str.contains(_NUMBER).any():
        text = _exact_numbers(text, _stacked(sheet("float").to_polars()))
    if text.str.contains(_MOMENT).any():
        text = _iso_dates(text, _stacked(sheet("duration").to_polars()))
    if errors and errors.errors:
        places = [error.offset_position for error in errors.errors]
        text = text.scatter([column * height + row for row, column in places], "")
        rows = sorted({row + 1 for row, _ in places})
        source.warnings.append(f"Formula errors in {words.rows(rows)} were read as empty cells.")
    return SheetCells([text.slice(start, height) for start in range(0, len(text), height)], left)


def _stacked(frame: pl.DataFrame) -> pl.Series:
    return pl.concat(frame.get_columns(), rechunk=True)


def _exact_numbers(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The loader rounds to nine decimals, where a spreadsheet shows fifteen digits."""
    rounded = (text.str.contains(_NUMBER) & (text.cast(pl.Float64, strict=False) != numbers)).arg_true()
    return text.scatter(rounded, pl.Series([f"{n:.15g}" for n in numbers[rounded]], dtype=pl.String))


def _iso_dates(text: pl.Series, serials: pl.Series) -> pl.Series:
    """Text that only looks like a date has no serial number, and stays as typed."""
    dated = (text.str.contains(_MOMENT) & serials.is_not_null()).arg_true()
    moments = [_moment(*pair) for pair in zip(text[dated], serials[dated], strict=True)]
    return text.scatter(dated, pl.Series(moments, dtype=pl.String))


def _moment(text: str, serial: timedelta) -> str:
    date, time = text.split(" ")
    # Times and durations are stored as moments in the calendar's first year.
    if serial.days == 0 or (0 < serial.days < 366 and time != "00:00:00"):
        return f"{serial.days * 24 + int(time[:2]):02}{time[2:]}"
    return date if time == "00:00:00" else f"{date}T{time}"
