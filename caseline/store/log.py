"""An append-only Delta table whose writers take turns, and whose readers notice damage."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import tenacity
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.base.errors import ConflictError, StorageError
from caseline.store import files, harm
from caseline.store.delta import care, listing, replay, tidying
from caseline.store.delta.commits import Part
from caseline.store.delta.table import LostRaceError, Table, View
from caseline.store.harm import Harm
from caseline.store.layout import Folder, Home

Result = TypeVar("Result")
Schema = Mapping[str, pl.DataType | type[pl.DataType]]
TIME = pl.Datetime("us", "UTC")

_DELTA_TYPES = {pl.String(): "string", pl.Int64(): "long", pl.Float64(): "double", pl.Boolean(): "boolean"}
_DELTA_TYPES[TIME] = "timestamp"
_COMPACT_EVERY = 64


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
        return _in_turn(lambda: self._change(decide))

    def rewrite(self, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
        """Replace the rows that match by what `change` makes of them, in one commit, and return how many they are.

        `which` looks at one row at a time. `change` gets all the rows that match, in order, and keeps each one's `seq`.
        The files with the old cells stay until `purge`.
        """
        return _in_turn(lambda: self._rewrite(which, change))

    def purge(self) -> None:
        """Delete at once every data file that the table does not use. A reader of one is told to try again."""
        _in_turn(lambda: self._purge(spare_seconds=0))

    def tidy(self, retention_hours: int = 1) -> None:
        """Compact, checkpoint, and delete the files that no reader can still be using. Verify the table first."""
        if self._table.open().commit is None:
            return
        self._folder.prepare()
        self.seal()
        with suppress(LostRaceError):
            self._compact(self._table.open())
        _in_turn(lambda: self._purge(retention_hours * 3600))
        view = self._table.open()
        self._table.bear_witness(view)
        tidying.drop_old_log(self._table, view)

    def seal(self) -> None:
        """Give a table of format 1 its hashes and its witness. No row is rewritten."""
        _in_turn(lambda: self._sealed(self._table.open()))

    def verify(self) -> list[Harm]:
        """All that is wrong with the table, down to a flipped byte. It changes nothing in the store."""
        return _in_turn(self._verify)

    def copy_to(self, destination: UPath) -> None:
        """Copy the table as it is at one moment, whatever others do meanwhile. A damaged table is refused.

        `destination` is the copy's folder, and is replaced. If it has the same place in another store's folder as the
        table has in this one, that store gets the table's witness too.
        """
        _in_turn(lambda: self._copy_to(destination))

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

    def _verify_rows(self, rows: pl.LazyFrame) -> list[Harm]:
        """What is wrong with the cells of a table whose files are whole."""
        return []

    @property
    def _table(self) -> Table:
        return Table(self.path, self._folder.home)  # Not kept, since a new store gets its id at the first write.

    def _read(self) -> View:
        table = self._table
        view = table.open()
        if not files.is_local(self.path):  # Here hashing a part means fetching it, and others' commits are the rule.
            table.remember(view)
        return view

    def _scan(self, view: View) -> pl.LazyFrame:
        return self._table.parts.scan([part.name for part in view.parts], self._schema)

    def _change(self, decide: Callable[[pl.LazyFrame], tuple[pl.DataFrame | None, Result]]) -> Result:
        view = self._table.open()
        with self._racing(view):
            rows, result = decide(self._scan(view))
        if rows is None or rows.is_empty():
            return result
        if self._folder.prepare():
            return self._change(decide)
        # The table is created empty, so that parts without a log are always a sign of damage.
        view = self._sealed(view) if view.commit else self._commit(view, (), "CREATE TABLE")
        first = sum(part.rows for part in view.parts) + 1
        rows = conform(rows.with_columns(seq=pl.int_range(first, first + pl.len())), self._schema)
        with self._drafting(view) as write:
            view = self._commit(view, (*view.parts, write(rows)), "WRITE")
        if view.number - max(view.checkpoints, default=0) >= _COMPACT_EVERY:
            with suppress(LostRaceError, StorageError, OSError):  # The rows are committed, whatever becomes of this.
                self._compact(view)
        return result

    def _rewrite(self, which: pl.Expr, change: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
        view = self._table.open()
        if view.commit and not view.commit.columns.keys() <= set(self._schema):
            raise ValueError("A rewrite needs the table's whole schema, or it would drop columns.")
        with self._racing(view):
            if self._scan(view).filter(which).select("seq").collect().is_empty():
                return 0
        if self._folder.prepare():
            return self._rewrite(which, change)
        view = self._sealed(view)
        with self._racing(view):
            holding = {
                part: conform(self._rows_of(part), self._schema)
                for part in view.parts
                if self._table.parts.scan([part.name], self._schema).filter(which).select("seq").collect().height
            }
            old = pl.concat(rows.filter(which) for rows in holding.values()).sort("seq")
            new = conform(change(old), self._schema).sort("seq")
        if not new["seq"].equals(old["seq"]):
            raise ValueError("A rewrite must keep every row and its `seq`.")
        with self._drafting(view) as write:
            renewed = {part: write(_replaced(rows, new)) for part, rows in holding.items()}
            self._commit(view, tuple(renewed.get(part, part) for part in view.parts), "UPDATE")
        return old.height

    def _compact(self, view: View) -> None:
        groups = tidying.groups(view.parts)
        if len(groups) < len(view.parts):
            with self._drafting(view) as write:
                merged = tuple(write(self._merged(view, group)) if len(group) > 1 else group[0] for group in groups)
                view = self._commit(view, merged, "OPTIMIZE")
        if view.commit and view.number not in view.checkpoints:
            self._table.write_checkpoint(view.commit)

    def _merged(self, view: View, group: Sequence[Part]) -> pl.DataFrame:
        with self._racing(view):
            return pl.concat([self._rows_of(part) for part in group], how="diagonal_relaxed").sort("seq")

    def _rows_of(self, part: Part) -> pl.DataFrame:
        """Rows that will get a new hash, and so must be checked against their old one."""
        parts = self._table.parts
        data = parts.content(part)
        if data is None:
            parts.distrust(part)
            harm.refuse([parts.harm(part)])
        return pl.read_parquet(data or b"")

    def _purge(self, spare_seconds: float) -> None:
        """The files are listed before a commit, so whoever wrote one and has not committed it yet never will."""
        listed = tidying.data_files(self._table)
        view = self._table.open()
        unused = listed - {part.name for part in view.parts}
        if spare_seconds:
            unused = tidying.unused_since(self._table, view, unused, time.time() - spare_seconds)
        if not unused:
            return
        if self._folder.prepare():
            raise LostRaceError
        view = self._sealed(view)
        self._commit(view, view.parts, "VACUUM START")
        for name in unused:
            listing.delete(self.path / name)
        if files.is_local(self.path):
            files.sync(Path(self.path.path))

    def _sealed(self, view: View) -> View:
        if view.commit is None or view.checksum:
            return view
        try:
            with self._racing(view):
                view.commit = replay.measured(self.path, view.commit)
        except replay.UnreadableError as error:
            harm.refuse([Harm(error.path, "cannot be read", "Restore it from a backup.")])
        view = self._commit(view, view.parts, "UPGRADE PROTOCOL")
        if view.commit:
            self._table.write_checkpoint(view.commit)  # So that no reader needs the entries without checksums.
        return view

    def _verify(self) -> list[Harm]:
        view = care.verify(self._table)
        if view.harms:
            return view.harms
        with self._racing(view):
            return self._verify_rows(self._scan(view))

    def _copy_to(self, destination: UPath) -> None:
        table = self._table
        view = table.open()
        is_in_store = destination.path.endswith(f"/{table.name}")
        root = destination.parents[table.name.count("/")] if is_in_store else destination.parent
        copied = Table(destination, Home(root, notes=lambda: None))
        files.remove(destination)
        with self._racing(view):
            care.copy(table, view, copied)
        if is_in_store:
            files.remove(copied.in_store.folder)
            for mark in tidying.deletions(view) + ([view.mark] if view.mark else []):
                files.write(copied.in_store.folder / mark.name, b"", durable=True)

    def _commit(self, view: View, parts: tuple[Part, ...], operation: str) -> View:
        columns: dict[str, Any] = {name: _DELTA_TYPES[kind] for name, kind in self._schema.items()}
        return self._table.commit(view, parts, columns, operation)

    @contextmanager
    def _racing(self, view: View) -> Iterator[None]:
        """A purge commits before it deletes. So a file that fails us is a lost race if the table has moved on."""
        try:
            yield
        except (OSError, PolarsError, PanicException):
            if self._table.has_moved(view):
                raise LostRaceError from None
            raise

    @contextmanager
    def _drafting(self, view: View) -> Iterator[Callable[[pl.DataFrame], Part]]:
        """Gives the function that writes a part for the commit after `view`. A loser deletes what it wrote."""
        table = self._table
        written = []

        def write(rows: pl.DataFrame) -> Part:
            if table.has_moved(view):  # The rows may have been erased since they were read.
                raise LostRaceError
            with self._racing(view):
                written.append(table.parts.write(rows))
            return written[-1]

        try:
            yield write
        except LostRaceError:
            for part in written:
                listing.delete(self.path / part.name)
            raise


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
