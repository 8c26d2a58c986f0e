"""The settings that say how a dataset's cases are graded."""

from dataclasses import dataclass, field
from typing import Literal

GraderName = Literal[
    "answer",
    "equals",
    "iequals",
    "contains",
    "icontains",
    "regex",
    "not-equals",
    "not-iequals",
    "not-contains",
    "not-icontains",
    "not-regex",
    "number",
    "math",
    "json",
    "choice",
    "tools",
    "rubric",
    "factuality",
    "faithfulness",
    "none",
]


@dataclass(frozen=True)
class Policy:
    """How a dataset's cases are graded. Tags and runs pin it."""

    grade: tuple[str, ...] = ()
    answers: str = "one"
    tolerance: float = 0
    allow_code: bool = False
    decimal_comma: bool = False
    default: str = "equals"
    """The grader of answers where `grade` names none. It is `equals` only in what formats 1 and 2 have pinned."""
    labels: tuple[str, ...] = field(default=(), compare=False)
    """The labels of a classification set. Only declared ones are stored, as the others are the cases' own text."""
    ordered_calls: bool = False
    extra_calls: bool = False

    def as_settings(self) -> dict[str, object]:
        """What another dataset needs in order to grade alike. Only its own file may allow code."""
        answers = None if self.answers == "one" else self.answers
        settings = {"grade": list(self.grade), "answers": answers, "tolerance": self.tolerance}
        settings |= {name: getattr(self, name) for name in ("decimal_comma", "ordered_calls", "extra_calls")}
        return {name: value for name, value in settings.items() if value}
