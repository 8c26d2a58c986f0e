"""Typed rows in parts, so that the bulk of their content need not be in memory."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

import polars as pl

from caseline.core.base import cells, threads
from caseline.core.model import readiness
from caseline.core.model.shape import Shape
from caseline.ingest.rows.to_cases import TYPED
from caseline.store.blobs import Blobs
from caseline.store.history import SHELVED
from caseline.store.log import Schema, conform

_BULKY = ("input", "metadata", "grading")
_INDEXED: Schema = {**TYPED, SHELVED: pl.Int64}


class Shelf:
    """Parquet files of typed rows. A row with a place under `shelved` has nulls for its bulky content."""

    def __init__(self, parts: Iterable[Callable[[], bytes]] = ()) -> None:
        self._parts = list(parts)
        self._starts = [0]
        """The place of each part's first row, and then the number of rows."""
        self._blobs = Blobs()

    def put(self, rows: pl.DataFrame, content: bytes) -> pl.DataFrame:
        """Add a part, whose `content` is from `as_part`. Returns its rows without their bulk."""
        self._parts.append(self._blobs.put(content))
        return self._placed(rows)

    def index(self, shape: Shape) -> pl.DataFrame:
        """The rows of the parts that the shelf was made with, with `answered` and `holds`. One part comes whole."""
        if len(self._parts) == 1:  # Format 1 had no `grading`.
            return readiness.summarized(conform(pl.read_parquet(self._parts[0]()), _INDEXED), shape)
        columns = [name for name in TYPED if name != "metadata" and (name != "input" or shape.choices)]

        def read(part: Callable[[], bytes]) -> pl.DataFrame:
            return readiness.summarized(pl.read_parquet(part(), columns=columns), shape)

        self._starts = [0]
        rows = joined([self._placed(rows) for rows in threads.mapped(read, self._parts)], whole=False)
        return conform(rows, {**_INDEXED, "answered": pl.Boolean, "holds": pl.String})

    def filled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with all their content."""
        places = rows[SHELVED].drop_nulls().sort() if SHELVED in rows.columns else pl.Series()
        if places.is_empty():
            return rows
        found, wanted = [], places
        while len(wanted):
            number = bisect_right(self._starts, wanted[0]) - 1
            count = wanted.search_sorted(self._starts[number + 1])
            part = pl.read_parquet(self._parts[number](), columns=list(_BULKY))
            found.append(_compact(part[wanted[:count] - self._starts[number]], part.height))
            wanted = wanted[count:]
        is_shelved = rows[SHELVED].is_not_null()
        content = pl.concat(found, rechunk=False)[places.search_sorted(rows[SHELVED].fill_null(places[0]))]
        bulk = (content[name].zip_with(is_shelved, rows[name]) for name in _BULKY)
        return rows.with_columns(*bulk, pl.lit(None, pl.Int64).alias(SHELVED))

    def as_parts(self, rows: pl.DataFrame) -> Iterator[bytes]:
        """The Parquet files that hold these rows, in their order. There is at least one."""
        if SHELVED in rows.columns and 0 < rows[SHELVED].count() == rows.height == self._starts[-1]:
            return (part() for part in self._parts)
        pieces = rows.iter_slices(cells.SLICE) if rows.height else [rows]
        return threads.mapped(lambda piece: as_part(self.filled(piece)), pieces)

    def _placed(self, rows: pl.DataFrame) -> pl.DataFrame:
        start = self._starts[-1]
        self._starts.append(start + rows.height)
        kept = [column for column in rows if column.name not in _BULKY and column.count()]
        return pl.DataFrame([*kept, pl.int_range(start, start + rows.height, eager=True).alias(SHELVED)])


def as_part(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.select(list(TYPED)).write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()


def joined(frames: list[pl.DataFrame], *, whole: bool = True) -> pl.DataFrame:
    """Rows of parts, which lack their empty columns, and of whole files. With `whole`, they have every column."""
    rows = pl.concat(frames, how="diagonal", rechunk=False)
    return conform(rows, _INDEXED) if whole and SHELVED in rows.columns else rows


def _compact(rows: pl.DataFrame, out_of: int) -> pl.DataFrame:
    """A few rows would keep the text of their whole part in memory."""
    return rows if rows.height * 2 > out_of else pl.read_ipc_stream(rows.write_ipc_stream(None).getvalue())
