"""Label Studio's JSON export: each task's `data` is the input, and what its annotators agree on is the answer."""

from typing import Any

from caseline.core.base import words
from caseline.core.base.report import Report
from caseline.ingest.readers import Table
from caseline.ingest.rows import literals
from caseline.ingest.rows.layouts import leftovers, names, objects, usual
from caseline.ingest.rows.layouts.objects import Row
from caseline.ingest.rows.layouts.plan import RoleDraft

_ANSWER = "answer"
_VALUES = {"choices": "choices", "textarea": "text", "rating": "rating", "number": "number", "taxonomy": "taxonomy"}
"""Where each kind of control keeps what was entered. Others mark a region, which stays an object."""


def assign(plan: RoleDraft) -> None:
    """The roles of a table that `with_answers` has made."""
    usual.assign_id(plan, plan.sample.top)
    plan.put(_ANSWER, "output")
    parts = plan.sample.parts("data")
    shown = {path: name for path, name in parts.items() if not (names.is_bookkeeping(name) or names.is_topic(name))}
    usual.assign_inputs_among(plan, shown or parts, adds_graders=False)
    if len(plan.named("input")) > 1 or leftovers.unexplained(plan, parts):
        plan.doubts.append("the export does not say which members of `data` the annotators saw")


def with_answers(table: Table, report: Report) -> Table:
    """The table with `answer`. A task without an annotation, or with some that disagree, has none."""
    disputed: list[int] = []

    def rewrite(row: Row, number: int) -> list[Row]:
        listed = literals.parsed(row.get("annotations") or row.get("completions") or [])
        if not isinstance(listed, list) or not all(isinstance(one, dict) for one in listed):
            raise ValueError("`annotations` is no list of objects. Mend it, or use `--layout none`")
        done = [one for one in listed if one.get("result") and not one.get("was_cancelled")]
        answers = [_answer(one["result"]) for one in [one for one in done if one.get("ground_truth")] or done]
        is_agreed = all(answer == answers[0] for answer in answers)
        if not is_agreed:
            disputed.append(number)
        return [row | {_ANSWER: answers[0] if answers and is_agreed else None}]

    rewritten = objects.rewritten(table, rewrite, report)
    if disputed:
        report.warnings.append(f"The annotators disagree in {words.rows(disputed)}, so the answer is pending.")
    return rewritten


def _answer(results: Any) -> Any:
    """What one annotator entered: the value of the only control, or an object with a member for each."""
    entered: dict[str, list[Any]] = {}
    for result in results if isinstance(results, list) else [results]:
        if not isinstance(result, dict):
            raise ValueError("an annotation's `result` is no list of objects. Mend it")
        value = result.get("value")
        if isinstance(value, dict):
            value = value.get(_VALUES.get(str(result.get("type")), ""), value)
            entered.setdefault(str(result.get("from_name")), []).extend(value if isinstance(value, list) else [value])
    values = {name: items[0] if len(items) == 1 else sorted(items, key=str) for name, items in entered.items()}
    return next(iter(values.values())) if len(values) == 1 else values or None
