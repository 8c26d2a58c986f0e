"""A dataset's history: its versions, the differences between two, and tags."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from caseline.core.base import cells
from caseline.core.base.access import PIPELINE, Actor
from caseline.core.base.errors import ConflictError, NoSuchCaseError, SettingsError
from caseline.core.settings.split import SETS
from caseline.datasets import grading, tags, visibility
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import counts, record, seeds
from caseline.operations.caller import Caller, operation
from caseline.store.history import CONTENT, ERASE, IN_HISTORY


@dataclass(frozen=True)
class Difference:
    """One field of one case, in two versions. `change` is `add`, `edit` or `remove`."""

    case_id: str
    change: str
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Version:
    """One change to one case. `change` is `add`, `edit` or `remove`, or else `erase`, which made no version."""

    version: int
    change: str
    case_id: str
    author: str
    time: datetime
    note: str | None


class Comparison(NamedTuple):
    """What differs between two versions."""

    before: int
    after: int
    differences: list[Difference]
    cases: int
    """How many cases differ, on all pages."""


@operation()
def resolve(caller: Caller, key: str, version: int | str | None = None) -> int:
    """The number of a version or a tag. By default, the newest."""
    return caller.snapshot(key, version).version


@operation()
def versions(caller: Caller, key: str, case_id: str | None = None) -> pl.DataFrame:
    """One row for each version of the dataset or of one case, and for each erasure, oldest first."""
    dataset = caller.project.dataset(key)
    history = dataset.log.read()
    rows = history.rows.filter(IN_HISTORY, case_id is None or pl.col("id") == case_id).rename({"id": "case_id"})
    shown = ["version", "change", "case_id", "author", "time", "note"]
    found = visibility.visible(rows.select(*shown, "seq", "holdout", "twin").collect(), caller.actor, dataset, history)
    if case_id is not None and found.is_empty():
        raise NoSuchCaseError(key, case_id)
    return found.sort("seq").select(shown)


@operation()
def batches(caller: Caller, key: str) -> pl.DataFrame:
    """The versions, newest first, with those that were made together in one row.

    It has the `first` and `last` version, the number of each kind of change, and one `case_id`.
    """
    kinds = {kind: (pl.col("change") == kind).sum() for kind in ("add", "edit", "remove", ERASE)}
    together = versions(caller, key).group_by("time", "author", maintain_order=True)
    version = pl.col("version")
    return together.agg(pl.first("note", "case_id"), first=version.min(), last=version.max(), **kinds).reverse()


@operation()
def diff(
    caller: Caller,
    key: str,
    first: int | str,
    second: int | str | None = None,
    offset: int = 0,
    limit: int | None = None,
    *,
    dev_only: bool = False,
) -> Comparison:
    """List the fields that differ. `offset` and `limit` choose among the cases, in the order of their ids."""
    before = caller.snapshot(key, first)
    after = Snapshot(before.dataset, second, before.history)
    actor = PIPELINE if dev_only else caller.actor
    old, new = (snapshot.visible(actor).select("id", "version") for snapshot in (before, after))
    old, new = (own.join(other, on=["id", "version"], how="anti") for own, other in ((old, new), (new, old)))
    ids = pl.concat([old["id"], new["id"]]).unique().sort()
    shown = differences(before, after, ids.slice(offset, limit), actor)
    return Comparison(before.version, after.version, shown, len(ids))


def differences(before: Snapshot, after: Snapshot, ids: pl.Series, actor: Actor) -> list[Difference]:
    """The fields in which some cases differ, as far as the actor sees them."""

    def fields_in(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
        index = snapshot.visible(actor).filter(pl.col("id").is_in(ids.implode())).select("id", "seq")
        return {case["id"]: _fields(case) for case in snapshot.fetch(index, (*CONTENT, "evidence")).to_dicts()}

    earlier, later = fields_in(before), fields_in(after)
    differing = []
    for case_id in sorted(earlier.keys() | later.keys()):
        change = "add" if case_id not in earlier else "remove" if case_id not in later else "edit"
        previous, present = earlier.get(case_id, {}), later.get(case_id, {})
        differing += [
            Difference(case_id, change, field, cells.loads(previous.get(field)), cells.loads(present.get(field)))
            for field in previous | present
            if previous.get(field) != present.get(field)
        ]
    return differing


@operation()
def list_tags(caller: Caller, key: str) -> list[tags.Tag]:
    """List a dataset's tags, oldest first."""
    return tags.named(caller.project.dataset(key))


@operation("member", "tag a version", writes=True)
def tag(caller: Caller, key: str, name: str, version: int | str | None = None) -> tags.Tag:
    """Name a version, and pin its split, graders and slices with it.

    Making the same tag again changes nothing.
    """
    if isinstance(name, str) and tags.is_pin(name):
        raise SettingsError("Such names are kept for `caseline lock`. Choose another.")
    return make_tag(caller, key, name, version)


def make_tag(caller: Caller, key: str, name: str, version: int | str | None) -> tags.Tag:
    """Make a tag, for an operation that has checked its caller."""
    return record.until_settled(lambda: _tag(caller, key, name, version))


def _tag(caller: Caller, key: str, name: str, version: int | str | None) -> tags.Tag:
    snapshot = caller.snapshot(key, version)
    if not isinstance(name, str) or not tags.NAME.fullmatch(name):
        raise SettingsError("A tag starts with a letter, and has up to 63 letters, digits, dots, - and _.")
    settings, seed = snapshot.settings, seeds.choose(snapshot)
    split = settings.split.described | {"seed": seed}
    if weights := counts.weights(settings):
        split |= {name: weight / 20 for name, weight in zip(SETS, weights, strict=True)}
    stored = tags.find(snapshot.dataset, name)
    if stored is None:
        grading.require_fit(snapshot, snapshot.index)
        made = record.try_to_split(snapshot)
        if snapshot.dataset.folder.prepare():  # An upgrade may have found more twins of holdout cases.
            return _tag(caller, key, name, version)
        record.hand_out(snapshot, made)
        wanted = tags.Tag(
            name=name,
            version=snapshot.version,
            split=split,
            pins=snapshot.pins,
            similarity=settings.similarity,
            author=caller.actor.name,
            time=datetime.now(UTC),
            seq=snapshot.tag.seq if snapshot.tag else snapshot.history.seq,
            mode=snapshot.mode,
            is_bound=snapshot.tag.is_bound if snapshot.tag else True,
            policy=snapshot.policy,
            hash=snapshot.history.hash_of(snapshot.version),
            sets=record.freeze(snapshot.dataset, made) if made else None,
            slices={name: chosen.definition for name, chosen in settings.slices.items()},
        )
        stored = tags.put(snapshot.dataset, wanted)
    if (
        stored.version != snapshot.version
        or stored.split | {"stable": True} != split | {"stable": True}
        or replace(stored.policy, default=snapshot.policy.default) != snapshot.policy
    ):
        raise ConflictError(f"The tag `{name}` is on version {stored.version}, and never moves. Choose another name.")
    return tags.put(snapshot.dataset, stored)  # A writer that was killed may have left it without its entry.


def _fields(case: dict[str, Any]) -> dict[str, str]:
    """Each field's cell. Evidence shows only as being there, since clearing it erases it from every version."""
    parts = ("input", "expected", "metadata", "grading")
    fields = {f"{part}.{key}": cell for part in parts for key, cell in cells.split(case[part]).items()}
    others = {"failure_class": case["failure_class"], "has_evidence": bool(case["evidence"])}
    return fields | {name: cells.dumps(value) for name, value in others.items() if value}
