"""An append-only Delta table whose writers take turns."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import polars as pl
import tenacity
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from upath import UPath

from caseline.base.errors import ConflictError
from caseline.store import aliases, files
from caseline.store.layout import Prepare

Result = TypeVar("Result")
Schema = Mapping[str, pl.DataType | type[pl.DataType]]
TIME = pl.Datetime("us", "UTC")

# Delta's own retry would let two writers both append rows that were numbered from the same reading.
_NO_RETRY = CommitProperties(max_commit_retries=0)
# Checkpoints follow each compaction instead, since one that a commit writes cannot go through an alias.
_NO_CHECKPOINT = PostCommitHookProperties(create_checkpoint=False)
_COMMIT: dict[str, Any] = {"commit_properties": _NO_RETRY, "post_commithook_properties": _NO_CHECKPOINT}
_WRITER = WriterProperties(compression="SNAPPY", max_row_group_size=32_768)
_MOST_FILES = 64
_SMALL_FILE = 8_000_000


class Log:
    """Each row gets the next `seq`, so the rows have one order that compaction cannot change."""

    def __init__(self, path: UPath, schema: Schema, prepare: Prepare) -> None:
        self.path = path
        self._prepare = prepare
        self._schema = pl.Schema({"seq": pl.Int64, **schema})

    def scan(self) -> pl.LazyFrame:
        """The rows as they are now. Later commits do not change the frame."""
        return self._scan(self._open())

    def token(self) -> str | None:
        """Cheap to get, and changes with each commit."""
        folder = self.path / "_delta_log"
        try:
            newest = max(name for name in folder.fs.ls(folder.path, detail=False) if name.endswith(".json"))
        except (FileNotFoundError, ValueError):
            return None
        name = newest.rsplit("/", 1)[-1]
        return f"{name}:{files.probe(folder / name).token}"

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
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(CommitFailedError),
            wait=tenacity.wait_random_exponential(0.02, max=2),
            stop=tenacity.stop_after_delay(300),
        )
        try:
            result: Result = attempts(self._change, decide)
        except tenacity.RetryError:
            raise ConflictError("Other writers kept winning, so nothing was changed. Try again.") from None
        return result

    def tidy(self, retention_hours: int = 1) -> None:
        """Compact, checkpoint, and delete the files that no reader can still be using."""
        if table := self._open():
            self._compact(table)
            table.vacuum(
                retention_hours,
                dry_run=False,
                enforce_retention_duration=False,
                full=True,
                post_commithook_properties=_NO_CHECKPOINT,
            )
            table.cleanup_metadata()

    def _change(self, decide: Callable[[pl.LazyFrame], tuple[pl.DataFrame | None, Result]]) -> Result:
        table = self._open()
        present = self._scan(table)
        rows, result = decide(present)
        if rows is None or rows.is_empty():
            return result
        if self._prepare():
            return self._change(decide)
        table = table or self._create()
        first = last_seq(present) + 1
        rows = conform(rows.with_columns(seq=pl.int_range(first, first + pl.len())), self._schema)
        # A table of an earlier format gains the new columns, which read as null in its old rows.
        is_older = not set(self._schema) <= {column.name for column in table.schema().fields}
        write_deltalake(
            table, rows, mode="append", schema_mode="merge" if is_older else None, writer_properties=_WRITER, **_COMMIT
        )
        if table.version() % _MOST_FILES == 0:
            with suppress(DeltaError, OSError):  # The rows are committed, whatever becomes of the tidying.
                self._compact(table)
        return result

    def _compact(self, table: DeltaTable) -> None:
        with suppress(CommitFailedError):
            table.optimize.compact(target_size=_SMALL_FILE, writer_properties=_WRITER, **_COMMIT)
        self._table(DeltaTable, log_only=True).create_checkpoint()

    def _open(self) -> DeltaTable | None:
        if files.is_local(self.path) and not (self.path / "_delta_log").exists():
            return None
        try:
            return self._table(DeltaTable)
        except TableNotFoundError:
            return None

    def _create(self) -> DeltaTable:
        """Create the table empty, since creating it by appending escapes the check for other writers."""
        create = partial(
            DeltaTable.create,
            schema=self._schema,
            configuration={"delta.dataSkippingStatsColumns": "seq"},  # No content in Delta's own log.
            commit_properties=_NO_RETRY,
        )
        if files.is_local(self.path):
            (self.path / "_delta_log").mkdir(parents=True, exist_ok=True)  # An alias must have something to point at.
        try:
            table = self._table(create)
        except DeltaError:
            if self._open() is None:
                raise
            raise CommitFailedError("Another writer created the table.") from None
        if table.version() > 0:
            raise CommitFailedError("Another writer has appended already.")
        return table

    def _table(self, open_table: Callable[..., DeltaTable], *, log_only: bool = False) -> DeltaTable:
        options = files.engine_options(self.path)
        if options is not None:
            # Delta's ten tries would keep a user waiting for a minute at each request to a bucket that is down.
            return open_table(str(self.path), storage_options=options | {"max_retries": "4"})
        folder = Path(self.path.path)
        if aliases.is_misread(folder):
            return aliases.delta_table(folder, open_table, log_only=log_only)
        return open_table(str(self.path))

    def _scan(self, table: DeltaTable | None) -> pl.LazyFrame:
        names = [unquote(uri.rsplit("/", 1)[-1]) for uri in table.file_uris()] if table else []
        if not names:
            return pl.LazyFrame(schema=self._schema)
        return pl.scan_parquet(
            [str(self.path / name) for name in names],
            schema=self._schema,
            glob=False,
            missing_columns="insert",
            storage_options=files.engine_options(self.path),
            credential_provider=None if self.path.protocol == "s3" else "auto",
        )


def last_seq(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.col("seq").max()).collect().item() or 0)


def conform(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Exactly the schema's columns, with nulls for those that are absent."""
    return rows.with_columns(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()
    ).select(list(schema))
