"""The sets of versions and tags from before format 3, which stay as their release cut them."""

from contextlib import suppress

import polars as pl

from caseline.core.base import hashing
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.datasets import holdouts, pins
from caseline.datasets.copies import among
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import counts, grouping
from caseline.datasets.splits.assign import SET, assign
from caseline.datasets.splits.stable import Assignments, Placements, Request
from caseline.store import former_sets
from caseline.store.former_sets import FormerSets

_FORMAT = 3


def find(snapshot: Snapshot) -> FormerSets | None:
    """What the upgrade has recorded, or will. None for a dataset that no earlier release wrote."""
    folder = snapshot.dataset.folder
    recorded = former_sets.read(folder)
    if recorded is None and snapshot.dataset.project.store.finished_format < _FORMAT:
        return former_sets.as_they_are(folder)
    return recorded


def cut(snapshot: Snapshot, seed: int, former: FormerSets | None, notices: list[str]) -> pl.DataFrame:
    """The `id`, `set` and `stratum` of each case, and whether it is `pinned`. Only `group_by` names any search."""
    settings = snapshot.settings
    guarded = holdouts.own_twins(snapshot.past, snapshot.version)
    cases = snapshot.original_index.filter("ready", ~pl.col("holdout"), ~among("twin", guarded))
    targets = counts.for_sets(cases.height, counts.weights(settings))
    searched = snapshot.index.filter(~pl.col("holdout"))
    copies = grouping.searched_copies(snapshot, settings.split.group_by, searched, cases, max(targets), notices)
    pinned = pins.of_sources(snapshot).cast(SET)
    cases = cases.select(
        "id",
        "twin",
        group=grouping.groups(snapshot, cases, copies, max(targets), notices),
        stratum=grouping.strata(snapshot, cases),
        set=pinned,
        pinned=pinned.is_not_null(),
    )
    if _was_stable(snapshot, former):
        cases = _recorded(snapshot, cases, seed)
    return assign(cases, targets, seed)


def placements(snapshot: Snapshot, seed: int, former: FormerSets) -> Placements:
    """Where the cases were at the upgrade. The record of the present format starts from these."""
    wanted = request = Request.of(snapshot.settings)
    built = former.built.select("id", pl.col("set").cast(SET), pinned=pl.lit(False))
    if former.description and former.description["seed"] == seed and former.description["mode"] == "pairs":
        request = Request.described(former.description, wanted.similarity)
    else:
        built = built.clear()
    places = built
    if request == wanted and former.version <= snapshot.history.version:
        # Cases may have changed since the last build. Even so, what it put in test does not go into train.
        with suppress(ConflictError, SettingsError):
            last = cut(Snapshot(snapshot.dataset, former.version, snapshot.history), seed, former, [])
            leaks = (pl.col("set") == "train") & among("id", built.filter(set="test")["id"])
            places = pl.concat([built, last.filter(~leaks).select(built.columns)])
    places = places.with_columns(tested=(pl.col("set") == "test").any().over("id"))
    return Placements(places.unique("id", keep="last", maintain_order=True), request)


def _was_stable(snapshot: Snapshot, former: FormerSets | None) -> bool:
    split = snapshot.settings.split
    if former and former.description and not snapshot.tag:
        return bool(former.description.get("stable"))
    return split.stable and "stable" in split.model_fields_set


def _recorded(snapshot: Snapshot, cases: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Give a case the set that it or a twin had: from a build, or else from an export under the same settings."""
    settings = snapshot.settings
    request = hashing.of_values(counts.weights(settings), settings.split.stratify, settings.split.group_by)
    names = [str(seed), f"{seed}:{request[:16]}"]
    rows = Assignments(snapshot.dataset.folder).scan().filter(pl.col("seed").is_in(names), pl.col("twin").is_not_null())
    past = snapshot.past.with_new_twins(rows).collect().sort(pl.col("seed") != names[0], "seq")
    for key in ("id", "twin"):
        earlier = past.select(key, earlier=pl.col("set").cast(SET)).unique(key, keep="first")
        joined = cases.join(earlier, on=key, how="left", maintain_order="left")
        cases = joined.with_columns(set=pl.coalesce("set", "earlier")).drop("earlier")
    return cases
