"""Checks of a dataset's answers, repeats and sizes."""

import json
import math
from dataclasses import asdict
from typing import Any

import polars as pl

from caseline.core.base import cells, words
from caseline.core.model import default_grader, final_answers
from caseline.core.settings.split import SETS
from caseline.curation.quality.subject import Finding, Subject
from caseline.datasets.visibility import OPEN
from caseline.ingest.rows import labels

_LEAST_TEST = 100
_DEVIATIONS = 3
_MEMBERS = 5


def conflicting_labels(subject: Subject) -> Finding:
    """Twins conflict if they expect different calls, or answers that their graders tell apart."""
    snapshot, twins = subject.snapshot, _twins(subject)
    answers = pl.select(cells.decode(pl.lit(default_grader.answers_of(twins, snapshot.shape)))).to_series()
    calls = pl.Series([cell and _calls_in_order(cell) for cell in twins["calls"]], dtype=pl.String)
    twins = twins.with_columns(key=final_answers.keys(answers, snapshot.policy), calls_key=calls)
    differ = [pl.col(name).drop_nulls().n_unique().over("twin") > 1 for name in ("key", "calls_key")]
    conflicts = twins.filter(pl.any_horizontal(differ), pl.coalesce("key", "calls_key").is_not_null())
    number = conflicts["twin"].n_unique()
    if not number:
        return Finding(True, 0, "No twins have different answers.")
    counted = words.count(number, "group of twins has", "groups of twins have")
    return _groups(subject, conflicts, number, f"{counted} different answers, so no model can pass them all.")


def unknown_labels(subject: Subject) -> Finding:
    """An answer or a class was checked when it was given, but the settings may have changed since."""
    snapshot = subject.snapshot
    declared, classes = snapshot.settings.labels, snapshot.dataset.project.settings.failure_classes
    cases = snapshot.fetch(subject.cases, ["failure_class"])
    answer = pl.lit(cells.unpack(cases["expected"], [snapshot.shape.output])[snapshot.shape.output])
    bad_answer = answer.is_not_null() & labels.accept(answer, declared).is_null() if declared else pl.lit(False)
    bad_class = ~pl.col("failure_class").is_in(list(classes))
    value = pl.when(bad_answer).then(cells.decode(answer)).when(bad_class).then("failure_class")
    field = pl.when(bad_answer).then(pl.lit("answer")).otherwise(pl.lit("failure class"))
    unknown = cases.with_columns(field=field, value=value).drop_nulls("value").sort("id")
    if unknown.is_empty():
        return Finding(True, 0, "No case has an answer or a failure class that the settings do not allow.")
    shown = unknown.filter(OPEN).select(pl.col("id").alias("case"), "field", pl.col("value").str.head(120))
    message = (
        f"{words.count(unknown.height, 'case has', 'cases have')} an answer that is not under `labels`, or a class "
        "that is not under `failure_classes`. Edit the case, or declare the value again."
    )
    return Finding(False, unknown.height, message, hidden=unknown.height - shown.height).listing(shown, subject.most)


def duplicates(subject: Subject) -> Finding:
    twins = _twins(subject)
    number = twins.height - twins["twin"].n_unique()
    if not number:
        return Finding(True, 0, "No case repeats another's input.")
    counted = words.count(number, "case repeats", "cases repeat")
    return _groups(subject, twins, number, f"{counted} another's input, which then weighs more in a score.")


def label_balance(subject: Subject) -> Finding:
    """A class is skewed in a set if chance would put it that far off about once in 370 times."""
    if subject.balance is None:
        return Finding(True, 0, "The answers are not labels, so there is no balance to check.")
    total = int(subject.balance["total"].sum())
    problems = []
    for label in subject.balance.to_dicts():
        for name in SETS:
            size, share = subject.sizes[name], label["total"] / total
            spread = math.sqrt(size * share * (1 - share) * (1 - size / total))
            cases, expected = label[name], size * share
            if size and (not cases or abs(cases - expected) > _DEVIATIONS * spread + 1):
                problem = {"label": label["label"], "set": name, "problem": "skewed" if cases else "missing"}
                problems.append(problem | {"cases": cases, "expected": round(expected, 1)})
    if not problems:
        return Finding(True, 0, f"All {subject.balance.height:,} labels are in each set in about their share.")
    number = len({problem["label"] for problem in problems})
    message = f"{words.count(number, 'label is', 'labels are')} missing from a set or skewed in one."
    if not (subject.snapshot.settings.split.stratify or subject.snapshot.pins):
        message += " `stratify: label` evens that out."
    return Finding(False, number, message, problems).cut(subject.most)


