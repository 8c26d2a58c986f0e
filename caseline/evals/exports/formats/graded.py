"""What the three eval tools' formats need to know of how each case is graded.

A *plain* case is one that a tag of format 1 or 2 grades by `equals`. Its line names no grader, as it never has.
"""

import functools
from collections.abc import Callable
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.model import default_grader, grader_columns
from caseline.core.model.checks import prompts
from caseline.core.model.graders import answer_texts, graders_of
from caseline.core.model.grading import runs_code
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats import fields, offered
from caseline.evals.exports.formats.base import number_of

GRADERS_KEY = "caseline_graders"
DEFAULT = Policy()


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy = DEFAULT) -> pl.DataFrame:
    """The cases with these columns, unless they have them.

    | Column | Holds |
    |---|---|
    | `each_grader`, `graders` | A list of JSON texts, and the same as one. `graders` is null for a plain case |
    | `accepted` | A JSON list, where there are several answers |
    | `forbidden` | Whether an assertion runs code, which the dataset does not allow |
    | `labels`, `choosing` | The dataset's labels as JSON, and the instruction that follows options |
    | `types` | The types of the graders |
    | `instruction`, `form` | What follows the question. `form` names it, unless it is the dataset's usual one |
    """
    if "graders" in cases.columns:
        return cases
    if "grading" not in cases.columns:
        cases = cases.with_columns(grading=pl.lit(None, pl.String))
    if shape.choices:
        cases = cases.with_columns(choices=grader_columns.choices(cases, shape.choices))
    respelled = cases.with_columns(fields.respell(cases["expected"]))
    each = grader_columns.listed(respelled, shape, policy)
    graders = grader_columns.as_json(each)
    accepted = _accepted(respelled, shape, policy)
    if policy.default == "equals":
        as_string = cells.as_string(pl.lit(default_grader.answers_of(respelled, shape)))
        plain = pl.select(('[{"type":"equals","value":' + as_string + "}]").fill_null("[]")).to_series()
        graders = graders.set((graders == plain) & accepted.is_null() & (policy.grade in ((), ("equals",))), None)
    with_assertions = cases["grading"].set(~cases["grading"].str.contains('"assertions":', literal=True), None)
    runs = fields.each(with_assertions, lambda held: str(any(map(runs_code, cells.loads(held).get("assertions", ())))))
    return cases.with_columns(
        *_instructions(each, policy),
        each_grader=each,
        graders=graders,
        accepted=accepted,
        forbidden=(runs == "True").fill_null(False) & (not policy.allow_code),
        labels=pl.lit(cells.dumps(policy.labels)),
        choosing=pl.lit(prompts.CHOICES_INSTRUCTION if policy.answers == "all" else prompts.CHOICE_INSTRUCTION),
    )


