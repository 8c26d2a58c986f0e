"""Searches whole files. They hold more than their cases: skipped columns, other sheets, and rows that were refused."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

import polars as pl
from polars.exceptions import PolarsError
from upath import UPath

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError, DamagedStoreError
from caseline.core.settings.sources import AssetSource, DeltaSource, LibrarySource, SqlSource, TableSource, UploadSource
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.ingest.readers import Table
from caseline.ingest.rows.reading import Reading
from caseline.ingest.sources import staged
from caseline.ingest.sources.kinds import is_remote, list_files
from caseline.operations.erasure import spelling
from caseline.operations.steps.typed_cases import TypedCases
from caseline.store import files, uploads

_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError, PolarsError)


def kept_with(dataset: DatasetContext, text: str) -> dict[str, bytes]:
    """The files of a dataset that Caseline wrote and that hold a text, by their place."""
    project = dataset.project
    contents = {project.show(path): _content(path) for path in files.inside(dataset.folder.uploads)}
    for path in (project.root / "uploads" / dataset.key).glob("*/*"):
        if staged.is_uploaded(dataset.key, place := path.relative_to(project.root).as_posix()):
            contents[place] = path.read_bytes()
    return {place: data for place, data in contents.items() if holds(data, text)}


def waiting_with(project: ProjectContext, text: str) -> list[str]:
    """The files of unfinished imports on the pages that hold a text."""
    waiting = files.below(staged.folder_of_all(project))
    return [project.show(path) for path in waiting if holds(files.read_if_there(path) or b"", text)]


def rows_with(dataset: DatasetContext, text: str) -> Iterator[pl.DataFrame]:
    """The typed rows that have the text in any cell, in the dataset's local files and the copies that it keeps."""
    kept = list(kept_with(dataset, text).values())
    for source in dataset.settings.tables:
        if isinstance(source, LibrarySource):  # Its rows are cases, which are searched as such.
            continue
        present = _present_files(dataset, source) if isinstance(source, UploadSource) else {}
        # A copy has lost its name, and with it its format, so it is tried as each source's.
        name = next(iter(present), source.location + _suffix_of_copies(source))
        candidates = [*(file for file in present.items() if holds(file[1], text)), *((name, data) for data in kept)]
        for file_name, data in dict.fromkeys(candidates):
            if typed := read(dataset, source, file_name, data):
                table, rows = typed
                yield rows.filter(pl.col("row").is_in(numbers_with(table, text).implode()))


def read(dataset: DatasetContext, source: TableSource, name: str, data: bytes) -> tuple[Table, pl.DataFrame] | None:
    """A file's table and its typed rows, as a load would make them. None if it would refuse the file."""
    reading = Reading(dataset, source, None, TypedCases(dataset).kept_choice(source))
    try:
        table = reading.add(data, name)
    except CaselineError:
        return None
    rows = reading.finish()
    return None if rows is None else (table, rows)


def numbers_with(table: Table, text: str) -> pl.Series:
    """The numbers of the rows that have a text in any cell."""
    values = table.frame.select(table.text(name).alias(str(place)) for place, name in enumerate(table.frame.columns))
    search = spelling.in_json if table.typed else spelling.in_text
    return table.rows.filter(values.select(search(values.columns, text)).to_series())


def holds(data: bytes, text: str) -> bool:
    """Whether a file of any format holds a text. It need not be one that can be loaded."""
    return any(spelling.holds(content, text) for content in _as_texts(data))


def _content(path: UPath) -> bytes:
    """A damaged copy is searched as it is."""
    try:
        return uploads.read(path)
    except DamagedStoreError:
        return files.read_if_there(path) or b""


def _as_texts(data: bytes) -> Iterator[str]:
    with suppress(*_UNPACKING_ERRORS):
        if data.startswith(b"\x1f\x8b"):
            yield from _as_texts(gzip.decompress(data))
        elif data.startswith(b"PAR1"):
            yield cells.dumps([list(map(str, row)) for row in pl.read_parquet(data).iter_rows()])
        elif data.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(data)) as workbook:
                for member in workbook.infolist():
                    markup = workbook.read(member).decode(errors="replace")
                    yield markup
                    yield re.sub("<[^>]*>", "", markup)  # Formatting may part a cell's text.
    try:
        yield data.decode()
    except UnicodeDecodeError:
        yield data.decode("cp1252", "replace")
    if b"\0" in data:  # UTF-16, which an old workbook has at any offset.
        yield from (data[start:].decode("utf-16-le", "replace") for start in (0, 1))


def _suffix_of_copies(source: TableSource) -> str:
    """The format in which the rows of a source that is no file are kept."""
    if isinstance(source, AssetSource | SqlSource | DeltaSource):
        return ".parquet"
    return "" if isinstance(source, UploadSource) else ".jsonl"


def _present_files(dataset: DatasetContext, source: UploadSource) -> dict[str, bytes]:
    """An erasure asks no other host."""
    if is_remote(source.location):
        return {}
    try:
        return {file.name: file.read() for file in list_files(dataset.project, source)}
    except CaselineError:
        return {}
