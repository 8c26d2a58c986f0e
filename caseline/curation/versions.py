"""A dataset's history: its versions, the differences between two, and tags."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl

from caseline.base import cells
from caseline.base.access import Actor
from caseline.base.errors import ConflictError, NoSuchCaseError, SettingsError
from caseline.dataset import listing, sides, tags
from caseline.dataset.snapshot import Snapshot
from caseline.settings.split import SETS
from caseline.splits import counts, record, seeds
from caseline.store.history import CONTENT, MAKES_VERSION


@dataclass(frozen=True)
class Difference:
    """One field of one case, in two versions. `change` is `add`, `edit` or `remove`."""

    case_id: str
    change: str
    field: str
    before: Any
    after: Any


def history(snapshot: Snapshot, actor: Actor, case_id: str | None = None) -> pl.DataFrame:
    """One row for each version up to the snapshot's, oldest first. A key sees none of a holdout case."""
    rows = snapshot.history.rows.filter(MAKES_VERSION, pl.col("version") <= snapshot.version)
    if actor.is_key:
        guarded = sides.guarded_twins(snapshot.history, snapshot.version).implode()
        rows = rows.filter(~pl.col("holdout"), ~pl.col("twin").is_in(guarded).fill_null(False))
    if case_id is not None:
        rows = rows.filter(id=case_id)
    found = rows.select("version", "change", pl.col("id").alias("case_id"), "author", "time", "note").collect()
    if case_id is not None and found.is_empty():
        raise NoSuchCaseError(snapshot.dataset.key, case_id)
    return found.sort("version")


def diff(before: Snapshot, after: Snapshot, actor: Actor) -> list[Difference]:
    old, new = (listing.visible(snapshot, actor).select("id", "seq", "version") for snapshot in (before, after))

    def changed(snapshot: Snapshot, own: pl.DataFrame, other: pl.DataFrame) -> dict[str, dict[str, Any]]:
        cases = snapshot.fetch(own.join(other, on=["id", "version"], how="anti"), (*CONTENT, "evidence"))
        return {case["id"]: _fields(case) for case in cases.to_dicts()}

    was, now = changed(before, old, new), changed(after, new, old)
    found = []
    for case_id in sorted(was.keys() | now.keys()):
        change = "add" if case_id not in was else "remove" if case_id not in now else "edit"
        first, second = was.get(case_id, {}), now.get(case_id, {})
        found += [
            Difference(case_id, change, field, cells.loads(first.get(field)), cells.loads(second.get(field)))
            for field in first | second
            if first.get(field) != second.get(field)
        ]
    return found


def tag(snapshot: Snapshot, name: str, actor: Actor) -> tags.Tag:
    actor.require("member", "tag a version")
    if not tags.NAME.fullmatch(name):
        raise SettingsError("A tag starts with a letter, and has up to 63 letters, digits, dots, - and _.")
    settings, seed = snapshot.settings, seeds.choose(snapshot)
    split = settings.split.model_dump(exclude_defaults=True) | {"seed": seed}
    if weights := counts.weights(settings):
        split |= {name: weight / 20 for name, weight in zip(SETS, weights, strict=True)}
    stored = tags.find(snapshot.dataset, name)
    if stored is None:
        made = record.try_to_split(snapshot)
        if snapshot.dataset.folder.prepare():  # An upgrade may have found more twins of holdout cases.
            return tag(Snapshot(snapshot.dataset, snapshot.tag.name if snapshot.tag else snapshot.version), name, actor)
        record.hand_out(snapshot, made)
        wanted = tags.Tag(
            name,
            snapshot.version,
            split,
            snapshot.pins,
            settings.similarity,
            actor.name,
            datetime.now(UTC),
            seq=snapshot.tag.seq if snapshot.tag else snapshot.history.seq,
            mode=snapshot.mode,
            sets=record.freeze(snapshot.dataset, made) if made else None,
        )
        stored = tags.put(snapshot.dataset, wanted)
    if stored.version != snapshot.version or cells.dumps(stored.split) != cells.dumps(split):
        raise ConflictError(f"The tag `{name}` is on version {stored.version}, and never moves. Choose another name.")
    return stored


def _fields(case: dict[str, Any]) -> dict[str, str]:
    """Each field's cell. Evidence shows only as being there, since clearing it erases it from every version."""
    parts = ("input", "expected", "metadata")
    fields = {f"{part}.{key}": cell for part in parts for key, cell in cells.split(case[part]).items()}
    others = {"failure_class": case["failure_class"], "has_evidence": bool(case["evidence"])}
    return fields | {name: cells.dumps(value) for name, value in others.items() if value}
