"""Read a file's bytes into a table, or refuse it with the place, the cause and the remedy."""

from dataclasses import replace
from importlib import import_module

from caseline.core.base.errors import TooLargeError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import nested, packed
from caseline.ingest.readers.signatures import check_content
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table

__all__ = ["FORMATS", "Table", "check_size", "read_table", "sheet_names"]

# Each module has `read(source) -> Table`, and is imported on use to keep start-up light.
FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".json": "json_document",
    ".jsonl": "json_lines",
    ".ndjson": "json_lines",
    ".yaml": "yaml_document",
    ".yml": "yaml_document",
    ".xlsx": "workbook",
    ".xls": "workbook",
    ".parquet": "parquet",
}


def read_table(data: bytes, name: str, options: ReadOptions, limits: Limits) -> Table:
    """Read a file in the format that the suffix of `name` gives. Raises `UnreadableFileError`."""
    source = Source(data, name, options, limits)
    check_size(len(data), name, limits)
    suffix = source.suffix
    if suffix not in FORMATS:
        cause = f"{suffix} files are not read" if suffix else "the name has no suffix to give its format"
        raise source.refusal(f"{cause}. Save it as one of {', '.join(FORMATS)}.")
    if name.lower().endswith(".gz"):
        source = replace(source, data=packed.unpack(source))
    if not source.data:
        raise source.refusal("the file is empty. Save or export it again.")
    check_content(source, suffix)
    table: Table = import_module(f"{__name__}.{FORMATS[suffix]}").read(source)
    if options.records and table.typed and not table.under and options.records.split(".")[0] in table.frame.columns:
        return nested.unnest(source, table, options.records)
    return table


def sheet_names(data: bytes, name: str, limits: Limits) -> list[str]:
    """The sheets to choose from, if the file is a workbook that can be opened."""
    source = Source(data, name, ReadOptions(), limits)
    if FORMATS.get(source.suffix) != "workbook":
        return []
    names: list[str] = import_module(f"{__name__}.workbook").sheet_names(source)
    return names


def check_size(size: int, name: str, limits: Limits) -> None:
    """Refuse a file by its size, before its bytes are fetched."""
    if size > limits.file_size:
        refusal = Source(b"", name, ReadOptions(), limits).over_limit("file_size", f"the file of {size:,} bytes")
        raise TooLargeError(str(refusal))
