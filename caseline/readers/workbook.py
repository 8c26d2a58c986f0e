"""Excel workbooks, .xlsx and .xls. Every cell is text."""

import io
import re
import struct
import zlib
from collections.abc import Callable
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from caseline.base import words
from caseline.base.errors import NoSuchSheetError
from caseline.readers import grid, sheet_cells, xlsx_survey
from caseline.readers.source import Source
from caseline.readers.table import Table

_DAMAGE = (fastexcel.FastExcelError, BadZipFile, ExpatError, zlib.error, EOFError, LookupError, ValueError)
_UNSUPPORTED_ZIP = (NotImplementedError, RuntimeError)
_XLS_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00..\x00\x00(..[\x00\x01]\x00).\x00(.[\x00\x01])\x00\x00", re.DOTALL)


def read(source: Source) -> Table:
    if not source.data.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        raise source.refusal("this is not an Excel workbook. If it is text, rename it to .csv or .json.")
    kind = "xlsx" if source.data.startswith(b"PK") else "xls"
    try:
        reader, name = _open_xlsx(source) if kind == "xlsx" else _open_xls(source)
        columns, left_margin = sheet_cells.load(source, reader, name)
    except BaseException as error:
        # The loader panics on some damaged .xls files, with an exception class that cannot be imported.
        if not isinstance(error, _DAMAGE + _UNSUPPORTED_ZIP) and type(error).__name__ != "PanicException":
            raise
        raise source.refusal("the workbook is damaged or incomplete. Open it and save it again.") from None
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    filled = frame.select(pl.any_horizontal(False, pl.all() != "")).to_series().arg_true()
    if filled.is_empty():
        raise source.refusal(
            "the sheet is empty. Fill it, or choose another with `sheet:`.", f"sheet {words.quoted([name])}"
        )
    top = filled[: grid.HEAD_ROWS + (source.options.header_row or 0)]
    number, header = grid.find_header(source, {row + 1: list(frame.row(row)) for row in top})
    # Empty columns are put back on the left and right, so that messages count columns as the sheet does.
    blank = pl.repeat("", frame.height, eager=True)
    header = [""] * left_margin + header
    columns = [blank] * left_margin + columns + [blank] * (len(header) - left_margin - len(columns))
    body = [column.slice(number) for column in columns]
    rows = pl.int_range(1, frame.height + 1, eager=True).slice(number)
    return grid.build(source, header, body, rows, f"Excel .{kind}, sheet {words.quoted([name])}")


def _open_xlsx(source: Source) -> tuple[fastexcel.ExcelReader, str]:
    with ZipFile(io.BytesIO(source.data)) as archive:
        parts = xlsx_survey.list_sheets(source, archive)
        name = _choose(source, list(parts), lambda sheet: parts[sheet].visible)
        xlsx_survey.check_sheet(source, archive, name, parts[name])
    return fastexcel.read_excel(source.data), name


def _open_xls(source: Source) -> tuple[fastexcel.ExcelReader, str]:
    if "EncryptedPackage".encode("utf-16-le") in source.data:
        raise source.refusal("the workbook is protected by a password. Save a copy without one.")
    # Opening builds every sheet's rectangle, so their declared sizes are checked first.
    area = 0
    for found in _XLS_DIMENSIONS.finditer(source.data):
        height, width = struct.unpack("<IH", found[1] + found[2])
        area += height * width
    source.check_unpacked(area * xlsx_survey.SHEET_SLOT_BYTES, "the area of its sheets, counting empty cells,")
    reader = fastexcel.read_excel(source.data)
    name = _choose(source, reader.sheet_names, lambda sheet: reader.load_sheet(sheet, n_rows=0).visible == "visible")
    return reader, name


def _choose(source: Source, names: list[str], is_visible: Callable[[str], bool]) -> str:
    wanted = source.options.sheet
    if wanted is None:
        name = next(filter(is_visible, names), None)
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
