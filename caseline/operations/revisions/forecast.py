"""A change that a person asks for, and what it would do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Revision:
    """One change. Give `values`, or one of the others."""

    values: Mapping[str, Any] = field(default_factory=dict)
    """Settings by name, such as `labels` or `split.seed`. None gives one its default."""
    confirm_moves: bool = False
    """Let cases move from test into train."""
    without_source: str | None = None
    """The place of a source that is to go, with its cases."""
    label: tuple[str, str] | None = None
    """A label, and its new name."""
    failure_class: tuple[str, str] | None = None
    """A failure class of the project, and its new name. An empty one removes it."""


@dataclass
class Forecast:
    """What a revision would do."""

    cases: list[str] = field(default_factory=list)
    """Sentences on what becomes of the cases."""
    sets: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The size of each set before and after."""
    moves: list[tuple[str, str, int]] = field(default_factory=list)
    """From which set to which so many cases go."""
    waiting: int = 0
    """How many test cases stay where they are, unless their move into train is confirmed."""
    warnings: list[str] = field(default_factory=list)
    stamp: str = ""
    """Changes with any of this and with the settings, so that nothing is done but what was shown."""
