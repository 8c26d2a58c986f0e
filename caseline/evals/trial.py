"""One attempt at one case."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Trial:
    """One try at one case, with its verdict."""

    case_id: str
    answer: Any
    passed: bool
    score: float | None = None
    predicted: Any = None
    """The predicted label, if it is not the answer itself."""
    trace_id: str | None = None
    id: str | None = None
    """A trial that is sent again with the same id is stored once."""
    scores: dict[str, float] | None = None
    """Each metric's own score."""
    provider: str | None = None
    prompt: str | None = None
    """The prompt's label or template, not the text that was sent."""
    latency_ms: float | None = None
    cost: float | None = None
