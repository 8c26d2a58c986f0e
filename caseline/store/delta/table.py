"""Makes a table's next commit, and sees it onto the disk."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import polars as pl
from filelock import FileLock
from polars.exceptions import PanicException, PolarsError

from caseline.core.base.errors import StorageError
from caseline.core.base.failures import storage_errors
from caseline.store import damage, files
from caseline.store.delta import commits, engine, listing, log_files, parts
from caseline.store.delta.commits import Commit, Part
from caseline.store.delta.engine import Handle
from caseline.store.delta.reading import TableReader, View


class LostRaceError(Exception):
    """Another writer has committed since the table was read."""


class TableWriter(TableReader):
    """Creating an entry's file is the commit, and only one writer can create it."""

    _may_have_committed = False

    def has_moved(self, view: View) -> bool:
        return self.entry(view.number + 1 + view.is_torn).exists()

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
    def drafting(self, view: View) -> Iterator[Callable[[pl.DataFrame], list[Part]]]:
        """Gives the function that writes rows as parts for the commit after `view`.

        They are deleted if the block fails, unless that commit may be made of them.
        """
        written: list[Part] = []

        def write(rows: pl.DataFrame) -> list[Part]:
            start = len(written)
            for batch in parts.bounded(rows):
                if self.has_moved(view):  # The rows may have been erased since they were read.
                    raise LostRaceError
                with self.racing(view):
                    written.append(self.parts.write(batch))
            return written[start:]

        self._may_have_committed = False
        try:
            yield write
        except BaseException as error:
            if isinstance(error, LostRaceError) or not self._may_have_committed:
                with suppress(StorageError), storage_errors():
                    for part in written:
                        listing.delete(self.path / part.name)
            raise

    def create(self, view: View, schema: pl.Schema) -> View:
        """Make the first commit. It has no rows, so that parts without a log are always a sign of damage."""
        commit = Commit(str(uuid.uuid4()), 0, _columns(schema), (), sealed_from=0, nonce=uuid.uuid4().hex)
        self._make_way(view)
        return self._publish(view, commit, partial(engine.create, self.path))

    def with_columns(self, view: View, schema: pl.Schema) -> View:
        """Give the table the columns that it lacks, which read as null in its old rows."""
        if view.commit is None:
            return self.create(view, schema)
        if view.commit.columns.keys() >= set(schema):
            return view
        handle = self.handle(view)
        commit = self._following(view, view.parts, _columns(schema))
        is_added = handle.columns.keys() >= set(schema)  # By another program.
        return self._publish(
            view, commit, partial(handle.write, changes_rows=False) if is_added else handle.add_columns
        )

    def commit(self, view: View, in_use: Sequence[Part]) -> View:
        """Make the commit after `view`, or lose to whoever has. It is on the disk when this returns."""
        commit = self._following(view, in_use)
        write = partial(self.handle(view).write, changes_rows=commit.parts != view.parts)
        self._may_have_committed = True
        return self._publish(view, commit, write)

    def sealed(self, view: View) -> View:
        """The table with a seal on its newest entry."""
        return view if view.is_sealed else self.commit(view, view.parts)

    def fence(self, view: View) -> View:
        """Make a commit that fails all who read the table before it, even a compaction, which otherwise retries."""
        view = self.sealed(view)
        return self._publish(view, self._following(view, view.parts), self.handle(view).set_properties)

    def handle(self, view: View) -> Handle:
        """deltalake's reading of the same commit, for a writer."""
        self._make_way(view)
        if view.number in view.checkpoints:  # A power cut may have come right after it.
            log_files.drop_torn_checkpoints(self, view)
        try:
            return Handle(self.path, view.number)
        except engine.UnreadableError:
            if self.has_moved(view) or not self.entry(view.number).exists():
                raise LostRaceError from None
        log_files.drop_torn_checkpoints(self, view)
        try:
            return Handle(self.path, view.number)
        except engine.UnreadableError:
            damage.refuse(log_files.damages(self, view))
            raise

    def write_checkpoint(self, view: View) -> None:
        self.handle(view).checkpoint()
        if files.is_local(self.log):
            files.sync(Path(self.checkpoint(view.number).path))
        # Readers find the newest checkpoint without it, and fail if it names one that is lost.
        listing.delete(self.log / log_files.POINTER)

    def record_latest_commit(self, view: View) -> None:
        """Note the newest commit outside the table, so that its loss would be noticed."""
        if view.mark:
            self.in_store.advance(view.mark, view.in_store)
            view.in_store = [view.mark]
            self.remember(view)

    def sync(self, view: View) -> None:
        """Wait until what others have committed is on the disk. No witness and no commit may get there before it."""
        if not files.is_local(self.log) or view.commit is None:
            return
        witnessed = max((mark.number for mark in view.in_store if mark.table == view.commit.table), default=-1)
        paths = [self.entry(number) for number in view.entries if number > witnessed]
        if paths and not view.is_sealed:
            paths += [*(self.path / part.name for part in view.parts), self.path]
        for path in [*paths, self.log] if paths else []:
            with suppress(FileNotFoundError):  # It has been purged since.
                files.sync(Path(path.path))

    def drop_torn_entry(self, view: View) -> None:
        """The lock keeps a second writer from deleting the entry that the first has made in its place."""
        path = self.entry(view.number + 1)
        with FileLock(Path(self.in_store.folder.path) / ".lock"):
            data = files.read_if_there(path)
            if data is not None and not commits.actions(data):
                listing.delete(path)
        view.is_torn = False

    def remember(self, view: View) -> None:
        """Note in the checkout what it has seen."""
        if self.in_checkout and view.mark:
            with suppress(OSError):  # A project's folder may be read-only.
                self.in_checkout.advance(view.mark, view.in_checkout)
                view.in_checkout = [view.mark]
                self.parts.note(view.parts)

    def _make_way(self, view: View) -> None:
        if view.is_torn:
            self.drop_torn_entry(view)
        if not files.is_local(self.path):
            files.require_conditional_writes(self.entry(view.number + 1))

    def _following(self, view: View, in_use: Sequence[Part], columns: dict[str, str] | None = None) -> Commit:
        previous, number = view.commit, view.number + 1
        if previous is None:
            raise ValueError("The table must be created first.")
        return Commit(
            previous.table,
            number,
            previous.columns | (columns or {}),
            tuple(sorted(in_use, key=lambda part: part.first)),
            sealed_from=number if previous.sealed_from is None else previous.sealed_from,
            previous=(view.mark.number, view.mark.checksum) if view.mark else None,
            nonce=uuid.uuid4().hex,
        )

    def _publish(self, view: View, commit: Commit, write: Callable[[Commit], None]) -> View:
        """Have deltalake write the entry. The entry then tells who won, since a bucket's reply can be lost."""
        if view.mark and not self._still_has(view):
            raise LostRaceError  # The table was deleted, or its log written anew.
        self.sync(view)
        path, failure = self.entry(commit.number), None
        try:
            write(commit)
        except Exception as error:  # noqa: BLE001
            failure = error
        data = files.read_if_there(path)
        if data is None and failure and not engine.is_refusal(failure):
            files.require_hard_links(path)
            raise failure
        sealed = commits.read(data or b"")
        if failure and (sealed is None or sealed.nonce != commit.nonce):
            raise LostRaceError
        if files.is_local(path):
            new_folders = self.log.parents[: self.name.count("/") + 2] if commit.number == 0 else ()
            for written in (path, self.log, *new_folders):
                files.sync(Path(written.path))
        made = View(view.in_store, view.in_checkout, view.entries | {commit.number: len(data or b"")}, view.checkpoints)
        made.commit, made.checksum = commit, commits.checksum(data) if data else ""
        # The commit stands, so it must not be reported as failed. A witness may lag.
        with suppress(StorageError), storage_errors():
            self.record_latest_commit(made)
        return made

    def _still_has(self, view: View) -> bool:
        data = files.read_if_there(self.entry(view.number))
        return data is not None and (not view.is_sealed or commits.checksum(data) == view.checksum)


def _columns(schema: pl.Schema) -> dict[str, str]:
    return {name: commits.DELTA_TYPES[kind] for name, kind in schema.items()}
