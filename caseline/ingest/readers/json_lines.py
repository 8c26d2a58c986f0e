"""JSON Lines files: one row on each line."""

import re

import msgspec

from caseline.ingest.readers import json_document, json_rows
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table
from caseline.ingest.readers.text import as_utf8


def read(source: Source) -> Table:
    text = as_utf8(source)
    read_text = json_document.read_text if _is_document(source, text.content) else json_rows.build_from_lines
    return read_text(source, text)


def _is_document(source: Source, text: bytes) -> bool:
    """Whether the file is one JSON value despite its name. A lone object on one line is still a row."""
    try:
        whole = msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    if source.options.records is not None or re.search(rb"[\r\n]", memoryview(whole)):
        return True
    return bytes(memoryview(whole)[:1]) == b"[" and not source.options.header
