"""The run helper and the gate, for a project here or at a URL."""

import math
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from caseline import operations
from caseline.core.base.errors import CaselineError, CaselineWarning, NotFoundError, SettingsError
from caseline.core.model.case import Case
from caseline.core.model.checks.replies import NO_VERDICT
from caseline.core.model.checks.verdicts import Verdict
from caseline.core.model.graders import grade
from caseline.core.settings.conditions import Where, as_texts
from caseline.datasets.context import ProjectContext
from caseline.datasets.listing import as_cases
from caseline.datasets.query import Query
from caseline.evals.gate.result import MIN_COVERAGE, Criteria, Gate
from caseline.evals.reports import RunTotals
from caseline.evals.trial import Trial
from caseline.operations.caller import Caller

_BATCH_BYTES = 500_000
_BATCH_SECONDS = 5


class Run:
    """An open eval run. Get one from `caseline.run`. It may be used from several threads."""

    id: str
    version: int
    """The version that the run pinned."""
    cases: list[Case]
    scores: Mapping[str, Any] | None
    """Once the run is closed, what `caseline eval show --json` gives."""

    def __init__(self, caller: Caller, opened: RunTotals) -> None:
        self.id, self.version, self.scores = opened.id, opened.version, None
        self.cases = as_cases(operations.runs.serve(caller, self.id)[0])
        self._caller, self._by_id = caller, {case.id: case for case in self.cases}
        self._waiting: list[Trial] = []
        self._errors: dict[str, str] = {}
        self._bytes, self._sent, self._lock = 0, time.monotonic(), threading.RLock()

    def record(
        self,
        case: Case | str,
        answer: Any,
        *,
        passed: bool | Verdict | None = None,
        score: float | None = None,
        predicted: Any = None,
        trace_id: str | None = None,
        scores: Mapping[str, float] | None = None,
        provider: str | None = None,
        prompt: str | None = None,
        latency_ms: float | None = None,
        cost: float | None = None,
    ) -> None:
        """Record one trial. Without `passed`, the case's own graders decide, as in `caseline.grade`.

        An answer that they cannot read, an exception and None then get no result, and the run goes on.
        `predicted` is the label, if that is not the answer itself. `scores` has each metric's score by its name.
        """
        case_id = case if isinstance(case, str) else case.id
        if self.scores is not None:
            raise SettingsError(f"Run `{self.id}` is closed. Record trials inside its `with` block.")
        if case_id not in self._by_id:
            raise NotFoundError(f"Run `{self.id}` has no case `{case_id}`. Take cases from `run.cases`.")
        if passed is None:
            passed = self._grade(case_id, answer)
        if passed is None:
            self._record_error(case_id)
            return
        if passed not in (True, False):
            raise SettingsError(f"`passed` must be True or False. It is of type `{type(passed).__name__}`.")
        if not isinstance(scores, Mapping | None):
            raise SettingsError("`scores` maps each metric's name to its score.")
        try:
            values = msgspec.json.encode([answer, predicted], enc_hook=_plain)
        except (UnicodeError, TypeError, RecursionError):
            raise SettingsError("A trial's answer is not valid text or JSON.") from None
        answer, predicted = msgspec.json.decode(values)
        trial = Trial(
            case_id,
            answer,
            bool(passed),
            score=None if score is None else _finite(score, "score"),
            predicted=predicted,
            trace_id=trace_id,
            id=uuid.uuid4().hex,
            scores={str(name): _finite(value, "score") for name, value in scores.items()} if scores else None,
            provider=None if provider is None else str(provider),
            prompt=None if prompt is None else str(prompt),
            latency_ms=None if latency_ms is None else _finite(latency_ms, "latency"),
            cost=None if cost is None else _finite(cost, "cost"),
        )
        with self._lock:
            self._waiting.append(trial)
            self._send_if_due(len(values) + len(trial.prompt or ""))

    def _grade(self, case_id: str, answer: Any) -> Verdict | None:
        """The verdict of the version that the run pinned, or None if there is no reply that its graders can read."""
        if answer is None or isinstance(answer, BaseException):
            return None
        try:
            return grade(self._by_id[case_id], answer)
        except CaselineError as error:
            if NO_VERDICT not in str(error):
                raise
        # The error may quote a holdout case's answer, and a warning reaches the log.
        message = "A reply was not understood, so its case has no result. `caseline.grade` says why."
        warnings.warn(message, CaselineWarning, stacklevel=3)
        return None

    def _record_error(self, case_id: str) -> None:
        with self._lock:
            self._errors[uuid.uuid4().hex] = case_id
            self._send_if_due(len(case_id))

    def _send_if_due(self, added_bytes: int) -> None:
        self._bytes += added_bytes + 200
        if self._bytes > _BATCH_BYTES or time.monotonic() - self._sent > _BATCH_SECONDS:
            self._send()

    def _send(self) -> None:
        with self._lock:
            if self._waiting or self._errors:
                operations.runs.record(self._caller, self.id, self._waiting, self._errors)
            self._waiting, self._errors = [], {}
            self._bytes, self._sent = 0, time.monotonic()


