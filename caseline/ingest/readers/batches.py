"""Reads a large CSV or JSON Lines file a batch of rows at a time.

Each batch is read as a file of its own, under the same header. If one is read otherwise than the first, or has anything
else to report, only the whole file can tell what is right.
"""

import codecs
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import FORMATS, read_table
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table

Pieces = Callable[[], Iterable[bytes]]
"""Gives a file's content anew at each call."""
BATCH_BYTES = 6_000_000
_SAMPLED_OF_EACH = 2000


class NotInBatchesError(Exception):
    """The file must be read whole."""


@dataclass
class Batches:
    """The rows of one file. Going through them raises `NotInBatchesError` as soon as that shows."""

    pieces: Pieces
    name: str
    options: ReadOptions
    limits: Limits
    empty_rows: list[int] = field(default_factory=list)

    def __iter__(self) -> Generator[Table, None, None]:
        """Each has the notices and warnings of the whole file, but for that of empty rows."""
        self.empty_rows = []
        try:
            yield from self._tables()
        except UnreadableFileError:
            raise NotInBatchesError from None

    def sample(self) -> Table:
        """Rows from all over the file."""
        tables = []
        for table in self:
            step = 1 + table.frame.height // _SAMPLED_OF_EACH
            frame = pl.read_ipc_stream(
                table.frame.gather_every(step).write_ipc_stream(None).getvalue()
            )  # It lets the rest go.
            tables.append(replace(table, frame=frame, rows=table.rows.gather_every(step)))
        frame = pl.concat((table.frame for table in tables), how="diagonal")
        return replace(tables[0], frame=frame, rows=pl.concat(table.rows for table in tables))

    def with_empty_rows(self, table: Table) -> Table:
        """A batch with all that there is to say of the file, once every batch has been read."""
        if not self.empty_rows:
            return table
        notice = f"Passed over {words.rows(self.empty_rows, 'empty line' if table.typed else 'empty row')}."
        return replace(table, notices=[*table.notices, notice], empty_rows_notice=None if table.typed else notice)

    def _tables(self) -> Iterator[Table]:
        source = Source(b"", self.name, self.options, self.limits)
        reader = None if self.name.lower().endswith(".gz") else FORMATS.get(source.suffix)
        if reader not in ("delimited", "json_lines") or self.options.records or self.options.header:
            raise NotInBatchesError
        if self.options.encoding not in (None, "utf-8", "cp1252"):  # A line's end must be one byte, in any place.
            raise NotInBatchesError
        chunks = self._chunks(is_quoted=reader == "delimited")
        start = next(chunks)
        header, header_rows = b"", 0
        if reader == "delimited":
            from caseline.ingest.readers import delimited

            header, header_rows = delimited.top(replace(source, data=start))
        first, before = None, 0
        for data in chain([start], (header + chunk for chunk in chunks)):
            table = read_table(data, self.name, self.options, self.limits)
            notices = table.notices[:-1] if table.empty_rows else table.notices
            self.empty_rows += [number + before for number in table.empty_rows]
            table = replace(table, rows=table.rows + before, notices=notices, empty_rows_notice=None)
            first = first or replace(table, frame=table.frame.clear())
            is_lines = reader == "delimited" or table.format.startswith("JSON Lines")
            if table.frame.is_empty() or not is_lines or _account(table) != _account(first):
                raise NotInBatchesError
            before = max(table.rows[-1], *self.empty_rows[-1:], 0) - header_rows
            source.check_area(before, table.frame.width)
            yield table

    def _chunks(self, *, is_quoted: bool) -> Iterator[bytes]:
        """Whole rows, if the file's quotes are paired. If they are not, a chunk may end in a cell, and is refused."""
        waiting, size, count = bytearray(), 0, 0
        for piece in self.pieces():
            waiting += piece
            size += len(piece)
            if size > self.limits.file_size or waiting.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise NotInBatchesError
            while len(waiting) > 2 * BATCH_BYTES:
                end = _end_of_row(waiting, is_quoted=is_quoted)
                if not end or waiting.startswith(codecs.BOM_UTF8, end):
                    raise NotInBatchesError
                yield bytes(memoryview(waiting)[:end])
                del waiting[:end]
                count += 1
        if not count:
            raise NotInBatchesError
        yield bytes(waiting)


def _end_of_row(text: bytearray, *, is_quoted: bool) -> int:
    """Where the first row after a batch's bytes starts. 0 if no line ends there."""
    first = end = text.find(b"\n", BATCH_BYTES) + 1
    quotes = text.count(b'"', 0, end) if is_quoted else 0
    while end and quotes % 2:
        start, end = end, text.find(b"\n", end) + 1
        quotes += text.count(b'"', start, end)
    return end or first


def _account(table: Table) -> object:
    columns = sorted(table.frame.columns) if table.typed else table.frame.columns
    return columns, table.format, table.notices, table.warnings
