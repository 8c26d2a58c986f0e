"""Splits the ready dev cases of one version. It stores nothing: `splits.record` does."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import ConflictError
from caseline.core.settings.split import SETS, SplitSettings
from caseline.datasets import pins
from caseline.datasets.copies import among
from caseline.datasets.snapshot import USABLE, Snapshot, Tally
from caseline.datasets.splits import counts, former, origins, seeds
from caseline.datasets.splits.assign import SET
from caseline.datasets.splits.placing import Placed, Placing
from caseline.datasets.splits.stable import Assignments, Placements
from caseline.store import files
from caseline.store.former_sets import FormerSets
from caseline.store.inventory import Inventory


class TooFewCasesError(ConflictError):
    """There is nothing to split yet."""


@dataclass(frozen=True)
class Split:
    """The set of each case, and what made it so."""

    sets: pl.DataFrame
    """`id` and `set`, in the seed's order."""
    mode: str
    seed: int
    settings: SplitSettings
    fractions: tuple[float, ...]
    notices: list[str] = field(default_factory=list)
    news: Placements = field(default_factory=Placements.none)
    """What the record of a stable split lacks of it."""
    basis: int = 0
    """The last row of the record that it was made from."""
    withheld: int = 0
    """How many cases are left out of train, for being copies of val, test or holdout cases."""
    waiting: int = 0
    """How many test cases the settings would put into train, once a person confirms it."""
    erased: dict[str, int] = field(default_factory=dict)
    """How many cases each set has lost to erasure."""

    def ids(self, name: str) -> pl.Series:
        return self.sets.filter(set=name)["id"]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(self.ids(name)) for name in SETS}

    @property
    def select_on(self) -> str:
        if self.sizes["val"]:
            return "val"
        return "test" if self.mode == "single" and not self.sizes["train"] else "train"

    @property
    def report_on(self) -> str:
        return "test" if self.sizes["test"] else self.select_on

    @property
    def contract_samples(self) -> list[str]:
        return pl.concat([self.ids("train"), self.ids("val")]).head(3).to_list()

    def describe(self) -> dict[str, Any]:
        """The settings that made the split, and the sets to use."""
        options = {name: value for name, value in self.settings.described.items() if name not in (*SETS, "seed")}
        return {
            "mode": self.mode,
            "seed": self.seed,
            "fractions": dict(zip(SETS, self.fractions, strict=True)),
            **options,
            "select_on": self.select_on,
            "report_on": self.report_on,
        }


def split(snapshot: Snapshot, *, may_move: bool = False, confirmed: bool = False) -> Split:
    """A case that was erased keeps its place in the versions that had it, and is only left out at the end.

    New settings move cases in the newest version, or in any with `may_move`. `confirmed` allows moves into train.
    """
    made = _with_erased(
        snapshot, may_move=may_move or snapshot.version == snapshot.history.version, confirmed=confirmed
    )
    if not snapshot.erased:
        return made
    is_erased = pl.col("id").is_in(snapshot.erased.ids.implode())
    lost = made.sets.filter(is_erased)["set"].cast(pl.String).value_counts()
    return replace(made, sets=made.sets.filter(~is_erased), erased=dict(lost.rows()))


def _with_erased(snapshot: Snapshot, *, may_move: bool, confirmed: bool) -> Split:
    weights = counts.weights(snapshot.settings) or counts.DEFAULT
    fractions = (1, 0, 0) if snapshot.mode == "single" else tuple(weight / 20 for weight in weights)
    empty = Split(pl.DataFrame(), snapshot.mode, seeds.choose(snapshot), snapshot.settings.split, fractions)
    if snapshot.tag and snapshot.tag.sets:
        frozen = Inventory(snapshot.dataset.folder).read(snapshot.dataset.folder.tagged_sets / snapshot.tag.sets)
        return replace(empty, sets=pl.read_parquet(frozen), notices=files.facts_of(frozen))
    cases = snapshot.original_index.filter(USABLE)
    _check_size(snapshot, cases.height)
    if snapshot.mode == "single":
        return replace(empty, sets=cases.select("id", set=pins.of_cases(snapshot, cases).fill_null("train").cast(SET)))
    before = former.find(snapshot)
    if snapshot.tag or (before and snapshot.version < before.version <= snapshot.history.version):
        notices: list[str] = []
        placed = former.cut(snapshot, empty.seed, before, notices).filter(among("id", cases["id"]))
        notices += _shortfalls(
            placed, counts.for_sets(placed.height, counts.weights(snapshot.settings)), empty.settings
        )
        return replace(empty, sets=placed.select("id", "set"), notices=notices)
    return _placed(snapshot, cases, empty, before, may_move=may_move, confirmed=confirmed)


