"""Copies the lines that have not changed from the last export in a folder.

The scratch folder notes which case each line is of, and how long it is. The note holds no text.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.datasets import grading
from caseline.datasets.snapshot import Snapshot
from caseline.evals.exports.formats import Format
from caseline.store import derived, files, journal
from caseline.store.files import Stamp

_BYTES_AT_ONCE = 2_000_000


class Lines(NamedTuple):
    """Some lines of a data file, and the length of each."""

    data: bytes
    lengths: pl.Series


class DecayedError(Exception):
    """A file that lines were copied from is not as it was written, although its size and times are."""


class _Facts(msgspec.Struct):
    basis: str
    """The hash of all that a line depends on, but for its case and `shared`."""
    shared: str
    seq: int
    time: str
    """That of the change log's row `seq`. After a restore, the same `seq` can be another row."""
    files: dict[str, str]


@dataclass(frozen=True)
class LastExport:
    """The data files that a folder still holds as the last build wrote them."""

    folder: UPath
    shared: str
    files: Mapping[str, Stamp]
    lines: pl.DataFrame
    """Each line's `seq`, `kind`, `length`, the number of its `file`, and its `start` in that."""
    names: list[str]

    def of(self, cases: pl.DataFrame) -> pl.DataFrame:
        """The row of `lines` for each case, or nulls."""
        return self.lines[self._rows.gather(cases["seq"].clip(upper_bound=len(self._rows) - 1))]

    @cached_property
    def _rows(self) -> pl.Series:
        """The row of `lines` at each `seq`, and then a null for any later one."""
        none = pl.repeat(
            None, self.lines.select(pl.col("seq").max().fill_null(0)).item() + 2, dtype=pl.UInt32, eager=True
        )
        return none.scatter(self.lines["seq"], pl.int_range(self.lines.height, dtype=pl.UInt32, eager=True))

    def places_of(self, cases: pl.DataFrame) -> pl.DataFrame:
        """The `file`, `start` and `length` of each case's line, or nulls. A file's first line is special."""
        fits = (pl.col("start") == 0) == (pl.int_range(pl.len()) == 0)
        return self.of(cases).select(pl.when(fits).then(pl.col("file", "start", "length")))

    def has_unchanged(self, name: str, places: pl.DataFrame) -> bool:
        """Whether these lines are all of the file of this name, in its order."""
        if name not in self.files or places["file"].has_nulls():
            return False
        is_in_order = (pl.col("file") == self.names.index(name)).all() & pl.col("start").is_sorted()
        return bool(places.select(is_in_order & (pl.col("length").sum() == self.files[name].size)).item())

    def spliced(self, places: pl.DataFrame, new: Iterable[Lines]) -> Iterator[bytes]:
        """A data file, of the lines at `places` and the `new` ones in the gaps. Raises `DecayedError` at the end."""
        follows = pl.col("start") == (pl.col("start") + pl.col("length")).shift()
        continues = pl.col("file").eq_missing(pl.col("file").shift()) & follows.fill_null(True)
        by_run = places.group_by((~continues).cum_sum().alias("run"), maintain_order=True)
        runs = by_run.agg(pl.col("file", "start").first(), pl.col("length").sum(), pl.len()).drop("run")
        names = {number: self.names[number] for number in runs["file"].drop_nulls().unique()}
        paths = {number: self.folder / name for number, name in names.items()}
        waiting = _Waiting(new)
        with ExitStack() as stack:
            hashes = stack.enter_context(ThreadPoolExecutor(1)).map(files.sha256_of, paths.values())
            opened = {number: stack.enter_context(path.open("rb")) for number, path in paths.items()}
            for file, start, length, count in runs.iter_rows():
                yield from waiting.take(count) if file is None else _read(opened[file], start, length)
            if list(hashes) != [self.files[name].sha256 for name in names.values()]:
                raise DecayedError


@dataclass(frozen=True)
class LineNote:
    """What one build of a folder tells the next."""

    path: Path
    snapshot: Snapshot
    code: str
    """The hash of the step's logic and settings."""
    form: Format

    def read(
        self, folder: UPath, recorded: Mapping[str, Stamp], is_intact: Callable[[str, Stamp], bool]
    ) -> LastExport | None:
        """None unless the same case would get the same line now."""
        kept = derived.read(self.path, _Facts)
        if kept is None:
            return None
        [lines], facts = kept
        if facts.basis != self._basis or facts.time != self.snapshot.history.time_of(facts.seq):
            return None
        names = list(facts.files)
        noted = {name: stamp for name, stamp in recorded.items() if facts.files.get(name) == stamp.sha256}
        intact = {name: stamp for name, stamp in noted.items() if is_intact(name, stamp)}
        if len(intact) < len(names):
            lines = lines.filter(pl.col("file").is_in([names.index(name) for name in intact]))
        return LastExport(folder, facts.shared, intact, lines, names)

    def write(self, shared: str, lines: Mapping[str, pl.DataFrame], stamps: Mapping[str, Stamp]) -> None:
        """`lines` has the `seq`, `kind` and `length` of each data file's lines."""
        history, hashes = self.snapshot.history, {name: stamps[name].sha256 for name in lines}
        start = pl.col("length").cum_sum() - pl.col("length")
        placed = (own.with_columns(start=start, file=pl.lit(n, pl.UInt32)) for n, own in enumerate(lines.values()))
        facts = _Facts(self._basis, shared, history.seq, history.time_of(history.seq), hashes)
        derived.write(self.path, [pl.concat(placed)], facts)

    @cached_property
    def _basis(self) -> str:
        snapshot = self.snapshot
        erasures = sorted(journal.names(snapshot.dataset.project.store))  # They change rows of the log in place.
        labels = snapshot.labels if self.form.names_labels else grading.answers_graded_as_labels(snapshot)
        return hashing.of_values(self.code, snapshot.shape, snapshot.policy, labels, erasures)


class _Waiting:
    """Hands out rendered lines by number."""

    def __init__(self, pieces: Iterable[Lines]) -> None:
        self._pieces = iter(pieces)
        self._data, self._ends, self._taken = b"", [0], 0

    def take(self, count: int) -> Iterator[bytes]:
        while count:
            if self._taken == len(self._ends) - 1:
                self._data, lengths = next(self._pieces)
                self._ends, self._taken = [0, *lengths.cum_sum()], 0
            last = min(self._taken + count, len(self._ends) - 1)
            yield self._data[self._ends[self._taken] : self._ends[last]]
            count, self._taken = count - (last - self._taken), last


def _read(file: BinaryIO, start: int, length: int) -> Iterator[bytes]:
    file.seek(start)
    for done in range(0, length, _BYTES_AT_ONCE):
        yield file.read(min(_BYTES_AT_ONCE, length - done))
