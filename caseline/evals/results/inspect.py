"""An Inspect log, as an `.eval` archive or as one JSON document."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from caseline.core.model.checks.replies import NO_VERDICT
from caseline.evals.results.archive import SIGNATURE, Archive
from caseline.evals.results.base import Call, Findings, Marks, by_name, mean, milliseconds, verdict
from caseline.evals.results.file import ResultsFile

_HEADERS = ("header.json", "_journal/start.json")  # An eval that was stopped may have only the second.
_NEEDS_A_TARGET = re.compile(r"(match|includes|exact|f1|pattern|answer|choice|model_graded_fact)\d*")
"""These pass or fail a pending case although there is nothing to compare with. A repeated name has a number."""
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_CUT_OFF = ("time", "working", "operator")
"""The limits that end a sample because a service was slow or a person stopped it, not for what the model did."""
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class _Score(msgspec.Struct):
    value: Any = None
    answer: str | None = None
    explanation: str | None = None


class _Part(msgspec.Struct):
    text: str | None = None


class _Message(msgspec.Struct):
    content: str | list[_Part] = ""


class _Choice(msgspec.Struct):
    message: _Message


class _Output(msgspec.Struct):
    completion: str | None = None
    choices: list[_Choice] = []
    error: str | None = None


class _Usage(msgspec.Struct):
    total_cost: float | None = None


class _Limit(msgspec.Struct):
    type: str | None = None


class _Model(msgspec.Struct):
    model: str


class _Scorer(msgspec.Struct):
    name: str
    options: dict[str, Any] | None = None


class _Sample(msgspec.Struct):
    uuid: str | None = None
    input: Any = None
    choices: Any = None
    error: Any = None
    limit: _Limit | None = None
    role_usage: dict[str, _Usage] | None = None
    total_time: float | None = None
    model_usage: dict[str, _Usage] | None = None
    output: _Output | None = None
    scores: dict[str, _Score] | None = None
    metadata: Marks | None = None


class _Eval(msgspec.Struct):
    created: datetime
    model: str | None = None
    model_roles: dict[str, _Model | list[_Model]] | None = None
    scorers: list[_Scorer] | None = None
    metadata: Marks | None = None


class _Log(msgspec.Struct):
    eval: _Eval
    samples: list[_Sample] | None = None


def read(file: ResultsFile) -> Findings | None:
    if file.data.startswith(SIGNATURE):
        return _read_archive(file)
    if not {"eval", "plan"} <= file.members.keys():
        return None
    log = file.decode(file.data, _Log)
    return _findings(log.eval, log.samples or ())


def _read_archive(file: ResultsFile) -> Findings | None:
    archive = Archive(file)
    header = next((name for name in _HEADERS if name in archive.members), None)
    if header is None:
        return None
    names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
    archive.check_size([header, *names])
    samples = (file.decode(archive.read(name), _Sample, f"sample {number}") for number, name in enumerate(names, 1))
    return _findings(file.decode(archive.read(header), _Log, "header").eval, samples)


def _findings(header: _Eval, samples: Iterable[_Sample]) -> Findings:
    findings = Findings(header.created)
    findings.note_stamp(header.metadata)
    for scorer in header.scorers or ():
        options = dict(scorer.options or {})
        if isinstance(judge := options.pop("model", None), str):
            findings.judges.add(judge)
        findings.note_options(scorer.name, options)
    for sample in samples:
        findings.judges.update(_judges(header, sample))
        findings.note_attempt(sample.metadata, sample.input and [sample.input, sample.choices], sample.uuid)
        scores = sample.scores or {}
        findings.metrics.update(scores)
        if sample.metadata and sample.metadata.pending is True:
            scores = {name: score for name, score in scores.items() if not _NEEDS_A_TARGET.fullmatch(name)}
        named = [pair for name, score in scores.items() for pair in _numbers(name, score.value)]
        numbers = [number for _, number in named]
        passed = verdict(None if number is None else number >= 1 for number in numbers)
        if _has_no_answer(sample, passed):
            passed = None
        predicted = next((score.answer for score in scores.values() if score.answer is not None), None)
        usage = (sample.model_usage or {}).get(header.model or "", _Usage())
        call = Call(header.model, None, milliseconds(sample.total_time), usage.total_cost)
        answer = _text(sample.output or _Output())
        findings.add(sample.metadata, answer, passed, mean(numbers), by_name(named), call, predicted)
    return findings


def _judges(header: _Eval, sample: _Sample) -> list[str]:
    """The models in the role `grader`, if the sample used them. A task's own default for it shows only in the usage."""
    used = sample.model_usage or {}
    if not sample.scores or (used and "grader" not in (sample.role_usage or {})):
        return []
    named = (header.model_roles or {}).get("grader")
    if named is None:
        return [model for model in used if model != header.model] or list(used)
    return [judge.model for judge in (named if isinstance(named, list) else [named])]


def _has_no_answer(sample: _Sample, passed: bool | None) -> bool:
    """Inspect scores what a sample has so far when its time is up, and with `score_on_error` after a crash."""
    if any(NO_VERDICT in (score.explanation or "") for score in (sample.scores or {}).values()):
        return True
    is_cut_off = sample.limit is not None and sample.limit.type in _CUT_OFF
    return bool(sample.error or (sample.output and sample.output.error) or (is_cut_off and not passed))


def _numbers(scorer: str, value: Any) -> list[tuple[str, float | None]]:
    """Each number of a score, with its metric's name."""
    if isinstance(value, dict):
        return [(f"{scorer}.{name}", _number(item)) for name, item in value.items()]
    return [(scorer, _number(item)) for item in (value if isinstance(value, list) else [value])]


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _text(output: _Output) -> str | None:
    if output.completion or not output.choices:
        return output.completion
    content = output.choices[0].message.content
    return content if isinstance(content, str) else "\n".join(part.text for part in content if part.text)
