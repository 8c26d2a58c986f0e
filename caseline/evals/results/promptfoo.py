"""Promptfoo's `--output`, as one JSON document or as a result on each line."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from caseline.evals.results.base import Findings, Marks
from caseline.evals.results.file import ResultsFile

_ERROR = 2  # The `failureReason` of a call that broke. A failed assertion has 1.


class _Assertion(msgspec.Struct):
    type: str | None = None


class _Grading(msgspec.Struct, rename="camel"):
    assertion: _Assertion | None = None
    component_results: "list[_Grading] | None" = None


class _Response(msgspec.Struct):
    output: Any = None


class _Row(msgspec.Struct, rename="camel"):
    success: bool
    score: float | None = None
    failure_reason: int | None = None
    grading_result: _Grading | None = None
    response: _Response | None = None
    # The copy under `testCase` hides an id that looks like a key.
    metadata: Marks | None = None


class _Summary(msgspec.Struct):
    results: list[_Row]
    timestamp: datetime | None = None


class _Config(msgspec.Struct):
    tags: Marks | None = None


def read(file: ResultsFile) -> Findings | None:
    if {"testIdx", "success"} <= file.members.keys():
        lines = enumerate(file.data.split(b"\n"), 1)
        return _findings(file.decode(line, _Row, f"line {number}") for number, line in lines if line.strip())
    if not {"evalId", "results", "config"} <= file.members.keys():
        return None
    summary = file.member("results", _Summary)
    found = _findings(summary.results)
    found.time = summary.timestamp
    found.note_stamp(file.member("config", _Config).tags)
    return found


def _findings(rows: Iterable[_Row]) -> Findings:
    found = Findings()
    for row in rows:
        types = _assertion_types(row.grading_result) if row.grading_result else set()
        found.metrics |= types
        found.note_stamp(row.metadata)
        # A test without assertions is reported as a success.
        graded = types and row.failure_reason != _ERROR
        found.add(row.metadata, _text(row.response), row.success if graded else None, row.score)
    return found


def _assertion_types(grading: _Grading) -> set[str]:
    own = {grading.assertion.type} if grading.assertion and grading.assertion.type else set()
    return own.union(*map(_assertion_types, grading.component_results or ()))


def _text(response: _Response | None) -> str | None:
    output = response.output if response else None
    return output if output is None or isinstance(output, str) else msgspec.json.encode(output).decode()
