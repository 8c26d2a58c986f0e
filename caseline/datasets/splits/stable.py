"""The record that keeps each case in its set. It holds for as long as the seed does."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec
import polars as pl

from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.split import SETS
from caseline.datasets.splits import counts
from caseline.datasets.splits.assign import SET
from caseline.store.layout import DatasetFolder
from caseline.store.log import Log, Schema, last_seq

PLACES: Schema = {"id": pl.String, "set": SET, "pinned": pl.Boolean, "tested": pl.Boolean}
"""A case is `tested` from its first day in test until a person confirms that it may go into train."""
_ROW: Schema = {
    **dict.fromkeys(["seed", "id", "set", "request"], pl.String),
    "pinned": pl.Boolean,
    "tested": pl.Boolean,
    "twin": pl.String,  # Only in the rows of earlier formats, which have neither `tested` nor `request`.
}


class Request(msgspec.Struct, frozen=True):
    """The settings that say how the sets should look. When they change, cases move."""

    weights: tuple[int, ...]
    stratify: str | None
    group_by: tuple[str, ...]
    similarity: float | None
    is_waiting: bool = False
    """Meeting it takes moves from test into train, which no one has confirmed."""

    @classmethod
    def of(cls, settings: DatasetSettings) -> Self:
        split, weights = settings.split, counts.weights(settings) or counts.DEFAULT
        return cls(weights, split.stratify, tuple(sorted(split.group_by)), settings.similarity)

    @classmethod
    def described(cls, description: dict[str, Any], similarity: float | None) -> Self:
        """That of a split which an earlier release built."""
        weights = tuple(round(description["fractions"][name] * 20) for name in SETS)
        return cls(weights, description.get("stratify"), tuple(sorted(description.get("group_by", ()))), similarity)

    def groups_like(self, other: Self) -> bool:
        return (self.group_by, self.similarity) == (other.group_by, other.similarity)

    def asks_like(self, other: Self) -> bool:
        return self.groups_like(other) and (self.weights, self.stratify) == (other.weights, other.stratify)


@dataclass(frozen=True)
class Placements:
    """Where some cases are, and the request that put them there."""

    places: pl.DataFrame
    request: Request | None = None

    @classmethod
    def none(cls) -> Self:
        return cls(pl.DataFrame(schema=PLACES))

    @property
    def is_empty(self) -> bool:
        return self.places.is_empty() and self.request is None

    def followed_by(self, later: Self) -> Self:
        places = later.places
        if self.places.height:
            places = pl.concat([self.places, places]).unique("id", keep="last", maintain_order=True)
        return type(self)(places, later.request or self.request)

    def news_to(self, stored: Self) -> Self:
        """What a record lacks of these."""
        places = self.places
        if stored.places.height:
            places = places.join(stored.places, on=places.columns, how="anti", maintain_order="left")
        return type(self)(places, None if self.request == stored.request else self.request)


class Record:
    """A dataset's record at one moment."""

    def __init__(self, rows: pl.LazyFrame) -> None:
        self.rows = rows
        self.seq = last_seq(rows)

    @property
    def is_begun(self) -> bool:
        """Whether any split has been recorded in the present format."""
        return not self.rows.select("request").drop_nulls().head(1).collect().is_empty()

    def tested_before(self, seed: int) -> Placements:
        """The cases that are or were in test under the seed that was used last, if that is another."""
        last = self.rows.filter(seq=self.seq).select("seed").collect()["seed"].first()
        if last is None or last == str(seed):
            return Placements.none()
        return Placements(self.of_seed(int(str(last))).places.filter("tested"))

    def of_seed(self, seed: int) -> Placements:
        own = self.rows.filter(seed=str(seed)).select("seq", *PLACES, "request").collect().sort("seq")
        places = own.filter(pl.col("id").is_not_null(), pl.col("id").is_last_distinct()).select(
            "id",
            pl.col("set").cast(SET),
            pl.col("pinned").fill_null(False),
            pl.col("tested").fill_null(pl.col("set") == "test"),
        )
        requests = own["request"].drop_nulls()
        return Placements(places, msgspec.json.decode(requests[-1], type=Request) if len(requests) else None)


class Assignments(Log):
    """The Delta table of the record. A case's last row under a seed gives its set."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.assignments, _ROW, folder)

    def read(self) -> Record:
        return Record(self.scan())


def as_rows(news: Placements, seed: int) -> pl.DataFrame:
    rows = news.places
    if news.request:
        rows = pl.concat(
            [rows, pl.DataFrame({"request": [msgspec.json.encode(news.request).decode()]})], how="diagonal"
        )
    return rows.with_columns(seed=pl.lit(str(seed)))
