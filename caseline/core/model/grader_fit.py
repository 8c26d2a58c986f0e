"""Says in a line how cases are graded, and why a grader that the settings name cannot grade them."""

import polars as pl

from caseline.core.base import cells, words
from caseline.core.model import default_grader, grader_columns
from caseline.core.model.checks.answers import has_amount
from caseline.core.model.checks.patterns import InvalidPatternError, check_pattern
from caseline.core.model.checks.values import NOT_JSON, parse_json
from caseline.core.model.graders import answer_texts
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy

_PASSES_IF = {
    "answer": "the output's final answer is the expected one, in any letter case",
    "number": "the output's final number has the expected value",
    "math": "the output's boxed expression has the expected value",
    "json": "the output holds the same JSON value",
    "choice": "the output names the right option",
    "tools": "the output makes the expected tool calls",
    "factuality": "the eval tool's judge finds that the output agrees with the answer",
    "faithfulness": "the eval tool's judge finds that the output rests on the passages",
    "rubric": "the eval tool's judge finds that the output meets the rubric",
    "equals": "the output is the answer, byte for byte",
    "iequals": "the output is the answer, in any letter case",
    "contains": "the output holds the answer",
    "icontains": "the output holds the answer, in any letter case",
    "regex": "the answer, as a pattern, matches the output",
    "none": "your own assertions, metrics or scorers pass",
}
_READ_OPTIONS = ("choice", "answer", "tools", "rubric", "faithfulness", "none")
_REMEDY = "Leave `grade` out, and the answers decide."


def describe(cases: pl.DataFrame, shape: Shape, policy: Policy) -> str:
    """One sentence. It quotes no case."""
    types = grader_columns.listed(cases, shape, policy).explode().str.extract(r'^\{"type":"([^"]*)"').drop_nulls()
    counts = types.alias("name").value_counts().sort("count", "name", descending=[True, False]).rows()
    if not counts:
        return "No case can be graded yet."
    labels = f" The prompt names the {len(policy.labels)} labels." if policy.labels and not shape.choices else ""
    if len(counts) == 1 and counts[0][0] in _PASSES_IF:
        name = counts[0][0]
        passes_if = _PASSES_IF[name]
        if policy.answers == "all" and name in ("choice", "answer"):
            passes_if = "the output names all that apply, and no other"
        return f"Graded by `{name}`: a case passes if {passes_if}.{labels}"
    listed = (f"`{name}` ({words.count(count, 'case')})" for name, count in counts)
    return f"Graded by {words.listing(listed)}.{labels}"


def misfit(cases: pl.DataFrame, shape: Shape, policy: Policy) -> str | None:
    """Why the graders that the settings name would give wrong verdicts on these cases, if they would."""
    if not policy.grade:
        return None
    answers = default_grader.answers_of(cases, shape)
    has_options = grader_columns.options(cases, shape).is_not_null()
    for name in policy.grade:
        kind = name.removeprefix("not-")
        if has_options.any() and kind not in _READ_OPTIONS:
            return f"`{name}` cannot grade multiple choice, whose answers are letters of options. {_REMEDY}"
        if kind == "choice" and not shape.choices and cases.height:
            return f"`choice` needs a column with the role `choices`, and there is none. {_REMEDY}"
        if policy.answers == "all" and kind not in _READ_OPTIONS:
            return f"`{name}` cannot grade `answers: all`. {_REMEDY}"
        unfit = _unfit_answers(answers, kind, policy)
        if unfit is not None and unfit.any():
            number = words.count(int(unfit.sum()), "case")
            return f"`{name}` cannot grade {number}{_example(cases, unfit)}, {_PROBLEMS[kind]}. {_REMEDY}"
    return None


_PROBLEMS = {
    "number": "whose answer holds no number",
    "json": "whose answer is not JSON",
    "regex": "whose answer is no pattern of JavaScript, which has no `(?i)` or `(?P<name>`",
    **dict.fromkeys(("contains", "icontains"), "as every answer is one letter, which nearly any output holds"),
}


def _unfit_answers(answers: pl.Series, kind: str, policy: Policy) -> pl.Series | None:
    if kind in ("contains", "icontains"):
        is_letter = answers.str.contains(r'^" *[A-Za-z] *"$')
        return is_letter if is_letter.all() else None
    if kind not in _PROBLEMS:
        return None
    doubtful = answers.drop_nulls().unique()
    if kind == "number":
        doubtful = doubtful.filter(~doubtful.str.contains(r'(?:^"?|#### )-?\d[\d,.]*"?$'))
    elif kind == "json":
        doubtful = doubtful.filter(doubtful.str.starts_with('"'))
    unfit = [cell for cell in doubtful if not all(_fits(text, kind, policy) for text in _texts(cell, policy))]
    return answers.is_in(unfit)


def _texts(cell: str, policy: Policy) -> list[str]:
    return answer_texts(cells.loads(cell), several=policy.answers != "one")


def _fits(answer: str, kind: str, policy: Policy) -> bool:
    if kind == "number":
        return has_amount(answer, {"decimal_comma": policy.decimal_comma})
    if kind == "json":
        return parse_json(answer) is not NOT_JSON
    try:
        check_pattern(answer)
    except InvalidPatternError:
        return False
    return True


def _example(cases: pl.DataFrame, unfit: pl.Series) -> str:
    """A row of a file, or a stored case that is not held out."""
    chosen = cases.filter(unfit)
    if "row" in cases.columns:
        return f", such as that in row {chosen['row'][0]:,}"
    shown = chosen.filter(~pl.col("holdout")) if "holdout" in cases.columns else chosen
    return f", such as `{shown['id'][0]}`" if shown.height else ""
