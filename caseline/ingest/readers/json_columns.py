"""JSON that was saved as columns: an object with one list of values under each column's name."""

from collections.abc import Mapping

import msgspec

from caseline.core.base import words
from caseline.ingest.readers import json_rows
from caseline.ingest.readers.source import Source

_OTHER_OBJECTS = frozenset(["columns", "header", "headers", "fields", "train", "prompts", "providers"])
"""Keys of other objects of lists: a header beside its rows, a dataset's sets, and a Promptfoo config."""


def are_columns(members: Mapping[str, msgspec.Raw]) -> bool:
    """Whether all members are lists, none of objects, which would be rows, and at least one of plain values."""
    if len(members) < 2 or not _OTHER_OBJECTS.isdisjoint(members):
        return False
    if not all(_opening(value) == b"[" for value in members.values()):
        return False
    openings = {_opening(item) for value in members.values() for item in json_rows.ITEMS.decode(value)[:1]}
    return b"{" not in openings and bool(openings - {b"["})


def rows(source: Source, document: msgspec.Raw) -> list[msgspec.Raw]:
    """The columns as one object for each row."""
    members = json_rows.members_of(source, msgspec.json.format(document, indent=-1), "the outer object")
    columns = {name: json_rows.ITEMS.decode(values) for name, values in members.items()}
    first = next(iter(columns))
    height = len(columns[first])
    for name, values in columns.items():
        if len(values) != height:
            raise source.refusal(
                f"the object looks like columns, but their lengths differ: {words.quoted([first])} has {height:,} and "
                f"{words.quoted([name])} has {len(values):,}. Make them agree, or choose the list of rows with "
                "`records:`. If the object is one row, put [ ] around it."
            )
    source.check_area(height, len(columns))
    source.notices.append("Read each list of the object as a column.")
    records = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
    return [msgspec.Raw(msgspec.json.encode(record)) for record in records]


def _opening(value: msgspec.Raw) -> bytes:
    return bytes(memoryview(value)[:1])
