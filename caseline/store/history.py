"""A dataset's change log: one row for each change to a case, and the state that commits with those rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import ClassVar, NamedTuple

import msgspec
import polars as pl

from caseline.core.base.errors import NotFoundError
from caseline.core.model import default_grader, fingerprints
from caseline.core.model.shape import Identity, Shape
from caseline.store import chain, new_twins
from caseline.store.files import Fingerprints
from caseline.store.harm import Harm
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder
from caseline.store.log import TIME, Log, Result, Schema, conform

CONTENT = ("input", "expected", "metadata", "failure_class", "grading")
"""The fields that sources and people both change."""
SOURCE_DIGEST = "said"
"""The column with the digest of what a case's source last gave. The case is edited if its own digest differs."""
CASE: Schema = {
    "id": pl.String,
    **dict.fromkeys(CONTENT, pl.String),
    "evidence": pl.String,
    "from_evidence": pl.Boolean,
    "trace_id": pl.String,
    "source": pl.String,
    "release": pl.String,
    "prompt": pl.String,
    "added": TIME,
    "holdout": pl.Boolean,
    "version": pl.Int64,
    "removed": pl.Boolean,
    "erased": pl.Boolean,
    # Derived from the content, so that sides and splits need not read it.
    "answered": pl.Boolean,
    "holds": pl.String,
    "twin": pl.String,
    "digest": pl.String,
    # The base of the next merge: which source has the case, whether it still lists it, and the digest of
    # what it last gave. `base` holds that content too, but only while the case differs from it.
    "owner": pl.String,
    "listed": pl.Boolean,
    SOURCE_DIGEST: pl.String,
    "base": pl.String,
    # Also of what the source last gave: the stem of its input, which a correction parts from the id, and its set.
    "stem": pl.String,
    "pin": pl.String,
}
CHANGE: Schema = {
    **CASE,
    "change": pl.String,
    "remains": pl.String,
    # What was found when the input came: the twin key that it is a variant of, and whose holdout it repeats.
    "kin": pl.String,
    "repeats": pl.String,
}
_ROW: Schema = {**CHANGE, "author": pl.String, "time": TIME, **dict.fromkeys(("note", "state", "hash"), pl.String)}

MAKES_VERSION = pl.col("change").is_in(["add", "edit", "remove"])
"""The other changes are `base`, which alters nothing that users see, `state`, and `erase`."""
ERASE = "erase"
"""The change that takes a case out of every version. It is its case's last row, with the version of its time."""
IN_HISTORY = MAKES_VERSION | (pl.col("change") == ERASE)
"""The changes that users are shown."""


class SourceState(msgspec.Struct, frozen=True):
    """What the last accepted load of a source was, for the next one to be compared with."""

    label: str | None
    location: str
    identity: Identity
    content: str
    """The hash of the rows that were last loaded."""
    superseded: tuple[str, ...]
    """The hashes of its earlier loads, so that an old file is not taken for a new one."""
    has_output: bool
    first_id: str | None
    pin: str | None = None
    """The set that its rows were pinned to when they were loaded, or empty text. Format 1 did not record it."""


class Era(msgspec.Struct, frozen=True):
    """The versions that share a shape. Those from `start` up to `settled` hold a mix of two shapes."""

    start: int
    settled: int
    shape: Shape


class State(msgspec.Struct, frozen=True):
    """What must agree with the cases, and so commits with them."""

    share: int = 0
    eras: tuple[Era, ...] = ()
    sources: dict[str, SourceState] = {}  # msgspec copies it
    inbox: int = 0
    """The last row of the trace inbox that has been taken in."""
    retired: dict[str, str] = {}
    """The pin of each source that was removed, or empty text. A restore can bring its cases back."""
    default_grader: str | None = None
    """The grader that the first answers chose. Formats 1 and 2 kept none."""

    @property
    def shape(self) -> Shape | None:
        return self.eras[-1].shape if self.eras else None

    def with_shape(self, shape: Shape, before: int, after: int) -> "State":
        """The state once a batch has taken the version from `before` to `after`, leaving this shape."""
        if shape == self.shape:
            return self
        era = Era(before + 1, after if before else 0, shape)
        return msgspec.structs.replace(self, eras=(*self.eras, era))


@dataclass(frozen=True)
class Batch:
    """Changes that land together or not at all."""

    changes: pl.DataFrame
    state: State

    @property
    def versions(self) -> int:
        return int(self.changes.select(MAKES_VERSION.sum()).item())


