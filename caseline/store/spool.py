"""Puts rows into another order without holding them all in memory."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import polars as pl

from caseline.store.history import content_bytes

PLACE = "place"
IN_MEMORY = 120_000_000
"""How many bytes of content wait in memory. A range of places is cut to hold about as many."""


class Spool:
    """Takes rows with a `place` in any order, and gives them back by place.

    What does not fit in memory waits in a file without a name, which is gone with the process.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._width = places
        """How many places a range has."""
        self._spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """Where in the file the rows of each range are."""

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def add(self, rows: pl.DataFrame) -> None:
        if self._held_bytes > IN_MEMORY:
            self._write_held()
        self._held.append(rows)
        self._held_bytes += content_bytes(rows)

    def take(self, places: pl.Series) -> Iterator[pl.DataFrame]:
        """The rows at these places, which ascend, a range at a time."""
        ranges = places.to_frame(PLACE).group_by(pl.col(PLACE).alias("range") // self._width, maintain_order=True)
        for (number,), wanted in ranges:
            rows = pl.concat([*self._read(number), *self._held], rechunk=False)
            found = wanted.join(rows.select(PLACE).with_row_index("row"), on=PLACE, maintain_order="left")
            yield rows[found["row"]]

    def _write_held(self) -> None:
        held = pl.concat(self._held, rechunk=False)
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._width = held.height
        for (number,), rows in held.group_by(pl.col(PLACE).alias("range") // self._width):
            buffer = io.BytesIO()
            rows.write_ipc_stream(buffer)
            start = self._file.seek(0, io.SEEK_END)
            self._spans[number].append((start, self._file.write(buffer.getbuffer())))
        self._held, self._held_bytes = [], 0

    def _read(self, number: int) -> Iterator[pl.DataFrame]:
        for start, size in self._spans[number]:
            assert self._file
            self._file.seek(start)
            yield pl.read_ipc_stream(self._file.read(size))
