"""Split CSV text into records, cell by cell.

The `csv` module and pyarrow both drop the quotes of `"Hi" she said` or refuse it, and when lenient they merge
rows after an open quote. This reads the first as typed and gives the row of the second.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from caseline.readers.source import MAX_COLUMNS, Source


@dataclass(frozen=True)
class Dialect:
    separator: str
    """Empty for a file of one column."""
    start: int = 0
    """Where the first row begins, after any `sep=` line."""
    padded: bool = False
    """Whether a space follows each separator, and so is no part of the cell."""


class Record(NamedTuple):
    number: int
    start: int
    cells: list[str]

    @property
    def filled(self) -> bool:
        return any(cell.strip() for cell in self.cells)


def records(source: Source, text: bytes, dialect: Dialect) -> Iterator[Record]:
    match, limit = _cell_pattern(dialect, source.options.quote != "none").match, source.limits.cell_size
    at, number = dialect.start, 0
    while at < len(text):
        number += 1
        record = Record(number, at, [])
        while True:
            found = match(text, at)
            if found is None:
                raise source.refusal(
                    'a quote opens this cell and is never closed at its end. Close it, and write "" for a '
                    "quote inside a quoted cell.",
                    f"row {number}, column {len(record.cells) + 1}",
                )
            # A quoted cell is at most twice its text. The exact size is checked on the finished table.
            if found.end() - at > 2 * limit + 4:
                raise source.over_limit("cell_size", "a cell", f"row {number}, column {len(record.cells) + 1}")
            inside, bare, line_end = found.groups()
            record.cells.append((bare if inside is None else inside.replace(b'""', b'"')).decode())
            at = found.end()
            if line_end is not None:
                break
            if len(record.cells) >= MAX_COLUMNS:
                raise source.too_wide(f"row {number}")
        yield record


def _cell_pattern(dialect: Dialect, quoted: bool) -> re.Pattern[bytes]:
    separator = re.escape(dialect.separator)
    space = " *+" if dialect.padded else ""
    in_quotes = r'"([^"]*+(?:""[^"]*+)*+)" *+'
    # Text may begin with a quotation, if that ends before the cell does.
    bare = rf'((?:(?!")|"[^"\r\n{separator}]*+"(?!"))[^\r\n{separator}]*+)'
    if not quoted:
        in_quotes, bare = "((?!))", rf"([^\r\n{separator}]*+)"
    return re.compile(rf"(?:{in_quotes}|{bare})(?:(\r\n?|\n|\Z)|{separator or '(?!)'}{space})".encode())
