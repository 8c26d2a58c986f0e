"""An append-only Delta table whose writers take turns, and whose readers notice damage."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

import polars as pl
import tenacity
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base.errors import ConflictError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.store import files
from caseline.store.damage import Damage
from caseline.store.delta import care, tidying
from caseline.store.delta.commits import Part
from caseline.store.delta.reading import View
from caseline.store.delta.table import LostRaceError, TableWriter
from caseline.store.layout import Folder
from caseline.store.memory import MEMORY

Result = TypeVar("Result")
Schema = Mapping[str, pl.DataType | type[pl.DataType]]
TIME = pl.Datetime("us", "UTC")

_COMPACT_EVERY = 64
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
        """The rows as they are now. Later commits do not change the frame."""
        return self._scan(self._read())

    def token(self) -> str | None:
        """Cheap to get, and changes with each commit. None while there is no table."""
        view = self._read()
        if view.commit is None:
            return None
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

    def change(self, decide: Callable[[pl.LazyFrame], tuple[pl.DataFrame | None, Result]]) -> Result:
        """Append the rows that `decide` makes of the present ones. If another writer wins, decide again."""
        with _turns.setdefault(str(self.path), threading.RLock()):
            return _in_turn(lambda: self._change(decide))

    def rewrite(self, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
        """Replace the rows that match by what `change` makes of them, in one commit, and return how many they are.

        `which` looks at one row at a time. `change` gets all the rows that match, in order, and keeps each one's `seq`.
        The files with the old cells stay until `purge`.
        """
        return _in_turn(lambda: self._rewrite(which, change))

    def purge(self) -> None:
        """Delete at once every data file that the table does not use. A reader of one is told to try again."""
        table = self._table
        view = table.open()
        if tidying.data_files(table) - {part.name for part in view.parts}:
            self._prepare(view)
            _in_turn(lambda: tidying.purge(self._table))

    def tidy(self, retention_hours: int = 1) -> None:
        """Compact, checkpoint, and delete the files that no reader can still be using. Verify the table first."""
        view = self._table.open()
        if view.commit is None:
            return
        self._prepare(view)
        table = self._table
        with suppress(LostRaceError):
            tidying.compact(table, table.open())
        _in_turn(lambda: tidying.purge(table, spare_seconds=retention_hours * 3600))
        view = table.open()
        table.sync()
        table.record_latest_commit(view)
        tidying.drop_old_log(table, view)

    def upgrade(self) -> None:
        """Give a table of format 1 its hashes and its witness. No row is rewritten."""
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
        if view.commit is None or view.checksum:
            return is_changed
        self.upgrade()  # The store's upgrade passes over a table that is damaged at the time.
        return True

    def _read(self) -> View:
        table = self._table
        view = table.open()
        is_news = view.mark is not None and view.in_checkout not in ([], [view.mark])
        # On a disk a read notes only what another checkout has done. In a bucket, a part without a note is fetched.
        if is_news or not files.is_local(self.path):
            table.sync()
            table.remember(view)
        return view

    def _scan(self, view: View) -> pl.LazyFrame:
        parts = self._table.parts

        def read(part: Part) -> pl.DataFrame:
            return parts.scan([part.name], self._schema).collect()

        kept = MEMORY.rows((str(self.path), *self._schema), view.parts, read)
        return parts.scan([part.name for part in view.parts], self._schema) if kept is None else kept

    def _change(self, decide: Callable[[pl.LazyFrame], tuple[pl.DataFrame | None, Result]]) -> Result:
        table = self._table
        view = table.open()
        with table.racing(view):
            rows, result = decide(self._scan(view))
        if rows is None or rows.is_empty():
            return result
        if self._prepare(view):
            return self._change(decide)
        if view.commit is None:  # It is created empty, so that parts without a log are always a sign of damage.
            view = table.commit(view, (), "CREATE TABLE", self._schema)
        first = view.rows + 1
        rows = conform(rows.with_columns(seq=pl.int_range(first, first + pl.len())), self._schema)
        with table.drafting(view) as write:
            view = table.commit(view, (*view.parts, write(rows)), "WRITE", self._schema)
        MEMORY.note_written(view.parts[-1], rows)
        if view.number - max(view.checkpoints, default=0) >= _COMPACT_EVERY:
            # The rows are committed, whatever becomes of the tidying.
            with suppress(LostRaceError, StorageError), storage_errors():
                tidying.compact(table, view)
        return result

    def _rewrite(self, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
        table = self._table
        view = table.open()
        if view.commit and not view.commit.columns.keys() <= set(self._schema):
            raise ValueError("A rewrite needs the table's whole schema, or it would drop columns.")
        with table.racing(view):
            if self._scan(view).filter(which).select("seq").collect().is_empty():
                return 0
        if self._prepare(view):
            return self._rewrite(which, change)
        with table.racing(view):
            holding = {
                part: conform(table.parts.rows(part), self._schema)
                for part in view.parts
                if table.parts.scan([part.name], self._schema).filter(which).select("seq").collect().height
            }
            old = pl.concat(rows.filter(which) for rows in holding.values()).sort("seq")
            new = conform(change(old), self._schema).sort("seq")
        if not new["seq"].equals(old["seq"]):
            raise ValueError("A rewrite must keep every row and its `seq`.")
        with table.drafting(view) as write:
            renewed = {part: write(_replaced(rows, new)) for part, rows in holding.items()}
            table.commit(view, tuple(renewed.get(part, part) for part in view.parts), "UPDATE", self._schema)
        return old.height

    def _upgrade(self) -> None:
        table = self._table
        view = table.open()
        if view.commit and not view.checksum:
            with table.racing(view):
                self._upgrade_rows(self._scan(view))
            care.seal(table, view)

    def _verify(self) -> list[Damage]:
        table = self._table
        view = care.verify(table)
        if view.damages:
            return view.damages
        with table.racing(view):
            return self._verify_rows(table.parts.scan([part.name for part in view.parts], self._schema))


def last_seq(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.col("seq").max()).collect().item() or 0)


def conform(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Exactly the schema's columns, with nulls for those that are absent."""
    return rows.with_columns(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()
    ).select(list(schema))


def _replaced(rows: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    kept = rows.filter(~pl.col("seq").is_in(new["seq"].implode()))
    return pl.concat([kept, new.filter(pl.col("seq").is_in(rows["seq"].implode()))]).sort("seq")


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
