"""What a push must write and remove, worked out from the cases and the items that the platform has."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from caseline.core.base import cells, words
from caseline.core.model.checks.values import same_json
from caseline.ingest.platforms.base import CASE_ID, OWNER, SPLIT, Item, Platform, Write


@dataclass
class Changes:
    """Only items that carry the dataset's own mark are removed or replaced."""

    writes: list[Write] = field(default_factory=list)
    leaving: list[Item] = field(default_factory=list)
    erased: list[Item] = field(default_factory=list)
    unchanged: int = 0
    warnings: list[str] = field(default_factory=list)


def as_items(cases: pl.DataFrame, owner: str) -> list[Item]:
    """`cases` have their fields and their `part`. The items are in the order of the ids, and have those ids."""
    items = []
    columns = ("id", "part", "input", "expected", "metadata", "grading", "failure_class")
    for case_id, part, given, expected, metadata, grading, failure_class in cases.sort("id").select(columns).rows():
        beside = {"grading": cells.loads(grading), "failure_class": failure_class}
        marked = cells.loads(metadata) | {name: value for name, value in beside.items() if value}
        marked |= {CASE_ID: case_id, SPLIT: part, OWNER: owner}
        items.append(Item(case_id, cells.loads(given), cells.loads(expected) or {}, marked, (part,)))
    return items


def between(
    platform: Platform, present: Sequence[Item], wanted: Sequence[Item], owner: str, erased: Collection[str]
) -> Changes:
    own: dict[str, Item] = {}
    for item in present:
        if item.owner == owner:
            own.setdefault(item.case_id, item)  # Two pushes at once may both have written a case.
    foreign = {platform.identity(item) for item in present if item.owner != owner}
    changes, taken, kept = Changes(), set[str](), set[str]()
    in_the_way, repeats = [], []
    for item in wanted:
        old = own.get(item.id)
        new = replace(item, id=old.id if old else platform.new_id(owner, item.id))
        identity = platform.identity(new)
        if identity in foreign:
            in_the_way.append(item.id)
            continue
        if identity in taken:
            repeats.append(item.id)
            continue
        taken.add(identity)
        kept.update([old.id] if old else [])
        if old and _is_same(old, new):
            changes.unchanged += 1
        else:
            changes.writes.append(Write(new, old))
    for item in present:
        if item.owner == owner and item.id not in kept:
            (changes.erased if item.case_id in erased else changes.leaving).append(item)
    for ids, why in (
        (in_the_way, "would replace an item that this dataset did not write"),
        (repeats, f"would replace another case, as {platform.name} keeps one record for each input"),
    ):
        if ids:
            changes.warnings.append(
                f"{words.count(len(ids), 'case is', 'cases are')} not sent. Each {why}: {words.listing(ids, 5)}."
            )
    return changes


def _is_same(old: Item, new: Item) -> bool:
    return same_json([old.input, old.output, old.metadata], [new.input, new.output, new.metadata])
