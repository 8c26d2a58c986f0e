"""A trace, as every store hands it over."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

Row = dict[str, Any]
"""A JSON object of a store, whose shape is not checked yet."""
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
"""What reading a trace raises if its data has another shape than its store documents."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MLFLOW_EVALUATION = "mlflow-evaluation"
"""The environment of the traces that MLflow's scorers and evaluation runs make."""


@dataclass(slots=True)
class Event:
    """A span's event, or a log record that belongs to the span."""

    name: str
    attributes: dict[str, Any]
    body: Any = None


@dataclass(slots=True)
class Span:
    """One step of a trace, such as a call of a model or a tool."""

    id: str
    parent_id: str | None
    """None for a root, also for one that its store marks as such although it has a parent."""
    name: str
    start: int
    """Nanoseconds since the epoch."""
    end: int
    error: bool
    attributes: dict[str, Any]
    """By dotted key. A store with its own fields for content puts them under `input.value` and `output.value`."""
    events: list[Event] = field(default_factory=list)
    kind: str | None = None
    """Such as `GUARDRAIL`, from a store that keeps it apart from the attributes."""
    problem: str | None = None
    """What the span's status says of its error."""


@dataclass(frozen=True, slots=True)
class Score:
    """A score, an annotation or feedback on a trace or on one of its spans."""

    name: str
    value: float | None = None
    label: str | None = None

    @classmethod
    def of(cls, name: str, value: bool | float | str) -> "Score":
        """Text is a label, a number is a value, and a truth value is both."""
        if isinstance(value, str):
            return cls(name, label=value)
        return cls(name, float(value), str(value).lower() if isinstance(value, bool) else None)


@dataclass(slots=True)
class Trace:
    """The spans of one request, with what its store knows about it."""

    id: str
    """As `normal_id` gives it."""
    spans: list[Span]
    resource: dict[str, Any] = field(default_factory=dict)
    scores: list[Score] = field(default_factory=list)
    # What the store itself knows. The spans' attributes fill the gaps.
    tags: list[str] = field(default_factory=list)
    environment: str | None = None
    release: str | None = None
    session: str | None = None
    prompt: dict[str, Any] | None = None
    """`name` and `version`."""
    link: str | None = None

    @property
    def root(self) -> Span | None:
        return min((span for span in self.spans if span.parent_id is None), key=lambda span: span.start, default=None)

    @property
    def start(self) -> int:
        return min(span.start for span in self.spans)


@dataclass(frozen=True, slots=True)
class Exchange:
    """What was asked and answered in a trace."""

    kind: Literal["user_message", "preview", "ids_only", "dropped"]
    """`dropped` is a trace that has content, but lost its user message on the way."""
    input: str
    """Empty for `ids_only`. A preview is not cut yet, so that redaction sees it whole."""
    answer: str | None
    turns: int
    is_structure: bool = False
    """The input is a payload written as JSON, not a text. Only such an input is cut."""
    written: str | None = field(default=None, compare=False)
    """The user's message as the model got it, which may be a template around the input."""


def normal_id(given: str) -> str:
    """The same for one trace or span in every store."""
    return given.strip().lower().removeprefix("tr-").replace("-", "")


def utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def nanoseconds(moment: datetime) -> int:
    """A time as spans hold it."""
    return (utc(moment) - _EPOCH) // timedelta(microseconds=1) * 1000


def moment(time: int) -> datetime:
    """A span's time, to the microsecond."""
    return _EPOCH + timedelta(microseconds=time // 1000)


def first_error(spans: list[Span]) -> str | None:
    """What went wrong first among some spans, if anything did."""
    failed = sorted((span for span in spans if span.error), key=lambda span: (span.end, -span.start))
    for span in failed:
        thrown = (event.attributes.get("exception.message") for event in span.events)
        if problem := span.problem or next(filter(None, thrown), None):
            return str(problem)
    return f"{failed[0].name or 'A span'} failed" if failed else None