def test_size(subject: Subject) -> Finding:
    size = subject.sizes["test"]
    if not size:
        is_meant = subject.snapshot.mode == "single"
        return Finding(is_meant, 0, "There is no test set, so scores come from cases that tuning sees.")
    margin = 1.96 * 0.5 / math.sqrt(size + 1.96**2)  # Wilson's interval at a pass rate of one half, its widest.
    cases = words.count(size, "test case")
    message = f"A pass rate on {cases} has a margin of error of up to ±{margin * 100:.0f} points (95%)."
    if size < _LEAST_TEST:
        message += f" {_LEAST_TEST} cases allow ±10."
    return Finding(size >= _LEAST_TEST, size, message, facts={"margin": round(margin, 4)})


def moved_cases(subject: Subject) -> Finding:
    number, ids = subject.moves
    if not number:
        return Finding(True, 0, "No case has moved between train and test.")
    message = (
        f"{words.count(number, 'case has', 'cases have')} moved between train and test since the split before. "
        "With `stable: true` only a new seed moves cases."
    )
    moved = subject.cases.filter(pl.col("id").is_in(ids)).sort("id").select(case="id", set="place")
    return Finding(False, number, message).listing(moved, subject.most)


def reviewer_agreement(subject: Subject) -> Finding:
    queue, least = subject.queue, subject.snapshot.settings.review.min_alpha
    passed = all(alpha is None or alpha >= least for alpha in (queue.alpha, queue.evidence_alpha))
    message = str(queue)
    if not passed:
        message += f" That is under {least:g}, so the labels are not reliable. Sharpen the guidelines, or merge labels."
    elif queue.queued and queue.alpha is None and queue.evidence_alpha is None:
        message += " There are no votes that differ, to measure agreement by."
    names = ("queued", "open", "to_decide", "agreed", "decided", "votes", "alpha", "evidence_alpha")
    facts = {name: getattr(queue, name) for name in names if getattr(queue, name) is not None}
    facts |= {"by_label": list(map(asdict, queue.by_label)), "by_reviewer": list(map(asdict, queue.by_reviewer))}
    return Finding(passed, queue.to_decide, message, facts=facts)


def _twins(subject: Subject) -> pl.DataFrame:
    """The cases whose input another has too, with the `calls` that they expect."""
    twins = subject.snapshot.fetch(subject.twins, ["grading"])
    return twins.with_columns(calls=cells.parsed_member(twins["grading"], "expected_tools"))


def _calls_in_order(cell: str) -> str:
    return str(sorted(json.dumps(call, sort_keys=True) for call in cells.loads(cell)))


def _expectation(expected: str | None, calls: str | None, lacks: str | None) -> str:
    """What a case expects, in a few words."""
    names = words.listing(call["name"] for call in cells.loads(calls) or ()) or "nothing"
    parts = [words.shorten(cells.plain(expected), 60), calls and f"(calls {names})"]
    return " ".join(filter(None, parts)) or ("(pending)" if lacks else "(no answer)")


def _groups(subject: Subject, twins: pl.DataFrame, count: int, message: str) -> Finding:
    """A failure with one example for each group of twins."""
    groups = (
        twins.filter(OPEN)
        .sort("id")
        .group_by("twin", maintain_order=True)
        .agg("id", expects=pl.struct("expected", "calls", "lacks"))
    )
    listed = groups[: subject.most]
    inputs = subject.inputs(listed["id"].list.first())
    examples = []
    for _, ids, answers in listed.rows():
        members = len(ids) if subject.most is None else _MEMBERS
        shown = [_expectation(**answer) for answer in answers]
        example: dict[str, Any] = {
            "cases": words.listing(ids, members),
            "input": inputs[ids[0]],
            "answers": words.listing(shown, members),
        }
        if subject.most is None:
            example |= {"ids": ids, "each_answer": shown}  # An id or an answer may hold a comma.
        examples.append(example)
    hidden = twins["twin"].n_unique() - groups.height
    return Finding(False, count, message, examples, left_out=groups.height - listed.height, hidden=hidden)
