"""YAML files, which are read as the JSON that they stand for.

The parser's events are used, not its loader. So no tag makes an object, nesting and aliases stay within the limits,
and only what JSON spells the same way is a number: `007`, `no` and `2024-01-02` are text.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import yaml

from caseline.core.base import words
from caseline.ingest.readers import json_document, json_rows
from caseline.ingest.readers.source import Source
from caseline.ingest.readers.table import Table
from caseline.ingest.readers.text import Text, as_utf8

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], b"null"),
    **dict.fromkeys(["true", "True", "TRUE"], b"true"),
    **dict.fromkeys(["false", "False", "FALSE"], b"false"),
}
_STANDARD_TAG = "tag:yaml.org,2002:"
_LEVELS_AROUND_A_CELL = 5


def read(source: Source) -> Table:
    text = as_utf8(source)
    parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        documents = list(_Converter(source, yaml.parse(text.content, parser)).documents())
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise source.refusal(f"this is not valid YAML: {error.problem}. Correct it.", place) from None
    except yaml.YAMLError:
        raise source.refusal("this is not valid YAML: it holds a control character. Remove it.") from None
    except RecursionError:
        raise source.too_deep() from None
    content = documents[0] if len(documents) == 1 else b"[%b]" % b",".join(documents)
    table = json_document.read_text(source, Text(content, text.encoding))
    return replace(table, format=f"YAML, {text.encoding}")


class _Converter:
    """Turns the parser's events into JSON text."""

    def __init__(self, source: Source, events: Iterator[yaml.Event]) -> None:
        self._source = source
        self._events = events
        self._anchors: dict[str | None, bytes] = {}
        self._repeated_bytes = 0

    def documents(self) -> Iterator[bytes]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                document = self._value(event, 0)
                if document != b"null":
                    yield document

    def _value(self, event: yaml.Event, depth: int) -> bytes:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if depth > self._source.limits.json_depth + _LEVELS_AROUND_A_CELL:
            raise self._source.too_deep(_line(event))
        if event.tag not in (None, "!") and not str(event.tag).startswith(_STANDARD_TAG):
            cause = "a value begins with `!`, which YAML takes for a tag. Put it in quotes."
            raise self._source.refusal(cause, _line(event))
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = b"[%b]" % b",".join(self._value(item, depth + 1) for item in self._children())
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self) -> Iterator[yaml.Event]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _alias(self, event: yaml.AliasEvent) -> bytes:
        if event.anchor not in self._anchors:
            cause = "a value begins with `*`, and no anchor above has that name. Put it in quotes."
            raise self._source.refusal(cause, _line(event))
        self._repeated_bytes += len(self._anchors[event.anchor])
        self._source.check_unpacked(self._repeated_bytes, "what the aliases repeat", _line(event))
        return self._anchors[event.anchor]

    def _mapping(self, depth: int) -> bytes:
        own: dict[str, msgspec.Raw] = {}
        merged: dict[str, msgspec.Raw] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._source.refusal("a key is not text. Put a value that begins with { in quotes.", _line(key))
            value = self._value(next(self._events), depth)
            if key.value == "<<" and not key.style:
                merged = self._merged(value, key) | merged
            elif key.value in own:
                cause = f"the key {words.quoted([key.value])} is repeated. Rename or remove one."
                raise self._source.refusal(cause, _line(key))
            else:
                own[key.value] = msgspec.Raw(value)
        return msgspec.json.encode(merged | own)

    def _merged(self, value: bytes, key: yaml.Event) -> dict[str, msgspec.Raw]:
        """What `<<` brings in. Of several mappings, the first wins."""
        mappings = json_rows.ITEMS.decode(value if value.startswith(b"[") else b"[%b]" % value)
        try:
            return {
                name: member for one in reversed(mappings) for name, member in json_rows.MEMBERS.decode(one).items()
            }
        except msgspec.ValidationError:
            raise self._source.refusal("`<<` takes a mapping or a list of them. Correct it.", _line(key)) from None


def _scalar(event: yaml.ScalarEvent) -> bytes:
    is_text = bool(event.style) or event.tag in ("!", f"{_STANDARD_TAG}str")
    if not is_text and event.value in _WORDS:
        return _WORDS[event.value]
    if not is_text and _NUMBER.fullmatch(event.value):
        return event.value.encode()
    return msgspec.json.encode(event.value)


def _line(event: yaml.Event) -> str:
    return f"line {event.start_mark.line + 1}" if event.start_mark else ""
