"""Make a table from rows of JSON text. Values are never parsed into numbers, so they keep their spelling.

For the same reason a nested value is never decoded: one pattern finds its strings, to respell them and to count
its brackets. msgspec gives the place of a syntax error only in its message, which is read here alone.
"""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import msgspec
import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import UnreadableFileError
from caseline.ingest.readers.source import MAX_COLUMNS, Source
from caseline.ingest.readers.table import Table
from caseline.ingest.readers.text import Text

MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_BATCH_ROWS = 5_000


def build(source: Source, rows: Iterable[tuple[int, bytes]], unit: str, format: str) -> Table:
    """The table for numbered rows. `unit` is what the numbers count: lines or items."""
    header = source.options.header or ()
    source.check_names(header, "`header:`")
    numbers: list[int] = []
    empty: list[int] = []
    batches = []
    keys: dict[str, None] = {}
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        parsed = []
        for number, row in batch:
            members = _members(source, row, f"{unit} {number}")
            if not members:
                empty.append(number)
                continue
            parsed.append(members)
            numbers.append(number)
            keys.update(dict.fromkeys(members))
            if len(keys) > MAX_COLUMNS:
                raise source.too_wide(f"{unit} {number}")
        source.check_area(len(numbers), len(keys))
        if parsed:
            values = {key: [members.get(key) for members in parsed] for key in keys}
            batches.append(pl.DataFrame({k: pl.Series(v, dtype=pl.Binary).cast(pl.String) for k, v in values.items()}))
    if empty:
        source.notices.append(f"Passed over {words.rows(empty, f'empty {unit}')}.")
    frame = pl.concat(batches, how="diagonal") if batches else pl.DataFrame(schema=dict.fromkeys(header, pl.String))
    return Table(frame, pl.Series(numbers, dtype=pl.Int64), format, True, source.notices, source.warnings, empty)


def build_from_lines(source: Source, text: Text) -> Table:
    lines = text.content if b"\n" in text.content else text.content.replace(b"\r", b"\n")
    return build(source, enumerate(io.BytesIO(lines), 1), "line", f"JSON Lines, {text.encoding}")


def is_chat(value: bytes | msgspec.Raw) -> bool:
    """Whether a list holds chat messages, and so is one value and not rows."""
    try:
        items = msgspec.json.decode(value, type=list[dict[str, msgspec.Raw]])
    except msgspec.ValidationError:
        return False
    return bool(items) and all(
        ("role" in item and not item.keys().isdisjoint(("content", "parts", "tool_calls")))
        or item.keys() == {"from", "value"}
        for item in items
    )


def syntax_error(source: Source, error: msgspec.DecodeError, text: bytes, place: str = "") -> UnreadableFileError:
    """The refusal for text that is not JSON. Without a place, it gives the line in `text`."""
    offset = re.search(r" \(byte (\d+)\)", str(error))
    at = int(offset[1]) if offset else len(text.rstrip())
    cause = str(error).removeprefix("JSON is malformed: ").partition(" (byte")[0]
    remedy = "Correct it, or rename the file if it is in another format."
    if text.startswith((b"NaN", b"Infinity"), at):
        cause, remedy = "NaN and Infinity are not JSON values", "Write null or a string in their place."
    elif "surrogate" in cause or cause == "unexpected end of hex escape":
        cause, remedy = "a \\u escape is half of a surrogate pair", "Remove it, or complete the character."
    elif not offset:
        cause, remedy = "it ends inside a value", "Complete it, or export the file again."
    line = text.count(b"\n", 0, at) + 1
    return source.refusal(f"this is not valid JSON: {cause}. {remedy}", place or f"line {line}")


def members_of(source: Source, compact: bytes, place: str) -> dict[str, msgspec.Raw]:
    """An object's members. A repeated key is refused, since a parser would silently keep one of its values."""
    members = MEMBERS.decode(compact)
    # The members add up to the whole unless a key is repeated or spelled with escapes.
    if len(msgspec.json.encode(members)) != len(compact):
        pairs = json.loads(compact, object_pairs_hook=list, parse_int=str, parse_float=str)
        [(key, uses)] = Counter(key for key, _ in pairs).most_common(1)
        if uses > 1:
            raise source.refusal(f"the key {words.quoted([key])} is repeated. Rename or remove one.", place)
    return members


def _members(source: Source, row: bytes, place: str) -> dict[str, bytes]:
    if not row or row.isspace():
        return {}
    try:
        compact = msgspec.json.format(row, indent=-1)
        raw = members_of(source, compact, place) if compact.startswith(b"{") else _list(source, compact, place)
        return {key: _cell(source, bytes(value), place, key) for key, value in raw.items()}
    except msgspec.DecodeError as error:
        raise syntax_error(source, error, row, place) from None
    except RecursionError:
        raise source.too_deep(place) from None


def _list(source: Source, compact: bytes, place: str) -> dict[str, msgspec.Raw]:
    header, is_list = source.options.header, compact.startswith(b"[")
    if compact in (b"null", b"[]"):
        return {}
    if not header:
        raise source.refusal(
            f"the row is {'a list' if is_list else 'a single value'}, not an object, so it has no column "
            "names. Give them with `header:`.",
            place,
        )
    whole = not is_list or (len(header) == 1 and is_chat(compact))
    values = [msgspec.Raw(compact)] if whole else ITEMS.decode(compact)
    if len(values) != len(header):
        raise source.refusal(
            f"the row has {len(values)} values, but `header:` has {len(header)}. Make them agree.", place
        )
    return dict(zip(header, values, strict=True))


def _cell(source: Source, value: bytes, place: str, key: str) -> bytes:
    limits = source.limits
    is_string = value.startswith(b'"')
    # Only these two escapes have another spelling. No escape is more than six times its text.
    if (b"\\u" in value or b"\\/" in value) and len(value) <= 6 * limits.cell_size:
        value = _respell(value) if is_string else _STRING.sub(lambda match: _respell(match[0]), value)
    if len(value) > limits.cell_size:
        raise source.over_limit("cell_size", "a cell", f"{place}, column {words.quoted([key])}")
    if not is_string and value.count(b"[") + value.count(b"{") > limits.json_depth:
        depth = 0
        for sign in _STRING.sub(b"", value):
            depth += (sign in b"[{") - (sign in b"]}")
            if depth > limits.json_depth:
                raise source.too_deep(f"{place}, column {words.quoted([key])}")
    return value


def _respell(string: bytes) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(string))
