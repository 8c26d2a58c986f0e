"""Tests for Promptfoo, encoded so that it takes no case's text for a template, a file or a package."""

import functools
from collections.abc import Mapping
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model import grader_columns
from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import (
    chat,
    fields,
    graded,
    offered,
    promptfoo_assertions,
    promptfoo_config,
    promptfoo_metadata,
    support,
)
from caseline.evals.exports.formats.base import CONTINUES_FILE, Format, LoadImage
from caseline.evals.exports.formats.promptfoo_assertions import TEMPLATE, escaped, literal
from caseline.store import images

_IS_UNCHECKED = pl.col("graders") == '[{"type":"none"}]'


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    cases = graded.prepare(cases, shape)
    columns, names = fields.inputs(cases, shape), promptfoo_config.variables(shape)
    for key in shape.images:
        columns[key] = _data_uris(columns[key], load_image)
    if shape.choices:
        columns[shape.choices] = offered.listed_options(cases, shape).fill_null('""')
    for key in offered.question_shape(shape).inputs:
        columns[key] = chat.with_usual_calls(columns[key])
    variables, repairs = {}, {}
    for key, name in names.items():
        variables[name], repairs[name] = _variable(name, columns[key])
    passages = _passages(cases)
    assertions = promptfoo_assertions.column(cases, has_passages="context" not in variables)
    variables.setdefault("context", pl.lit(passages))
    variables.setdefault("query", pl.lit(_queries(cases, shape, passages)))
    is_unchecked = cases["graders"].str.contains('{"type":"none"}', literal=True)
    if is_unchecked.any() and "expected" not in variables:
        # For the assertions that the user adds to the config.
        answer = pl.select(pl.when(is_unchecked).then(fields.answer(cases, shape))).to_series()
        variables["expected"], repairs["expected"] = _variable("expected", answer)
    tools = offered.tools(cases, shape)
    if cases["graders"].has_nulls():
        plain = '[{"type":"equals","value":' + escaped(pl.lit(fields.answer(cases, shape))) + "}]"
        assertions = pl.select(pl.when(cases["graders"].is_null()).then(plain).otherwise(assertions)).to_series()
    return fields.finish(
        cases,
        {
            "description": cells.encode(_description(pl.col("id"))),
            "vars": pl.lit(fields.packed(cases, variables)),
            "options": _options(cases, repairs, fields.each(tools, _literal_tools)),
            "assert": pl.lit(assertions),
            "metadata": promptfoo_metadata.metadata(cases),
        },
    )


def unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    return graded.prepare(cases, shape)["forbidden"].fill_null(False)


