"""JSON that is an object of objects: rows under their ids, or columns as pandas saves them."""

import re
from collections.abc import Collection, Mapping

import msgspec

from caseline.ingest.readers import json_rows
from caseline.ingest.readers.json_rows import MEMBERS
from caseline.ingest.readers.source import Source

Objects = Mapping[str, Mapping[str, msgspec.Raw]]
_COLUMN_NAME = re.compile(r"(?i)(.*[ _])?(input|question|prompt|text|query|expected|output|label|answer|target)s?")
_SETS = frozenset(["train", "val", "validation", "dev", "test"])


def rows(source: Source, document: msgspec.Raw) -> list[msgspec.Raw] | None:
    """The object's rows, each with its key as `id`. None if its keys do not show which way round it is."""
    members = MEMBERS.decode(document)
    if (
        not members
        or not _SETS.isdisjoint(members)
        or any(bytes(memoryview(one)[:1]) != b"{" for one in members.values())
    ):
        return None
    objects = {key: MEMBERS.decode(value) for key, value in members.items()}
    inner = {name for one in objects.values() for name in one}
    shared = inner.intersection(*objects.values())
    wanted = source.options.records
    if not shared or (wanted and wanted.partition(".")[0] not in inner):
        return None
    has_rows_inside = _are_ids(objects, beside=inner) and (len(objects) > 1 or len(inner) > 1)
    if not has_rows_inside and not (shared == inner and _are_ids(inner, beside=objects)):
        return None
    json_rows.members_of(source, msgspec.json.format(document, indent=-1), "the outer object")
    objects = {
        key: json_rows.members_of(source, msgspec.json.format(value, indent=-1), f"item {place}")
        for place, (key, value) in enumerate(members.items(), 1)
    }
    source.notices.append(f"Read each member of the object as a {'row' if has_rows_inside else 'column'}.")
    return _with_ids(objects if has_rows_inside else _turned(objects))


def _are_ids(keys: Collection[str], beside: Collection[str]) -> bool:
    """Whether these keys are the ids, and the others the names of the columns."""
    are_names, others_are_names = (any(map(_COLUMN_NAME.fullmatch, some)) for some in (keys, beside))
    if are_names or (_have_digits(beside) and not others_are_names):
        return False
    return _have_digits(keys) or (others_are_names and len(keys) > 1 and len(beside) > 1)


def _have_digits(keys: Collection[str]) -> bool:
    return all(re.search(r"\d", key) for key in keys)


def _turned(columns: Objects) -> Objects:
    keys = next(iter(columns.values()))
    return {key: {name: values[key] for name, values in columns.items()} for key in keys}


def _with_ids(objects: Objects) -> list[msgspec.Raw]:
    """Keys that only count from 0 are places, which would not follow a row, and so are left out."""
    are_places = list(objects) == [str(place) for place in range(len(objects))]
    taken = {name.casefold() for one in objects.values() for name in one}
    column = None if are_places else next((name for name in ("id", "key") if name not in taken), None)
    return [msgspec.Raw(msgspec.json.encode({column: key, **one} if column else one)) for key, one in objects.items()]
