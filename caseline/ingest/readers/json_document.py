"""JSON files: a list of rows, one row, an object around a list of rows, or an object of rows or of columns."""

import re
from dataclasses import dataclass, field, replace

import msgspec

from caseline.core.base import words
from caseline.ingest.readers import json_columns, json_keyed, json_rows, nested
from caseline.ingest.readers.json_rows import ITEMS, MEMBERS
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table
from caseline.ingest.readers.text import Text, as_utf8

_WRAPPER_DEPTH = 3
_ONE_ROW = "If the object is one row, put [ ] around it."


@dataclass(frozen=True)
class _Rows:
    """A document's list of rows, and where it lies. See `Table`."""

    items: list[msgspec.Raw]
    under: str | None = None
    beside: dict[str, bytes] = field(default_factory=dict)


def read(source: Source) -> Table:
    return read_text(source, as_utf8(source))


def read_text(source: Source, text: Text) -> Table:
    try:
        document = msgspec.json.decode(text.content, type=msgspec.Raw)
        rows = _rows(source, document)
    except msgspec.DecodeError as error:
        if _first_line_is_json(text.content):
            return json_rows.build_from_lines(source, text)
        raise json_rows.syntax_error(source, error, text.content) from None
    except RecursionError:
        raise source.too_deep() from None
    table = json_rows.build(source, enumerate(map(bytes, rows.items), 1), "item", f"JSON, {text.encoding}")
    if rows.under and source.options.records not in (None, rows.under):
        table = nested.unnest(source, table, source.options.records.removeprefix(f"{rows.under}."))
    return replace(table, under=rows.under, beside=rows.beside)


def _first_line_is_json(text: bytes) -> bool:
    line = re.search(rb"\S[^\r\n]*", text)
    try:
        msgspec.json.decode(line[0] if line else b"", type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _opens(value: msgspec.Raw, sign: bytes) -> bool:
    return memoryview(value)[:1] == sign


def _holds_rows(items: msgspec.Raw) -> bool:
    return any(_opens(first, b"{") or _opens(first, b"[") for first in ITEMS.decode(items)[:1])


def _rows(source: Source, document: msgspec.Raw) -> _Rows:
    if _opens(document, b"["):
        return _Rows(ITEMS.decode(document))
    if not _opens(document, b"{"):
        raise source.refusal("the file is a single value, not rows. Write a list of objects.")
    members = MEMBERS.decode(document)
    key = source.options.records
    if key is None and not source.options.header and json_columns.are_columns(members):
        return _Rows(json_columns.rows(source, document))
    if not source.options.header and (keyed := json_keyed.rows(source, document)):
        return _Rows(keyed)
    lists = _lists(members, _WRAPPER_DEPTH)
    if key is None:
        key = _only_list(source, members, lists)
    if key is None:
        source.notices.append("Read the object as one row.")
        return _Rows([document])
    path = key
    if key not in lists:
        key = next((outer for outer in lists if path.startswith(f"{outer}.")), path)
    if key not in lists:
        remedy = f"Set it to one of {words.quoted(list(lists))}." if lists else "The object has none, so remove it."
        raise source.refusal(f"`records: {key}` names no list. {remedy}")
    # A search spares nearly every file the exact check for a repeated key, which copies the document.
    if len(re.findall(re.escape(msgspec.json.encode(key)) + rb"\s*:\s*\[", memoryview(document))) > 1:
        json_rows.members_of(source, msgspec.json.format(document, indent=-1), "the outer object")
    others = [other for other in members if other != key and not key.startswith(f"{other}.")]
    passed = f", and passed over {words.quoted(others)}" if others else ""
    source.notices.append(f"Read the rows under {words.quoted([path])}{passed}.")
    return _Rows(ITEMS.decode(lists[key]), key, {other: bytes(members[other]) for other in others})


def _lists(members: dict[str, msgspec.Raw], depth: int) -> dict[str, msgspec.Raw]:
    """The lists in an object and in the objects inside it, by dotted path."""
    lists = {}
    for key, value in members.items():
        if _opens(value, b"["):
            lists[key] = value
        elif depth > 1 and _opens(value, b"{"):
            lists |= {f"{key}.{path}": inner for path, inner in _lists(MEMBERS.decode(value), depth - 1).items()}
    return lists


def _only_list(source: Source, members: dict[str, msgspec.Raw], lists: dict[str, msgspec.Raw]) -> str | None:
    """The key of the rows, or None if the object is itself a row."""
    plain = [key for key, value in lists.items() if not json_rows.is_chat(value)]
    tables = [key for key in plain if _holds_rows(lists[key])]
    if not tables and plain == list(members):
        tables = plain
    if len(tables) == 1 and (tables[0] in members or len(members) == 1):
        return tables[0]
    if tables:
        raise source.refusal(f"the rows could be under {words.quoted(tables)}. Choose with `records:`. {_ONE_ROW}")
    if members and all(_opens(value, b"{") for value in members.values()):
        shapes = {frozenset(MEMBERS.decode(value)) for value in members.values()}
        if len(shapes) == 1 and (len(members) > 1 or "0" in shapes.pop()):
            raise source.refusal(
                "the object holds columns or rows by name, not a list of rows. Save it as a list, in pandas "
                f'with orient="records". {_ONE_ROW}'
            )
    return None
