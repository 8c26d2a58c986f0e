"""What every tool's reader gives, and the rules that they share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import hashing
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats.base import STAMP_KEY
from caseline.evals.results.file import ResultsFile
from caseline.evals.trial import Trial


@dataclass(frozen=True)
class Call:
    """What a tool tells of one call to the model, beside the answer."""

    provider: str | None = None
    prompt: str | None = None
    latency_ms: float | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Ungraded:
    """A result that names a case but has no verdict."""

    case_id: str
    provider: str | None
    prompt: str | None
    output: Any = None
    """What a table gives for Caseline to grade."""
    score: float | None = None


@dataclass(frozen=True)
class Results:
    """The content of one results file."""

    tool: str
    trials: list[Trial]
    """In the file's order. Epochs, repeats, providers and prompts give a case several."""
    time: datetime | None
    """When the eval started, in UTC."""
    stamp: str | None
    """The export's stamp, if the results hand it back."""
    metrics: tuple[str, ...]
    """The names of the scorers, assertion types or metrics, sorted."""
    without_id: int
    """Results that name no case. They give no trial."""
    ungraded: list[Ungraded]
    judges: tuple[str, ...] = ()
    """The models that graded, sorted."""
    grader_options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each metric, the hashes of the thresholds and options that it was applied with."""
    asked: dict[str, str] = field(default_factory=dict, compare=False)
    """What the model was given, as JSON text, by case id."""
    key: str | None = field(default=None, compare=False)
    """The same for one eval in each of the tool's formats. None if nothing tells it from another with its verdicts."""
    policy: Policy | None = None
    """The graders, if Caseline itself gave any of the verdicts."""

    @property
    def case_ids(self) -> pl.Series:
        """The cases that have a verdict."""
        return pl.Series([trial.case_id for trial in self.trials], dtype=pl.String).unique()


class Marks(msgspec.Struct):
    """What an export puts in metadata. Other datasets may use these keys for values of any type."""

    case_id: Any = None
    case_id_json: Any = None
    pending: Any = None
    caseline_error: Any = None
    """Set by a runner if the model gave no reply."""
    stamp: Any = msgspec.field(default=None, name=STAMP_KEY)

    @property
    def id(self) -> str | None:
        given = self.case_id
        if isinstance(self.case_id_json, str):
            try:
                given = msgspec.json.decode(self.case_id_json, type=str)
            except msgspec.DecodeError:
                return None
        return str(given) or None if type(given) in (str, int) else None


@dataclass
class Findings:
    """What a reader has found so far."""

    time: datetime | None = None
    metrics: set[str] = field(default_factory=set)
    stamps: set[str] = field(default_factory=set)
    trials: list[Trial] = field(default_factory=list)
    without_id: int = 0
    ungraded: list[Ungraded] = field(default_factory=list)
    judges: set[str] = field(default_factory=set)
    grader_options: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    asked: dict[str, str] = field(default_factory=dict)
    serials: list[str] = field(default_factory=list)
    """For each result, something that the tool makes anew at each eval, such as an id or a duration."""

    def note_options(self, metric: str, *options: object) -> None:
        """Only their hash is kept, since options may hold text."""
        self.grader_options[metric].add(hashing.of_bytes(msgspec.json.encode(options, order="sorted"))[:12])

    def note_attempt(self, marks: Marks | None, asked: Any, serial: object) -> None:
        if asked and marks and marks.id:
            self.asked[marks.id] = msgspec.json.encode(asked).decode()
        if serial:
            self.serials.append(str(serial))

    def note_stamp(self, marks: Marks | None) -> None:
        if marks and marks.stamp and isinstance(marks.stamp, str):
            self.stamps.add(marks.stamp)

    def add(
        self,
        marks: Marks | None,
        answer: str | None,
        passed: bool | None,
        score: float | None,
        scores: dict[str, float],
        call: Call,
        predicted: str | None = None,
    ) -> None:
        if marks is None or (case_id := marks.id) is None:
            self.without_id += 1
        elif passed is None:
            self.ungraded.append(Ungraded(case_id, call.provider, call.prompt))
        else:
            self.trials.append(Trial(case_id, answer, passed, score, predicted, scores=scores or None, **vars(call)))

    def results(self, tool: str, file: ResultsFile) -> Results:
        if not (self.trials or self.without_id or self.ungraded):
            raise file.refusal("the file holds no results. Run the eval on at least one case, and log its samples.")
        if len(self.stamps) > 1:
            raise file.refusal(f"the results come from {len(self.stamps)} exports. Run each export on its own.")
        time = self.time and self.time.astimezone(UTC)
        judges = tuple(sorted(self.judges))
        options = {metric: tuple(sorted(hashes)) for metric, hashes in sorted(self.grader_options.items())}
        outcomes = sorted(hashing.of_values(one.case_id, one.passed, one.scores, one.provider) for one in self.trials)
        return Results(
            tool=tool,
            trials=self.trials,
            time=time,
            stamp=next(iter(self.stamps), None),
            metrics=tuple(sorted(self.metrics)),
            without_id=self.without_id,
            ungraded=self.ungraded,
            judges=judges,
            grader_options=options,
            asked=self.asked,
            key=hashing.of_values(sorted(self.serials), outcomes, judges, options) if self.serials else None,
        )


def verdict(checks: Iterable[bool | None]) -> bool | None:
    """One failed check fails a result. Short of that, a check that gave no verdict leaves it open."""
    seen = set(checks)
    if False in seen:
        return False
    return True if seen == {True} else None


def mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return fmean(known) if known else None


def by_name(scores: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """Each metric's score. One that is given twice has the mean."""
    grouped = defaultdict(list)
    for name, score in scores:
        if score is not None:
            grouped[name].append(score)
    return {name: fmean(values) for name, values in grouped.items()}


def milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 3)
