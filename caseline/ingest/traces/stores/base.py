"""What every trace store provides, and how a server's time is cut into slices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from caseline.core.settings.traces import Traces
from caseline.datasets.context import ProjectContext
from caseline.ingest.traces.model import Trace, nanoseconds

Wanted = Callable[[str], bool]
"""Tells by its normal id whether a trace is worth fetching. Asking counts it as seen."""
_FIRST_WINDOW = timedelta(days=7)


@dataclass
class Slice:
    """Some traces that a store hands over together, and how far it has read."""

    traces: list[Trace] = field(default_factory=list)
    unreadable: int = 0
    """How many traces no retry could read, since they are malformed or too large."""
    position: Any = None
    """JSON from which a later run may go on once these traces are stored. None leaves it where it was."""
    deferred: list[str] = field(default_factory=list)
    """The ids of traces that the store lists but did not hand over this time. The position waits for them."""


class TraceStore(ABC):
    """May hand over more traces than the rule takes, and one trace twice. Raises `CaselineError`."""

    place: str | None = None
    """A hash of the server and project, which variables can change while the settings stay."""
    notice: str | None = None
    """A choice that was made for the user, such as of a default project."""

    def __init__(self, project: ProjectContext, settings: Traces, environment: Mapping[str, str]) -> None:
        self.project, self.settings, self.environment = project, settings, environment

    @abstractmethod
    def since(self, position: Any, now: datetime, wanted: Wanted) -> Iterator[Slice]:
        """The traces that are new since a position, or None for the start. One that may still grow comes later."""

    @abstractmethod
    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        """The traces that started in a range, its end excluded, page by page and with no position."""

    @abstractmethod
    def trace(self, trace_id: str) -> Trace | None:
        """One trace by its normal id, of any age and whatever the rule says."""

    def traces(self, trace_ids: list[str]) -> list[Trace]:
        """Those of these traces that are still there, in this order."""
        return list(filter(None, map(self.trace, trace_ids)))

    def in_sessions(self, sessions: list[str], start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        """At least the traces of these sessions that started in a range. Override it to pass over the rule."""
        return self.between(start, end, wanted)

    def is_idle(self, position: Any, now: datetime) -> bool:
        """Whether it is certain, without reading anything, that there is nothing new."""
        return False

    def lists_again_from(self, now: datetime) -> int | None:
        """The start, in nanoseconds, from which the next run may list traces again. None if it lists only new ones."""
        return None

    def rewound(self, position: Any, now: datetime) -> Any:
        """Where to go on from a position that may be another place's."""
        return position

    def why_empty(self) -> str | None:
        """What may be wrong, when a run has seen no trace."""
        return None

    def close(self) -> None:  # noqa: B027  Only servers hold a connection.
        """Release the connection."""


class Server(TraceStore):
    """Servers filter on the start time that the application reported, so late traces need a lookback."""

    settle: ClassVar[timedelta] = timedelta(minutes=5)

    def since(self, position: Any, now: datetime, wanted: Wanted) -> Iterator[Slice]:
        settings = self.settings
        end, first = self._end(now), self._first_start(now)
        watermark = datetime.fromisoformat(position) if position else first
        start = watermark - self._lookback if position else watermark
        if settings.since:
            start = max(start, first)
        # A rootless trace that is passed over here is young enough to be in the next run's lookback.
        complete_before = nanoseconds(now - settings.lookback)
        step = max(timedelta(days=1), (end - watermark) / 8)
        if not position:  # Or a first run that stops at its cap would start later the next time.
            yield Slice(position=watermark.isoformat())
        is_held = False
        while start < end:
            stop = min(end, max(start, watermark) + step)
            for page in self.between(start, stop, wanted):
                is_held = is_held or bool(page.deferred)
                complete = [trace for trace in page.traces if trace.root or trace.start < complete_before]
                yield replace(page, traces=complete)
            # Later traces are still read, so that one that never comes holds up no other.
            if not is_held:
                watermark = max(stop, watermark)
            yield Slice(position=watermark.isoformat())
            start = stop

    def rewound(self, position: Any, now: datetime) -> Any:
        """The earlier of the two, as it may also be the same project at a new address or with a new key."""
        return min(datetime.fromisoformat(position), self._first_start(now)).isoformat()

    def lists_again_from(self, now: datetime) -> int | None:
        return nanoseconds(self._end(now) - self._lookback)

    @property
    def _lookback(self) -> timedelta:
        settings = self.settings
        return max(settings.lookback, settings.score_lookback) if settings.where.score else settings.lookback

    def _end(self, now: datetime) -> datetime:
        return now - (self.settle if self.settings.settle is None else self.settings.settle)

    def _first_start(self, now: datetime) -> datetime:
        since = self.settings.since
        return since.replace(tzinfo=since.tzinfo or UTC) if since else self._end(now) - _FIRST_WINDOW
