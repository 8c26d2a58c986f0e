"""Puts rows into another order without holding them all in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import polars as pl

from caseline.store.blobs import Blobs
from caseline.store.history import content_bytes

PLACE = "place"
IN_MEMORY = 120_000_000
"""Rows with up to so many bytes of content stay in memory. Of more, only a share is there at a time."""
_SHARE = 3
_MOST_ROWS = 20_000
_OWN_TEXT = pl.col(pl.List(pl.String)).list.eval(pl.element() + "")
"""Without it, some lists are written with the text of all the lists that they were taken from."""


class Spool:
    """Takes rows with a `place` in any order, and gives them back by place."""

    def __init__(self, places: int) -> None:
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0
        self._width = places
        """How many places a range has."""
        self._blobs = Blobs()
        self._set_aside: dict[int, list[Callable[[], bytes]]] = defaultdict(list)
        """The rows of each range that are not in memory."""

    def add(self, rows: pl.DataFrame) -> None:
        if self._held_bytes > IN_MEMORY // (_SHARE if self._set_aside else 1):
            self._write_held()
        self._held.append(rows)
        self._held_bytes += content_bytes(rows)

    def take(self, places: pl.Series, content: int) -> Iterator[pl.DataFrame]:
        """The rows at these places, which ascend, with about so many bytes of `content` at a time."""
        if self._set_aside and self._held:
            self._write_held()
        if len(self._held) > 1:
            self._held = [pl.concat(self._held, rechunk=True)]
        ranges = places.to_frame(PLACE).group_by(pl.col(PLACE).alias("range") // self._width, maintain_order=True)
        for (number,), wanted in ranges:
            set_aside = (pl.read_ipc_stream(part()) for part in self._set_aside.get(number, ()))
            rows = pl.concat([*set_aside, *self._held], rechunk=True)
            found = wanted.join(rows.select(PLACE).with_row_index("row"), on=PLACE, maintain_order="left")
            at_once = min(_MOST_ROWS, 1 + rows.height * content // (1 + content_bytes(rows)))
            for some in found.iter_slices(at_once):
                yield rows[some["row"]]

    def _write_held(self) -> None:
        held = pl.concat(self._held, rechunk=True)
        self._held, self._held_bytes = [], 0
        if not self._set_aside:
            self._width = 1 + held.height // _SHARE
        for (number,), rows in held.group_by(pl.col(PLACE).alias("range") // self._width):
            content = rows.with_columns(_OWN_TEXT).write_ipc_stream(None).getvalue()
            self._set_aside[number].append(self._blobs.put(content))
