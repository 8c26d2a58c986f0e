"""A dataset's search for near-duplicates. The last one is kept, without any text, and grows with the dataset."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import polars as pl

from caseline.core.base import hashing
from caseline.core.model import fingerprints
from caseline.core.model.matches import Matches
from caseline.core.model.shape import Shape
from caseline.datasets.context import DatasetContext
from caseline.store import derived
from caseline.store.memory import MEMORY

# numpy is slow to import, and a search that is kept needs none.
if TYPE_CHECKING:
    from caseline.core.model.near.growing import Read, Searched

GROWS_FROM = 2000
"""Fewer inputs are searched as quickly from nothing."""
_LOGIC = 1
"""Raise it when the search finds something else in the same inputs."""


class _Facts(msgspec.Struct):
    basis: str
    inputs: str
    complete: bool = True


@dataclass
class NearSearch:
    """One search of some inputs."""

    dataset: DatasetContext
    inputs: pl.DataFrame
    """Each distinct `twin` in the order of the log, and whether it `is_sampled` for templates."""
    read: "Read"
    shape: Shape
    least: float

    def matches(self, *, is_newest: bool) -> Matches:
        """The search of an older version is kept apart, so that the next build still finds its own."""
        newest, older = self.dataset.derived / "near" / "newest", self.dataset.derived / "near" / "older"
        kept = self._kept(newest)
        for matches, inputs in filter(None, [kept, None if is_newest else self._kept(older)]):
            if inputs == self._inputs_hash:
                return matches
        name = self._basis, self._inputs_hash
        matches, searched = MEMORY.recall("near-duplicates", name, lambda: self._search(kept))
        if self.dataset.project.exists:  # An import may be about to create it.
            tables = [matches.nodes, matches.pairs, *([] if matches.families is None else [matches.families])]
            derived.write(newest if is_newest else older, tables, _Facts(*name, matches.complete))
            if is_newest and searched and self.inputs.height >= GROWS_FROM:
                derived.write(self._growth_path, searched.as_tables(), _Facts(*name))
            MEMORY.forget("near-duplicates")
        return matches

    @cached_property
    def _basis(self) -> str:
        return hashing.of_values(_LOGIC, self.least, self.shape)

    @cached_property
    def _inputs_hash(self) -> str:
        return fingerprints.of_rows(self.inputs)

    @property
    def _growth_path(self) -> Path:
        return self.dataset.derived / "near" / "sketches"

    def _kept(self, path: Path) -> tuple[Matches, str] | None:
        """An earlier search with the same settings, and the hash of its inputs."""
        kept = derived.read(path, _Facts)
        if kept is None or kept[1].basis != self._basis:
            return None
        (nodes, pairs, *families), facts = kept
        return Matches(nodes, pairs, facts.complete, *families), facts.inputs

    def _search(self, kept: tuple[Matches, str] | None) -> tuple[Matches, "Searched | None"]:
        from caseline.core.model import near
        from caseline.core.model.near import growing

        sketches = derived.read(self._growth_path, _Facts) if kept else None
        if kept and sketches and sketches[1] == _Facts(self._basis, kept[1]):
            searched = growing.Searched.from_tables(sketches[0])
            if grown := growing.grown(kept[0], searched, self.inputs, self.read, self.shape, self.least):
                return grown
        content = self.read(pl.int_range(self.inputs.height, eager=True))
        return near.search_distinct(self.inputs, content, self.shape, self.least)
