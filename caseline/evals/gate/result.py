"""What the gate is asked, and what it answers. The fields' names are the keys of the JSON."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Literal

from caseline.core.base.errors import SettingsError

Verdict = Literal["worse", "incomplete", "better", "no_difference"]
Cause = Literal["stale", "same_run", "graders", "judge", "coverage", "missing", "too_few"]
"""Why a verdict is `incomplete`."""
MIN_COVERAGE = 0.95
PASSED, SCORE = "passed", "score"
"""The metrics that every tool has."""


@dataclass(frozen=True)
class Criteria:
    """How to compare two runs."""

    tolerance: float = 0
    """In points, which are hundredths."""
    min_coverage: float = MIN_COVERAGE
    metric: str | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        if not (_is_number(self.tolerance) and 0 <= self.tolerance < float("inf")):
            raise SettingsError("The tolerance is a number of points, 0 or more. With 2, 90% may fall to 88%.")
        if not (_is_number(self.min_coverage) and 0 <= self.min_coverage <= 1):
            raise SettingsError("The least coverage is a share from 0 to 1, such as 0.95.")


@dataclass(frozen=True)
class GatedRun:
    """One of the two runs."""

    id: str
    name: str | None
    version: int
    split: str
    cases: int
    no_result: int
    mean: float | None
    """The metric's mean over the cases that were compared."""
    graders: list[str] = field(default_factory=list)
    judges: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class MetricChange:
    """How one metric moved. `p` and the interval are corrected for the number of metrics."""

    name: str
    baseline: float | None
    candidate: float | None
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    fixed: int
    regressed: int


@dataclass(frozen=True)
class SliceVerdict:
    """The comparison within one slice. `p`, the interval and the verdict are corrected for the number of slices."""

    name: str
    verdict: Verdict
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    cases: int
    coverage: float


@dataclass(frozen=True)
class Regression:
    """A case on which the candidate did worse."""

    id: str
    input: str
    """Its beginning, on one line."""
    baseline: float
    candidate: float


@dataclass(frozen=True)
class Gate:
    """The answer of `caseline.gate`. Its attributes are the keys of [the gate's JSON](gate.md#the-json)."""

    verdict: Verdict
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    cases: int
    dataset: str
    holdout: bool
    baseline: GatedRun
    candidate: GatedRun
    metric: str
    method: Literal["mcnemar", "mean_difference"] | None
    clusters: int
    tolerance: float
    smallest_drop: float | None
    coverage: float
    min_coverage: float
    missing: int
    changed: int
    added: int
    fixed: int
    regressed: int
    regressions: list[Regression]
    by: str | None
    slices: list[SliceVerdict]
    warnings: list[str]
    cause: Cause | None = None
    metrics: list[MetricChange] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether the verdict is `better` or `no_difference`."""
        return self.verdict in ("better", "no_difference")

    def __bool__(self) -> bool:
        """So that `assert caseline.gate(...)` cannot pass a regression."""
        return self.passed

    def markdown(self) -> str:
        """The report for a pull request."""
        from caseline.evals.gate.wording import markdown  # It needs this module's types.

        return markdown(self)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
