"""A dataset's change log: one row for each change to a case, and the state that commits with those rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import msgspec
import polars as pl

from caseline.core.base.errors import NotFoundError
from caseline.core.model import default_grader
from caseline.core.model.shape import Identity, Shape
from caseline.store import chain
from caseline.store.log import TIME, Schema, conform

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

MAKES_VERSION = pl.col("change").is_in(["add", "edit", "remove"])
"""The other changes are `base`, which alters nothing that users see, `state`, and `erase`."""
ERASE = "erase"
"""The change that takes a case out of every version. It is its case's last row, with the version of its time."""
IN_HISTORY = MAKES_VERSION | (pl.col("change") == ERASE)
"""The changes that users are shown."""
SHELVED = "shelved"
"""A column of rows that are not stored yet. Where it is set, a row lacks the bulk of its content until it is filled."""
Fill = Callable[[pl.DataFrame], pl.DataFrame]
PIECE_BYTES = 20_000_000
_FIRST_PIECE, _LARGEST_PIECE = 2048, 100_000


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


def as_they_are(rows: pl.DataFrame) -> pl.DataFrame:
    return rows


@dataclass(frozen=True)
class Batch:
    """Changes that land together or not at all."""

    changes: pl.DataFrame
    state: State
    fill: Fill = as_they_are
    """Gives some of the changes the content that a large load has left out of them."""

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
        return self.time_of(1)

    def time_of(self, seq: int) -> str:
        return str(self._stored.filter(seq=seq).select("time").collect()["time"].first())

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
        return str(chain.following(chain.START, in_order(earlier.collect()))[-1])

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
        earlier = self._states.filter(pl.col("seq") < seq)
        return msgspec.json.decode(earlier["state"][-1], type=State) if earlier.height else State()

    @cached_property
    def _states(self) -> pl.DataFrame:
        return in_order(self.rows.filter(pl.col("state").is_not_null()).select("seq", "state").collect())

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
        ordered = in_order(rows.select(*dict.fromkeys(["seq", "id", *columns])).collect())
        last = ordered["id"].is_last_distinct()
        return ordered if last.all() else ordered.filter(last)

    def fetch(self, index: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """Add columns to a frame that has `seq`."""
        wanted = [name for name in columns if name not in index.columns]
        if not wanted:
            return index
        rows = self.rows.select("seq", *wanted)
        if index.height * 2 < self.seq:
            rows = rows.filter(pl.col("seq").is_in(index["seq"].implode()))
        else:
            every = in_order(rows.collect())
            if every.height == self.seq:  # With no gap, a row's `seq` is its place.
                return index.hstack(every.drop("seq")[index["seq"] - 1])
        return index.lazy().join(rows, on="seq", how="left", maintain_order="left").collect()

    def in_pieces(self, index: pl.DataFrame, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Like `fetch`, in the order of the log, and some megabytes of content at a time."""
        index, wanted = in_order(index), [name for name in columns if name not in index.columns]
        start, height = 0, _FIRST_PIECE
        while start < index.height:
            piece = index[start : start + height]
            first, last = piece["seq"][0], piece["seq"][-1]
            rows = self.rows.select("seq", *wanted).filter(pl.col("seq").is_between(first, last))
            if last - first >= piece.height:
                rows = rows.filter(pl.col("seq").is_in(piece["seq"].implode()))
            piece = piece.hstack(in_order(rows.collect()).drop("seq"))
            yield piece
            start += height
            height = min(_LARGEST_PIECE, 1 + height * PIECE_BYTES // (1 + content_bytes(piece)))


def content_bytes(rows: pl.DataFrame) -> int:
    return sum(int(rows[name].str.len_bytes().cast(pl.Int64).sum()) for name in CONTENT if name in rows.columns)


def no_changes() -> pl.DataFrame:
    return pl.DataFrame(schema=CHANGE)


def as_changes(cases: pl.DataFrame, change: str | pl.Expr) -> pl.DataFrame:
    return conform(cases.with_columns(change=pl.lit(change) if isinstance(change, str) else change), CHANGE)


def in_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows if rows["seq"].is_sorted() else rows.sort("seq")
