"""CSV and TSV files. Every cell is text.

A large, regular file goes to pyarrow for its speed. Any other goes to `csv_records`, which reads what pyarrow cannot
and gives the place of a fault.
"""

import re
from dataclasses import replace
from itertools import islice

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import UnreadableFileError
from caseline.ingest.readers import grid
from caseline.ingest.readers.csv_dialect import SEPARATORS, detect
from caseline.ingest.readers.csv_records import Dialect, Record, records
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table
from caseline.ingest.readers.text import as_utf8

SMALL = 100_000
"""Up to so many bytes, importing pyarrow takes longer than reading without it."""
_BATCH_ROWS = 20_000
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')


def read(source: Source) -> Table:
    text, encoding = as_utf8(source)
    if _JSON.match(text) and not source.options.header:
        raise source.refusal("this is JSON, not CSV. Rename it to .json or .jsonl.")
    dialect = detect(source, text)
    if dialect.padded:
        source.notices.append("Passed over the space after each separator.")
    number, header, top_row = _find_header(source, text, dialect)

    body = None
    if len(text) > SMALL:
        from caseline.ingest.readers.csv_arrow import read_regular

        # Parsing starts at the header, since pyarrow would take a U+FEFF in the first cell for a byte-order mark.
        body = read_regular(source, text, top_row.start if top_row else dialect.start, dialect, len(header))
    if body is None or (number and not top_row):
        body = _read_irregular(source, text, dialect, number, header)
    elif top_row:
        body = body.slice(1)
    rows = pl.int_range(number + 1, number + 1 + body.height, eager=True)
    labels = {"": "one column"} | {separator: f"{name}s" for name, separator in SEPARATORS.items()}
    label = labels.get(dialect.separator, f"`sep={dialect.separator}`")
    kind = "TSV" if dialect.separator == "\t" else "CSV"
    return grid.build(source, header, body.get_columns(), rows, f"{kind}, {label}, {encoding}")


def top(source: Source) -> tuple[bytes, int]:
    """The bytes up to the end of the header, and how many rows they are."""
    text, encoding = as_utf8(source)
    dialect = detect(source, text)
    number = _find_header(source, text, dialect)[0]
    below = next(islice(records(source, text, dialect), number, None), None)
    head = text[: below.start] if below else text
    return head if encoding == "UTF-8" else head.decode().encode(source.options.encoding or "utf-8"), number


def _find_header(source: Source, text: bytes, dialect: Dialect) -> tuple[int, list[str], Record | None]:
    """The header's row number, its names, and its record if the file has one."""
    filled = (record for record in records(source, text, dialect) if record.filled)
    head = list(islice(filled, grid.HEAD_ROWS + (source.options.header_row or 0)))
    if not head or re.fullmatch(rb"[\s,;|]*+", text):
        raise source.refusal("the file has only empty cells. Save or export it again.")
    number, header = grid.find_header(source, {record.number: record.cells for record in head})
    return number, header, next((record for record in head if record.number == number), None)


def _read_irregular(source: Source, text: bytes, dialect: Dialect, header_row: int, header: list[str]) -> pl.DataFrame:
    """The rows below the header, with short ones filled up and long ones refused."""
    width, named = len(header), len(grid.column_names(header))
    schema = {str(index): pl.String for index in range(width)}
    batches, short, spaced = [pl.DataFrame(schema=schema)], [], []
    first_long, exact = None, False
    remaining = islice(records(source, text, dialect), header_row, None)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        source.check_area(batch[-1].number, width)
        for record in batch:
            cells = record.cells
            if record.space_before_quote:
                spaced.append(record.number)
            if len(cells) == width:
                exact = exact or record.filled
            elif not record.filled:
                cells.clear()
            elif len(cells) < named:
                short.append(record.number)
            elif len(cells) > width:
                if any(cells[width:]):
                    raise _too_long(source, dialect, record, width)
                first_long = first_long or replace(record, cells=cells.copy())
            # An empty extra cell is harmless on every row. On some rows only, it may have been pushed there.
            if first_long and exact:
                raise _too_long(source, dialect, first_long, width)
            cells[width:] = []
            cells.extend([""] * (width - len(cells)))
        batches.append(pl.DataFrame([record.cells for record in batch], schema=schema, orient="row"))
    if first_long:
        source.notices.append("Passed over the separator at the end of each row.")
    if spaced:
        source.notices.append(f"Passed over the space before a quoted cell in {words.rows(spaced)}.")
    if short:
        source.warnings.append(
            f"Found fewer cells than the header has in {words.rows(short)}, and left the rest empty. "
            "A cell that holds a line break needs quotes."
        )
    return pl.concat(batches)


def _too_long(source: Source, dialect: Dialect, record: Record, width: int) -> UnreadableFileError:
    remedy = 'Put a " at each end of a cell that holds the separator, and write "" for a quote inside it'
    return source.refusal(
        f"the row has {len(record.cells):,} cells, but the header has {width:,}. "
        f"{remedy if dialect.quoted else 'Quotes are read as text, so no cell can hold the separator'}. "
        "If the header is lower, set `header_row:`.",
        f"row {record.number}",
    )
