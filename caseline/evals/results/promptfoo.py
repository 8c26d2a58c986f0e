"""Promptfoo's `--output`, as one JSON document or as a result on each line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from caseline.core.model.checks.replies import NO_VERDICT
from caseline.evals.results.base import Call, Findings, Marks, by_name, mean
from caseline.evals.results.file import ResultsFile

_ERROR = 2  # The `failureReason` of a call that broke. A failed assertion has 1.
_JUDGED = re.compile(
    r"(not-)?(.*-rubric|answer-relevance|context-.*|conversation-relevance|factuality|g-eval|model-graded-.*"
    r"|select-best|trajectory:goal-success)"
)
_DEFAULT_JUDGE = "Promptfoo's default"
_CRASH = re.compile(r"Custom function threw error|(Python|Ruby) code execution failed|Webhook error")
_MEASURED = {
    "context-faithfulness": re.compile(r"Faithfulness -?\d"),
    "similar": re.compile(r"(Similarity|Distance) -?\d"),
}
"""These assertions lose the mark of a broken grader. Only a reason that gives a figure shows that it worked."""


class _Column(NamedTuple):
    """One provider with one prompt."""

    number: int
    provider: str | None
    prompt: str | None


class _Assertion(msgspec.Struct):
    type: str | None = None
    metric: str | None = None
    weight: float | None = None
    threshold: Any = None
    provider: Any = None


class _Notes(msgspec.Struct, rename="camel"):
    grader_error: Any = None


class _Grading(msgspec.Struct, rename="camel"):
    passed: bool | None = msgspec.field(default=None, name="pass")
    score: float | None = None
    reason: Any = None
    metadata: _Notes | None = None
    assertion: _Assertion | None = None
    component_results: "list[_Grading] | None" = None

    @property
    def is_broken(self) -> bool:
        """Whether a grader in it gave no answer, which Promptfoo counts as a failed assertion."""
        return any(part.gave_no_answer for part in self.with_parts())

    @property
    def gave_no_answer(self) -> bool:
        if self.metadata is not None and self.metadata.grader_error is True:
            return True
        if not (self.assertion and self.assertion.type and isinstance(self.reason, str)):
            return False
        measured = _MEASURED.get(self.assertion.type.removeprefix("not-").partition(":")[0])
        return bool(_CRASH.match(self.reason) or (measured and not measured.match(self.reason)))

    @property
    def is_not_understood(self) -> bool:
        """Whether a grader could not read the reply. A reason may go on to quote the grader's own code."""
        return any(NO_VERDICT in str(part.reason).partition("\n")[0] for part in self.with_parts())

    def with_parts(self) -> "Iterator[_Grading]":
        yield self
        for part in self.component_results or ():
            yield from part.with_parts()


class _Named(msgspec.Struct):
    id: str | None = None
    label: str | None = None


class _Options(msgspec.Struct):
    provider: Any = None


class _Test(msgspec.Struct):
    threshold: float | None = None
    options: _Options | None = None


class _Response(msgspec.Struct):
    output: Any = None


class _Row(msgspec.Struct, rename="camel"):
    success: bool
    id: Any = None
    vars: Any = None
    score: float | None = None
    failure_reason: int | None = None
    grading_result: _Grading | None = None
    response: _Response | None = None
    named_scores: dict[str, Any] | None = None
    provider: _Named | None = None
    prompt: _Named | None = None
    prompt_idx: int = 0
    latency_ms: float | None = None
    cost: float | None = None
    test_case: _Test | None = None
    # The copy under `testCase` hides an id that looks like a key.
    metadata: Marks | None = None

    @property
    def column(self) -> _Column:
        provider = (self.provider.label or self.provider.id) if self.provider else None
        return _Column(self.prompt_idx, provider, self.prompt.label if self.prompt else None)


class _Summary(msgspec.Struct):
    results: list[_Row]
    timestamp: datetime | None = None


class _Config(msgspec.Struct):
    tags: Marks | None = None
    default_test: _Test | str | None = msgspec.field(default=None, name="defaultTest")


def read(file: ResultsFile) -> Findings | None:
    if {"testIdx", "success"} <= file.members.keys():
        lines = enumerate(file.data.split(b"\n"), 1)
        return _findings([file.decode(line, _Row, f"line {number}") for number, line in lines if line.strip()])
    if not {"evalId", "results", "config"} <= file.members.keys():
        return None
    summary = file.member("results", _Summary)
    config = file.member("config", _Config)
    findings = _findings(summary.results, config.default_test if isinstance(config.default_test, _Test) else None)
    findings.time = summary.timestamp
    findings.note_stamp(config.tags)
    return findings


