"""Excel workbooks, .xlsx and .xls. Every cell is text."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import NoSuchSheetError, UnreadableFileError
from caseline.ingest.readers import grid, sheet_cells, xlsx_survey
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table

_DAMAGE = (fastexcel.FastExcelError, BadZipFile, ExpatError, zlib.error, EOFError, LookupError, ValueError)
_UNSUPPORTED_ZIP = (NotImplementedError, RuntimeError)
_XLS_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00..\x00\x00(..[\x00\x01]\x00).\x00(.[\x00\x01])\x00\x00", re.DOTALL)
_NOTES = re.compile(
    r"(?i)\W*(read[ _-]?me|instructions|how to|about|notes?|cover|info|intro|overview|legend|contents|change[ _-]?log"
    r"|guide(lines)?|help|start here)(\b|rmation|duction).*"
)


class _EmptySheetError(UnreadableFileError):
    """A sheet has no cell with a value."""


def read(source: Source) -> Table:
    """The sheet that is named, else the first visible one, unless that only has notes on a table in another."""
    if not source.data.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        raise source.refusal("this is not an Excel workbook. If it is text, rename it to .csv or .json.")
    if source.options.sheet is not None:
        return _read_sheet(source, [])
    visible: list[str] = []
    try:
        first = _read_sheet(source, visible)
    except UnreadableFileError as error:
        has_no_cases = isinstance(error, _EmptySheetError) or (visible and _NOTES.fullmatch(visible[0].strip()))
        if has_no_cases and (table := _table_among(source, visible[1:], rows_to_beat=0)):
            return table
        raise
    is_named_so = _NOTES.fullmatch(visible[0].strip())
    if _has_usual_name(first):
        return (is_named_so and _table_among(source, visible[1:], first.frame.height)) or first
    if is_named_so or not _is_table(first):
        return _table_among(source, visible[1:], rows_to_beat=0) or first
    return first


def sheet_names(source: Source) -> list[str]:
    """The sheets to choose from. A workbook that cannot be opened has none, and `read` says why."""
    with suppress(UnreadableFileError), _refusing_damage(source):
        if source.data.startswith(b"PK"):
            with ZipFile(io.BytesIO(source.data)) as archive:
                return list(xlsx_survey.list_sheets(source, archive))
        return _checked_xls(source).sheet_names
    return []


@contextmanager
def _refusing_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # The loader panics on some damaged .xls files, with an exception class that cannot be imported.
        if not isinstance(error, _DAMAGE + _UNSUPPORTED_ZIP) and type(error).__name__ != "PanicException":
            raise
        raise source.refusal("the workbook is damaged or incomplete. Open it and save it again.") from None


def _table_among(source: Source, sheets: list[str], rows_to_beat: int) -> Table | None:
    """The one of these sheets that holds the cases. With several that may, none is chosen."""
    tables = {}
    for sheet in (sheet for sheet in sheets if not _NOTES.fullmatch(sheet.strip())):
        options = source.options.model_copy(update={"sheet": sheet})
        with suppress(_EmptySheetError):
            tables[sheet] = _read_sheet(replace(source, options=options, notices=[], warnings=[]), [])
    long_enough = {sheet: table for sheet, table in tables.items() if table.frame.height > rows_to_beat}
    likely = {sheet: table for sheet, table in long_enough.items() if _has_usual_name(table)}
    likely = likely or {sheet: table for sheet, table in long_enough.items() if _is_table(table)}
    if len(likely) > 1:
        raise source.refusal(f"the first sheet has no cases. Choose one of {words.quoted(likely)} with `sheet:`.")
    return next(iter(likely.values()), None)


def _has_usual_name(table: Table) -> bool:
    return any(map(grid.USUAL_NAME.fullmatch, table.frame.columns))


def _is_table(table: Table) -> bool:
    """Notes are a line or two, or one column under a title."""
    is_titled = table.frame.width == 1 and " " in table.frame.columns[0]
    return table.frame.height > 1 and not is_titled


def _read_sheet(source: Source, visible: list[str]) -> Table:
    """`visible` is given the names of the visible sheets, even if the reading then fails."""
    kind = "xlsx" if source.data.startswith(b"PK") else "xls"
    with _refusing_damage(source):
        reader, name = _open_xlsx(source, visible) if kind == "xlsx" else _open_xls(source, visible)
        columns, left_margin = sheet_cells.load(source, reader, name)
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    filled = frame.select(pl.any_horizontal(False, pl.all() != "")).to_series().arg_true()
    if filled.is_empty():
        place = f"{source.name}, sheet {words.quoted([name])}"
        raise _EmptySheetError(f"{place}: the sheet is empty. Fill it, or choose another with `sheet:`.")
    top = filled[: grid.HEAD_ROWS + (source.options.header_row or 0)]
    number, header = grid.find_header(source, {row + 1: list(frame.row(row)) for row in top})
    # Empty columns are put back on the left and right, so that messages count columns as the sheet does.
    blank = pl.repeat("", frame.height, eager=True)
    header = [""] * left_margin + header
    columns = [blank] * left_margin + columns + [blank] * (len(header) - left_margin - len(columns))
    body = [column.slice(number) for column in columns]
    rows = pl.int_range(1, frame.height + 1, eager=True).slice(number)
    table = grid.build(source, header, body, rows, f"Excel .{kind}, sheet {words.quoted([name])}")
    return replace(table, sheet=name)


def _open_xlsx(source: Source, visible: list[str]) -> tuple[fastexcel.ExcelReader, str]:
    with ZipFile(io.BytesIO(source.data)) as archive:
        parts = xlsx_survey.list_sheets(source, archive)
        visible += [sheet for sheet, part in parts.items() if part.visible]
        name = _choose(source, list(parts), visible)
        xlsx_survey.check_sheet(source, archive, name, parts[name])
    return fastexcel.read_excel(source.data), name


def _checked_xls(source: Source) -> fastexcel.ExcelReader:
    if "EncryptedPackage".encode("utf-16-le") in source.data:
        raise source.refusal("the workbook is protected by a password. Save a copy without one.")
    # Opening builds every sheet's rectangle, so their declared sizes are checked first.
    area = 0
    for match in _XLS_DIMENSIONS.finditer(source.data):
        height, width = struct.unpack("<IH", match[1] + match[2])
        area += height * width
    source.check_unpacked(area * xlsx_survey.SHEET_SLOT_BYTES, "the area of its sheets, counting empty cells,")
    return fastexcel.read_excel(source.data)


def _open_xls(source: Source, visible: list[str]) -> tuple[fastexcel.ExcelReader, str]:
    reader = _checked_xls(source)
    if source.options.sheet is None:
        visible += [sheet for sheet in reader.sheet_names if reader.load_sheet(sheet, n_rows=0).visible == "visible"]
    return reader, _choose(source, reader.sheet_names, visible)


def _choose(source: Source, names: list[str], visible: list[str]) -> str:
    wanted = source.options.sheet
    if wanted is None:
        name = next(iter(visible), None)
    else:
        alike = (name for name in names if name.strip().casefold() == wanted.strip().casefold())
        name = wanted if wanted in names else next(alike, None)
    if name is None:
        cause = "no sheet is visible" if wanted is None else f"there is no sheet {words.quoted([wanted])}"
        raise NoSuchSheetError(f"{source.name}: {cause}. Set `sheet:` to one of {words.quoted(names)}.")
    others = [other for other in names if other != name]
    if others:
        source.notices.append(
            f"Read sheet {words.quoted([name])} and passed over {words.quoted(others)}. Choose with `sheet:`."
        )
    return name
