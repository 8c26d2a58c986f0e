"""Splits the ready dev cases of one version. It stores nothing: `splits.record` does."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from caseline.base import words
from caseline.base.errors import ConflictError
from caseline.dataset.snapshot import USABLE, Snapshot, Tally
from caseline.settings.split import SETS, SplitSettings
from caseline.splits import counts, grouping, seeds
from caseline.splits.assign import SET, assign
from caseline.splits.stable import Assignments
from caseline.store import files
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
    drawn: pl.DataFrame | None = None
    """In a stable split, the `id`, `twin` and `set` of the cases that are not pinned."""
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
        options = self.settings.model_dump(mode="json", exclude_defaults=True, exclude={*SETS, "seed"})
        return {
            "mode": self.mode,
            "seed": self.seed,
            "fractions": dict(zip(SETS, self.fractions, strict=True)),
            **options,
            "select_on": self.select_on,
            "report_on": self.report_on,
        }


def split(snapshot: Snapshot) -> Split:
    """A case that was erased keeps its place in the versions that had it, and is only left out at the end."""
    made = _with_erased(snapshot)
    if not snapshot.erased:
        return made
    is_erased = pl.col("id").is_in(snapshot.erased.ids.implode())
    lost = made.sets.filter(is_erased)["set"].cast(pl.String).value_counts()
    return replace(made, sets=made.sets.filter(~is_erased), erased=dict(lost.rows()))


def _with_erased(snapshot: Snapshot) -> Split:
    settings, seed = snapshot.settings.split, seeds.choose(snapshot)
    weights = counts.weights(snapshot.settings)
    fractions = (1, 0, 0) if snapshot.mode == "single" else tuple(weight / 20 for weight in weights or (14, 3, 3))
    if snapshot.tag and snapshot.tag.sets:
        frozen = Inventory(snapshot.dataset.folder).read(snapshot.dataset.folder.tagged_sets / snapshot.tag.sets)
        return Split(pl.read_parquet(frozen), snapshot.mode, seed, settings, fractions, files.facts_of(frozen))
    cases = snapshot.original_index.filter(USABLE)
    _check_size(snapshot, cases.height)
    pinned = pl.col("owner").replace_strict(snapshot.pins, default=None, return_dtype=pl.String).cast(SET)
    if snapshot.mode == "single":
        return Split(cases.select("id", set=pinned.fill_null("train")), "single", seed, settings, fractions)
    targets = counts.for_sets(cases.height, weights)
    notices: list[str] = []
    stratum = grouping.column(snapshot, cases, settings.stratify, "stratify") if settings.stratify else pl.lit(0)
    group = grouping.groups(snapshot, cases, max(targets), notices)
    cases = cases.select("id", "twin", group=group, stratum=stratum, set=pinned, pinned=pinned.is_not_null())
    placed = assign(Assignments(snapshot, seed).fill(cases) if settings.stable else cases, targets, seed)
    if not cases["pinned"].any():
        notices += _shortfalls(placed, targets, settings)
    drawn = placed.filter(~pl.col("pinned")).select("id", "twin", "set") if settings.stable else None
    return Split(placed.select("id", "set"), "pairs", seed, settings, fractions, notices, drawn)


def _shortfalls(placed: pl.DataFrame, targets: list[int], settings: SplitSettings) -> Iterator[str]:
    sizes = [placed.filter(set=name).height for name in SETS]
    if sizes != targets:
        cause = f"{'groups' if settings.group_by else 'twins'} stay together"
        cause = f"in a stable split no case moves until the seed changes, and {cause}" if settings.stable else cause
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