def kind(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    chats = promptfoo_config.chats(cases, shape).values()
    own = cases.select(_IS_UNCHECKED, *(is_chat.alias(f"chat {n}") for n, is_chat in enumerate(chats)))
    return graded.kind(cases, shape).hstack(own)


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    cases = graded.prepare(cases, shape)
    both = cases.filter(graded.has_grader("tools"), pl.col("each_grader").list.len() > 1)
    unchecked = cases.filter(_IS_UNCHECKED)
    return [
        *graded.warnings(cases, shape),
        *graded.warning(
            both,
            "grades both tool calls and the final answer",
            "grade both tool calls and the final answer",
            "Promptfoo asks a provider only once, so name one that runs your agent and returns both.",
        ),
        *graded.warning(
            unchecked,
            "has the grader `none`",
            "have the grader `none`",
            "Such a case gets no verdict until you add assertions to the config.",
        ),
    ]


def _passages(cases: pl.DataFrame) -> pl.Series:
    """The passages, where Promptfoo's assertions look for them. It would rewrite one that starts with `file://`."""
    if not cases["grading"].str.contains('context":', literal=True).any():
        return cases["grading"].clear(cases.height)
    both = grader_columns.passages(graded.member(cases, "context"), graded.member(cases, "retrieval_context"))
    return pl.select(both.str.replace_all(r'([\[,])"file://', '${1}" file://')).to_series()


def _queries(cases: pl.DataFrame, shape: Shape, passages: pl.Series) -> pl.Series:
    """The question, for Promptfoo's own metrics of passages. It has to be a string, so a space breaks any template."""
    if passages.null_count() == len(passages):
        return passages
    columns, question = offered.question_columns(cases, shape)

    def last_asked(case_input: str) -> str:
        asked = [message for message in chat.messages(case_input, question) if message.role == "user"]
        return cells.dumps("\n".join(part for message in asked[-1:] for part in message.parts if isinstance(part, str)))

    rich = chat.is_rich(columns, question)
    texts = fields.redo(cases["input"].zip_with(rich, fields.joined(columns, question)), rich, last_asked)
    for _ in range(2):  # The matches of `{{{` overlap.
        texts = texts.str.replace_many({"{{": "{ {", "{%": "{ %", "{#": "{ #", "#}": "# }"})
    return texts.str.replace('^"(file://|package:)', '" ${1}').set(passages.is_null(), None)


def _literal_tools(cell: str) -> str:
    """Providers render every string of a tool's definition."""

    def inert(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: inert(item) for key, item in value.items()}
        return [inert(item) for item in value] if isinstance(value, list) else literal(value)

    return cells.dumps(inert(cells.loads(cell)))


def _variable(name: str, column: pl.Series) -> tuple[pl.Expr, pl.Expr]:
    """A column's var, and the JavaScript that restores it where it had to be disguised."""
    given, text = pl.lit(column), pl.lit(fields.text(column))
    is_chat = pl.lit(chat.is_chat(column))
    is_file = text.str.starts_with('"file://')
    refers = pl.when(is_chat).then(given).str.contains(r'"file://|"\$ref"').fill_null(False)
    # Promptfoo rewrites only string vars, and a template prints a one-element array as its element.
    rewritten = text.str.contains(TEMPLATE) | text.str.starts_with('"package:') | _ends_in_newline(text)
    if not pl.select((is_chat | is_file | rewritten).any()).item():
        return text, pl.lit(column.clear(len(column)))
    variable = (
        pl.when(is_chat & ~refers)
        .then(given)
        .when(is_file)
        .then(pl.lit('["file","') + pl.when(is_file).then(text).str.slice(len('"file')) + pl.lit("]"))
        .when(rewritten | refers)
        .then(pl.lit("[") + pl.when(rewritten | refers).then(text) + pl.lit("]"))
        .otherwise(text)
    )
    repair = (
        pl.when(is_file)
        .then(pl.lit(f"{name}: [vars.{name}.join('')]"))
        .when(refers)
        .then(pl.lit(f"{name}: JSON.parse(vars.{name}[0])"))
    )
    return variable, repair


def _ends_in_newline(text: pl.Expr) -> pl.Expr:
    likely = pl.when(text.str.ends_with(r'\n"')).then(text)
    return likely.str.contains(r'[^\\](?:\\\\)*\\n"$').fill_null(False)


def _options(cases: pl.DataFrame, repairs: Mapping[str, pl.Expr], tools: pl.Series) -> pl.Expr:
    """Promptfoo runs each test's `transformVars` before it asks the model, so the first defines `caseline` for all."""
    code = pl.select(pl.concat_str(repairs.values(), separator=", ", ignore_nulls=True)).to_series()
    transform = '"({' + code.set(code == "", None) + '})"'
    opens_file = CONTINUES_FILE not in cases.columns or not cases[CONTINUES_FILE][0]
    if opens_file and cases["graders"].count():
        script = support.for_first_line(promptfoo_assertions.labels_by_key(cases))
        transform = transform.scatter(0, cells.dumps(f"{script}\nreturn {{{code[0]}}};"))
    options = {"disableVarExpansion": pl.lit("true"), "transformVars": pl.lit(transform), "tools": pl.lit(tools)}
    return pl.lit(fields.packed(cases, options))


def _description(case_id: pl.Expr) -> pl.Expr:
    # The list loader would replace it with the file's content.
    return pl.when(case_id.str.starts_with("file://")).then(pl.lit("id ") + case_id).otherwise(case_id)


def _data_uris(column: pl.Series, load_image: LoadImage) -> pl.Series:
    inline = functools.cache(lambda cell: images.inline(cell, load_image))
    return fields.redo(column, column.str.starts_with('"images/'), inline)


FORMAT = Format(
    lines,
    promptfoo_config.runners,
    unsupported,
    "an assertion would run code or open a file, and the dataset's settings do not say `allow_code: true`",
    shard_size=100_000,
    prepare=graded.prepare,
    kind=kind,
    warnings=warnings,
)
