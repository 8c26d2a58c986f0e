"""Settings that say how a file is read, and how large it may be."""

from typing import Annotated, Literal

from pydantic import ByteSize, Field, PositiveInt, WithJsonSchema

from caseline.core.settings.base import Settings

Size = Annotated[ByteSize, WithJsonSchema({"type": ["string", "integer"]})]


class ReadOptions(Settings):
    """How to read a file whose form cannot be told from its content."""

    encoding: str | None = None
    """The text encoding, such as `cp1252`. Needed only if it is neither UTF-8 nor UTF-16 with a byte-order mark."""
    separator: Literal["comma", "semicolon", "tab", "pipe", "none"] | None = None
    """What parts the cells of a CSV file, or `none` for one column. Needed only if the file is ambiguous."""
    quote: Literal["double", "none"] | None = None
    """`none` if `"` is text like any other, or `double` if it encloses cells. Needed only if the file is ambiguous."""
    sheet: str | None = None
    """The workbook's sheet to read. Default: the first visible one, unless it only has notes."""
    records: str | None = None
    """The list of rows in JSON or YAML, such as `test`. A path like `data.paragraphs.qas` goes through lists."""
    header: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Column names, for a file that has none."""
    header_row: PositiveInt | None = None
    """The row of a CSV file or sheet that holds the column names. Default: the first below any titles."""


class Limits(Settings):
    """The sizes past which input is refused."""

    run_cases: PositiveInt = 2_000_000
    """The most cases that one split or eval run takes."""
    file_size: Size = ByteSize(1_200_000_000)
    """The largest file, such as `2GB`."""
    workbook_size: Size = ByteSize(750_000_000)
    """The largest size of a workbook, a Parquet file or a sparse table once unpacked."""
    cell_size: Size = ByteSize(20_000_000)
    """The largest cell or image."""
    request_size: Size = ByteSize(8_000_000)
    """The largest body of a request to `caseline serve`."""
    json_depth: PositiveInt = 64
    """The deepest nesting of JSON values."""
