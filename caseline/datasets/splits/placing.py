"""Places the ready dev cases of a version, so that no test or holdout case, and no copy of one, is in train."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import polars as pl

from caseline.core.settings.split import SETS
from caseline.datasets import holdouts, pins
from caseline.datasets.copies import Copies, among
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import counts, grouping, moves
from caseline.datasets.splits.assign import SET, assign
from caseline.datasets.splits.stable import PLACES, Placements, Request

_IN_TRAIN = pl.col("set") == "train"


@dataclass(frozen=True)
class Placed:
    """The outcome of a placing."""

    cases: pl.DataFrame
    """In the seed's order: each case's `id`, `set` and `stratum`, and whether it is `pinned`, `tested` and `copy`."""
    request: Request | None
    waiting: int
    """How many test cases the settings would put into train, once a person confirms it."""

    @property
    def placements(self) -> Placements:
        return Placements(self.cases.select(list(PLACES)), self.request)


@dataclass
class Placing:
    """One split of some cases. A case keeps the set that it has in `earlier`, and a new one follows its copies."""

    snapshot: Snapshot
    cases: pl.DataFrame
    seed: int
    earlier: Placements
    carried: pl.DataFrame
    """The `id` and `set` of the cases that came from another dataset's set."""
    notices: list[str]

    @cached_property
    def targets(self) -> list[int]:
        return counts.for_sets(self.cases.height, counts.weights(self.snapshot.settings))

    def place(self, *, may_move: bool, confirmed: bool) -> Placed:
        """With `may_move`, changed settings move cases. Only if `confirmed` does one go from test into train."""
        placed = self._between_val_and_test(assign(self._with_earlier_sets(), self.targets, self.seed))
        last, wanted = self.earlier.request, Request.of(self.snapshot.settings)
        if last and not may_move:
            return Placed(self._with_copies(placed), last, 0)
        is_changed = bool(last and not wanted.asks_like(last)) or placed["is_unpinned"].any()
        if last and not wanted.groups_like(last):
            placed = moves.regrouped(placed)
        complete = placed
        if is_changed or (last and last.is_waiting):
            complete = moves.resized(placed, self.targets, self.seed, confirmed=True)
        into_train = _IN_TRAIN & pl.col("tested") & (pl.col("pinned") | (placed["set"] != "train"))
        waiting = complete.filter(into_train).height
        if confirmed:
            placed, waiting = complete.with_columns(tested=pl.col("tested") & ~into_train), 0
        elif is_changed:
            placed = moves.resized(placed, self.targets, self.seed, confirmed=False)
            waiting = waiting if _sizes(placed) != _sizes(complete) else placed.filter(into_train, "pinned").height
        request = msgspec.structs.replace(wanted, is_waiting=_sizes(placed) != _sizes(complete) and waiting > 0)
        return Placed(self._with_copies(placed), request, waiting)

    @cached_property
    def _copies(self) -> Sequence[Copies]:
        return grouping.copies_in_sets(self.snapshot, self.cases, max(self.targets), self.notices)

    def _around(self, twins: pl.Series) -> pl.Expr:
        """Whether a case is a copy of one of these inputs."""
        return among("twin", pl.concat(copies.around(twins) for copies in self._copies))

    def _inputs_of(self, ids: pl.Series) -> pl.Series:
        """The twin key of every input that these cases have had."""
        if ids.is_empty() or self.earlier.is_empty:
            return self.cases.filter(among("id", ids))["twin"]
        return self.snapshot.inputs.logged.filter(among("id", ids))["twin"]

    def _with_earlier_sets(self) -> pl.DataFrame:
        snapshot, cases = self.snapshot, self.cases
        own_fractions = counts.weights(snapshot.settings) is not None
        carried = self.carried.filter(set="test") if own_fractions else self.carried
        earlier = self.earlier.places.select("id", "tested", earlier="set", was_pinned="pinned")
        cases = cases.select(
            "id",
            "twin",
            group=grouping.groups(
                snapshot,
                cases,
                self._copies,
                max(self.targets),
                self.notices,
                sessions=snapshot.settings.keeps_sessions,
            ),
            stratum=grouping.strata(snapshot, cases),
            pin=pins.of_cases(snapshot, cases).cast(SET),
        )
        cases = cases.join(earlier, on="id", how="left").join(carried.rename({"set": "carried"}), on="id", how="left")
        is_pinned = pl.col("pin").is_not_null()
        cases = cases.with_columns(
            set=pl.coalesce("pin", "earlier", "carried"),
            pinned=is_pinned,
            is_unpinned=pl.col("was_pinned").fill_null(False) & ~is_pinned,
            tested=pl.col("tested").fill_null(False),
        )
        return self._following_past_copies(cases) if earlier.height and cases["set"].has_nulls() else cases

    def _following_past_copies(self, cases: pl.DataFrame) -> pl.DataFrame:
        """A group of new cases takes the set of a copy that has been removed or edited since."""
        places = self.earlier.places
        followed = pl.coalesce(
            pl.when(self._around(self._inputs_of(places.filter(set=name)["id"]))).then(pl.lit(name, SET))
            for name in reversed(SETS)
        )
        is_new = pl.col("set").is_null().all().over("group")
        cases = cases.with_columns(followed=followed)
        return cases.with_columns(set=pl.when(is_new).then(pl.col("followed").max().over("group")).otherwise("set"))

    def _between_val_and_test(self, placed: pl.DataFrame) -> pl.DataFrame:
        """A new case with copies in both would leak from either. In train it is withheld, and no other case moves."""
        is_new = pl.col("earlier").is_null() & ~pl.col("pinned") & (pl.col("set") == "val")
        is_between = is_new & self._around(placed.filter(set="test")["twin"])
        return placed.with_columns(set=pl.when(is_between).then(pl.lit("train", SET)).otherwise("set"))

    def _with_copies(self, placed: pl.DataFrame) -> pl.DataFrame:
        """Marks the train cases that are a `copy` of a case that judges, or has judged, a model."""
        snapshot = self.snapshot
        placed = placed.with_columns(tested=pl.col("tested") | (pl.col("set") == "test"))
        absent = self.earlier.places.filter("tested", ~among("id", placed["id"]))["id"]
        judging = pl.concat([placed.filter(pl.col("tested") | ~_IN_TRAIN)["id"], absent])
        held = [holdouts.own_twins(snapshot.past, snapshot.version), snapshot.other_holdouts["twin"]]
        is_copy = self._around(pl.concat([self._inputs_of(judging), *held]))
        if placed.filter(_IN_TRAIN, "pinned").height:
            # A split that was published whole stays so. The checks report the copies between its sets.
            unpublished = judging.filter(~judging.is_in(self._published().implode()))
            binds_pinned = self._around(pl.concat([self._inputs_of(unpublished), *held]))
            is_copy = pl.when("pinned").then(binds_pinned).otherwise(is_copy)
        is_tested_elsewhere = among("id", self.carried.filter(set="test")["id"])
        return placed.with_columns(copy=_IN_TRAIN & (is_copy | is_tested_elsewhere))

    def _published(self) -> pl.Series:
        """The cases that a source lists for val or test, even if a person has removed them."""
        rows = self.snapshot.past.latest(["owner", "listed", "pin"], version=self.snapshot.version).filter("listed")
        return rows.filter(pins.of_cases(self.snapshot, rows).is_in(["val", "test"]))["id"]


def _sizes(placed: pl.DataFrame) -> set[tuple[object, ...]]:
    return set(placed.group_by("stratum", "set").len().rows())
