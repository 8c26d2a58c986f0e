"""Recognise a file whose content is not what its name says."""

import re

from caseline.readers.source import Source

_WORKBOOKS = (".xlsx", ".xls")
_UNPACK = "Unpack it first."
_EXPORT = "Export the rows as CSV, JSON Lines or .xlsx."

# The first bytes, what they mean, the suffixes that may have them, and the remedy for other suffixes.
_SIGNATURES: list[tuple[bytes, str, tuple[str, ...], str]] = [
    (rb"PK\x03\x04", "an Excel workbook or a zip archive", _WORKBOOKS, "Rename it to .xlsx, or unpack it."),
    (
        rb"\xd0\xcf\x11\xe0",
        "an Excel workbook or other Office file",
        _WORKBOOKS,
        "Rename a workbook to .xls.",
    ),
    (rb"PAR1[\x00-\x08\x15-\x1f]", "a Parquet file", (".parquet",), "Rename it to .parquet."),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf", "a compressed archive", (), _UNPACK),
    (rb"%PDF-", "a PDF document", (), _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", (), _EXPORT),
    (rb"SQLite format 3\x00", "an SQLite database", (), _EXPORT),
    (rb"(?i)(\xef\xbb\xbf)?\s{0,99}<(!doctype html|html|\?xml)", "an HTML or XML page", (), _EXPORT),
    (rb"```\w*\r?\n", "a Markdown code block", (), "Remove the ``` lines around it."),
    (rb"version https://git-lfs", "a Git LFS pointer", (), "Fetch the file with `git lfs pull`."),
]


def check_content(source: Source, suffix: str) -> None:
    for pattern, kind, suffixes, remedy in _SIGNATURES:
        if suffix not in suffixes and re.match(pattern, source.data):
            raise source.refusal(f"the name ends in {suffix}, but this is {kind}. {remedy}")