def _findings(rows: Sequence[_Row], default_test: _Test | None = None) -> Findings:
    findings, providers = Findings(), _providers(rows)
    for row in sorted(rows, key=lambda row: row.prompt_idx):
        grading = row.grading_result or _Grading()
        types = _assertion_types(grading)
        findings.metrics |= types
        findings.note_stamp(row.metadata)
        findings.note_attempt(row.metadata, row.vars, row.id)
        _note_graders(findings, grading, row.test_case or _Test(), default_test or _Test())
        # A test without assertions is reported as a success.
        is_graded = types and row.failure_reason != _ERROR and not grading.is_not_understood
        passed = _passed(row, grading) if is_graded else None
        scores = _scores(row, grading)
        score = mean(scores.values()) if grading.is_broken else row.score
        call = Call(providers[row.column], row.column.prompt, row.latency_ms, row.cost)
        findings.add(row.metadata, _text(row.response), passed, score, scores, call)
    return findings


def _note_graders(findings: Findings, grading: _Grading, test: _Test, default_test: _Test) -> None:
    """Note the bar that each assertion set, and the judge of each that needs one."""
    for assertion in (part.assertion for part in grading.with_parts()):
        if assertion is None or assertion.type is None:
            continue
        options = (assertion.type, assertion.threshold, assertion.weight, test.threshold)
        findings.note_options(assertion.metric or assertion.type, *options)
        if _JUDGED.fullmatch(assertion.type):
            providers = [assertion.provider, *(one.options.provider for one in (test, default_test) if one.options)]
            findings.judges.add(next(filter(None, map(_judge_name, providers)), _DEFAULT_JUDGE))


def _judge_name(provider: Any) -> str | None:
    """A provider is its id, an object with one, or an object with a provider for each kind of grading."""
    if isinstance(provider, dict):
        return _judge_name(provider.get("id") or provider.get("text") or provider.get("modelName"))
    return provider if isinstance(provider, str) else None


def _providers(rows: Sequence[_Row]) -> dict[_Column, str | None]:
    """The name of each column's provider. One model that is listed twice, as with two temperatures, gets a number."""
    names: dict[_Column, str | None] = {}
    seen: Counter[tuple[str | None, str | None]] = Counter()
    for column in sorted(dict.fromkeys(row.column for row in rows), key=lambda column: column.number):
        seen[column.provider, column.prompt] += 1
        repeat = seen[column.provider, column.prompt]
        names[column] = column.provider if repeat == 1 else f"{column.provider}-{repeat}"
    return names


def _passed(row: _Row, grading: _Grading) -> bool | None:
    """A broken grader leaves a failure open, unless another assertion fails the test whatever that grader says."""
    if not grading.is_broken:
        return row.success
    if row.success:
        # `not-` turns a grader's failure into a pass, where that has lost its mark.
        return None if any(part.passed and part.gave_no_answer for part in grading.with_parts()) else True
    if row.test_case and row.test_case.threshold is not None:
        return None
    parts = grading.component_results or []
    # The assertions of a set are listed again after it. Only the set's own verdict counts.
    in_sets = [inner for part in parts for inner in part.component_results or ()]
    return False if any(_fails_test(part) for part in parts if part not in in_sets) else None


def _fails_test(part: _Grading) -> bool:
    return part.passed is False and not part.is_broken and not (part.assertion and part.assertion.weight == 0)


def _scores(row: _Row, grading: _Grading) -> dict[str, float]:
    """By each assertion's `metric`, else its type."""
    scores = by_name(
        (part.assertion.metric or part.assertion.type, part.score)
        for part in grading.component_results or [grading]
        if part.assertion and part.assertion.type and not part.is_broken
    )
    named = {} if grading.is_broken else row.named_scores or {}
    return scores | {name: float(score) for name, score in named.items() if isinstance(score, int | float)}


def _assertion_types(grading: _Grading) -> set[str]:
    own = {grading.assertion.type} if grading.assertion and grading.assertion.type else set()
    return own.union(*map(_assertion_types, grading.component_results or ()))


def _text(response: _Response | None) -> str | None:
    output = response.output if response else None
    return output if output is None or isinstance(output, str) else msgspec.json.encode(output).decode()
