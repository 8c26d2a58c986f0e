"""Tests for Promptfoo, encoded so that it takes no case's text for a template, a file or a package."""

import functools
import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from caseline.base import cells
from caseline.exports.formats import chat, fields, graded, offered, promptfoo_config, promptfoo_metadata
from caseline.exports.formats.base import Format, LoadImage
from caseline.exports.formats.promptfoo_assertions import TEMPLATE, Test, assertions, literal
from caseline.model.graders import passages_of
from caseline.model.shape import Shape
from caseline.store import images

_BRACES = {"{": r"{{ \"{\" }}", "#}": r"{{ \"#\" }}}"}


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    cases = graded.prepare(cases, shape)
    columns, names = fields.inputs(cases, shape), promptfoo_config.variables(shape)
    for key in shape.images:
        columns[key] = _data_uris(columns[key], load_image)
    if shape.choices:
        columns[shape.choices] = offered.listed_options(cases, shape).fill_null('""')
    variables, repairs = {}, {}
    for key, name in names.items():
        variables[name], repairs[name] = _variable(name, columns[key])
    if "context" not in variables:
        variables["context"] = pl.lit(fields.each(cases["grading"], _context))
    if "query" not in variables:
        variables["query"] = pl.lit(_queries(cases, shape))
    is_unchecked = cases["graders"].str.contains('{"type":"none"}', literal=True)
    if is_unchecked.any() and "expected" not in variables:
        # For the assertions that the user adds to the config.
        answer = pl.select(pl.when(is_unchecked).then(fields.answer(cases, shape))).to_series()
        variables["expected"], repairs["expected"] = _variable("expected", answer)
    tools = offered.tools(cases, shape)
    plain = _assertion(pl.lit(fields.answer(cases, shape)))
    return fields.finish(
        cases,
        {
            "description": cells.encode(_description(pl.col("id"))),
            "vars": cells.pack(variables, sort=False),
            "options": _options(repairs, fields.each(tools, _literal_tools)),
            "assert": pl.when(pl.col("graders").is_null())
            .then(plain)
            .otherwise(pl.lit(_assertions(cases, variables, tools))),
            "metadata": promptfoo_metadata.metadata(cases),
        },
    )


def unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    return graded.prepare(cases, shape)["forbidden"].fill_null(False)


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    both = [case_id for case_id, graders in graded.of_kind(cases, "tools") if len(graders) > 1]
    unchecked = cases.filter(pl.col("graders") == '[{"type":"none"}]')["id"].to_list()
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
            "Promptfoo passes every output until you add assertions to the config.",
        ),
    ]


def _assertions(cases: pl.DataFrame, variables: Mapping[str, pl.Expr], tools: pl.Series) -> pl.Series:
    """The assertions of the cases that are not plain."""
    if cases["graders"].null_count() == cases.height:
        return cases["graders"]
    rows = cases.select("graders", context=variables["context"], query=variables["query"], tools=tools.is_not_null())
    rendered = []
    for graders, context, query, offers_tools in rows.iter_rows():
        test = Test(offers_tools, cells.loads(context), isinstance(cells.loads(query), str))
        found = assertions(cells.loads(graders) or [], test)
        rendered.append(cells.dumps(found) if found else None)
    return pl.Series(rendered, dtype=pl.String)


def _context(grading: str) -> str | None:
    """The passages, where Promptfoo's assertions look for them. It would rewrite one that starts with `file://`."""
    passages = [f" {text}" if text.startswith("file://") else text for text in passages_of(cells.loads(grading))]
    return cells.dumps(passages) if passages else None


def _queries(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """The question for the judges of passages. It has to be a plain string, so a space breaks any template in it."""
    question = offered.question_shape(shape)

    def query(case_input: str) -> str:
        asked = [message for message in chat.messages(case_input, question) if message.role == "user"]
        text = "\n".join(part for message in asked[-1:] for part in message.parts if isinstance(part, str))
        return cells.dumps(re.sub(r"\{(?=[{%#])|#(?=\})|^(?=file://|package:)", r"\g<0> ", text))

    has_passages = cases["grading"].str.contains('"(retrieval_)?context":')
    return fields.each(pl.select(pl.when(has_passages).then(cases["input"])).to_series(), query)


def _literal_tools(cell: str) -> str:
    """Providers render every string of a tool's definition."""

    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escaped(item) for key, item in value.items()}
        return [escaped(item) for item in value] if isinstance(value, list) else literal(value)

    return cells.dumps(escaped(cells.loads(cell)))


def _variable(name: str, column: pl.Series) -> tuple[pl.Expr, pl.Expr]:
    """A column's var, and the JavaScript that restores it where it had to be disguised."""
    given, text = pl.lit(column), pl.lit(fields.text(column))
    is_chat = pl.lit(chat.is_chat(column))
    is_file = text.str.starts_with('"file://')
    refers = is_chat & given.str.contains(r'"file://|"\$ref"')
    # Promptfoo rewrites only string vars, and a template prints a one-element array as its element.
    rewritten = text.str.contains(TEMPLATE) | text.str.starts_with('"package:') | _ends_in_newline(text)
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


def _options(repairs: Mapping[str, pl.Expr], tools: pl.Series) -> pl.Expr:
    code = pl.concat_str(repairs.values(), separator=", ", ignore_nulls=True)
    transform = pl.when(code != "").then(pl.lit('"({') + code + pl.lit('})"'))
    return cells.pack({"disableVarExpansion": pl.lit("true"), "transformVars": transform, "tools": pl.lit(tools)})


def _assertion(answer: pl.Expr) -> pl.Expr:
    # The value is rendered exactly once, so each brace is written as a template that prints it.
    escaped = pl.when(answer.str.contains(TEMPLATE)).then(answer).str.replace_many(_BRACES)
    value = pl.coalesce(escaped, answer).str.replace(r'^"(file://|package:)', r'"{{ \"\" }}${1}')
    return pl.lit('[{"type":"equals","value":') + value + pl.lit("}]")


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
    warnings=warnings,
)
