"""Every input that a dataset has or had, and the one search of them that sides, sets and checks all use."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base import cells, hashing
from caseline.core.base.errors import NotFoundError
from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape
from caseline.datasets.context import DatasetContext
from caseline.datasets.copies import Copies, among
from caseline.datasets.erased import Erased
from caseline.store import files
from caseline.store.history import History
from caseline.store.memory import MEMORY

if TYPE_CHECKING:
    from caseline.core.model.near import Matches

_COLUMNS = ("id", "twin", "holdout", "removed", "kin")
_SEARCH_LOGIC = 1
"""Raise it when the search finds something else in the same inputs."""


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
        similarity: float | None,
    ) -> None:
        self._dataset, self._history, self._shape = dataset, history, shape
        self._version = history.version if version is None else version
        self._batch, self._similarity = batch, similarity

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
    def matches(self) -> "Matches":
        """The near-duplicates. The last search of each dataset is kept in the scratch folder, without any text."""
        content = fingerprints.of_rows(self._distinct.select("twin", "is_present"))
        name = hashing.of_values(_SEARCH_LOGIC, self._similarity, self._shape, content)
        project = self._dataset.project
        path = UPath(project.scratch / "near" / f"{self._dataset.key}.parquet")
        if kept := _kept(path, name):
            return kept
        matches = MEMORY.recall("near-duplicates", name, self._search)
        with suppress(OSError, NotFoundError):  # The project is read-only, or an import is about to create it.
            project.require()
            files.write(path, files.frame_bytes(matches.as_frame(), [name, matches.complete]))
            MEMORY.forget("near-duplicates")
        return matches

    def _search(self) -> "Matches":
        from caseline.core.model import near  # numpy is slow to import, and most commands need none.

        cases = self._distinct.with_columns(input=self._read(self._distinct))
        return near.search(cases, self._shape, self._similarity or 1, sample=pl.col("is_present"))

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

    def _read(self, rows: pl.DataFrame) -> pl.Series:
        stored = self._history.fetch(rows.select("seq").drop_nulls(), ["input"])["input"]
        stored = under_keys(stored, self._shape, self._history)
        if self._batch is None:
            return stored
        given = self._batch["input"].gather(rows["place"].drop_nulls())
        return pl.concat([stored, given])

    def _variants(self, copies: Copies) -> Copies:
        return copies.joined(self._rows.filter(pl.col("twin") != pl.col("kin")).select("twin", other="kin"))


def _kept(path: UPath, name: str) -> "Matches | None":
    from caseline.core.model.near import Matches  # As above.

    with suppress(OSError, PolarsError, PanicException):
        content = path.read_bytes()
        kept_name, complete = files.facts_of(content)
        if kept_name == name:
            return Matches.from_frame(pl.read_parquet(content), complete=complete)
    return None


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
