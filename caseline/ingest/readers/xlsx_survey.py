"""Measure an .xlsx workbook as a stream, before it is loaded.

The loader builds a sheet's whole rectangle and copies a shared string for each use, and it ends the process
when memory runs out. So a small file has to be refused beforehand, and no spreadsheet library measures one
without loading its strings. This takes sizes only, never a value.
"""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple
from xml.parsers import expat
from zipfile import ZipFile

from caseline.core.base import words
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.xlsx_formats import Disguises

SHEET_SLOT_BYTES = 96  # The loader's cell, and a copy each as text, number and time.
_CHUNK = 1 << 20
_REFERENCE = re.compile(r"([A-Za-z]+)(\d+)")


class SheetPart(NamedTuple):
    """A worksheet's file in the archive."""

    path: str
    visible: bool


def list_sheets(source: Source, archive: ZipFile) -> dict[str, SheetPart]:
    """The worksheets by name, without chart sheets."""
    source.check_unpacked(sum(entry.file_size for entry in archive.infolist()))
    if "xl/workbook.xml" not in archive.namelist():
        raise source.refusal("this is a zip archive, but not an .xlsx workbook. Save it from Excel as .xlsx.")
    paths = {
        link["Id"]: posixpath.join("/xl", link["Target"]).lstrip("/")
        for link in _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
        if link["Type"].endswith("/worksheet")
    }
    return {
        sheet["name"]: SheetPart(paths[sheet["id"]], sheet.get("state", "visible") == "visible")
        for sheet in _elements(archive, "xl/workbook.xml", "sheet")
        if sheet["id"] in paths
    }


def check_sheet(source: Source, archive: ZipFile, name: str, part: SheetPart) -> None:
    survey = _Survey(source, f"sheet {words.quoted([name])}", _disguises(archive))
    shared = [path for path in archive.namelist() if path.lower() == "xl/sharedstrings.xml"]
    for path in [*shared, part.path]:
        _parse(archive, path, survey.start, survey.text, survey.end)
    if survey.uncalculated:
        source.warnings.append(
            f"Formulas in {words.rows(list(survey.uncalculated))} have no saved result and were read as "
            "empty. Open the workbook in a spreadsheet program and save it."
        )
    source.warnings.extend(survey.disguises.warnings())


def _disguises(archive: ZipFile) -> Disguises:
    custom: dict[str, str] = {}
    format_ids: list[str] = []
    section = ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal section
        tag = _local(tag)
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif (section, tag) == ("numFmts", "numFmt"):
            custom[attributes.get("numFmtId", "")] = attributes.get("formatCode", "")
        elif (section, tag) == ("cellXfs", "xf"):
            format_ids.append(attributes.get("numFmtId", ""))

    if "xl/styles.xml" in archive.namelist():
        _parse(archive, "xl/styles.xml", start)
    return Disguises.of(custom, format_ids)


class _Survey:
    """Follows the shared strings and then one sheet, and refuses as soon as a limit is passed."""

    def __init__(self, source: Source, place: str, disguises: Disguises) -> None:
        self.source, self.place, self.disguises = source, place, disguises
        self.shared_sizes: list[int] = []
        self.uncalculated: dict[int, None] = {}
        self.row = self.column = self.height = self.width = self.size = self.total = 0
        self.tag = self.kind = self.index = self.style = ""
        self.formula = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag = _local(tag)
        if tag == "c":
            self.size, self.index, self.formula, self.kind = 0, "", False, attributes.get("t", "")
            self.style = attributes.get("s", "0")
            if reference := _REFERENCE.fullmatch(attributes.get("r", "")):
                self.column, self.row = _column_number(reference[1]), int(reference[2])
            else:
                self.column += 1
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "si":
            self.size = 0
        elif tag == "f":
            self.formula = True
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if self.height * self.width * SHEET_SLOT_BYTES > self.source.limits.workbook_size:
                self.source.check_area(self.height, self.width, SHEET_SLOT_BYTES, self._cell())

    def text(self, text: str) -> None:
        if self.tag == "v" and self.kind == "s":
            self.index += text
        elif self.tag in ("t", "v"):
            self.size += len(text)
            if self.size > self.source.limits.cell_size:
                raise self.source.over_limit("cell_size", "a cell", self._cell() if self.row else "")

    def end(self, tag: str) -> None:
        self.tag, tag = "", _local(tag)
        if tag == "si":
            self.shared_sizes.append(self.size)
            self.source.check_unpacked(len(self.shared_sizes) * SHEET_SLOT_BYTES)
        elif tag == "c":
            self.total += self.shared_sizes[int(self.index)] if self.index else self.size
            self.source.check_unpacked(self.total)
            if self.formula and not self.size and self.kind != "str":
                self.uncalculated[self.row] = None
            elif self.style in self.disguises.formats and self.size and self.kind in ("", "n"):
                self.disguises.note(self.style, self.row, self.column, self.size)

    def _cell(self) -> str:
        return f"{self.place}, row {self.row}, column {self.column}"


@cache
def _local(name: str) -> str:
    return name.rpartition(":")[2]


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _elements(archive: ZipFile, path: str, wanted: str) -> list[dict[str, str]]:
    elements = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if _local(tag) == wanted:
            elements.append({_local(key): value for key, value in attributes.items()})

    _parse(archive, path, start)
    return elements


def _parse(
    archive: ZipFile,
    path: str,
    start: Callable[[str, dict[str, str]], None],
    text: Callable[[str], None] | None = None,
    end: Callable[[str], None] | None = None,
) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler, parser.EndElementHandler = start, text, end
    with archive.open(path) as stream:
        while chunk := stream.read(_CHUNK):
            parser.Parse(chunk)
    parser.Parse(b"", True)