def _placed(
    snapshot: Snapshot, cases: pl.DataFrame, empty: Split, before: FormerSets | None, *, may_move: bool, confirmed: bool
) -> Split:
    record = Assignments(snapshot.dataset.folder).read()
    is_stable = empty.settings.stable
    stored = earlier = record.of_seed(empty.seed) if is_stable else Placements.none()
    if is_stable and before and before.version and not record.is_begun:
        earlier = stored.followed_by(former.placements(snapshot, empty.seed, before))
    if is_stable and empty.settings.artifact and empty.settings.seed is None:
        # Work on the prompt derives a new seed, though no one has asked for a new test set.
        earlier = earlier.followed_by(record.tested_before(empty.seed))
    carried = origins.carried(snapshot, cases, lambda origin: split(origin).sets)
    notices: list[str] = []
    placing = Placing(snapshot, cases, empty.seed, earlier, carried, notices)
    placed = placing.place(may_move=may_move, confirmed=confirmed)
    if carried.is_empty() and not placed.waiting:
        notices += _shortfalls(placed.cases, placing.targets, empty.settings)
    notices += _leaks_prevented(placed, snapshot.dataset.key)
    latest = placed.placements if earlier is stored else earlier.followed_by(placed.placements)
    return replace(
        empty,
        sets=placed.cases.filter(~pl.col("copy")).select("id", "set"),
        notices=notices,
        news=latest.news_to(stored) if is_stable else empty.news,
        basis=record.seq,
        withheld=int(placed.cases["copy"].sum()),
        waiting=placed.waiting,
    )


def withheld_sentence(number: int) -> str:
    cases = words.count(number, "case is withheld from train as a copy", "cases are withheld from train as copies")
    return f"{cases} of what is or was in val, test or a holdout."


def _leaks_prevented(placed: Placed, key: str) -> Iterator[str]:
    if withheld := int(placed.cases["copy"].sum()):
        yield withheld_sentence(withheld)
    if placed.waiting:
        yield (
            f"The settings would put {words.count(placed.waiting, 'test case')} into train, and nothing leaves test "
            f"for train unasked. To allow it, run `caseline run {key} --confirm-moves`."
        )


def _shortfalls(placed: pl.DataFrame, targets: list[int], settings: SplitSettings) -> Iterator[str]:
    if placed["pinned"].any():
        return
    sizes = [placed.filter(set=name).height for name in SETS]
    if sizes != targets:
        cause = f"{'groups' if settings.group_by else 'copies'} stay together"
        cause = f"each case keeps its set, and {cause}" if settings.stable else cause
        yield f"The sets hold {_slashed(sizes)} cases instead of {_slashed(targets)}, because {cause}."
    if settings.stratify:
        spread = placed.group_by("stratum").agg(pl.col("set").n_unique())
        thin = spread.filter(pl.col("set") < sum(map(bool, sizes))).height
        if thin:
            values = words.count(thin, "value")
            yield f"{values} of `{settings.stratify}` out of {spread.height:,} could not be put into every set."


def check_limit(snapshot: Snapshot, cases: int) -> None:
    most = snapshot.dataset.project.settings.limits.run_cases
    if cases > most:
        raise ConflictError(
            f"`{snapshot.dataset.key}` has {cases:,} ready cases, and a split or run takes at most {most:,}. "
            "Raise `limits.run_cases` in caseline.yaml."
        )


def _check_size(snapshot: Snapshot, cases: int) -> None:
    check_limit(snapshot, cases)
    sources = snapshot.state.sources.values()
    has_answers = not sources or any(source.has_output for source in sources) or snapshot.settings.trace_sources
    # With no answers to learn from, as in a file of assertions, one case is an eval already.
    if cases < (2 if has_answers and snapshot.mode == "pairs" else 1):
        held = int(snapshot.index["holdout"].sum())
        raise TooFewCasesError(
            f"A split needs at least 2 ready cases in dev. {Tally.of(snapshot.index.filter(~pl.col('holdout')))}"
            + (f" {words.count(held, 'is', 'are')} in the holdout." if held else "")
        )


def _slashed(sizes: list[int]) -> str:
    return "/".join(f"{size:,}" for size in sizes)
