"""What every trace store provides, and how a server's time is cut into slices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from caseline.context import ProjectContext
from caseline.settings.traces import Traces
from caseline.traces.model import Trace

Wanted = Callable[[str], bool]
"""Tells by its normal id whether a trace is worth fetching. Asking counts it as seen."""
_FIRST_WINDOW = timedelta(days=7)


@dataclass
class Slice:
    traces: list[Trace] = field(default_factory=list)
    unreadable: int = 0
    position: Any = None
    """JSON from which a later run may go on once these traces are stored. None leaves it where it was."""


class TraceStore(ABC):
    """May hand over more traces than the rule takes, and one trace twice. Raises `CaselineError`."""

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

    def is_idle(self, position: Any, now: datetime) -> bool:
        """Whether it is certain, without reading anything, that there is nothing new."""
        return False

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
        end = now - (self.settle if settings.settle is None else settings.settle)
        first = settings.since and settings.since.replace(tzinfo=settings.since.tzinfo or UTC)
        watermark = datetime.fromisoformat(position) if position else first or end - _FIRST_WINDOW
        lookback = max(settings.lookback, settings.score_lookback) if settings.where.score else settings.lookback
        start = watermark - lookback if position else watermark
        start = max(start, first or start)
        # A rootless trace that is passed over here is young enough to be in the next run's lookback.
        grown = (now - settings.lookback).timestamp() * 1e9
        step = max(timedelta(days=1), (end - watermark) / 8)
        if not position:  # Or a first run that stops at its cap would start later the next time.
            yield Slice(position=watermark.isoformat())
        while start < end:
            stop = min(end, max(start, watermark) + step)
            for page in self.between(start, stop, wanted):
                yield Slice([trace for trace in page.traces if trace.root or trace.start < grown], page.unreadable)
            yield Slice(position=max(stop, watermark).isoformat())
            start = stop
