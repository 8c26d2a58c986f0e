"""Every call to deltalake, which writes a table's log, its checkpoints and its compactions.

It is imported only when needed: to read a table whose newest entry has a seal, Caseline does without it.
"""

import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base.errors import StorageError
from caseline.core.base.failures import cause
from caseline.store import aliases, files
from caseline.store.delta import commits
from caseline.store.delta.commits import Commit, Part

if TYPE_CHECKING:
    from deltalake import DeltaTable, Field
    from deltalake.transaction import AddAction

Opened = TypeVar("Opened")
_NO_STATISTICS = {"delta.dataSkippingNumIndexedCols": "0"}
"""Statistics would put the cells' text into the log."""
_SMALL_FILE = 2_000_000
_ROW_GROUP = 8_192
_FACTS = ("caseline.commit", "caseline.rows", "caseline.tally", "caseline.table.high", "caseline.table.low")


class UnreadableError(StorageError):
    """deltalake cannot make sense of a table's log."""


@dataclass(frozen=True)
class Facts:
    """What each commit of Caseline also records as Delta transactions, since checkpoints keep those and no seal."""

    number: int
    rows: int
    tally: int | None
    table: str

    @staticmethod
    def of(commit: Commit) -> "Facts":
        return Facts(commit.number, commit.rows, commit.tally, commit.table)


class Handle:
    """A table as deltalake reads it at one commit. A commit on it is the next one, or fails: it is never retried."""

    def __init__(self, path: UPath, number: int) -> None:
        with _reading(path):
            self._table = _opened(path, number, with_parts=False)
            added = pl.DataFrame(self._table.get_add_actions(flatten=True)).select("path", "size_bytes")
            fields = msgspec.json.decode(self._table.schema().to_json())["fields"]
        self._path = path
        self.sizes: dict[str, int] = {unquote(name): size for name, size in added.iter_rows()}
        """The size of each file in use, by its name."""
        self.columns: dict[str, Any] = {field["name"]: field["type"] for field in fields}

    def outline(self) -> Commit:
        """The table with no seal. Of its parts only the names and sizes are known."""
        parts = tuple(Part(name, size, "", 0) for name, size in self.sizes.items())
        return Commit(str(self._table.metadata().id), self._table.version(), self.columns, parts, None)

    def facts(self) -> Facts | None:
        """Those of Caseline's last commit. Formats 1 and 2 recorded none."""
        values = []
        with _reading(self._path):
            for name in _FACTS:
                if (value := self._table.transaction_version(name)) is None:
                    return None
                values.append(value)
        number, rows, tally, high, low = values
        table = uuid.UUID(bytes=b"".join(half.to_bytes(8, signed=True) for half in (high, low)))
        return Facts(number, rows, tally, str(table))

    def hides_rows(self) -> bool:
        """Whether a deletion vector takes rows away that are still in the files."""
        if "deletionVectors" not in (self._table.protocol().reader_features or ()):
            return False
        with _reading(self._path):
            table = self._with_parts()
            return table.deletion_vectors().read_all().num_rows > 0

    def write(self, commit: Commit, *, changes_rows: bool) -> None:
        """Commit whatever takes the files in use to the commit's parts, which are on the disk already."""
        from deltalake.transaction import RemoveAction

        now = int(time.time() * 1000)
        kept = {part.name for part in commit.parts}
        removed = [
            RemoveAction(name, changes_rows, now, size, {}) for name, size in self.sizes.items() if name not in kept
        ]
        added = _added([part for part in commit.parts if part.name not in self.sizes], changes_rows)
        self._table.create_write_transaction([*removed, *added], "append", self._table.schema(), **_sealed(commit))

    def add_columns(self, commit: Commit) -> None:
        new = {name: kind for name, kind in commit.columns.items() if name not in self.columns}
        self._table.alter.add_columns(_fields(new), **_sealed(commit))

    def set_properties(self, commit: Commit) -> None:
        self._table.alter.set_table_properties(_NO_STATISTICS, **_sealed(commit))

    def compact(self) -> bool:
        """Merge small files, and return whether there were any. The commit has no seal.

        This one commit is retried by deltalake whatever it is told, unless another has removed one of the same files or
        has set the table's properties.
        """
        from deltalake import PostCommitHookProperties, WriterProperties

        table = self._with_parts()
        metrics = table.optimize.compact(
            target_size=_SMALL_FILE,
            writer_properties=WriterProperties(compression="SNAPPY", max_row_group_size=_ROW_GROUP),
            post_commithook_properties=PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False),
        )
        return bool(metrics["numFilesRemoved"])

    def checkpoint(self) -> None:
        self._table.create_checkpoint()

    def drop_old_log(self) -> None:
        """Delete the log's files that a checkpoint has replaced, and that are older than Delta keeps them: a month."""
        self._table.cleanup_metadata()

    def _with_parts(self) -> "DeltaTable":
        with _reading(self._path):
            return _opened(self._path, self._table.version(), with_parts=True)


