"""The eval runs of one pytest session. Tests with the same marker share one, which opens when the first runs."""

import uuid
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pytest

from caseline import operations
from caseline.core.base import hashing
from caseline.core.base.errors import CaselineError
from caseline.core.model.case import Case
from caseline.core.model.scope import cases_of
from caseline.core.settings.conditions import Where, as_texts
from caseline.datasets.query import Query
from caseline.evals.wording import sentence
from caseline.harness.bars import Bar
from caseline.harness.helper import Run, connect
from caseline.operations.caller import Caller

_HIDDEN = "A holdout case failed. Its content is kept out of the report."


@dataclass(repr=False, slots=True)
class Attempt:
    """The fixture `trial`: one case, and what the test says of it."""

    case: Case
    run: Run
    hidden: bool
    answer: Any = None
    score: float | None = None
    predicted: Any = None
    trace_id: str | None = None
    is_judged_whole: bool = False
    """Whether the run as a whole decides, so that a case that fails does not fail the session."""


@dataclass
class _Planned:
    """A run that has not spent its look yet."""

    project: str | None
    dataset: str
    query: Query
    ids: list[str] | None
    count: int
    run_id: str
    name: str | None
    metrics: Sequence[str]
    judge: str | None
    bar: Bar
    opened: bool = False

    @cached_property
    def caller(self) -> Caller:
        return connect(self.project, None)

    @cached_property
    def run(self) -> Run:
        record = operations.runs.start(
            self.caller, self.dataset, self.query, self.run_id, self.name, self.metrics, self.judge
        )
        self.opened = True
        return Run(self.caller, record)


class Runs:
    """The plugin that is registered once a test has the marker."""

    def __init__(self, config: pytest.Config, name: str) -> None:
        self._config, self._name = config, name
        self._session = getattr(config, "workerinput", {}).get("testrunuid") or uuid.uuid4().hex
        self._planned: dict[str, _Planned] = {}
        self._to_close: dict[str, tuple[str | None, dict[str, Any]]] = {}
        self._told: list[str] = []

    def parametrize(self, metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
        if "trial" not in metafunc.fixturenames:
            pytest.fail(
                f"{metafunc.function.__name__} has the marker `caseline`, so it needs the fixture `trial`.", False
            )
        with _plainly():
            planned = self._plan(*marker.args, **marker.kwargs)
        names = planned.ids or [f"holdout-{place + 1}" for place in range(planned.count)]
        metafunc.parametrize("trial", [(planned, place) for place in range(planned.count)], indirect=True, ids=names)

    def attempt(self, planned: _Planned, place: int) -> Attempt:
        with _plainly():
            run = planned.run
        if len(run.cases) != planned.count or (planned.ids and planned.ids[place] != run.cases[place].id):
            pytest.fail("The dataset's settings changed after the tests were collected. Run them again.", pytrace=False)
        return Attempt(run.cases[place], run, hidden=planned.ids is None, is_judged_whole=planned.bar.is_set)

    def adopt(self, output: dict[str, Any]) -> None:
        """Take over the runs that a worker has opened, and what it has to tell."""
        self._to_close |= output["runs"]
        self._told += [line for line in output["told"] if line not in self._told]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Warnings and live logs reach the terminal past a test's report."""
        with ExitStack() as stack:
            match item.callspec.params.get("trial") if hasattr(item, "callspec") else None:
                case (_Planned(ids=None), _):
                    stack.enter_context(warnings.catch_warnings(record=True))
                    logs = self._config.pluginmanager.get_plugin("logging-plugin")
                    for handler in (logs.log_cli_handler, logs.log_file_handler) if logs else ():
                        handler.addFilter(_drop)
                        stack.callback(handler.removeFilter, _drop)
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        attempt = (getattr(item, "funcargs", None) or {}).get("trial")
        if not isinstance(attempt, Attempt):
            return report
        if attempt.hidden:
            _hide(report)
        if call.when == "call" and not (call.excinfo and call.excinfo.errisinstance(pytest.skip.Exception)):
            details = {name: getattr(attempt, name) for name in ("score", "predicted", "trace_id")}
            try:
                if call.excinfo is None or _is_failed_assertion(call.excinfo.value):
                    attempt.run.record(attempt.case, attempt.answer, passed=call.excinfo is None, **details)
                else:
                    attempt.run._record_error(attempt.case.id)
                if attempt.is_judged_whole and report.failed:
                    report.outcome, report.wasxfail = "skipped", "the run as a whole decides"
            except (CaselineError, TypeError, ValueError) as error:
                report.outcome, report.longrepr = "failed", f"The trial could not be recorded. {error}"
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for planned in filter(lambda planned: planned.opened, self._planned.values()):
            self._to_close[planned.run_id] = (planned.project, msgspec.structs.asdict(planned.bar))
            with self._noting(session):
                planned.run._send()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[self._name] = {"runs": self._to_close, "told": self._told}
            return
        for run_id, (project, bar) in self._to_close.items():
            with self._noting(session):
                caller = connect(project, None)
                totals = operations.runs.close(caller, run_id)
                self._told.append(f"Run {run_id}, {totals.dataset} {cases_of(vars(totals))}: {sentence(totals)}")
                passed, sentences = Bar(**bar).judge(caller, totals)
                self._told += sentences
                if not passed:
                    session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._told:
            terminalreporter.section("caseline")
            terminalreporter.line("\n".join(self._told))

    def _plan(
        self,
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
        min_pass_rate: float | None = None,
        gate: bool | str = False,
        tolerance: float = 0,
    ) -> _Planned:
        bar = Bar(min_pass_rate, gate, tolerance)
        place, metrics = str(project) if project else None, [metrics] if isinstance(metrics, str) else metrics
        asked = Query(version=version, split=split, slice=slice, where=as_texts(where))
        if (marker := hashing.of_values(place, dataset, asked, name, metrics, judge, bar)) not in self._planned:
            caller = connect(place, None)
            choice = operations.locks.choose(caller, dataset, version)
            self._told += [line for line in choice.lines if line not in self._told]
            plan = operations.runs.plan(caller, dataset, msgspec.structs.replace(asked, version=choice.version))
            pinned = plan.version if choice.version in (None, "newest") else choice.version
            query = msgspec.structs.replace(asked, version=pinned, split=plan.split)
            run_id = "r" + hashing.of_values(self._session, marker, plan.version)[:12]
            self._planned[marker] = _Planned(
                place, dataset, query, plan.ids, plan.cases, run_id, name, metrics, judge, bar
            )
        return self._planned[marker]

    @contextmanager
    def _noting(self, session: pytest.Session) -> Iterator[None]:
        try:
            yield
        except CaselineError as error:
            self._told.append(f"Error: {error}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _is_failed_assertion(error: BaseException) -> bool:
    """Whether a test found the answer wrong. Any other exception, such as a timeout, says nothing about the answer."""
    if isinstance(error, pytest.fail.Exception):
        return not str(error).startswith("Timeout")  # This is how pytest-timeout ends a test.
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_failed_assertion, error.exceptions))
    return isinstance(error, AssertionError)


def _hide(report: pytest.TestReport) -> None:
    report.sections = []
    if hasattr(report, "wasxfail"):
        report.wasxfail, report.longrepr = "", _HIDDEN
    elif report.failed:
        report.longrepr = _HIDDEN
    elif isinstance(report.longrepr, tuple):
        report.longrepr = (*report.longrepr[:2], "Skipped: a holdout case")


def _drop(_record: object) -> bool:
    return False


@contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except CaselineError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
