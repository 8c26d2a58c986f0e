"""All that a process remembers of its stores between two calls. `MEMORY` is the one object that holds it.

Everything in it can be worked out again, so forgetting costs only time.
"""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import polars as pl

if TYPE_CHECKING:
    from caseline.store.delta.ordering import Stretch

Value = TypeVar("Value")
_UNPACKING = 4
"""About how many times larger a table is in memory than on the disk."""


@dataclass(frozen=True)
class _Kept:
    stretches: dict["Stretch", pl.DataFrame]
    whole: pl.LazyFrame
    size: int


class Memory:
    """The last result on each topic, and the tables that were last used, up to `budget` bytes."""

    def __init__(self) -> None:
        self.budget = 0
        self._tables: dict[tuple[str, ...], _Kept] = {}
        self._written: dict[Stretch, pl.DataFrame] = {}
        self._lock = threading.Lock()
        self._results: dict[Hashable, tuple[object, Any]] = {}

    def recall(self, topic: Hashable, stamp: object, work_out: Callable[[], Value]) -> Value:
        """The last result on a topic. It is worked out again when the `stamp` of what it depends on has changed."""
        last = self._results.get(topic)
        if last is None or last[0] != stamp:
            last = self._results[topic] = stamp, work_out()
        return cast(Value, last[1])

    def notes(self, topic: Hashable, stamp: object = None) -> dict[Any, Any]:
        """A dictionary to fill and read, which starts empty whenever the `stamp` changes."""
        return self.recall(topic, stamp, dict)

    def forget(self, topic: Hashable) -> None:
        self._results.pop(topic, None)

    def forget_all(self) -> None:
        """Make the next read like that of a new process."""
        with self._lock:
            self._results, self._tables, self._written = {}, {}, {}

    @contextmanager
    def keeping(self, budget: int) -> Iterator[None]:
        """Keep tables for a while, unless there is a budget already."""
        if self.budget:
            yield
            return
        self.budget = budget
        try:
            yield
        finally:
            with self._lock:
                self.budget, self._tables, self._written = 0, {}, {}

    def note_written(self, stretch: "Stretch", rows: pl.DataFrame) -> None:
        """The next read of the table need not fetch what this process has just written."""
        self._written = {stretch: rows} if _unpacked([stretch]) <= self.budget else {}

    def rows(
        self, name: tuple[str, ...], stretches: Sequence["Stretch"], read: Callable[["Stretch"], pl.DataFrame]
    ) -> pl.LazyFrame | None:
        """The same object for as long as the table is the same. None for one that is empty or too large."""
        size = _unpacked(stretches)
        if not stretches or size > self.budget:
            return None
        kept = self._tables.get(name)
        if kept is None or list(kept.stretches) != list(stretches):
            known = (kept.stretches if kept else {}) | self._written
            frames = {stretch: known[stretch] if stretch in known else read(stretch) for stretch in stretches}
            kept = _Kept(frames, pl.concat(frames.values(), rechunk=False).lazy(), size)
        with self._lock:
            self._written = {} if self._written.keys() <= kept.stretches.keys() else self._written
            self._tables.pop(name, None)
            self._tables[name] = kept
            while self._tables and sum(table.size for table in self._tables.values()) > self.budget:
                del self._tables[next(iter(self._tables))]
        return kept.whole


def _unpacked(stretches: Sequence["Stretch"]) -> int:
    return sum({part.name: part.size for stretch in stretches for part in stretch.parts}.values()) * _UNPACKING


MEMORY = Memory()