def _accepted(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.Series:
    answers = default_grader.answers_of(cases, shape)
    is_list = answers.str.starts_with("[")
    if not is_list.any():
        return answers.clear(len(answers))
    if policy.answers == "one":
        is_list &= grader_columns.options(cases, shape).is_not_null()
    answers = answers.set(~is_list, None)
    items = answers.set(~answers.str.contains(cells.LIST_OF_TEXTS), None).str.json_decode(pl.List(pl.String))
    texts = pl.select(cells.encode(pl.lit(items.list.unique(maintain_order=True))).replace("null", None)).to_series()

    def of_any_items(cell: str) -> str | None:
        found = answer_texts(msgspec.Raw(cell), several=True)
        return cells.dumps(found) if found else None

    return texts.fill_null(fields.each(answers.set(texts.is_not_null(), None), of_any_items))


def _instructions(each: pl.Series, policy: Policy) -> list[pl.Series]:
    """An instruction follows from the types of a case's graders, so one case of each kind is asked."""
    kinds = each.list.eval(grader_columns.type_of(pl.element())).list.join(",").alias("types")
    examples = pl.DataFrame({"kind": kinds, "graders": each}).unique("kind")
    by_kind = {kind: _instruction(list(map(cells.loads, graders)), policy) for kind, graders in examples.rows()}
    usual = _instruction(graders_of("0", {}, None, policy), policy)
    forms = {kind: "" if text == usual else kind or "pending" for kind, text in by_kind.items()}
    as_text = functools.partial(kinds.replace_strict, return_dtype=pl.String)
    return [kinds, as_text(by_kind).alias("instruction"), as_text(forms).alias("form")]


def _instruction(graders: list[dict[str, Any]], policy: Policy) -> str:
    return prompts.instruction(prompts.with_labels(graders, policy.labels))


def labels(cases: pl.DataFrame) -> list[str]:
    return list(cells.loads(cases["labels"][0])) if "labels" in cases.columns and cases.height else []


def is_pending() -> pl.Expr:
    """The cases that have nothing to be graded by."""
    return (pl.col("graders") == "[]").fill_null(pl.col("expected").is_null())


def has_grader(name: str) -> pl.Expr:
    return pl.col("types").str.contains(f"(?:^|,){name}(?:,|$)")


def marks() -> dict[str, pl.Expr]:
    """The metadata by which results are matched and filtered."""
    return {
        "case_id": cells.encode(pl.col("id")),
        "failure_class": fields.optional(pl.col("failure_class")),
        "pending": pl.when(is_pending()).then(pl.lit("true")),
    }


def member(cases: pl.DataFrame, key: str, convert: Callable[[Any], Any] | None = None) -> pl.Expr:
    """One field of `grading` as cells."""
    found = cells.parsed_member(cases["grading"], key)
    return pl.lit(fields.each(found, lambda cell: cells.dumps(convert(cells.loads(cell)))) if convert else found)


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


def kind(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """What the warnings here, and the runners, take from each case."""
    return cases.select(
        "types",
        is_plain=pl.col("graders").is_null(),
        is_answered=pl.col("expected").is_not_null(),
        has_tools=offered.column(cases, shape.tools).is_not_null(),
        has_other_tools=_has_other_tools(cases, shape),
        foreign=_foreign_assertions(cases),
    )


def warning(cases: pl.DataFrame, one: str, many: str, consequence: str) -> list[str]:
    if cases.is_empty():
        return []
    counted = words.count(number_of(cases), f"case {one}", f"cases {many}")
    return [f"{counted}, such as `{cases['id'][0]}`. {consequence}"]


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    """What the tools cannot be given."""
    found = []
    if (pending := cases.filter(is_pending())).height:
        lack = "too little to be graded by" if pending["expected"].count() else "no expected answer"
        counted = words.count(number_of(pending), "case has", "cases have")
        found.append(f"{counted} {lack}. The runners give it no verdict.")
    return found + warning(
        cases.filter(_has_other_tools(cases, shape)),
        "has a tool that is no function with a name",
        "have a tool that is no function with a name",
        "Such a tool is not offered to the model.",
    )


def python_warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    """Also names the assertions that DeepEval and Inspect cannot apply."""
    foreign = _foreign_assertions(cases)
    types = {name for listed in foreign.drop_nulls().unique() for name in cells.loads(listed)}
    names = words.listing(f"`{name}`" for name in sorted(types))
    return warnings(cases, shape) + warning(
        cases.filter(foreign.is_not_null()),
        f"has an assertion that only Promptfoo can apply ({names})",
        f"have assertions that only Promptfoo can apply ({names})",
        "In DeepEval and Inspect such a case gets no verdict, unless another of its graders fails.",
    )


def _has_other_tools(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    tools = offered.column(cases, shape.tools)
    return fields.each(tools, lambda cell: "true" if offered.has_other_tools(cell) else None).is_not_null()


def _foreign_assertions(cases: pl.DataFrame) -> pl.Series:
    """For each case that has some, the types of the assertions that only Promptfoo can apply, as JSON."""

    def types(graders: str) -> str:
        return cells.dumps([one["value"]["type"] for one in cells.loads(graders) if one["type"] == "promptfoo"])

    return fields.each(cases.select(pl.when(has_grader("promptfoo")).then("graders")).to_series(), types)
