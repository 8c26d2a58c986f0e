"""One line of the list of suspects."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspect:
    """A case whose expected answer may be wrong."""

    id: str
    reason: str
    label: str
    """The answer that it has, as text."""
    suggested: str
    """The answer that fits better."""
    score: float
    """From 0 to 1. It orders the list, and is no probability."""
    input: str
    """The start of its input."""
    version: int


@dataclass(frozen=True)
class Ranking:
    """The first suspects, how many there are, and what was not looked at."""

    suspects: list[Suspect]
    total: int
    notices: list[str]
