"""Makes a table's next commit."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base.errors import StorageError
from caseline.core.base.failures import storage_errors
from caseline.store import files
from caseline.store.delta import commits, listing
from caseline.store.delta.commits import Commit, Part
from caseline.store.delta.reading import TableReader, View


class LostRaceError(Exception):
    """Another writer has committed since the table was read."""


class TableWriter(TableReader):
    """Creating an entry's file is the commit, and only one writer can create it."""

    def has_moved(self, view: View) -> bool:
        return self.entry(view.number + 1).exists()

    @contextmanager
    def racing(self, view: View) -> Iterator[None]:
        """A purge commits before it deletes. So a file that fails us is a lost race if the table has moved on."""
        try:
            yield
        except (OSError, PolarsError, PanicException):
            if self.has_moved(view):
                raise LostRaceError from None
            raise

    @contextmanager
    def drafting(self, view: View) -> Iterator[Callable[[pl.DataFrame], Part]]:
        """Gives the function that writes a part for the commit after `view`. A loser deletes what it wrote."""
        written = []

        def write(rows: pl.DataFrame) -> Part:
            if self.has_moved(view):  # The rows may have been erased since they were read.
                raise LostRaceError
            with self.racing(view):
                written.append(self.parts.write(rows))
            return written[-1]

        try:
            yield write
        except LostRaceError:
            for part in written:
                listing.delete(self.path / part.name)
            raise

    def commit(self, view: View, parts: tuple[Part, ...], operation: str, schema: pl.Schema | None = None) -> View:
        """Make the commit after `view`, or lose to whoever has. It is on the disk when this returns.

        The table gains the columns of `schema` that it lacks, which read as null in its old rows.
        """
        previous = view.commit
        number = view.number + 1
        if previous and not self.entry(view.number).exists() and not self.checkpoint(view.number).exists():
            raise LostRaceError  # The table was deleted, or its log written anew.
        table = previous.table if previous else str(uuid.uuid4())
        sealed_from = number if previous is None or previous.sealed_from is None else previous.sealed_from
        columns = {name: commits.DELTA_TYPES[kind] for name, kind in (schema or {}).items()}
        commit = Commit(table, number, (previous.columns if previous else {}) | columns, parts, sealed_from)
        data = commits.entry(commit, previous, operation)
        if self._create(self.entry(number), data) != data:
            raise LostRaceError
        checksum = commits.checksum(data) or ""
        made = View(view.in_store, view.in_checkout, view.entries | {number: len(data)}, view.checkpoints)
        made.commit, made.checksum = commit, checksum
        # The commit stands, so it must not be reported as failed. A witness may lag.
        with suppress(StorageError), storage_errors():
            self.record_latest_commit(made)
        return made

    def record_latest_commit(self, view: View) -> None:
        """Note the newest commit outside the table, so that its loss would be noticed."""
        if view.mark:
            self.in_store.advance(view.mark, view.in_store)
            view.in_store = [view.mark]
            self.remember(view)

    def sync(self) -> None:
        """Another writer's commit may not be on the disk yet, and no witness may get there before it."""
        if files.is_local(self.log):
            files.sync(Path(self.log.path))

    def remember(self, view: View) -> None:
        """Note in the checkout what it has seen."""
        if self.in_checkout and view.mark:
            with suppress(OSError):  # A project's folder may be read-only.
                self.in_checkout.advance(view.mark, view.in_checkout)
                view.in_checkout = [view.mark]
                self.parts.note(view.parts)

    def write_checkpoint(self, commit: Commit) -> None:
        files.write(self.checkpoint(commit.number), commits.checkpoint(commit), durable=True)
        listing.delete(self.log / "_last_checkpoint")  # Format 1's. Readers find the newest without it.

    def _create(self, path: UPath, data: bytes) -> bytes:
        try:
            return files.create_once(path, data)
        except OSError as error:
            # S3 answers so to one of two writes that overlap. It has stored nothing of that one.
            if files.s3_code(error) == "ConditionalRequestConflict":
                raise LostRaceError from None
            raise