def connect(project: str | Path | None, key: str | None) -> Caller:
    """A folder that is named and has a store of its own is used as it is, whatever `CASELINE_URL` says."""
    if project and "://" not in str(project) and ProjectContext(project).storage.exists():
        return Caller.local(project)
    return Caller.connect(project, token=key)


@contextmanager
def run(
    dataset: str,
    split: str | None = None,
    *,
    version: int | str | None = None,
    slice: str | None = None,
    where: Where | None = None,
    name: str | None = None,
    metrics: Sequence[str] = (),
    judge: str | None = None,
    project: str | Path | None = None,
    key: str | None = None,
) -> Iterator[Run]:
    """Open an eval run for a `with` block, and close it afterwards. By default it takes the set to report on.

    Of a locked dataset, it takes the locked version unless `version` is given.
    `slice` and `where` narrow the split. With a slice that is a sample, the default is all of the sample.
    `judge` names the model that grades the answers, if one does, so that the gate notices when it changes.
    `project` is a folder or the URL of `caseline serve`: by default `CASELINE_URL`, else `CASELINE_PROJECT`, else
    the current folder. A URL needs a `key`, by default `CASELINE_KEY`.
    """
    caller = connect(project, key)
    metrics = [metrics] if isinstance(metrics, str) else metrics
    choice = operations.locks.choose(caller, dataset, version)
    for line in choice.report.notices:
        print(line, file=sys.stderr)
    for line in choice.report.warnings:
        warnings.warn(line, CaselineWarning, stacklevel=3)
    query = Query(version=choice.version, split=split, slice=slice, where=as_texts(where))
    opened = Run(caller, operations.runs.start(caller, dataset, query, None, name, metrics, judge))
    try:
        yield opened
    finally:
        try:
            opened._send()
        finally:
            opened.scores = asdict(operations.runs.close(caller, opened.id))


def gate(
    baseline: Run | str | None,
    candidate: Run | str,
    *,
    tolerance: float = 0,
    min_coverage: float = MIN_COVERAGE,
    metric: str | None = None,
    by: str | None = None,
    dataset: str | None = None,
    project: str | Path | None = None,
    key: str | None = None,
) -> Gate:
    """Test whether a run is really worse than a baseline, as [`caseline eval gate`](gate.md) does.

    A run is a `Run`, an id or a name. A `baseline` of None is the one that the dataset has marked. `project` and `key`
    are as for `caseline.run`, and by default those of the `Run`. The result is true if the candidate may pass.
    """
    if not (isinstance(baseline, Run | str | None) and isinstance(candidate, Run | str)):
        raise SettingsError("Give each run as a `Run`, an id or a name.")
    known = [given._caller for given in (candidate, baseline) if isinstance(given, Run)]
    caller = known[0] if known and project is None and key is None else connect(project, key)
    found = operations.runs.gate(
        caller,
        baseline.id if isinstance(baseline, Run) else baseline,
        candidate.id if isinstance(candidate, Run) else candidate,
        Criteria(tolerance, min_coverage, metric, by),
        dataset,
    )
    for warning in found.warnings:
        warnings.warn(warning, CaselineWarning, stacklevel=2)
    return found


def _finite(given: Any, what: str) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(given)):
            return number
    raise SettingsError(f"A trial's {what} must be a finite number.")


def _plain(value: Any) -> Any:
    """What stands for an answer that JSON cannot hold, such as a NumPy number or a pydantic model."""
    convert = getattr(value, "tolist", None) or getattr(value, "model_dump", None)
    return convert() if convert else str(value)
