"""A test run that DeepEval has saved."""

import re

import msgspec

from caseline.evals.results.base import Findings, Marks, mean, verdict
from caseline.evals.results.file import ResultsFile

_DEFAULT_NAME = re.compile(r"(conversational_)?test_case_\d+")


class _Metric(msgspec.Struct):
    name: str
    success: bool | None = None
    score: float | None = None
    error: str | None = None


class _Turn(msgspec.Struct):
    role: str
    content: str | None = None


class _Case(msgspec.Struct, rename="camel"):
    name: str | None = None
    success: bool | None = None
    actual_output: str | None = None
    turns: list[_Turn] | None = None
    metrics_data: list[_Metric] | None = None
    metadata: Marks | None = None


class _Run(msgspec.Struct, rename="camel"):
    test_cases: list[_Case] = []
    conversational_test_cases: list[_Case] = []


def read(file: ResultsFile) -> Findings | None:
    if "testRunData" in file.members:
        run = file.member("testRunData", _Run)
    elif {"testCases", "conversationalTestCases"} <= file.members.keys():
        run = file.decode(file.data, _Run)
    else:
        return None
    found = Findings()
    for case in (*run.test_cases, *run.conversational_test_cases):
        metrics = case.metrics_data or []
        found.metrics.update(metric.name for metric in metrics)
        found.note_stamp(case.metadata)
        found.add(_marks(case), _answer(case), _passed(case, metrics), mean(metric.score for metric in metrics))
    return found


def _marks(case: _Case) -> Marks:
    marks = case.metadata or Marks()
    if marks.id is None and case.name and not _DEFAULT_NAME.fullmatch(case.name):
        return Marks(case_id=case.name)
    return marks


def _answer(case: _Case) -> str | None:
    replies = [turn.content for turn in case.turns or () if turn.role == "assistant"]
    return replies[-1] if replies else case.actual_output


def _passed(case: _Case, metrics: list[_Metric]) -> bool | None:
    # DeepEval fails a case whose metric broke, which says nothing about the answer.
    checks = [None if metric.error else metric.success for metric in metrics]
    if case.success and any(check is not None for check in checks):
        return True
    return verdict(checks)
