"""What the checks and the card look at."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from caseline.core.base import cells, words
from caseline.core.settings.split import SETS
from caseline.curation.review import progress
from caseline.curation.review.progress import Progress
from caseline.curation.review.rounds import Rounds
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.ingest.rows import labels

PLACES = pl.Enum([*SETS, "holdout"])
"""In the order from tuning to judging."""
EXAMPLES = 20
"""How many examples a step's record, and so Dagster, keeps of each finding."""


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    passed: bool
    count: int
    message: str
    examples: list[dict[str, Any]] = field(default_factory=list)
    """Never of a holdout case."""
    facts: dict[str, Any] = field(default_factory=dict)
    left_out: int = 0
    """How many more examples there are, which were cut from the list."""
    hidden: int = 0
    """How many are never listed, because they would give a holdout case away."""

    def listing(self, examples: pl.DataFrame, most: int | None) -> "Finding":
        """The finding with the first of these rows as its examples."""
        listed = examples[:most]
        return replace(self, examples=listed.to_dicts(), left_out=examples.height - listed.height)

    def cut(self, most: int | None) -> "Finding":
        listed = self.examples[:most]
        return replace(self, examples=listed, left_out=self.left_out + len(self.examples) - len(listed))

    def omissions(self, key: str, *, where: str | None = None) -> str:
        """What the list lacks and where to get it, by default from the command. Nothing if it is whole."""
        where = where or f"`caseline check {key} --all`"
        notes = []
        if self.left_out:
            listed = len(self.examples)
            notes.append(f"This list is cut: it has {listed:,} of {listed + self.left_out:,}. {where} gives every one.")
        if self.hidden:
            notes.append(f"{words.count(self.hidden, 'is', 'are')} never listed, to guard a holdout.")
        return " ".join(notes)


class Moves(NamedTuple):
    """The cases that went from train to test, or back. A split that was built in format 1 has only their number."""

    number: int = 0
    ids: Sequence[str] = ()

    @classmethod
    def between(cls, before: pl.DataFrame, after: pl.DataFrame) -> "Moves":
        both = before.filter(pl.col("set") != "val").join(after.filter(pl.col("set") != "val"), on="id")
        moved = both.filter(pl.col("set") != pl.col("set_right"))
        return cls(moved.height, moved["id"].to_list())


@dataclass
class Subject:
    """One version of a dataset with its split, and what several checks derive from them."""

    snapshot: Snapshot
    sets: pl.DataFrame
    """The split's `id` and `set`."""
    moves: Moves
    most: int | None = EXAMPLES
    """How many examples each finding lists. None is all."""

    @cached_property
    def cases(self) -> pl.DataFrame:
        """The index with `expected`, and with `place` for the cases that are in a set or in the holdout."""
        placed = self.sets.select("id", place=pl.col("set").cast(pl.String).cast(PLACES))
        cases = self.snapshot.fetch(self.snapshot.index, ["expected"])
        cases = cases.join(placed, on="id", how="left", maintain_order="left")
        return cases.with_columns(place=pl.when("holdout").then(pl.lit("holdout", PLACES)).otherwise("place"))

    @cached_property
    def twins(self) -> pl.DataFrame:
        """The cases whose input another has too."""
        return self.cases.filter(pl.col("twin").is_not_null() & pl.col("twin").is_duplicated())

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {name: int((self.cases["place"] == name).sum()) for name in PLACES.categories}

    @cached_property
    def balance(self) -> pl.DataFrame | None:
        """Each label's `total` and its number in each set, commonest first. None if the answers are free text."""
        split = self.cases.filter(pl.col("place") != "holdout")
        are_labels = self.snapshot.settings.labels or labels.are_classes(split["expected"])
        if not (are_labels and split["expected"].count()):
            return None
        in_each_set = {name: (pl.col("place") == name).sum() for name in SETS}
        counts = split.group_by("expected").agg(total=pl.len(), **in_each_set)
        counts = counts.sort("total", "expected", descending=[True, False])
        names = [words.shorten(cells.plain(cell), 60) for cell in counts["expected"]]
        return counts.with_columns(label=pl.Series(names))

    @cached_property
    def queue(self) -> Progress:
        return progress.of(Rounds(self.snapshot))

    def inputs(self, ids: pl.Series) -> dict[str, str]:
        """The start of each of these cases' inputs, if it may be shown."""
        fetched = self.snapshot.fetch(self.cases.filter(OPEN, pl.col("id").is_in(ids.implode())), ["input"])
        return {id_: words.shorten(cells.plain(given), 600) for id_, given in fetched.select("id", "input").rows()}
