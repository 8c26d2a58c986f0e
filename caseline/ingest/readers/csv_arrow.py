"""Reads a regular CSV file at pyarrow's speed."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from caseline.ingest.readers.csv_records import Dialect
from caseline.ingest.readers.source import Source

_BLOCK_BYTES = 4 << 20
_UNIT_SEPARATOR = "\x1f"


def read_regular(source: Source, text: bytes, start: int, dialect: Dialect, width: int) -> pl.DataFrame | None:
    """The rows at pyarrow's speed, or None unless they are all of one width and properly quoted."""
    if dialect.padded or b"\0" in text:
        return None
    separator = dialect.separator or _UNIT_SEPARATOR
    block = _BLOCK_BYTES
    # pyarrow drops the LF of a CRLF that two blocks share, even inside a quoted cell.
    while b"\r" in text[start + block - 1 :: block]:
        block += 1
    content = pa.py_buffer(text).slice(start)
    names = [str(index) for index in range(width)]
    batches, height = [], 0
    with ThreadPoolExecutor(1) as pool:
        proper = pool.submit(_properly_quoted, content, separator) if dialect.quoted and b'"' in text else None
        try:
            for batch in csv.open_csv(
                pa.BufferReader(content),
                csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
                csv.ParseOptions(
                    delimiter=separator,
                    quote_char='"' if dialect.quoted else False,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            ):
                height += batch.num_rows
                source.check_area(height, width)
                batches.append(pl.DataFrame(batch))
        except pa.ArrowInvalid:
            return None
        return pl.concat(batches) if batches and (proper is None or proper.result()) else None


def _properly_quoted(content: pa.Buffer, separator: str) -> bool:
    """Whether each quote that opens a cell is closed at that cell's end, which pyarrow does not check."""
    ends = rf"\r\n\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^ "{ends}][^{ends}]*)?)'
    offsets = pa.py_buffer(bytes(8) + content.size.to_bytes(8, "little"))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, content])
    return bool(pc.match_substring_regex(whole, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py())
