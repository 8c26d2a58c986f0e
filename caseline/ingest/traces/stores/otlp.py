"""OTLP JSON files, as an OpenTelemetry Collector's file exporter writes them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from caseline.core.base.errors import UnreadableFileError
from caseline.core.base.words import without_credentials
from caseline.ingest.traces.model import Trace, nanoseconds
from caseline.ingest.traces.stores.base import Slice, TraceStore, Wanted
from caseline.ingest.traces.stores.otlp_files import File, Line, find
from caseline.ingest.traces.stores.otlp_index import Entry, Index, Place

SLICE_TRACES = 5000
_SLICE_BYTES = 64_000_000


class _Mark(msgspec.Struct):
    """How far a file is read. Its first line and the last one read are its fingerprint, under any name."""

    token: str | None = None
    """Set only when the file was read to its end."""
    first: Line | None = None
    last: Line | None = None

    @property
    def offset(self) -> int:
        return self.last.offset + self.last.length if self.last else 0


class _Position(msgspec.Struct):
    files: dict[str, _Mark] = {}
    held: dict[str, Entry] = {}
    """Where the traces are that wait for their root."""


class OtlpFiles(TraceStore):
    """The files at a path. A position says how far each is read, and which traces still wait for their root."""

    def since(self, position: Any, now: datetime, wanted: Wanted) -> Iterator[Slice]:
        old = msgspec.convert(position or {}, _Position)
        index = Index(self._files())
        marks = {name: _recognised(file, old) for name, file in index.files.items()}
        _restore(index, old, marks)
        carried = list(index.entries)
        lines = {
            name: [] if file.token and file.token == marks[name].token else index.scan(file, marks[name].offset)
            for name, file in index.files.items()
        }
        if self.settings.where.score:
            self._rejoin(index)
        waiting = {trace_id: entry for trace_id, entry in index.entries.items() if not self._is_due(entry, now)}
        due = [key for key, entry in index.entries.items() if key not in waiting and entry.start is not None]
        batches = list(_batches(index, due))
        for batch, unread in zip(batches, _unread(index, batches, marks), strict=True):
            traces = _slice(index, batch, wanted)
            for trace_id in batch:
                del index.entries[trace_id]
            left = [key for key in carried if key in index.entries and index.entries[key].start is not None]
            held = waiting | {key: index.entries[key] for key in left}
            files = {name: _moved(marks[name], lines[name], unread.get(name), index.files[name]) for name in marks}
            traces.position = msgspec.json.decode(msgspec.json.encode(_Position(files, held)))
            yield traces

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        index, low, high = self._everything, nanoseconds(start), nanoseconds(end)
        inside = [key for key, entry in index.entries.items() if entry.start is not None and low <= entry.start < high]
        for batch in _batches(index, inside):
            yield _slice(index, batch, wanted)

    def traces(self, trace_ids: list[str]) -> list[Trace]:
        if not trace_ids:
            return []
        index = self._everything
        return index.load([trace_id for trace_id in trace_ids if trace_id in index.entries])

    def in_sessions(self, sessions: list[str], start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        index = self._everything
        inside = {key for session in sessions for key in (index.sessions or {}).get(session, ())}
        index.unreadable = 0  # The lines that are no trace's are not these sessions' loss.
        for batch in _batches(index, sorted(inside)):
            yield _slice(index, batch, wanted)

    def trace(self, trace_id: str) -> Trace | None:
        index = self._everything
        if trace_id not in index.entries or index.entries[trace_id].start is None:
            return None
        if not (traces := index.load([trace_id])):
            raise UnreadableFileError(f"The trace {trace_id} in {index.entries[trace_id].places[0].file} is malformed.")
        return traces[0]

    def is_idle(self, position: Any, now: datetime) -> bool:
        old = msgspec.convert(position or {}, _Position)
        if any(self._is_due(entry, now) for entry in old.held.values()):
            return False
        return all(file.token and file.token == old.files.get(file.name, _Mark()).token for file in self._files())

    def why_empty(self) -> str | None:
        return None if self._files() else f"No file matches {without_credentials(self.settings.path or '')} yet."

    def _files(self) -> list[File]:
        return find(self.project, self.settings.path or "")

    @cached_property
    def _everything(self) -> Index:
        index = Index(self._files(), with_sessions=True)
        for file in index.files.values():
            index.scan(file)
        return index

    def _rejoin(self, index: Index) -> None:
        """A score may be written after its trace was read and passed over. That trace is then read again."""
        for trace_id, entry in index.entries.items():
            whole = None if entry.has_root else self._everything.entries.get(trace_id)
            if whole and whole.has_root and all(place.file in index.files for place in whole.places):
                index.entries[trace_id] = whole

    def _is_due(self, entry: Entry, now: datetime) -> bool:
        wait = self.settings.settle if entry.has_root else self.settings.lookback
        return (entry.has_root and not wait) or entry.newest < nanoseconds(now - (wait or timedelta()))


def _recognised(file: File, old: _Position) -> _Mark:
    """The mark that an earlier run left for this content, or a new one."""
    own = old.files.get(file.name)
    if own and file.token and own.token == file.token:
        return own
    if not old.files:
        return _Mark()
    with file.open() as stream:
        heads = {mark.first for mark in old.files.values() if mark.first}
        # One read serves all candidates, of which a bucket may have thousands.
        head = memoryview(stream.read(max((first.offset + first.length for first in heads), default=0)))
        for mark in sorted(old.files.values(), key=lambda mark: mark is not own):
            first, last = mark.first, mark.last
            if first and last and first.is_in(head) and last.read(stream):
                return _Mark(None, first, last)
    return _Mark()


def _restore(index: Index, old: _Position, marks: dict[str, _Mark]) -> None:
    """Put the held traces into the index, under their files' present names."""
    names = {(mark.first, mark.last): name for name, mark in marks.items()}
    for trace_id, entry in old.held.items():
        places: list[Place] = []
        for name, line in entry.places:
            mark = old.files[name]
            present = names.get((mark.first, mark.last))
            if present and line.offset < mark.offset:
                places.append(Place(present, line))
        # Lines beyond a mark are found again by the scan; those of a truncated file are gone.
        if places:
            index.entries[trace_id] = msgspec.structs.replace(entry, places=places)
        elif entry.start is not None and any(line.offset < old.files[name].offset for name, line in entry.places):
            index.unreadable += 1


