"""What is told of runs. The fields' names are the keys of the JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class PassRate:
    """How many of some cases passed. A case passes if all of its trials do."""

    cases: int
    passed: int
    failed: int
    no_result: int
    pass_rate: float | None
    """Among the cases with a result."""
    interval: list[float] | None


@dataclass(frozen=True)
class Totals(PassRate):
    """The figures of a whole run, which anyone may see."""

    trials: int = 0
    errors: int = 0
    """The attempts that have no verdict, and so are no trials."""
    mean_pass_rate: float | None = None
    """The share of a case's trials that pass, averaged over the cases with a result."""


@dataclass(frozen=True, kw_only=True)
class RunTotals(Totals):
    """A run's record with its totals."""

    id: str
    dataset: str
    version: int
    hash: str | None = None
    """The version's hash. Format 1 recorded none."""
    split: str
    settings: dict[str, Any] | None
    slice: str | None
    slice_settings: dict[str, Any] | None
    where: list[str]
    holdout: bool
    name: str | None
    metrics: tuple[str, ...]
    provider: str | None
    prompt: str | None
    author: str
    opened: datetime
    expires: datetime
    closed: datetime | None
    state: str
    baseline: bool
    graders: tuple[str, ...] = ()
    """The dataset's graders, as the run pinned them."""
    judges: tuple[str, ...] = ()


@dataclass(frozen=True)
class Disagreement:
    """A sampled case on which the reviewers differ from the judge."""

    id: str
    passed: bool
    """By the reviewers."""
    judge_passed: bool
    comments: list[str]


@dataclass(frozen=True, kw_only=True)
class AuditScores:
    """What reviewers' verdicts on a random sample say of a run. The figures are None until the sample is complete."""

    cases: int
    """The sampled cases that have a verdict."""
    sample: int
    complete: bool
    pass_rate: float | None = None
    """The corrected one. `low` and `high` are its 95% interval."""
    low: float | None = None
    high: float | None = None
    true_positive_rate: float | None = None
    """The share of right outputs that the judge passes. None if the sample has none."""
    true_positive_interval: list[float] | None = None
    true_negative_rate: float | None = None
    """The share of wrong outputs that the judge fails. None if the sample has none."""
    true_negative_interval: list[float] | None = None
    verdicts_to_halve: int | None = None
    """How many more verdicts would halve the interval. None if the run has too few cases for that."""
    disagreements: list[Disagreement] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RunSummary(RunTotals):
    """A run's totals, and how far they can be trusted. Anyone may see it."""

    judged: bool
    """Whether a model gave some of its verdicts."""
    audit: AuditScores | None


@dataclass(frozen=True)
class ClassRate(PassRate):
    """The pass rate of one failure class."""

    failure_class: str | None


@dataclass(frozen=True)
class SliceRate(PassRate):
    """The pass rate of one slice. The intervals of a breakdown hold together, at 95%."""

    name: str
    mean_pass_rate: float | None


@dataclass(frozen=True)
class LabelScores:
    """How well one label is predicted."""

    precision: float
    recall: float
    f1: float
    cases: int


@dataclass(frozen=True)
class Classification:
    """How predicted labels agree with the expected ones."""

    precision: float
    recall: float
    f1: float
    by_label: dict[str, LabelScores]
    confusion: dict[str, dict[str, int]]
    no_label: dict[str, int]
    kappa: float | None
    weighted_kappa: float | None = None
    rank_correlation: float | None = None
    positive: str | None = None
    auc_roc: float | None = None


@dataclass(frozen=True, kw_only=True)
class RunScores(RunSummary):
    """All that `eval show` tells one who may see a run's results."""

    by_failure_class: list[ClassRate]
    classification: Classification | None
    pass_at_k: dict[str, float]
    flaky: list[str]
    """The cases with both passed and failed trials."""
    mean_score: float | None
    by_metric: dict[str, float]
    median_latency_ms: float | None
    cost: float | None
    by: str | None
    slices: list[SliceRate]
    erased: int
    """How many of its cases were erased. They count in the totals, and in no breakdown."""
    picked: int = 0
    """How many of its cases a rule with `pick` chose for being unusual. Their pass rate is not production's."""


@dataclass(frozen=True)
class RunDiff:
    """The cases with a result in two runs, by how it changed."""

    fixed: list[str]
    regressed: list[str]
    edited: list[str]
    """Those of the fixed and regressed cases whose input, answer or grading changed too."""
    unchanged: int
    only_before: int
    only_after: int
