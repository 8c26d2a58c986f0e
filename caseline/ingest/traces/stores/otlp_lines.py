"""One line of an OTLP JSON file: an export request with spans or log records."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from caseline.ingest.traces.messages.labels import SESSION_KEYS
from caseline.ingest.traces.model import MALFORMED, Event, Span, normal_id

_NONE = msgspec.Raw(b"[]")


class Record(msgspec.Struct, rename="camel", gc=False):
    """A span or a log record. Its content is decoded on use, so that a fault in it spoils only its own trace."""

    trace_id: Any = None
    span_id: Any = None
    parent_span_id: Any = None
    name: Any = None
    event_name: Any = None
    start_time_unix_nano: Any = 0
    end_time_unix_nano: Any = 0
    time_unix_nano: Any = 0
    observed_time_unix_nano: Any = 0
    status: Any = None
    attributes: msgspec.Raw = _NONE
    events: msgspec.Raw = _NONE
    body: msgspec.Raw = msgspec.Raw(b"{}")

    @property
    def is_root(self) -> bool:
        return self.parent_span_id in (None, "", "0000000000000000")

    @property
    def newest(self) -> int:
        logged = int(self.time_unix_nano) or int(self.observed_time_unix_nano)
        return max(int(self.start_time_unix_nano), int(self.end_time_unix_nano), logged)

    def span(self) -> Span:
        events = [] if self.events is _NONE else [event.event() for event in _EVENTS.decode(self.events) or ()]
        start = int(self.start_time_unix_nano)
        return Span(
            normal_id(self.span_id),
            None if self.is_root else normal_id(self.parent_span_id),
            str(self.name or ""),
            start,
            int(self.end_time_unix_nano) or start,
            bool(self.status) and self.status.get("code") in (2, "STATUS_CODE_ERROR"),
            _attributes(self.attributes),
            events,
            problem=self.status.get("message") if self.status else None,
        )

    def sessions(self) -> list[str]:
        """The sessions that its attributes name. Their other values are not decoded."""
        with suppress(*MALFORMED):
            pairs = _PAIRS.decode(self.attributes)
            return [str(_value(msgspec.json.decode(pair.value))) for pair in pairs if pair.key in SESSION_KEYS]
        return []

    def event(self) -> Event:
        attributes = _attributes(self.attributes)
        name = self.event_name or self.name or attributes.get("event.name") or ""
        return Event(str(name), attributes, _value(msgspec.json.decode(self.body)))


class _Pair(msgspec.Struct, gc=False):
    key: str
    value: msgspec.Raw = msgspec.Raw(b"{}")


class _Scope(msgspec.Struct, rename="camel", gc=False):
    spans: list[Record] = []
    log_records: list[Record] = []


class Group(msgspec.Struct, rename="camel", gc=False):
    """The records of one resource."""

    resource: Record | None = None
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []

    def attributes(self) -> dict[str, Any]:
        return _attributes(self.resource.attributes) if self.resource else {}

    def records(self) -> Iterator[tuple[Record, bool]]:
        """Each record, and whether it is a span. Logs from outside any trace are left out."""
        for scope in self.scope_spans:
            for record in scope.spans:
                yield record, True
        for scope in self.scope_logs:
            for record in scope.log_records:
                if record.trace_id and str(record.trace_id).strip("0"):
                    yield record, False


class _Request(msgspec.Struct, rename="camel", gc=False):
    resource_spans: list[Group] | None = None
    resource_logs: list[Group] | None = None
    resource_metrics: msgspec.Raw = _NONE


_REQUEST = msgspec.json.Decoder(_Request)
_PAIRS = msgspec.json.Decoder(list[_Pair])
_EVENTS = msgspec.json.Decoder(list[Record] | None)


def groups(line: bytes) -> list[Group]:
    request = _REQUEST.decode(line.removeprefix(b"\xef\xbb\xbf"))
    if request.resource_spans is None and request.resource_logs is None and request.resource_metrics is _NONE:
        raise ValueError("This is no OTLP export request.")
    return [*(request.resource_spans or ()), *(request.resource_logs or ())]


def _attributes(raw: msgspec.Raw) -> dict[str, Any]:
    return _pairs(msgspec.json.decode(raw) or ())


def _pairs(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value")) for pair in pairs}


def _value(value: dict[str, Any] | None) -> Any:
    if not value:
        return None
    if "stringValue" in value:
        return value["stringValue"]
    if "intValue" in value:
        return int(value["intValue"])
    if "arrayValue" in value:
        return [_value(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _pairs(value["kvlistValue"].get("values", ()))
    return value.get("doubleValue", value.get("boolValue"))