def _batches(index: Index, trace_ids: Iterable[str]) -> Iterator[list[str]]:
    """At least one batch, so that there is a slice to carry the position."""
    batch: list[str] = []
    places: set[Place] = set()
    size = 0
    for trace_id in trace_ids:
        own = index.entries[trace_id].places
        if len(batch) >= SLICE_TRACES or (size > _SLICE_BYTES and not places.issuperset(own)):
            yield batch
            batch, places, size = [], set(), 0
        batch.append(trace_id)
        for place in own:
            if place not in places:
                places.add(place)
                size += place.line.length
    yield batch


def _unread(index: Index, batches: list[list[str]], marks: dict[str, _Mark]) -> list[dict[str, int]]:
    """For each batch, the first new offset in each file that a later batch needs."""
    starts = {name: mark.offset for name, mark in marks.items()}
    needed: dict[str, int] = {}
    after = []
    for batch in reversed(batches):
        after.append(dict(needed))
        for trace_id in batch:
            for name, line in index.entries[trace_id].places:
                if starts[name] <= line.offset <= needed.get(name, line.offset):
                    needed[name] = line.offset
    return after[::-1]


def _moved(mark: _Mark, lines: list[Line], unread: int | None, file: File) -> _Mark:
    done = len(lines) if unread is None else bisect_right(lines, unread, key=lambda line: line.offset + line.length)
    token = file.token if unread is None else None
    return _Mark(token, mark.first or lines[0], lines[done - 1]) if done else _Mark(token, mark.first, mark.last)


def _slice(index: Index, batch: list[str], wanted: Wanted) -> Slice:
    chosen = [trace_id for trace_id in batch if wanted(trace_id)]
    traces = index.load(chosen)
    unreadable, index.unreadable = index.unreadable + len(chosen) - len(traces), 0
    return Slice(traces, unreadable)
