"""Lays out the chart of pass rates: a line for each provider."""

from collections.abc import Sequence
from dataclasses import dataclass

from caseline.evals.reports import RunTotals

_MOST_POINTS = 30
_MOST_LINES = 24


@dataclass(frozen=True)
class Trend:
    """The newest runs that have a result, oldest first."""

    runs: list[RunTotals]
    lines: dict[str | None, list[tuple[int, RunTotals]]]
    """Each provider's runs, with their places among all."""

    @classmethod
    def of(cls, newest_first: Sequence[RunTotals]) -> "Trend":
        """With several providers it takes more runs, so that each line still has some."""
        scored = [run for run in newest_first if run.interval]
        providers = list(dict.fromkeys(run.provider for run in scored))[:_MOST_LINES]
        runs = [run for run in scored if run.provider in providers][: max(_MOST_POINTS, 5 * len(providers))][::-1]
        lines: dict[str | None, list[tuple[int, RunTotals]]] = {}
        for place, run in enumerate(runs):
            lines.setdefault(run.provider, []).append((place, run))
        return cls(runs, dict(sorted(lines.items(), key=lambda line: line[0] or "")))
