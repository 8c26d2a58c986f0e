"""Promptfoo's `--output`, as one JSON document or as a result on each line."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from caseline.evals.results.base import Call, Findings, Marks, by_name, mean
from caseline.evals.results.file import ResultsFile

_ERROR = 2  # The `failureReason` of a call that broke. A failed assertion has 1.


class _Column(NamedTuple):
    """One provider with one prompt."""

    number: int
    provider: str | None
    prompt: str | None


class _Assertion(msgspec.Struct):
    type: str | None = None
    metric: str | None = None
    weight: float | None = None


class _Notes(msgspec.Struct, rename="camel"):
    grader_error: Any = None


class _Grading(msgspec.Struct, rename="camel"):
    passed: bool | None = msgspec.field(default=None, name="pass")
    score: float | None = None
    metadata: _Notes | None = None
    assertion: _Assertion | None = None
    component_results: "list[_Grading] | None" = None

    @property
    def is_broken(self) -> bool:
        """Whether a grader in it gave no answer, which Promptfoo counts as a failed assertion."""
        own = self.metadata is not None and self.metadata.grader_error is True
        return own or any(part.is_broken for part in self.component_results or ())


class _Named(msgspec.Struct):
    id: str | None = None
    label: str | None = None


class _Test(msgspec.Struct):
    threshold: float | None = None


class _Response(msgspec.Struct):
    output: Any = None


class _Row(msgspec.Struct, rename="camel"):
    success: bool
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


def read(file: ResultsFile) -> Findings | None:
    if {"testIdx", "success"} <= file.members.keys():
        lines = enumerate(file.data.split(b"\n"), 1)
        return _findings([file.decode(line, _Row, f"line {number}") for number, line in lines if line.strip()])
    if not {"evalId", "results", "config"} <= file.members.keys():
        return None
    summary = file.member("results", _Summary)
    found = _findings(summary.results)
    found.time = summary.timestamp
    found.note_stamp(file.member("config", _Config).tags)
    return found


def _findings(rows: Sequence[_Row]) -> Findings:
    found, providers = Findings(), _providers(rows)
    for row in sorted(rows, key=lambda row: row.prompt_idx):
        grading = row.grading_result or _Grading()
        types = _assertion_types(grading)
        found.metrics |= types
        found.note_stamp(row.metadata)
        # A test without assertions is reported as a success.
        passed = _passed(row, grading) if types and row.failure_reason != _ERROR else None
        scores = _scores(row, grading)
        score = mean(scores.values()) if grading.is_broken else row.score
        call = Call(providers[row.column], row.column.prompt, row.latency_ms, row.cost)
        found.add(row.metadata, _text(row.response), passed, score, scores, call)
    return found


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
    if row.success or not grading.is_broken:
        return row.success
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
