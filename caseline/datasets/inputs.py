"""Every input that a dataset has or had, and the one search of them that sides, sets and checks all use."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from caseline.core.base import cells
from caseline.core.model.matches import Matches
from caseline.core.model.shape import Shape
from caseline.datasets.context import DatasetContext
from caseline.datasets.copies import Copies, among
from caseline.datasets.erased import Erased
from caseline.datasets.near_search import NearSearch
from caseline.store.history import Fill, History, as_they_are

_COLUMNS = ("id", "twin", "holdout", "removed", "kin")


class Inputs:
    """The inputs in a change log up to a version, and in a batch that is about to follow it."""

    def __init__(
        self,
        dataset: DatasetContext,
        history: History,
        shape: Shape,
        *,
        version: int | None = None,
        batch: pl.DataFrame | None = None,
        fill: Fill = as_they_are,
        similarity: float | None,
    ) -> None:
        self._dataset, self._history, self._shape = dataset, history, shape
        self._version = history.version if version is None else version
        self._batch, self._fill, self._similarity = batch, fill, similarity

    @cached_property
    def logged(self) -> pl.DataFrame:
        """A row for each stored change to a case, in order, with its `seq`, `id`, `twin` and side."""
        rows = self._history.rows.filter(pl.col("id").is_not_null(), pl.col("version") <= self._version)
        return rows.select("seq", *_COLUMNS).collect().sort("seq")

    @cached_property
    def copies(self) -> Copies:
        """The copies among them, but for clusters that are too large to place."""
        if self._similarity is None:
            return self._variants(Copies.none())
        copies = Copies.of(self.matches).joined(Erased(self._history).links)
        return self._variants(copies.placeable(self._distinct.filter("is_present")["twin"]))

    @cached_property
    def matches(self) -> Matches:
        """The near-duplicates."""
        inputs = self._distinct.select("twin", is_sampled="is_present")
        search = NearSearch(self._dataset, inputs, self._read, self._shape, self._similarity or 1)
        return search.matches(is_newest=self._version == self._history.version)

    @cached_property
    def _rows(self) -> pl.DataFrame:
        """The batch's rows have no `seq`, and their `place` in it instead."""
        if self._batch is None:
            return self.logged
        return pl.concat([self.logged, self._batch.select(_COLUMNS).with_row_index("place")], how="diagonal")

    @cached_property
    def _distinct(self) -> pl.DataFrame:
        """The first row of each input that can still be read, and whether any case has that input now."""
        rows = self._rows.filter(~among("id", self._history.erasures["id"]))
        is_present = pl.col("id").is_last_distinct() & ~pl.col("removed").fill_null(False)
        rows = rows.with_columns(is_present=is_present).drop_nulls("twin")
        if rows["twin"].n_unique() == rows.height:
            return rows
        present = rows.filter("is_present")["twin"]
        return rows.filter(pl.col("twin").is_first_distinct()).with_columns(is_present=among("twin", present))

    def _read(self, places: pl.Series) -> Iterator[pl.Series]:
        rows = self._distinct.select("^seq|place$")[places]
        for piece in self._history.in_pieces(rows.select("seq").drop_nulls(), ["input"]):
            yield under_keys(piece["input"], self._shape, self._history)
        if self._batch is not None:
            for some in rows.select("place").drop_nulls().iter_slices(cells.SLICE):
                yield self._fill(self._batch[some["place"]])["input"]

    def _variants(self, copies: Copies) -> Copies:
        return copies.joined(self._rows.filter(pl.col("twin") != pl.col("kin")).select("twin", other="kin"))


def under_keys(inputs: pl.Series, shape: Shape, history: History) -> pl.Series:
    """Stored inputs, so that they can be read by `shape`. One from before a change of keys goes under its first."""
    keys = set(shape.inputs)
    if all(set(era.shape.inputs) == keys for era in history.state.eras):
        return inputs

    def rekeyed(given: str) -> str:
        if cells.split(given).keys() == keys:
            return given
        return cells.join(dict.fromkeys(keys, '""') | {shape.inputs[0]: given})

    return pl.Series(inputs.name, [given and rekeyed(given) for given in inputs], pl.String)
