"""Which lines hold which trace. Only this is kept in memory; content is read again slice by slice."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import msgspec

from caseline.ingest.traces.model import MALFORMED, Event, Row, Score, Span, Trace, normal_id
from caseline.ingest.traces.stores.otlp_files import File, FileChangedError, Line, pieces
from caseline.ingest.traces.stores.otlp_lines import groups


class Place(NamedTuple):
    """A file's name, and a line in it."""

    file: str
    line: Line


class Entry(msgspec.Struct, gc=False):
    """Where one trace's records are, and what tells whether it is complete."""

    places: list[Place]
    start: int | None = None
    """None while there are only log records."""
    newest: int = 0
    has_root: bool = False


class Index:
    """The traces in some files, by id."""

    def __init__(self, files: Iterable[File], *, with_sessions: bool = False) -> None:
        self.files = {file.name: file for file in files}
        self.entries: dict[str, Entry] = {}
        self.unreadable = 0
        self.sessions: dict[str, set[str]] | None = {} if with_sessions else None
        """The ids of each session's traces."""

    def scan(self, file: File, offset: int = 0) -> list[Line]:
        """Take in a file from an offset on, and return the lines that need no second look."""
        done = []
        for start, data in file.lines(offset):
            if not data.strip():
                continue
            line = Line.of(start, data)
            if not self._add(Place(file.name, line), data):
                if not data.endswith(b"\n"):
                    break  # It is still being written.
                for at, piece in pieces(start, data):
                    if not self._add(Place(file.name, Line.of(at, piece)), piece):
                        self.unreadable += 1
            done.append(line)
        return done

    def _add(self, place: Place, data: bytes) -> bool:
        try:
            grouped = groups(data)
        except MALFORMED:
            return False
        for group in grouped:
            shared = group.resource.sessions() if group.resource and self.sessions is not None else []
            for record, is_span in group.records():
                if not (isinstance(record.trace_id, str) and record.trace_id):
                    self.unreadable += 1
                    continue
                trace_id = normal_id(record.trace_id)
                if (entry := self.entries.get(trace_id)) is None:
                    entry = self.entries[trace_id] = Entry([place])
                elif entry.places[-1] is not place:
                    entry.places.append(place)
                try:
                    start, entry.newest = int(record.start_time_unix_nano), max(entry.newest, record.newest)
                except MALFORMED:
                    start = 0  # Loading fails in the same way, and counts the trace.
                if is_span:
                    entry.start = start if entry.start is None else min(start, entry.start)
                    entry.has_root = entry.has_root or record.is_root
                if is_span and self.sessions is not None:
                    for session in record.sessions() or shared:
                        self.sessions.setdefault(session, set()).add(trace_id)
        return True

    def load(self, trace_ids: list[str]) -> list[Trace]:
        """These traces, without the malformed ones."""
        traces = {trace_id: Trace(trace_id, []) for trace_id in trace_ids}
        logs: dict[str, list[tuple[str, Event]]] = {}
        places = sorted({place for trace_id in trace_ids for place in self.entries[trace_id].places})
        for name, own in groupby(places, lambda place: place.file):
            with self.files[name].open() as stream:
                for _, line in own:
                    if (data := line.read(stream)) is None:
                        raise FileChangedError(name)
                    _gather(data, traces, logs)
        return [_joined(trace, logs.get(trace.id, [])) for trace in traces.values() if trace.spans]


def _gather(data: bytes, traces: dict[str, Trace], logs: dict[str, list[tuple[str, Event]]]) -> None:
    for group in groups(data):
        resource = None
        for record, is_span in group.records():
            if (trace := traces.get(normal_id(str(record.trace_id)))) is None:
                continue
            try:
                if not is_span:
                    logs.setdefault(trace.id, []).append((normal_id(record.span_id or ""), record.event()))
                    continue
                trace.spans.append(record.span())
                if record.is_root or not trace.resource:
                    trace.resource = resource = resource or group.attributes()
            except MALFORMED:
                del traces[trace.id]


def _joined(trace: Trace, logs: list[tuple[str, Event]]) -> Trace:
    """Each span once, with its log records. A record whose span is not there goes to the root."""
    spans: dict[str, Span] = {span.id: span for span in trace.spans}
    trace.spans = list(spans.values())
    for span_id, event in logs:
        (spans.get(span_id) or trace.root or trace.spans[0]).events.append(event)
    for span in trace.spans:
        for attributes in (span.attributes, *(event.attributes for event in span.events)):
            if "gen_ai.evaluation.name" in attributes:
                trace.scores.append(_score(attributes))
    return trace


def _score(attributes: Row) -> Score:
    """The result of an evaluation, as OpenTelemetry's GenAI conventions record it."""
    name, label = str(attributes["gen_ai.evaluation.name"]), attributes.get("gen_ai.evaluation.score.label")
    given, score = attributes.get("gen_ai.evaluation.score.value"), Score(name)
    if given is not None:
        with suppress(*MALFORMED):
            score = Score.of(name, given if isinstance(given, bool) else float(given))
    return score if label is None else Score(name, score.value, str(label))