def create(path: UPath, commit: Commit) -> None:
    """Make a table's first commit, or fail if it has one."""
    from deltalake import Schema
    from deltalake.transaction import create_table_with_add_actions

    def create_at(place: str, options: dict[str, str] | None) -> None:
        schema, added = Schema(_fields(commit.columns)), _added(commit.parts, changes_rows=True)
        create_table_with_add_actions(
            place, schema, added, configuration=_NO_STATISTICS, storage_options=options, **_sealed(commit)
        )

    if files.is_local(path):
        (path / "_delta_log").mkdir(parents=True, exist_ok=True)
    _at(path, create_at)


def fresh_start(commit: Commit) -> tuple[bytes, bytes]:
    """An entry and a checkpoint that rest on no other: those of a new table with the commit's parts."""
    with tempfile.TemporaryDirectory(prefix="caseline-") as folder:
        create(UPath(folder), commit)
        Handle(UPath(folder), 0).checkpoint()
        first = Path(folder, "_delta_log", f"{0:020}")
        return first.with_suffix(".json").read_bytes(), first.with_suffix(".checkpoint.parquet").read_bytes()


def is_refusal(error: Exception) -> bool:
    """Whether deltalake says that a commit was not made, because of another."""
    from deltalake.exceptions import CommitFailedError

    return isinstance(error, CommitFailedError)


def _opened(path: UPath, number: int, *, with_parts: bool) -> "DeltaTable":
    from deltalake import DeltaTable

    return _at(path, lambda place, options: DeltaTable(place, number, options), with_parts=with_parts)


def _at(path: UPath, call: Callable[[str, dict[str, str] | None], Opened], *, with_parts: bool = False) -> Opened:
    """Call deltalake with the location and the options by which it reaches a table."""
    options = files.engine_options(path)
    if options is not None:
        # Delta's ten tries would keep a user waiting for a minute at each request to a bucket that is down.
        return call(str(path), options | {"max_retries": "4"})
    if aliases.is_misread(Path(path.path)):
        return aliases.delta_table(Path(path.path), lambda alias: call(alias, None), with_parts=with_parts)
    return call(str(path), None)


@contextmanager
def _reading(path: UPath) -> Iterator[None]:
    """A damaged log fails as a DeltaError, as a bare Exception from Arrow, or as a panic, which is no Exception."""
    try:
        yield
    except (StorageError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            raise
        raise UnreadableError(f"The log of {path} cannot be read: {cause(error)}. Run `caseline verify`.") from error


def _sealed(commit: Commit) -> dict[str, Any]:
    """The options of a commit. With a retry, two writers could append rows that are numbered from the same reading."""
    from deltalake import CommitProperties, PostCommitHookProperties, Transaction

    table = uuid.UUID(commit.table).bytes
    halves = (int.from_bytes(half, signed=True) for half in (table[:8], table[8:]))
    values = (commit.number, commit.rows, commit.tally or 0, *halves)
    facts = [Transaction(name, value) for name, value in zip(_FACTS, values, strict=True)]
    return {
        "commit_properties": CommitProperties(commits.seal(commit), max_commit_retries=0, app_transactions=facts),
        "post_commithook_properties": PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False),
    }


def _added(parts: Sequence[Part], changes_rows: bool) -> "list[AddAction]":
    from deltalake.transaction import AddAction

    now = int(time.time() * 1000)
    return [AddAction(part.name, part.size, {}, now, changes_rows, f'{{"numRecords":{part.rows}}}') for part in parts]


def _fields(columns: dict[str, Any]) -> "list[Field]":
    from deltalake import Field

    described = ({"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in columns.items())
    return [Field.from_json(msgspec.json.encode(field).decode()) for field in described]
