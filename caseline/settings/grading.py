"""The settings that say how a dataset's cases are graded."""

from dataclasses import dataclass
from typing import Literal

GraderName = Literal[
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
    """A dataset's `grade`, `answers`, `tolerance` and `allow_code`. Tags and runs pin it."""

    grade: tuple[str, ...] = ()
    answers: str = "one"
    tolerance: float = 0
    allow_code: bool = False

    def as_settings(self) -> dict[str, object]:
        """What another dataset needs in order to grade alike. Only its own file may allow code."""
        answers = None if self.answers == "one" else self.answers
        settings = {"grade": list(self.grade), "answers": answers, "tolerance": self.tolerance}
        return {name: value for name, value in settings.items() if value}
