"""A dataset's named slices, and the groups that results are broken down by."""

import polars as pl

from caseline.core.base.errors import NotFoundError, SettingsError
from caseline.core.model.scope import Scope
from caseline.core.settings.files import nearest
from caseline.core.settings.slices import SliceSettings
from caseline.datasets import attributes, filters, samples
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN

NONE = "(none)"
"""The group of the cases that have no value, or are in no slice."""


def find(snapshot: Snapshot, name: str) -> SliceSettings:
    """The slice as the dataset's file has it, or as the snapshot's tag pinned it."""
    known, key = snapshot.settings.slices, snapshot.dataset.key
    if name in known:
        return known[name]
    if snapshot.tag and name in snapshot.dataset.settings.slices:
        raise NotFoundError(
            f"The tag `{snapshot.tag.name}` was made before the slice `{name}`. "
            f"Give its version, {snapshot.version}, to use the slice as it is defined today."
        )
    near = nearest(name, known)
    remedy = f"The nearest is `{near}`." if near else f"Name one under `slices:` in datasets/{key}.yaml."
    raise NotFoundError(f"`{key}` has no slice `{name[:63]}`. {remedy}")


def scope(snapshot: Snapshot, query: Query) -> Scope:
    """What a run or a manifest records of a query."""
    definition = None if query.slice is None else find(snapshot, query.slice).definition
    return Scope(slice=query.slice, slice_settings=definition, where=query.where)


def is_sample(snapshot: Snapshot, name: str | None) -> bool:
    return name is not None and find(snapshot, name).sample is not None


def members(snapshot: Snapshot, index: pl.DataFrame, name: str, known: pl.DataFrame) -> pl.DataFrame:
    """The indexed cases that are in a slice. `known` are the cases that an error may draw on."""
    settings, blame = find(snapshot, name), f"Slice `{name}`: "
    if settings.sample:
        known = known.filter(OPEN)
    filters.require_keys(snapshot, known, settings.where, blame)
    if settings.stratify and known.height:
        attributes.require(snapshot, known, settings.stratify, blame)
        if not attributes.values(snapshot, known, settings.stratify).count():
            raise SettingsError(f"{blame}No dev case has a `{settings.stratify}` to stratify by.")
    return _members(snapshot, index, settings)


def breakdown(snapshot: Snapshot, index: pl.DataFrame, by: str) -> dict[str, pl.Series]:
    """The ids of the indexed cases in each group that has any, by the group's name, with `(none)` last.

    `by` is a key of the metadata or the input, `label`, `failure_class`, `source`, or `slice` for the named slices.
    Slices may overlap, and so may the groups of a key whose values are lists. The index needs `id` and `seq`.
    """
    if by == "slice" and snapshot.settings.slices:
        groups = {name: _members(snapshot, index, chosen)["id"] for name, chosen in snapshot.settings.slices.items()}
    elif by == "slice" and not attributes.values(snapshot, index, by).count():
        key = snapshot.dataset.key
        raise NotFoundError(f"`{key}` has no slices. Name some under `slices:` in datasets/{key}.yaml.")
    else:
        attributes.require(snapshot, pl.concat([index.select("seq"), snapshot.index.filter(OPEN).select("seq")]), by)
        groups = _by_value(index["id"], attributes.values(snapshot, index, by))
    grouped = pl.concat([index["id"].clear(), *groups.values()])
    groups[NONE] = index["id"].filter(~index["id"].is_in(grouped.implode()))
    return {name: ids for name, ids in groups.items() if len(ids)}


def _members(snapshot: Snapshot, index: pl.DataFrame, settings: SliceSettings) -> pl.DataFrame:
    if settings.sample:
        return index.filter(pl.col("id").is_in(samples.draw(snapshot, settings).implode()))
    return filters.passing(snapshot, index, settings)


def _by_value(ids: pl.Series, values: pl.Series) -> dict[str, pl.Series]:
    names = {cell: {_name(item) for item in attributes.items(cell)} for cell in values.drop_nulls().unique()}
    groups: dict[str, list[str]] = {}
    for case_id, cell in zip(ids, values, strict=True):
        for name in names.get(cell, ()):
            groups.setdefault(name, []).append(case_id)
    return {name: pl.Series("id", groups[name]) for name in sorted(groups)}


def _name(cell: str) -> str:
    """A value keeps its quotes if it could be taken for the lack of one."""
    text = attributes.as_text(cell)
    return cell if text in ("", NONE) else text
