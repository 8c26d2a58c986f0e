"""The run helper."""

import math
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from caseline.base.errors import NotFoundError, SettingsError
from caseline.dataset.query import Query
from caseline.evals.trial import Trial
from caseline.harness.backend import Backend, connect
from caseline.model.case import Case
from caseline.model.checks.verdicts import Verdict
from caseline.model.graders import grade
from caseline.settings.conditions import Where, as_texts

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

    def __init__(self, backend: Backend, opened: Mapping[str, Any]) -> None:
        self.id, self.version, self.scores = opened["id"], opened["version"], None
        self.cases = backend.cases(self.id)
        self._backend, self._by_id = backend, {case.id: case for case in self.cases}
        self._waiting: list[Trial] = []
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
    ) -> None:
        """Record one trial. Without `passed`, the case's own graders decide, as in `caseline.grade`.

        `predicted` is the label, if that is not the answer itself.
        """
        case_id = case if isinstance(case, str) else case.id
        if self.scores is not None:
            raise SettingsError(f"Run `{self.id}` is closed. Record trials inside its `with` block.")
        if case_id not in self._by_id:
            raise NotFoundError(f"Run `{self.id}` has no case `{case_id}`. Take cases from `run.cases`.")
        if passed is None:
            # The run's own copy is of the version that it pinned.
            passed = grade(self._by_id[case_id], answer)
        if passed not in (True, False):
            raise SettingsError(f"`passed` must be True or False. It is of type `{type(passed).__name__}`.")
        score = None if score is None else _finite(score)
        try:
            values = msgspec.json.encode([answer, predicted], enc_hook=_plain)
        except (UnicodeError, TypeError, RecursionError):
            raise SettingsError("A trial's answer is not valid text or JSON.") from None
        answer, predicted = msgspec.json.decode(values)
        with self._lock:
            self._waiting.append(Trial(case_id, answer, bool(passed), score, predicted, trace_id, uuid.uuid4().hex))
            self._bytes += len(values) + 200
            if self._bytes > _BATCH_BYTES or time.monotonic() - self._sent > _BATCH_SECONDS:
                self._send()

    def _send(self) -> None:
        with self._lock:
            if self._waiting:
                self._backend.record(self.id, self._waiting)
            self._waiting, self._bytes, self._sent = [], 0, time.monotonic()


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
    project: str | Path | None = None,
    key: str | None = None,
) -> Iterator[Run]:
    """Open an eval run for a `with` block, and close it afterwards. By default it takes the set to report on.

    `slice` and `where` narrow the split. With a slice that is a sample, the default is all of the sample.
    `project` is a folder or the URL of `caseline serve`: by default `CASELINE_URL`, else `CASELINE_PROJECT`, else
    the current folder. A URL needs a `key`, by default `CASELINE_KEY`.
    """
    backend, run_id = connect(project, key), f"r{uuid.uuid4().hex[:12]}"
    metrics = [metrics] if isinstance(metrics, str) else metrics
    query = Query(version=version, split=split, slice=slice, where=as_texts(where))
    opened = Run(backend, backend.open(dataset, query, run_id, name, metrics))
    try:
        yield opened
    finally:
        try:
            opened._send()
        finally:
            opened.scores = backend.close(run_id)


def _finite(score: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(score)):
            return number
    raise SettingsError("A trial's score must be a finite number.")


def _plain(value: Any) -> Any:
    """What stands for an answer that JSON cannot hold, such as a NumPy number or a pydantic model."""
    convert = getattr(value, "tolist", None) or getattr(value, "model_dump", None)
    return convert() if convert else str(value)
