"""Benchmarks whose options or expected calls must be worked out from other columns."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from caseline.core.base import cells, hashing, words
from caseline.core.base.report import Report
from caseline.ingest.readers import Table
from caseline.ingest.rows import literals
from caseline.ingest.rows.layouts import objects
from caseline.ingest.rows.layouts.names import plain
from caseline.ingest.rows.layouts.objects import Row

_SCORED = ("mc1_targets", "target_scores")
_WRONG = re.compile(r"(distractor|incorrectanswer|wronganswer)[0-9]+")
_SHORT_OPTION = len("(A)")


def with_choices(table: Table, report: Report) -> Table:
    """The table with `choices` and `answer`, from options that are marked as right or wrong."""
    prefix = cells.loads(table.beside["task_prefix"].decode()) if "task_prefix" in table.beside else None
    if prefix:
        report.notices.append("Each case has `task_prefix` as its `instruction`.")

    def rewrite(row: Row, _: int) -> list[Row]:
        right, wrong = _right_and_wrong(row)
        options = _mixed([*right, *wrong])
        letters = [letter for letter, option in zip(ascii_uppercase, options, strict=False) if option in right]
        added = {"choices": options, "answer": letters[0] if len(letters) == 1 else letters or None}
        return [row | added | ({"instruction": prefix} if prefix else {})]

    return objects.rewritten(table, rewrite, report)


def _right_and_wrong(row: Row) -> tuple[list[str], list[str]]:
    named = {plain(name): value for name, value in row.items()}
    scored = next((named[plain(name)] for name in _SCORED if plain(name) in named), None)
    match literals.parsed(scored):
        case {"choices": list(texts), "labels": list(labels)} if len(texts) == len(labels):
            return _by_score(texts, labels)
        case dict(scores):
            return _by_score(list(scores), list(scores.values()))
    if "multiplechoicetargets" in named:
        texts, labels = (literals.parsed(named.get(f"multiplechoice{part}")) for part in ("targets", "scores"))
        if isinstance(texts, list) and isinstance(labels, list) and len(texts) == len(labels):
            return _by_score(texts, labels)
    elif right := literals.as_text(named.get("correctanswer")).strip():
        wrong = [literals.as_text(value).strip() for name, value in named.items() if _WRONG.fullmatch(name)]
        return [right], [option for option in wrong if option]
    raise ValueError("no option is marked as the right one. Mend the row, or use `--layout none`")


def _by_score(texts: Sequence[Any], scores: Sequence[Any]) -> tuple[list[str], list[str]]:
    if not all(isinstance(score, int | float) for score in scores):
        raise ValueError("an option's score is not a number. Mend it")
    best = max(scores, default=0)
    options = [literals.as_text(text) for text in texts]
    right = [option for option, score in zip(options, scores, strict=True) if score == best and score > 0]
    return right, [option for option in options if option not in right]


def _mixed(options: list[str]) -> list[str]:
    """In an order that tells nothing, since these files put the right option first. Letters keep their own order."""
    distinct = sorted(set(options))
    if all(len(option) <= _SHORT_OPTION for option in distinct):
        return distinct
    return sorted(distinct, key=lambda option: hashing.of_values(option, distinct))


def with_expected_calls(table: Table, report: Report) -> Table:
    """A table of BFCL, with its `ground_truth` as `expected_tools`."""
    by_name_alone: list[int] = []

    def rewrite(row: Row, number: int) -> list[Row]:
        turns = literals.parsed(row.get("question"))
        if isinstance(turns, list) and len(turns) > 1 and isinstance(turns[0], list):
            raise ValueError("the question has several turns, which need BFCL's own tools to run. Remove the row")
        truth = literals.parsed(row.get("ground_truth"))
        if truth in (None, ""):
            return [row]
        calls = [_expected_call(call) for call in (truth if isinstance(truth, list) else [truth])]
        if any("arguments" not in call for call in calls):
            by_name_alone.append(number)
        return [row | {"expected_tools": calls}]

    rewritten = objects.rewritten(table, rewrite, report)
    if by_name_alone:
        report.warnings.append(
            f"In {words.rows(by_name_alone)}: a call's arguments have no single right value. Only its name is graded."
        )
    return rewritten


def _expected_call(given: Any) -> Row:
    """From `{"area": {"base": [10]}}` or `area(base=10)`."""
    match given:
        case {"name": str()}:
            return dict(given)
        case str() if "(" in given:
            return {"name": given.partition("(")[0].strip()}
        case dict() if len(given) == 1:
            [(name, accepted)] = given.items()
            try:
                return {"name": name, "arguments": _only_value(accepted)}
            except LookupError:
                return {"name": name}
    raise ValueError("`ground_truth` is no list of calls. Mend it, or use `--layout none`")


def _only_value(accepted: Any) -> Any:
    """BFCL lists the accepted values of each member, with `""` if it is optional. Raises `LookupError` for several."""
    if isinstance(accepted, list):
        return [_only_value(item) for item in accepted]
    if not isinstance(accepted, dict):
        return accepted
    if not all(isinstance(values, list) and len(values) == 1 and values != [""] for values in accepted.values()):
        raise LookupError
    return {name: _only_value(values[0]) for name, values in accepted.items()}
