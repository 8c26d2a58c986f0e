"""An append-only Delta table whose writers take turns, and whose readers notice damage."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import polars as pl
import tenacity
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base.errors import ConflictError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.store import files
from caseline.store.damage import Damage
from caseline.store.delta import care, ordering, scrubbing, tidying
from caseline.store.delta.commits import Part
from caseline.store.delta.ordering import Stretch
from caseline.store.delta.reading import View
from caseline.store.delta.table import LostRaceError, TableWriter
from caseline.store.layout import Folder
from caseline.store.memory import MEMORY

Result = TypeVar("Result")
Schema = Mapping[str, pl.DataType | type[pl.DataType]]
Rows = pl.DataFrame | Iterable[pl.DataFrame] | None
"""What one commit appends. Several frames are written one after another, and are never in memory together."""
TIME = pl.Datetime("us", "UTC")

_COMPACT_EVERY = 64
_CHECKPOINT_EVERY = 16
"""For each commit, deltalake reads every entry since the last checkpoint."""
_turns: dict[str, AbstractContextManager[bool]] = {}
"""The threads of one process queue for a table, and are spared the races that they would otherwise lose."""


class Log:
    """Each row gets the next `seq`, so the rows have one order that compaction cannot change.

    Reads and writes raise `DamagedStoreError` if a file that they rest on is lost, changed or older than it was.
    """

    def __init__(self, path: UPath, schema: Schema, folder: Folder) -> None:
        """`folder` is that of the store or of a dataset, and has the table at `path`."""
        self.path = path
        self._folder = folder
        self._schema = pl.Schema({"seq": pl.Int64, **schema})

    def scan(self) -> pl.LazyFrame:
        """The rows as they are now, in the order of `seq`. Later commits do not change the frame."""
        return self._scan(self._read())

    def token(self) -> str | None:
        """Cheap to get, and changes whenever the rows do. None while there is no table."""
        view = self._read()
        if view.commit is None:
            return None
        if view.commit.tally is not None:
            return f"{view.commit.table}:{view.rows}:{view.commit.tally}"
        entry = self._table.entry(view.number)
        return f"{entry.name}:{view.checksum or files.probe(entry).token}"

    def recall(self, fingerprints: files.Fingerprints, measure: Callable[[], int]) -> int:
        """The table's one tracked figure. It is measured again only after a commit."""
        token = self.token()
        known = fingerprints.recall(str(self.path), token)
        if not known:
            known = str(measure() if token else 0)
            fingerprints.remember(str(self.path), token, known)
        return int(known)

    def append(self, rows: pl.DataFrame) -> None:
        self.change(lambda _: (rows, None))

    def change(self, decide: Callable[[pl.LazyFrame], tuple[Rows, Result]]) -> Result:
        """Append the rows that `decide` makes of the present ones. If another writer wins, decide again."""
        with _turns.setdefault(str(self.path), threading.RLock()):
            return _in_turn(lambda: self._change(decide))

    def rewrite(self, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
        """Replace the rows that match by what `change` makes of them, in one commit, and return how many they are.

        Both look at one row at a time: `change` gets the rows that match in batches, and keeps each one's `seq`.
        The files with the old cells stay until `purge`.
        """
        return _in_turn(lambda: self._rewrite(which, change))

    def purge(self) -> None:
        """Delete at once every data file that the table does not use, and what the log says of their cells.

        A reader of such a file is told to try again.
        """
        table = self._table
        view = table.open()
        if tidying.data_files(table) - {part.name for part in view.parts} or scrubbing.is_needed(table, view):
            self._prepare(view)
            _in_turn(lambda: tidying.purge(self._table))
            _in_turn(lambda: tidying.scrub(self._table))

    def tidy(self, retention_hours: int = 1) -> None:
        """Compact, checkpoint, and delete the files that no reader can still be using. Verify the table first."""
        view = self._table.open()
        if view.commit is None:
            return
        self._prepare(view)
        table = self._table
        _compact(table, table.open())
        _in_turn(lambda: tidying.purge(table, spare_seconds=retention_hours * 3600))
        view = table.open()
        table.sync(view)
        table.record_latest_commit(view)
        with suppress(LostRaceError):
            tidying.drop_old_log(table, view)

    def upgrade(self) -> None:
        """Give a table of an older format its hashes, its tally and its witness. No row is rewritten."""
        _in_turn(self._upgrade)

    def verify(self) -> list[Damage]:
        """All that is wrong with the table, down to a flipped byte. It changes nothing in the store."""
        return _in_turn(self._verify)

    def copy_to(self, destination: UPath) -> None:
        """Copy the table as it is at one moment, whatever others do meanwhile. A damaged table is refused.

        `destination` is the copy's folder, and is replaced. If it has the same place in another store's folder as the
        table has in this one, that store gets the table's witness too.
        """
        _in_turn(lambda: care.copy(self._table, destination))

    def accept(self) -> bool:
        """Take the table as it is now, after an older backup was restored on purpose or an entry of its log was lost.

        The witnesses forget the commits that are gone, so their version numbers will be used again. A damaged log is
        written anew from its newest whole entry. A damaged part cannot be accepted, and raises `DamagedStoreError`.
        Returns whether there was anything to accept. `tables.every` gives all of a store's tables.
        """
        return _in_turn(lambda: care.accept(self._table))

    def retire(self) -> None:
        """Call this before deleting the table on purpose, or it will be missed. It works on a damaged table."""
        care.retire(self._table)

    def salvage(self, column: str) -> pl.Series:
        """A column's values in every part that can still be read, in use or not. It is for deleting a damaged table."""
        salvaged = [pl.Series(column, [], self._schema[column])]
        for name in sorted(tidying.data_files(self._table)):
            with suppress(FileNotFoundError, PolarsError, PanicException):
                salvaged.append(pl.read_parquet((self.path / name).read_bytes(), columns=[column])[column])
        return pl.concat(salvaged)

    def _upgrade_rows(self, rows: pl.LazyFrame) -> None:
        """What else a table of format 1 needs. It may be interrupted, and run again."""

    def _verify_rows(self, rows: pl.LazyFrame) -> list[Damage]:
        """What is wrong with the cells of a table whose files are whole."""
        return []

    @property
    def _table(self) -> TableWriter:
        return TableWriter(self.path, self._folder.home)  # Not kept, since a new store gets its id at the first write.

    def _prepare(self, view: View) -> bool:
        """Make the store and the table ready for a write. Returns whether they must be read again."""
        is_changed = self._folder.prepare()
        if not view.is_outdated:
            return is_changed
        self.upgrade()  # The store's upgrade passes over a table that is damaged at the time.
        return True

    def _read(self) -> View:
        table = self._table
        view = table.open()
        is_news = view.mark is not None and view.in_checkout not in ([], [view.mark])
        # On a disk a read notes only what another checkout has done. In a bucket, a part without a note is fetched.
        if is_news or not files.is_local(self.path):
            table.sync(view)
            table.remember(view)
        return view

    def _scan(self, view: View) -> pl.LazyFrame:
        """The same object for as long as the parts are the same, so that what is worked out from it can be shared."""
        parts = self._table.parts

        def read(stretch: Stretch) -> pl.DataFrame:
            return parts.scan_stretch(stretch, self._schema).collect()

        name = (str(self.path), *self._schema)
        kept = MEMORY.rows(name, ordering.stretches(view.parts), read)
        if kept is not None:
            return kept
        stamp = (view.parts, files.engine_options(self.path))
        return MEMORY.recall(("scan", name), stamp, lambda: parts.scan_in_order(view.parts, self._schema))

    def _change(self, decide: Callable[[pl.LazyFrame], tuple[Rows, Result]]) -> Result:
        table = self._table
        view = table.open()
        with table.racing(view):
            rows, result = decide(self._scan(view))
            frames = (frame for frame in ([rows] if isinstance(rows, pl.DataFrame) else rows or ()) if frame.height)
            first = list(islice(frames, 1))
        if not first:
            return result
        if self._prepare(view):
            return self._change(decide)
        view = self._append(table, table.with_columns(view, self._schema), chain(_drained(first), frames))
        # The rows are committed, whatever becomes of the tidying.
        with suppress(StorageError, ConflictError, LostRaceError), storage_errors():
            _tidy_if_due(table, view)
        return result

    def _append(self, table: TableWriter, view: View, frames: Iterator[pl.DataFrame]) -> View:
        written: list[Part] = []
        with table.drafting(view) as write:
            with table.racing(view):
                for frame in frames:
                    first = written[-1].last + 1 if written else view.rows + 1
                    rows = conform(frame.with_columns(seq=pl.int_range(first, first + pl.len())), self._schema)
                    written += write(rows)
            view = table.commit(view, [*view.parts, *written])
        if len(written) == 1:
            MEMORY.note_written(Stretch((written[0],), in_order=True), rows)
        return view

    def _rewrite(self, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
        table = self._table
        view = table.open()
        if view.commit and not view.commit.columns.keys() <= set(self._schema):
            raise ValueError("A rewrite needs the table's whole schema, or it would drop columns.")
        with table.racing(view):
            matching = self._scan(view).filter(which).select("seq").collect()["seq"]
        if matching.is_empty():
            return 0
        if self._prepare(view):
            return self._rewrite(which, change)
        view = table.with_columns(view, self._schema)
        is_matching = pl.col("seq").is_in(matching.implode())
        in_use = []
        with table.drafting(view) as write:
            with table.racing(view):
                for part in view.parts:
                    if not self._holds(table, part, matching):
                        in_use.append(part)
                        continue
                    for batch in table.parts.batches(part):
                        in_use += write(_changed(conform(batch, self._schema), is_matching, change))
            table.commit(view, in_use)
        return len(matching)

    def _holds(self, table: TableWriter, part: Part, seqs: pl.Series) -> bool:
        within = seqs.filter(seqs.is_between(part.first, part.last))
        if within.is_empty() or part.in_order:
            return not within.is_empty()
        own = table.parts.scan([part.name], self._schema).select("seq").collect()["seq"]
        return own.is_in(within.implode()).any()

    def _upgrade(self) -> None:
        table = self._table
        view = table.open()
        if view.commit and view.commit.sealed_from is None:
            with table.racing(view):
                self._upgrade_rows(self._scan(view))
        if view.is_outdated:
            care.upgrade(table, view)

    def _verify(self) -> list[Damage]:
        table = self._table
        view = care.verify(table)
        if view.damages:
            return view.damages
        with table.racing(view):
            return self._verify_rows(table.parts.scan_in_order(view.parts, self._schema))


def last_seq(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.col("seq").max()).collect().item() or 0)


def conform(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Exactly the schema's columns, with nulls for those that are absent."""
    return rows.with_columns(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()
    ).select(list(schema))


def _drained(frames: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The frames, of which the list keeps none alive."""
    while frames:
        yield frames.pop(0)


def _changed(rows: pl.DataFrame, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    old = rows.filter(which).sort("seq")
    if old.is_empty():
        return rows
    new = conform(change(old), rows.schema).sort("seq")
    if not new["seq"].equals(old["seq"]):
        raise ValueError("A rewrite must keep every row and its `seq`.")
    return pl.concat([rows.filter(~which), new]).sort("seq")


def _tidy_if_due(table: TableWriter, view: View) -> None:
    checkpoint = max(view.checkpoints, default=0)
    if view.number - checkpoint < _CHECKPOINT_EVERY:
        return
    if view.number // _COMPACT_EVERY > checkpoint // _COMPACT_EVERY:
        _compact(table, view)
    else:
        table.write_checkpoint(view)


def _compact(table: TableWriter, view: View) -> None:
    """A compaction that loses is not repeated: the next one does its work."""
    try:
        with suppress(LostRaceError):
            tidying.compact(table, view)
    except tidying.LostCompactionError as lost:
        _in_turn(partial(tidying.purge, table, only=lost.leftovers))


def _in_turn(attempt: Callable[[], Result]) -> Result:
    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(LostRaceError),
        wait=tenacity.wait_random_exponential(0.02, max=2),
        stop=tenacity.stop_after_delay(300),
    )
    try:
        result: Result = attempts(attempt)
    except tenacity.RetryError:
        raise ConflictError("Other writers kept winning, so nothing was changed. Try again.") from None
    return result