class History:
    """The change log at one moment."""

    def __init__(self, stored: pl.LazyFrame, new_twins: pl.DataFrame | None = None) -> None:
        """`new_twins` has the `new` twin key for each `old` one that format 1 spelled otherwise."""
        self._stored, self.new_twins = stored, new_twins
        self.rows = self.with_new_twins(stored)

    def with_new_twins(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if self.new_twins is None:
            return rows
        return rows.with_columns(pl.col("twin").replace(self.new_twins["old"], self.new_twins["new"]))

    def as_it_was(self, seq: int | None) -> "History":
        """The log when `seq` was its last row. None stands for the way that format 1 read it."""
        if seq is None:
            return History(self._stored)
        return History(self._stored.filter(pl.col("seq") <= seq), self.new_twins)

    def without_erasures(self) -> "History":
        """The log without its `erase` rows, so that the last row of a case is what it was before."""
        return History(self._stored.filter(pl.col("change") != ERASE), self.new_twins)

    @cached_property
    def erasures(self) -> pl.DataFrame:
        """The `id`, `version` and `remains` of each erased case."""
        return self._stored.filter(change=ERASE).select("id", "version", "remains").collect()

    @cached_property
    def _highest(self) -> dict[str, int]:
        return self.rows.select(pl.col("seq", "version").max().fill_null(0)).collect().row(0, named=True)

    @property
    def seq(self) -> int:
        return self._highest["seq"]

    @property
    def version(self) -> int:
        return self._highest["version"]

    @cached_property
    def created_at(self) -> str:
        """Tells this log from one that was lost and built again, in which the same version is other cases."""
        return str(self.rows.filter(seq=1).select("time").collect()["time"].first())

    def hash_of(self, version: int) -> str:
        """The SHA-256 of a version and, through the chain, of all before it. An erasure does not change it."""
        if version == 0:
            return chain.START
        made = self._stored.filter(MAKES_VERSION)
        stored = made.filter(version=version).select("hash").collect()["hash"]
        if stored.is_empty():
            raise NotFoundError(f"There is no version {version}. The newest is {self.version}.")
        if stored[0] is not None:
            return str(stored[0])
        earlier = made.filter(pl.col("version") <= version).select("seq", *chain.COLUMNS)  # Format 1 stored none.
        return str(chain.following(chain.START, _in_order(earlier.collect()))[-1])

    def has(self, version: int, pinned: str | None) -> bool:
        """Whether there is such a version, with the hash that was pinned. Format 1 pinned none."""
        return 0 <= version <= self.version and (pinned is None or pinned == self.hash_of(version))

    @cached_property
    def state(self) -> State:
        return self._state_before(self.seq + 1)

    @cached_property
    def default_grader(self) -> str | None:
        """The grader of answers where the settings name none. None while there is no answer."""
        if self.state.default_grader or not self.state.shape:
            return self.state.default_grader
        present = self.latest(["expected", "removed"]).filter(~pl.col("removed"))
        return default_grader.choose(present, self.state.shape)

    def state_at(self, version: int) -> State:
        if version == self.version:
            return self.state
        made = self.rows.filter(MAKES_VERSION, version=version).select("seq").collect()
        return self._state_before(made.item() if version else 0)

    def state_before_commit(self, time: datetime) -> State:
        """The state just before the batch whose rows have this time."""
        return self._state_before(self.rows.filter(time=time).select(pl.col("seq").min()).collect().item())

    def _state_before(self, seq: int) -> State:
        found = self._states.filter(pl.col("seq") < seq)
        return msgspec.json.decode(found["state"][-1], type=State) if found.height else State()

    @cached_property
    def _states(self) -> pl.DataFrame:
        return _in_order(self.rows.filter(pl.col("state").is_not_null()).select("seq", "state").collect())

    def latest(
        self,
        columns: Sequence[str] = tuple(CASE),
        *,
        version: int | None = None,
        ids: Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """The last row of each case up to a version, removed cases included, oldest first."""
        rows = self.rows.filter(pl.col("id").is_not_null() if ids is None else pl.col("id").is_in(ids))
        if version is not None:
            rows = rows.filter(pl.col("version") <= version)
        found = _in_order(rows.select(*dict.fromkeys(["seq", "id", *columns])).collect())
        last = found["id"].is_last_distinct()
        return found if last.all() else found.filter(last)

    def fetch(self, index: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """Add columns to a frame that has `seq`."""
        wanted = [name for name in columns if name not in index.columns]
        if not wanted:
            return index
        rows = self.rows.select("seq", *wanted)
        if index.height * 2 < self.seq:
            rows = rows.filter(pl.col("seq").is_in(index["seq"].implode()))
        else:
            every = _in_order(rows.collect())
            if every.height == self.seq:  # With no gap, a row's `seq` is its place.
                return index.hstack(every.drop("seq")[index["seq"] - 1])
        return index.lazy().join(rows, on="seq", how="left", maintain_order="left").collect()


class _Read(NamedTuple):
    rows: pl.LazyFrame
    new_twins: bytes | None
    history: History


class CaseLog(Log):
    """The Delta table that holds a dataset's history."""

    _last: ClassVar[_Read | None] = None
    """While a server has the same rows in memory, its requests share what has been worked out from them."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.cases, _ROW, folder)
        self._new_twins, self._inventory = folder.new_twins, Inventory(folder)

    def read(self) -> History:
        return self._history(self.scan())

    def _history(self, rows: pl.LazyFrame) -> History:
        renewed = self._inventory.find(self._new_twins)
        last = CaseLog._last
        if last is None or last.rows is not rows or last.new_twins != renewed:
            last = CaseLog._last = _Read(rows, renewed, History(rows, pl.read_parquet(renewed) if renewed else None))
        return last.history

    def version(self, known: Fingerprints) -> int:
        return self.recall(known, lambda: self.read().version)

    def commit(self, decide: Callable[[History], tuple[Batch, Result]], author: str, note: str | None) -> Result:
        """Append the batch that `decide` makes of the history. It may be called again if it loses a race."""

        def rows(present: pl.LazyFrame) -> tuple[pl.DataFrame, Result]:
            history = self._history(present)
            batch, result = decide(history)
            return _number(_with_default_grader(batch, history), history, author, note), result

        return self.change(rows)

    def _upgrade_rows(self, rows: pl.LazyFrame) -> None:
        new_twins.write(rows, self._new_twins)

    def _verify_rows(self, rows: pl.LazyFrame) -> list[Harm]:
        """Each version follows from the one before, and each case's content is what its digest says."""
        is_changed = fingerprints.digest().ne_missing(pl.col("digest")) & ~pl.col("erased").fill_null(False)
        made = rows.filter(MAKES_VERSION).select("seq", "hash", *chain.COLUMNS, is_changed=is_changed)
        versions = _in_order(made.collect(engine="streaming"))
        problems = {
            "skips or repeats a version at": pl.col("version") != pl.int_range(1, pl.len() + 1),
            "has a broken chain of hashes at": pl.col("hash") != chain.following(chain.START, versions),
            "has content that does not match its digest at": pl.col("is_changed"),
        }
        found = {problem: versions.filter(test)["version"] for problem, test in problems.items()}
        return [
            Harm(self.path, f"{problem} version {where[0]:,}", "Restore it from a backup.")
            for problem, where in found.items()
            if len(where)
        ]


def no_changes() -> pl.DataFrame:
    return pl.DataFrame(schema=CHANGE)


def as_changes(cases: pl.DataFrame, change: str | pl.Expr) -> pl.DataFrame:
    return conform(cases.with_columns(change=pl.lit(change) if isinstance(change, str) else change), CHANGE)


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows if rows["seq"].is_sorted() else rows.sort("seq")


def _with_default_grader(batch: Batch, history: History) -> Batch:
    """The first answers choose the default grader. Only those of another output column choose again."""
    shape, before = batch.state.shape, history.state.shape
    if not (batch.versions and shape):
        return batch
    kept = history.default_grader if before and before.output == shape.output else None
    chosen = kept or default_grader.choose(batch.changes.filter(pl.col("change").is_in(["add", "edit"])), shape)
    return Batch(batch.changes, msgspec.structs.replace(batch.state, default_grader=chosen))


def _number(batch: Batch, history: History, author: str, note: str | None) -> pl.DataFrame:
    now = pl.lit(datetime.now(UTC), TIME)
    rows = batch.changes.with_columns(
        pl.col("from_evidence", "removed", "listed").fill_null(False),
        pl.col("added").fill_null(now),
        version=pl.when(MAKES_VERSION)
        .then(MAKES_VERSION.cum_sum().cast(pl.Int64) + history.version)
        .otherwise(pl.col("version").fill_null(0)),
    )
    if batch.versions:
        places = rows.select(MAKES_VERSION.arg_true()).to_series()
        hashes = chain.following(history.hash_of(history.version), rows.select(chain.COLUMNS)[places])
        rows = rows.with_columns(
            pl.repeat(None, rows.height, dtype=pl.String, eager=True).scatter(places, hashes).alias("hash")
        )
    if batch.state != history.state:
        state = pl.DataFrame({"change": ["state"], "state": [msgspec.json.encode(batch.state).decode()]})
        rows = pl.concat([state, rows], how="diagonal")
    return rows.with_columns(author=pl.lit(author), time=now, note=pl.lit(note, pl.String))
