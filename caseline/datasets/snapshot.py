"""The cases of one version."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import polars as pl

from caseline.core.base import words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.core.model import default_grader, readiness
from caseline.core.model.shape import Shape
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.grading import Policy
from caseline.core.settings.slices import SliceSettings
from caseline.datasets import holdouts, likeness, tags, visibility
from caseline.datasets.context import DatasetContext
from caseline.datasets.erased import Erased
from caseline.datasets.inputs import Inputs
from caseline.datasets.source_names import stable_names
from caseline.store.history import History, State
from caseline.store.memory import MEMORY, Value

if TYPE_CHECKING:
    from caseline.core.model.near import Matches

_OF_THE_SOURCE = ("owner", "listed", "pin", "trace_id")
_INDEX = ("removed", "holdout", "answered", "holds", "twin", "digest", "version", "added", *_OF_THE_SOURCE)
USABLE = pl.col("ready") & visibility.OPEN
"""The cases that a split takes."""


@dataclass(frozen=True)
class Tally:
    """How many of some cases are ready, and why the others are not."""

    ready: int
    pending: int
    no_input: int
    withheld: int
    lacking: str = readiness.ANSWER
    """What the pending cases lack."""

    @classmethod
    def of(cls, index: pl.DataFrame) -> "Tally":
        empty, withheld = pl.col("twin").is_null(), pl.col("withheld")
        pending = index.filter(~pl.col("ready"), pl.col("lacks").is_not_null(), ~empty, ~withheld)["lacks"]
        ready, no_input, twins = index.select((pl.col("ready") & ~withheld).sum(), empty.sum(), withheld.sum()).row(0)
        return cls(ready, len(pending), no_input, twins, " or no ".join(pending.unique().sort()))

    @property
    def counts(self) -> dict[str, int]:
        return {"ready": self.ready, "pending": self.pending, "no_input": self.no_input, "withheld": self.withheld}

    @property
    def left_out(self) -> list[str]:
        """A sentence for each reason."""
        reasons = (
            (self.pending, f"has no {self.lacking} and is", f"have no {self.lacking} and are"),
            (self.no_input, "has no input content and is", "have no input content and are"),
            (self.withheld, "repeats a holdout case and is", "repeat holdout cases and are"),
        )
        return [f"{words.count(n, one, many)} left out." for n, one, many in reasons if n]

    def __str__(self) -> str:
        return " ".join([f"{words.count(self.ready, 'case is', 'cases are')} ready.", *self.left_out])


class Snapshot:
    """One version of a dataset. It reads the log as it was when the snapshot was made."""

    def __init__(
        self,
        dataset: DatasetContext,
        version: int | str | None = None,
        history: History | None = None,
        policy: Policy | None = None,
        *,
        counts_holdout_runs: bool = False,
    ) -> None:
        """`version` is a number or a tag, and by default the newest. `policy` is one that a run has pinned."""
        self.dataset = dataset
        self.counts_holdout_runs = counts_holdout_runs
        """Whether the cases' records draw on holdout runs, of which an API key may know only the totals."""
        self.history = history or dataset.log.read()
        self.tag = tags.find(dataset, version) if isinstance(version, str) else None
        self._pinned_policy = policy or (self.tag.policy if self.tag else None)
        if self.tag:
            tags.check_pin(dataset, self.tag, self.history)
            version = self.tag.version
        newest = self.history.version
        version = newest if version == "newest" else version
        if version is not None and not (re.fullmatch("[0-9]{1,18}", str(version)) and int(version) <= newest):
            names = [tag.name for tag in tags.named(dataset)]
            choices = f"from 0 to {newest}" + (f", or a tag: {words.listing(names)}" if names else "")
            raise NotFoundError(f"`{dataset.key}` has no version `{version}`. Choose one {choices}.")
        self.version = newest if version is None else int(version)
        self.past = self.history.as_it_was(self.tag.seq) if self.tag else self.history
        """The history that the version is read from. A tag sees nothing that was written after it."""

    @cached_property
    def settings(self) -> DatasetSettings:
        """The dataset's settings, with the split's and the slices as a tag pinned them."""
        if self.tag is None:
            return self.dataset.settings
        pinned = {"split": self.tag.split_settings, "near_duplicates": self.tag.similarity or False}
        slices = {name: SliceSettings(**definition) for name, definition in self.tag.slices.items()}
        return self.dataset.settings.model_copy(update=pinned | {"purpose": None, "slices": slices})

    @cached_property
    def policy(self) -> Policy:
        """How the cases are graded: as a tag or a run pinned it, or by the settings and the default grader."""
        if self._pinned_policy:
            return self._pinned_policy
        policy = self.dataset.settings.policy
        return replace(policy, default=self.history.default_grader or policy.default)

    @property
    def labels(self) -> tuple[str, ...]:
        """The declared labels, or those that the dev cases show. Empty unless this is a classification set."""
        return self.shared(("labels", self.history.seq, self.policy, self.policy.labels), self._read_labels)

    def _read_labels(self) -> tuple[str, ...]:
        answered = self.fetch(self.index.filter("answered", ~pl.col("holdout")).select("seq"), ["expected"])
        return tuple(default_grader.labels_of(default_grader.answers_of(answered, self.shape), self.shape, self.policy))

    def shared(self, name: Hashable, work_out: Callable[[], Value]) -> Value:
        """Work something out once for the steps of a run, or the requests to a server, that read this version."""
        notes: dict[Hashable, Value] = MEMORY.notes("version", self._moment)
        if name not in notes:
            notes[name] = work_out()
        return notes[name]

    @cached_property
    def state(self) -> State:
        return self.past.state_at(self.version)

    @property
    def shape(self) -> Shape:
        for era in self.state.eras:
            if era.start <= self.version < era.settled:
                raise ConflictError(
                    f"Version {self.version} is in the middle of a change of keys. "
                    f"Choose version {era.start - 1} or {era.settled}."
                )
        return self.state.shape or Shape()

    @cached_property
    def erased(self) -> Erased:
        """A tag too loses the cases that are erased after it."""
        return Erased(self.history)

    @cached_property
    def _moment(self) -> tuple[object, ...]:
        return (
            str(self.dataset.folder.path),
            self.history.created_at,
            self.past.seq,
            self.version,
            self.past.new_twins is None,
        )

    @cached_property
    def _present(self) -> pl.DataFrame:
        """The version's cases, with those that were erased since it was made."""
        cases = self.shared("present", self._read_present)
        if not self.erased:
            return cases
        erased_earlier = self.history.erasures.filter(pl.col("version") < self.version)["id"]
        return cases.filter(~pl.col("id").is_in(erased_earlier.implode()))

    def _read_present(self) -> pl.DataFrame:
        past = self.past.without_erasures() if self.erased else self.past
        return past.latest(_INDEX, version=self.version).filter(~pl.col("removed")).rechunk()

    @cached_property
    def mode(self) -> Literal["pairs", "single"]:
        if self.tag and self.tag.mode:
            return self.tag.mode
        sources = self.state.sources.values()
        traced = self.dataset.settings.trace_sources or self._present["trace_id"].count()
        if traced or self.policy.grade or not sources or any(source.has_output for source in sources):
            return "pairs"
        return "pairs" if self._present.select(readiness.lacks(self.policy).is_null().any()).item() else "single"

    @cached_property
    def index(self) -> pl.DataFrame:
        """One narrow row for each case, with `ready`, what it `lacks` to be graded, and `withheld`."""
        return self.original_index.filter(~self._is_erased) if self.erased else self.original_index

    @property
    def erased_index(self) -> pl.DataFrame:
        """The same for the cases that the version has lost to erasure."""
        return self.original_index.filter(self._is_erased)

    @property
    def _is_erased(self) -> pl.Expr:
        return pl.col("id").is_in(self.erased.ids.implode())

    @cached_property
    def original_index(self) -> pl.DataFrame:
        """The index as if nothing had been erased. Splits go by it, so that no other case changes its set."""
        return self.shared(self.index_name, self._with_readiness)

    @cached_property
    def index_name(self) -> Hashable:
        """Equal for two snapshots of one version if they have the same index."""
        return "index", self.history.seq, self.policy, self.mode, holdouts.stamp(self.other_holdouts)

    def _with_readiness(self) -> pl.DataFrame:
        has_input = pl.col("twin").is_not_null()
        lacks = readiness.lacks(self.policy)
        ready = lacks.is_null() & has_input
        if self.mode == "single":
            firsts = [source.first_id for source in self.state.sources.values()]
            usable = self._present.filter(has_input, ~pl.col("holdout"))["id"]
            ready = pl.col("id").is_in([next((id_ for id_ in firsts if id_ in usable), usable.first())])
        withheld = visibility.withheld(self.dataset, self.past, self.version, self.other_holdouts)
        return self._present.with_columns(withheld, ready=ready, lacks=lacks)

    @cached_property
    def other_holdouts(self) -> pl.DataFrame:
        """The holdout inputs of the other datasets. A tag does not change with what they hold out after it."""
        held = holdouts.of_others(self.dataset)
        if self.tag is None:
            return held
        return held.filter(pl.col("time") <= self.tag.time) if self.tag.is_bound else held.clear()

    def visible(self, actor: Actor) -> pl.DataFrame:
        """The index of the cases that the actor may know of."""
        return visibility.visible(self.index, actor, self.dataset, self.past)

    @property
    def pins(self) -> dict[str, str]:
        """The set of each source that has one, by the source's stable name.

        Today's settings count only for a source that still reads the same place. Rows that were loaded from
        elsewhere, as when a load is refused or the source is gone, keep the pin that they came with.
        """
        if self.tag:
            return self.tag.pins
        tables = self.dataset.settings.tables
        today = dict(zip(stable_names(tables, self.history.state), tables, strict=True))
        owners = self._present["owner"]
        pins: dict[str, str | None] = {name: pin for name, pin in self.state.retired.items() if name in owners}
        for name, loaded in self.state.sources.items():
            source = today.get(name)
            is_current = source and (source.place == loaded.location or loaded.pin is None)
            pins[name] = source.split if source and is_current else loaded.pin
        return {name: pin for name, pin in pins.items() if pin}

    def fetch(self, index: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        return self.history.fetch(index, columns)

    @cached_property
    def inputs(self) -> Inputs:
        """The inputs of this version and of those before it."""
        similarity = self.settings.similarity
        inputs = Inputs(self.dataset, self.history, self.shape, version=self.version, similarity=similarity)
        return self.shared(("inputs", self.history, similarity), lambda: inputs)

    def alike(self, kind: str, index: pl.DataFrame) -> "Matches":
        """The `near_duplicates` or the `paraphrases` among the indexed cases."""
        return likeness.search(kind, self.dataset, self.settings, self.fetch(index, ["input"]), self.shape)
