"""A test run that DeepEval has saved."""

import re
from typing import Any

import msgspec

from caseline.core.model.checks.replies import NO_VERDICT
from caseline.evals.results.base import Call, Findings, Marks, by_name, mean, milliseconds, verdict
from caseline.evals.results.file import ResultsFile

_DEFAULT_NAME = re.compile(r"(conversational_)?test_case_\d+")


class _Metric(msgspec.Struct):
    name: str = "Expectations"
    """Only a case's `expectationsData` has none."""
    success: bool | None = None
    score: float | None = None
    error: str | None = None
    flaky: bool = False
    threshold: float | None = None
    judge: str | None = msgspec.field(default=None, name="evaluationModel")


class _Turn(msgspec.Struct):
    role: str
    content: str | None = None


class _Case(msgspec.Struct, rename="camel"):
    name: str | None = None
    success: bool | None = None
    input: Any = None
    actual_output: str | None = None
    turns: list[_Turn] | None = None
    metrics_data: list[_Metric] | None = None
    expectations_data: _Metric | None = None
    metadata: Marks | None = None
    completion_time: float | None = None
    token_cost: float | None = None
    run_duration: float | None = None


class _Run(msgspec.Struct, rename="camel"):
    test_cases: list[_Case] = []
    conversational_test_cases: list[_Case] = []
    hyperparameters: dict[str, Any] | None = None


def read(file: ResultsFile) -> Findings | None:
    if "testRunData" in file.members:
        run = file.member("testRunData", _Run)
    elif {"testCases", "conversationalTestCases"} <= file.members.keys():
        run = file.decode(file.data, _Run)
    elif "testRunLink" in file.members:
        raise file.refusal(
            "the file holds only a link, as it does for a user who is logged in to Confident AI. "
            "Give `.latest_run_full.json`, which is beside it."
        )
    else:
        return None
    findings, model = Findings(), (run.hyperparameters or {}).get("model")
    for case in (*run.test_cases, *run.conversational_test_cases):
        metrics = [metric for metric in (*(case.metrics_data or ()), case.expectations_data) if metric]
        findings.metrics.update(metric.name for metric in metrics)
        findings.note_stamp(case.metadata)
        findings.note_attempt(
            _marks(case), case.input or [turn.content for turn in case.turns or ()], case.run_duration
        )
        for metric in metrics:
            findings.note_options(metric.name, metric.threshold)
            if metric.judge:
                findings.judges.add(metric.judge)
        scores = [(metric.name, metric.score) for metric in metrics if not metric.error]
        call = Call(
            model if isinstance(model, str) else None, None, milliseconds(case.completion_time), case.token_cost
        )
        score = mean(score for _, score in scores)
        findings.add(_marks(case), _answer(case), _passed(case, metrics), score, by_name(scores), call)
    return findings


def _marks(case: _Case) -> Marks:
    marks = case.metadata or Marks()
    if marks.id is None and case.name and not _DEFAULT_NAME.fullmatch(case.name):
        return Marks(case_id=case.name)
    return marks


def _answer(case: _Case) -> str | None:
    replies = [turn.content for turn in case.turns or () if turn.role == "assistant"]
    return replies[-1] if replies else case.actual_output


def _passed(case: _Case, metrics: list[_Metric]) -> bool | None:
    has_no_reply = case.metadata is not None and case.metadata.caseline_error
    if has_no_reply or any(NO_VERDICT in (metric.error or "") for metric in metrics):
        return None  # Whatever another metric says is not of the model's answer.
    # DeepEval fails a case whose metric broke, which says nothing about the answer. A flaky metric decides nothing.
    checks = [None if metric.error else metric.success for metric in metrics if not metric.flaky]
    if case.success and any(check is not None for check in checks):
        return True
    outcome = verdict(checks)
    # A failure that no metric explains is a failure still.
    return False if outcome and case.success is False else outcome
