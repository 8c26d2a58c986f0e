"""Draws a sample that stays the same as the dataset grows, from the change log alone.

Every case that ever qualified has a place in one queue. The cases of an earlier commit stand before those of a later
one, so that growth only adds to the queue's end. The sample is the first cases in it that still qualify.
"""

import polars as pl

from caseline.core.base import hashing
from caseline.core.base.errors import SettingsError
from caseline.core.model import readiness
from caseline.core.settings.slices import SliceSettings
from caseline.datasets import attributes, filters
from caseline.datasets.snapshot import USABLE, Snapshot
from caseline.store.history import MAKES_VERSION

_COLUMNS = ("seq", "id", "version", "change", "time", "removed", "holdout", "answered", "holds", "twin")


def draw(snapshot: Snapshot, settings: SliceSettings) -> pl.Series:
    """The ids of the sample. They are ready dev cases, and the same whoever asks."""
    qualified = filters.passing(snapshot, snapshot.index.filter(USABLE), settings)
    queue = _queue(_entrants(snapshot, settings), settings.seed)
    return queue.filter(queue.is_in(qualified["id"].implode())).head(settings.sample or 0)


def _entrants(snapshot: Snapshot, settings: SliceSettings) -> pl.DataFrame:
    """The `id` of each case that ever qualified, with the `commit` in which it first did and its `stratum` then."""
    log = snapshot.past.rows.filter(pl.col("id").is_not_null(), pl.col("version") <= snapshot.version)
    rows = log.select(_COLUMNS).collect().sort("seq").with_columns(commit=pl.col("time").rle_id())
    stratum = attributes.values(snapshot, rows, settings.stratify) if settings.stratify else pl.lit("")
    rows = rows.with_columns(stratum=stratum)

    # All that happened up to the start counts as one commit, of which only the outcome matters.
    is_early = pl.col("seq") <= _start(snapshot, rows, settings)
    early = rows.filter(is_early).unique("id", keep="last").with_columns(commit=pl.lit(0, rows["commit"].dtype))
    rows = pl.concat([early, rows.filter(~is_early)])

    guarded_since = pl.when("holdout").then("commit").min().over("twin")
    is_open = guarded_since.is_null() | (pl.col("commit") < guarded_since)
    is_ready = pl.col("twin").is_not_null() & (readiness.lacks(snapshot.policy).is_null() | (snapshot.mode == "single"))
    rows = rows.filter(is_ready, is_open, ~pl.col("removed"))
    return filters.passing(snapshot, rows, settings).unique("id", keep="first").select("id", "commit", "stratum")


def _start(snapshot: Snapshot, rows: pl.DataFrame, settings: SliceSettings) -> int:
    """The log's row at which the draw begins: that of `as_of`, but not before there was anything to stratify by."""
    if settings.as_of and settings.as_of > snapshot.history.version:
        raise SettingsError(
            f"A slice of `{snapshot.dataset.key}` has `as_of: {settings.as_of}`, and the newest version is "
            f"{snapshot.history.version}. Choose one that exists."
        )
    chosen = pl.col("seq").filter(MAKES_VERSION & (pl.col("version") <= (settings.as_of or 0))).max()
    first_commit = pl.col("commit").filter(pl.col("stratum").is_not_null() & ~pl.col("holdout")).min()
    earliest = pl.col("seq").filter(pl.col("commit") == first_commit).max()
    return int(rows.select(pl.max_horizontal(chosen, earliest, 0)).item())


def _queue(entrants: pl.DataFrame, seed: int) -> pl.Series:
    """Within a commit, each stratum has one turn, and then turns in proportion to its size (Sainte-Laguë)."""
    lots = [hashing.of_bytes(f"sample:{seed}:{case_id}".encode()) for case_id in entrants["id"]]
    entrants = entrants.with_columns(lot=pl.Series(lots, dtype=pl.String)).sort("lot")
    turn = pl.int_range(pl.len()).over("commit", "stratum")
    size = pl.len().over("commit", "stratum")
    return entrants.sort("commit", turn > 0, (turn + 0.5) / size, "lot")["id"]
