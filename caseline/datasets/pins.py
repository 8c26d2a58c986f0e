"""The set that a case is pinned to, by its source or by its own row."""

import polars as pl

from caseline.datasets.copies import among
from caseline.datasets.snapshot import Snapshot
from caseline.store.history import History


def of_sources(snapshot: Snapshot) -> pl.Expr:
    """The pin of each case's source."""
    return pl.col("owner").replace_strict(snapshot.pins, default=None, return_dtype=pl.String)


def of_cases(snapshot: Snapshot, cases: pl.DataFrame) -> pl.Series:
    """Each case's set, or null. One that a restore has brought back has the pin that it had when it was dropped."""
    pins = cases.select("id", "pin", today=of_sources(snapshot))
    restored = cases.filter(pl.col("owner").is_not_null(), ~pl.col("listed"))["id"]
    earlier = _when_dropped(snapshot.past, restored) if len(restored) else {}
    then = pl.col("id").replace_strict(earlier, default=None, return_dtype=pl.String)
    return pins.select(pl.coalesce(pl.coalesce(then, "today").replace("", None), "pin")).to_series()


def _when_dropped(history: History, ids: pl.Series) -> dict[str, str | None]:
    """What each case's source was pinned to just before it stopped listing the case."""
    rows = history.rows.filter(among("id", ids)).select("seq", "id", "owner", "listed", "time").collect().sort("seq")
    drops = rows.filter(~pl.col("listed"), pl.col("listed").shift().over("id")).unique("id", keep="last")
    pins: dict[str, str | None] = {}
    for (time, owner), dropped in drops.group_by("time", "owner"):
        source = history.state_before_commit(time).sources.get(owner)
        pins |= dict.fromkeys(dropped["id"], source.pin if source else None)
    return pins
