"""Parquet files. Values keep their types, and images become data URIs."""

import base64
import io
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from caseline.core.base import cells, words
from caseline.ingest.readers.source import SLOT_BYTES, Source
from caseline.ingest.readers.table import Table

_IMAGES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF....WEBP"}
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_DAMAGE = (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read(source: Source) -> Table:
    if not source.data.startswith(b"PAR"):
        raise source.refusal("this is not a Parquet file. If it is text, rename it to .csv or .json.")
    try:
        _check_footer(source, pq.ParquetFile(pa.BufferReader(source.data)))
        # polars keeps one copy of a repeated string, so the size can be checked before it is spelled out.
        stored = pl.read_parquet(io.BytesIO(source.data))
    except _DAMAGE:
        raise source.refusal("the Parquet file is damaged, encrypted or incomplete. Export it again.") from None
    size, not_finite = 0, {}
    for column in stored:
        for depth, leaf in _leaves(column.alias("")):
            if depth > source.limits.json_depth:
                raise source.too_deep(f"column {words.quoted([column.name])}")
            size += _text_size(leaf)
            source.check_unpacked(size)
            if leaf.dtype.is_float() and not leaf.is_finite().all():
                not_finite[column.name] = True
    if not_finite:
        source.warnings.append(f"NaN and infinite numbers in column {words.quoted(not_finite)} were read as null.")
    frame = pl.DataFrame({column.name: _cells(source, column) for column in stored})
    rows = pl.int_range(1, frame.height + 1, eager=True)
    source.check_cells(frame, rows)
    return Table(frame, rows, "Parquet", True, source.notices, source.warnings)


def _check_footer(source: Source, file: pq.ParquetFile) -> None:
    source.check_names(file.schema_arrow.names, "the schema")
    groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    source.check_unpacked(sum(max(c.total_uncompressed_size, c.num_values * SLOT_BYTES) for c in chunks))
    for chunk in chunks:
        # Twice the limit leaves room for page headers and statistics.
        if chunk.total_uncompressed_size > (chunk.num_values + 1) * (2 * source.limits.cell_size + 10_000):
            raise source.over_limit("cell_size", "a cell", f"column {words.quoted([chunk.path_in_schema])}")


def _leaves(column: pl.Series, depth: int = 0) -> Iterator[tuple[int, pl.Series]]:
    """The plain values inside a column, with how deeply they are nested."""
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _leaves(field, depth + 1)
    elif isinstance(column.dtype, pl.List | pl.Array):
        yield from _leaves(column.explode(), depth + 1)
    elif column.dtype.is_nested():
        yield from _leaves(column.to_physical(), depth - 1)
    else:
        yield depth, column


def _text_size(leaf: pl.Series) -> int:
    if isinstance(leaf.dtype, pl.Categorical | pl.Enum):
        values, uses = leaf.alias("value").value_counts()
        return int((values.cast(pl.String).str.len_bytes().cast(pl.Int64) * uses).sum())
    if leaf.dtype in (pl.String, pl.Binary):
        return int(leaf.cast(pl.Binary).bin.size().cast(pl.Int64).sum())
    return 0


def _cells(source: Source, column: pl.Series) -> pl.Series:
    if all(_is_json(leaf) for _, leaf in _leaves(column.alias(""))):
        return column.to_frame().select(cells.encode(pl.first())).to_series()
    values = (
        _plain(source, value, f"row {row}, column {words.quoted([column.name])}")
        for row, value in enumerate(column.to_list(), 1)
    )
    return pl.Series([_ENCODER.encode(value).decode() for value in values], dtype=pl.String)


def _is_json(leaf: pl.Series) -> bool:
    kind = leaf.dtype
    if kind == pl.Null:
        return leaf.name != "bytes"  # An image column that holds only paths.
    return kind.is_integer() or kind.is_float() or kind in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)


def _plain(source: Source, value: Any, place: str) -> Any:
    """A value with each image in it as a data URI."""
    if isinstance(value, bytes):
        return _data_uri(source, value, place)
    if isinstance(value, list):
        return [_plain(source, item, place) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() != {"bytes", "path"}:
        return {key: _plain(source, item, place) for key, item in value.items()}
    if value["bytes"] is None and value["path"] is not None:
        raise source.refusal("the image is a path without its bytes. Export it with images embedded.", place)
    return _plain(source, value["bytes"], place)


def _data_uri(source: Source, content: bytes, place: str) -> str:
    for kind, signature in _IMAGES.items():
        if re.match(signature, content):
            return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    raise source.refusal(
        "the value is binary, but not a PNG, JPEG, GIF or WebP image. Store it as text, or drop the column.",
        place,
    )
