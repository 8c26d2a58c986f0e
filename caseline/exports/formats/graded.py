"""What the three eval tools' formats need to know of how each case is graded.

A case whose answer must simply be equalled is *plain*. Plain cases stay in columns, and only the others are read
one by one.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from caseline.base import cells, words
from caseline.exports.formats import fields, offered
from caseline.model import grader_columns
from caseline.model.checks.patterns import InvalidPatternError, check_pattern
from caseline.model.checks.values import last_number, printed
from caseline.model.checks.verdicts import Grader, accepted_values, kind_of
from caseline.model.graders import answer_texts, graders_of
from caseline.model.grading import runs_code
from caseline.model.shape import Shape
from caseline.settings.grading import Policy

GRADERS_KEY = "caseline_graders"
_ADDED = pl.Schema({"graders": pl.String, "accepted": pl.String, "forbidden": pl.Boolean})
DEFAULT = Policy()


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy = DEFAULT) -> pl.DataFrame:
    """The cases with these columns, unless they have them.

    `graders` is a JSON list, and null for a plain case. `accepted` is a JSON list where there are several answers.
    `forbidden` says that an assertion runs code, which the dataset does not allow.
    """
    if "graders" in cases.columns:
        return cases
    if "grading" not in cases.columns:
        cases = cases.with_columns(grading=pl.lit(None, pl.String))
    if grader_columns.are_plain(cases, shape, policy):
        return cases.with_columns(pl.lit(None, kind).alias(name) for name, kind in _ADDED.items())
    answers = cells.unpack(fields.respell(cases["expected"]), [shape.output])[shape.output]
    rows = [_resolve(parts, policy) for parts in grader_columns.parts(cases, answers, shape)]
    return cases.hstack(pl.DataFrame(rows, _ADDED, orient="row"))


def _resolve(parts: grader_columns.Parts, policy: Policy) -> tuple[str | None, str | None, bool]:
    answer, grading, choices = parts
    graders = graders_of(answer, grading, choices, policy)
    answers = answer_texts(answer, several=policy.answers == "any" or bool(choices))
    is_list = answers != answer_texts(answer, several=False)
    is_plain = not is_list and answers and graders == [{"type": "equals", "value": answers[0]}]
    return (
        None if is_plain else cells.dumps(graders),
        cells.dumps(answers) if is_list and answers else None,
        not policy.allow_code and any(map(runs_code, grading.get("assertions") or ())),
    )


def is_pending() -> pl.Expr:
    """The cases that have nothing to be graded by."""
    return (pl.col("graders") == "[]").fill_null(pl.col("expected").is_null())


def marks() -> dict[str, pl.Expr]:
    """The metadata by which results are matched and filtered."""
    return {
        "case_id": cells.encode(pl.col("id")),
        "failure_class": fields.optional(pl.col("failure_class")),
        "pending": pl.when(is_pending()).then(pl.lit("true")),
    }


def member(cases: pl.DataFrame, key: str, convert: Callable[[Any], Any] = lambda value: value) -> pl.Expr:
    """One field of `grading` as cells."""

    def read(cell: str) -> str | None:
        value = cells.loads(cell).get(key)
        return None if value is None else cells.dumps(convert(value))

    return pl.lit(fields.each(cases["grading"], read))


def for_runner(cases: pl.DataFrame) -> pl.Expr:
    """The graders that a Python runner applies. Of an assertion that it cannot, it gets only the name."""

    def without_code(cell: str) -> str:
        named = [
            grader | {"value": {"type": grader["value"]["type"]}} if grader["type"] == "promptfoo" else grader
            for grader in cells.loads(cell)
        ]
        return cells.dumps(named)

    graders = cases["graders"]
    return pl.lit(fields.redo(graders, graders.str.contains('"type":"promptfoo"', literal=True), without_code))


def of_kind(cases: pl.DataFrame, kind: str) -> Iterator[tuple[str, list[Grader]]]:
    """The id and the graders of each case that has a grader of this kind."""
    likely = cases.filter(pl.col("graders").str.contains(f'"type":"(not-)?{kind}"'))
    for case_id, cell in likely.select("id", "graders").iter_rows():
        graders = cells.loads(cell)
        if kind in map(kind_of, graders):
            yield case_id, graders


def warning(ids: list[str], one: str, many: str, consequence: str) -> list[str]:
    if not ids:
        return []
    return [f"{words.count(len(ids), f'case {one}', f'cases {many}')}, such as `{ids[0]}`. {consequence}"]


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    """What would spoil a score in any of the tools."""
    found = []
    if pending := int(cases.select(is_pending().sum()).item()):
        lack = "no expected answer"
        if cases.select((is_pending() & pl.col("expected").is_not_null()).any()).item():
            lack = "too little to be graded by"
        found.append(
            f"{words.count(pending, 'case has', 'cases have')} {lack}. Eval tools pass such a "
            "case by default, so filter on `pending` before you read a score."
        )
    found += warning(
        _failing(cases, "regex", _is_pattern),
        "has a pattern that JavaScript refuses",
        "have a pattern that JavaScript refuses",
        "No output can pass. Patterns are JavaScript's, without `(?i)` or `(?P<name>`.",
    )
    found += warning(
        _failing(cases, "number", lambda text: last_number(text) is not None),
        "has no number in its answer",
        "have no number in their answer",
        "No output can pass `number`.",
    )
    unreadable = offered.column(cases, shape.tools)
    unreadable = fields.each(unreadable, lambda cell: "true" if offered.has_other_tools(cell) else None)
    return found + warning(
        cases.filter(unreadable.is_not_null())["id"].to_list(),
        "has a tool that is no function with a name",
        "have a tool that is no function with a name",
        "Such a tool is not offered to the model.",
    )


def python_warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    """Also names the assertions that DeepEval and Inspect cannot apply."""
    counts: Counter[str] = Counter()
    ids = []
    for case_id, graders in of_kind(cases, "promptfoo"):
        ids.append(case_id)
        counts.update({grader["value"]["type"] for grader in graders if grader["type"] == "promptfoo"})
    names = words.listing(f"`{name}`" for name in sorted(counts))
    return warnings(cases, shape) + warning(
        ids,
        f"has an assertion that only Promptfoo can apply ({names})",
        f"have assertions that only Promptfoo can apply ({names})",
        "In DeepEval and Inspect such a case gets no verdict, unless another of its graders fails.",
    )


def _failing(cases: pl.DataFrame, kind: str, is_usable: Callable[[str], bool]) -> list[str]:
    ids = []
    for case_id, graders in of_kind(cases, kind):
        values = [value for grader in graders if kind_of(grader) == kind for value in accepted_values(grader)]
        if not all(is_usable(printed(value)) for value in values):
            ids.append(case_id)
    return ids


def _is_pattern(text: str) -> bool:
    try:
        check_pattern(text)
    except InvalidPatternError:
        return False
    return True
