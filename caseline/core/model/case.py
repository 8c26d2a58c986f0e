"""One case, as Python programs receive it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Case:
    """`expected` is None while the case is pending. `version` is the one in which the case last changed."""

    id: str
    input: Mapping[str, Any]
    expected: Mapping[str, Any] | None
    metadata: Mapping[str, Any]
    failure_class: str | None
    evidence: str | None
    trace_id: str | None
    source: Any
    release: str | None
    prompt: Any
    added: datetime
    holdout: bool
    version: int
    from_evidence: bool
    grading: Mapping[str, Any] = field(default_factory=dict)
    """Any of `context`, `retrieval_context`, `expected_tools`, `rubric` and `assertions`."""
    graders: list[dict[str, Any]] = field(default_factory=list)
    """The graders that `caseline.grade` applies, each with its value."""
    evidence_parts: Mapping[str, list[Any]] = field(default_factory=dict)
    """The evidence beside the answer: any of the `tools` on offer, the retrieved `passages` and the `calls` made."""

    @property
    def answer(self) -> Any:
        """The one value of `expected`, or None."""
        return next(iter((self.expected or {}).values()), None)
