"""The Delta table of a dataset's change log: reading it, committing a batch to it and verifying it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import polars as pl

from caseline.core.base import threads
from caseline.core.model import default_grader, fingerprints
from caseline.store import chain, new_twins
from caseline.store.damage import Damage
from caseline.store.files import Fingerprints
from caseline.store.history import CHANGE, MAKES_VERSION, Batch, History, in_order
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder
from caseline.store.log import TIME, Log, Result, Schema
from caseline.store.memory import MEMORY

_WRITTEN_AT_ONCE = 30_000
_ROW: Schema = {**CHANGE, "author": pl.String, "time": TIME, **dict.fromkeys(("note", "state", "hash"), pl.String)}


class CaseLog(Log):
    """The Delta table that holds a dataset's history."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.cases, _ROW, folder)
        self._new_twins, self._inventory = folder.new_twins, Inventory(folder)

    def read(self) -> History:
        return self._history(self.scan())

    def _history(self, rows: pl.LazyFrame) -> History:
        """While a server has the same rows in memory, its requests share what has been worked out from them."""
        renewed = self._inventory.find(self._new_twins)
        # The rows are kept with the result, so that no other frame can get their id.
        _, history = MEMORY.recall(
            "history", (id(rows), renewed), lambda: (rows, History(rows, pl.read_parquet(renewed) if renewed else None))
        )
        return history

    def version(self, known: Fingerprints) -> int:
        return self.recall(known, lambda: self.read().version)

    def commit(self, decide: Callable[[History], tuple[Batch, Result]], author: str, note: str | None) -> Result:
        """Append the batch that `decide` makes of the history. It may be called again if it loses a race."""

        def rows(present: pl.LazyFrame) -> tuple[Iterator[pl.DataFrame], Result]:
            history = self._history(present)
            batch, result = decide(history)
            pieces = _numbered(_with_default_grader(batch, history), history, author, note)
            return threads.ahead(pieces) if batch.changes.height > _WRITTEN_AT_ONCE else pieces, result

        return self.change(rows)

    def _upgrade_rows(self, rows: pl.LazyFrame) -> None:
        new_twins.write(rows, self._new_twins)

    def _verify_rows(self, rows: pl.LazyFrame) -> list[Damage]:
        """Each version follows from the one before, and each case's content is what its digest says."""
        is_changed = fingerprints.digest().ne_missing(pl.col("digest")) & ~pl.col("erased").fill_null(False)
        made = rows.filter(MAKES_VERSION).select("seq", "hash", *chain.COLUMNS, is_changed=is_changed)
        versions = in_order(made.collect(engine="streaming"))
        problems = {
            "skips or repeats a version at": pl.col("version") != pl.int_range(1, pl.len() + 1),
            "has a broken chain of hashes at": pl.col("hash") != chain.following(chain.START, versions),
            "has content that does not match its digest at": pl.col("is_changed"),
        }
        versions_with = {problem: versions.filter(test)["version"] for problem, test in problems.items()}
        return [
            Damage(self.path, f"{problem} version {where[0]:,}", "Restore it from a backup.")
            for problem, where in versions_with.items()
            if len(where)
        ]


def _with_default_grader(batch: Batch, history: History) -> Batch:
    """The first answers choose the default grader. Only those of another output column choose again."""
    shape, before = batch.state.shape, history.state.shape
    if not (batch.versions and shape):
        return batch
    kept = history.default_grader if before and before.output == shape.output else None
    given = batch.changes.select("expected", "change")
    chosen = kept or default_grader.choose(given.filter(pl.col("change").is_in(["add", "edit"])), shape)
    return replace(batch, state=msgspec.structs.replace(batch.state, default_grader=chosen))


def _numbered(batch: Batch, history: History, author: str, note: str | None) -> Iterator[pl.DataFrame]:
    """The rows of the log, a piece at a time."""
    now = pl.lit(datetime.now(UTC), TIME)
    version, state = history.version, batch.state if batch.state != history.state else None
    last_hash = history.hash_of(version) if batch.versions else chain.START
    pieces = batch.changes.iter_slices(_WRITTEN_AT_ONCE) if batch.changes.height else [batch.changes]
    for changes in map(batch.fill, pieces):
        rows = changes.with_columns(
            pl.col("from_evidence", "removed", "listed").fill_null(False),
            pl.col("added").fill_null(now),
            version=pl.when(MAKES_VERSION)
            .then(MAKES_VERSION.cum_sum().cast(pl.Int64) + version)
            .otherwise(pl.col("version").fill_null(0)),
        )
        if len(places := rows.select(MAKES_VERSION.arg_true()).to_series()):
            hashes = chain.following(last_hash, rows.select(chain.COLUMNS)[places])
            version, last_hash = version + len(places), hashes[-1]
            no_hashes = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
            rows = rows.with_columns(hash=no_hashes.scatter(places, hashes))
        if state:
            state_row = pl.DataFrame({"change": ["state"], "state": [msgspec.json.encode(state).decode()]})
            rows, state = pl.concat([state_row, rows], how="diagonal"), None
        yield rows.with_columns(author=pl.lit(author), time=now, note=pl.lit(note, pl.String))
