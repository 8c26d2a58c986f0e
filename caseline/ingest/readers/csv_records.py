"""Split CSV text into records, cell by cell.

The `csv` module and pyarrow both drop the quotes of `"Hi" she said` or refuse it, and when lenient they merge
rows after an open quote. This reads the first as typed and gives the row of the second.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from caseline.ingest.readers.source import MAX_COLUMNS, Source

LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
QUOTED_TEXT = r'[^"]*+(?:""[^"]*+)*+'
"""The pattern of what stands between a cell's quotes."""


@dataclass(frozen=True)
class Dialect:
    """How a file writes its cells."""

    separator: str
    """Empty for a file of one column."""
    start: int = 0
    """Where the first row begins, after any `sep=` line."""
    padded: bool = False
    """Whether a space follows each separator, and so is no part of the cell."""
    quoted: bool = True
    """Whether quotes enclose cells. If not, they are text."""


@dataclass
class Record:
    """One row of the file, which may span several lines."""

    number: int
    start: int
    cells: list[str]
    space_before_quote: bool = False

    @property
    def filled(self) -> bool:
        return any(cell.strip() for cell in self.cells)


def records(source: Source, text: bytes, dialect: Dialect, *, cut_wide: bool = False) -> Iterator[Record]:
    """A row with too many columns is refused, or with `cut_wide` ends at the limit."""
    cell, position, number = _cell_pattern(dialect), dialect.start, 0
    while position < len(text):
        number += 1
        record = Record(number, position, [])
        line = LINE.search(text, position)
        assert line  # It matches anywhere.
        if dialect.separator and not dialect.padded and b'"' not in line[1]:
            record.cells, position = line[1].decode().split(dialect.separator, MAX_COLUMNS), line.end()
        else:
            position = max(_read_cells(source, text, cell, record), line.end())
        if len(record.cells) > MAX_COLUMNS and not cut_wide:
            raise source.too_wide(f"row {number}")
        del record.cells[MAX_COLUMNS:]
        yield record


def _read_cells(source: Source, text: bytes, cell: re.Pattern[bytes], record: Record) -> int:
    """Fill the record, and return where it ends."""
    position, line_end = record.start, None
    while line_end is None and len(record.cells) <= MAX_COLUMNS:
        match = cell.match(text, position)
        if match is None:
            raise source.refusal(
                'a quote opens this cell and is never closed at its end. Close it, and write "" for a quote '
                "inside a quoted cell. If the file has no quoting, use --quote none (`quote: none`).",
                f"row {record.number}, column {len(record.cells) + 1}",
            )
        spaces, inside, bare, line_end = match.groups()
        record.space_before_quote |= bool(spaces)
        record.cells.append((bare if inside is None else inside.replace(b'""', b'"')).decode())
        position = match.end()
    return position


def _cell_pattern(dialect: Dialect) -> re.Pattern[bytes]:
    separator = re.escape(dialect.separator) or r"\n"
    # Spaces before a quote are text, unless the cell before is quoted too or the quotes hold a separator.
    spaces = rf'(?<="{separator}) ++| ++(?="[^"\r\n]*{separator})' if dialect.separator else ""
    enclosed = rf'({spaces})?"({QUOTED_TEXT})" *+'
    # Text may begin with a quotation, if that ends before the cell does.
    opening = rf'(?:(?!")|"[^"\r\n{separator}]*+"(?!"))'
    if not dialect.quoted:
        enclosed, opening = f"(?!){enclosed}", ""
    padding = " *+" if dialect.padded else ""
    end = rf"(\r\n?|\n|\Z)|{separator}{padding}"
    return re.compile(rf"(?:{enclosed}|({opening}[^\r\n{separator}]*+))(?:{end})".encode())
