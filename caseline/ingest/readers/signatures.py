"""Recognise a file whose content is not what its name says."""

import re
from typing import NamedTuple

from caseline.ingest.readers.source import Source

_WORKBOOKS = (".xlsx", ".xls")


class _Signature(NamedTuple):
    first_bytes: bytes
    kind: str
    remedy: str = "Export the rows as CSV, JSON Lines or .xlsx."
    rightful_suffixes: tuple[str, ...] = ()


_SIGNATURES = [
    _Signature(rb"PK\x03\x04", "an Excel workbook or a zip archive", "Rename it to .xlsx, or unpack it.", _WORKBOOKS),
    _Signature(
        rb"\xd0\xcf\x11\xe0", "an Excel workbook or other Office file", "Rename a workbook to .xls.", _WORKBOOKS
    ),
    _Signature(rb"PAR1[\x00-\x08\x15-\x1f]", "a Parquet file", "Rename it to .parquet.", (".parquet",)),
    _Signature(rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf", "a compressed archive", "Unpack it first."),
    _Signature(rb"%PDF-", "a PDF document"),
    _Signature(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
    _Signature(rb"SQLite format 3\x00", "an SQLite database"),
    _Signature(rb"(?i)(\xef\xbb\xbf)?\s{0,99}<(!doctype html|html|\?xml)", "an HTML or XML page"),
    _Signature(rb"```\w*\r?\n", "a Markdown code block", "Remove the ``` lines around it."),
    _Signature(rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
]


def check_content(source: Source, suffix: str) -> None:
    for signature in _SIGNATURES:
        if suffix not in signature.rightful_suffixes and re.match(signature.first_bytes, source.data):
            raise source.refusal(f"the name ends in {suffix}, but this is {signature.kind}. {signature.remedy}")
