"""What every tool's reader gives, and the rules that they share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

import msgspec

from caseline.evals.results.file import ResultsFile
from caseline.evals.trial import Trial
from caseline.exports.formats.base import STAMP_KEY


@dataclass(frozen=True)
class Results:
    tool: str
    trials: list[Trial]
    """In the file's order. Epochs, providers and repeats give a case several."""
    time: datetime | None
    """When the eval started, in UTC."""
    stamp: str | None
    """The export's stamp, if the results hand it back."""
    metrics: tuple[str, ...]
    """The names of the scorers, assertion types or metrics, sorted."""
    without_id: int
    """Results that name no case. They give no trial."""
    ungraded: int
    """Results that name a case but have no verdict. They give no trial."""


class Marks(msgspec.Struct):
    """What an export puts in metadata. Other datasets may use these keys for values of any type."""

    case_id: Any = None
    case_id_json: Any = None
    pending: Any = None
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
    ungraded: int = 0

    def note_stamp(self, marks: Marks | None) -> None:
        if marks and marks.stamp and isinstance(marks.stamp, str):
            self.stamps.add(marks.stamp)

    def add(
        self,
        marks: Marks | None,
        answer: str | None,
        passed: bool | None,
        score: float | None,
        predicted: str | None = None,
    ) -> None:
        if marks is None or (case_id := marks.id) is None:
            self.without_id += 1
        elif passed is None:
            self.ungraded += 1
        else:
            self.trials.append(Trial(case_id, answer, passed, score, predicted))

    def results(self, tool: str, file: ResultsFile) -> Results:
        if not (self.trials or self.without_id or self.ungraded):
            raise file.refusal("the file holds no results. Run the eval on at least one case, and log its samples.")
        if len(self.stamps) > 1:
            raise file.refusal(f"the results come from {len(self.stamps)} exports. Run each export on its own.")
        time = self.time and self.time.astimezone(UTC)
        stamp = next(iter(self.stamps), None)
        return Results(tool, self.trials, time, stamp, tuple(sorted(self.metrics)), self.without_id, self.ungraded)


def verdict(checks: Iterable[bool | None]) -> bool | None:
    """One failed check fails a result. Short of that, a check that gave no verdict leaves it open."""
    seen = set(checks)
    if False in seen:
        return False
    return True if seen == {True} else None


def mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return fmean(known) if known else None
