"""Tests for Promptfoo, encoded so that it takes no case's text for a template, a file or a package."""

import functools
from collections.abc import Mapping

import polars as pl

from caseline.base import cells
from caseline.exports.formats import chat, fields, promptfoo_config
from caseline.exports.formats.base import Format, LoadImage
from caseline.model.shape import Shape
from caseline.store import images

_TEMPLATE = r"\{[{%#]|#\}"
_BRACES = {"{": r"{{ \"{\" }}", "#}": r"{{ \"#\" }}}"}


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    columns = fields.inputs(cases, shape)
    for key in shape.images:
        columns[key] = _data_uris(columns[key], load_image)
    variables, repairs = {}, {}
    for key, name in promptfoo_config.variables(shape).items():
        variables[name], repairs[name] = _variable(name, columns[key])
    return fields.finish(
        cases,
        {
            "description": cells.encode(_description(pl.col("id"))),
            "vars": cells.pack(variables, sort=False),
            "options": _options(repairs),
            "assert": _assertion(pl.lit(fields.answer(cases, shape))),
            "metadata": _metadata(),
        },
    )


def _variable(name: str, column: pl.Series) -> tuple[pl.Expr, pl.Expr]:
    """A column's var, and the JavaScript that restores it where it had to be disguised."""
    given, text = pl.lit(column), pl.lit(fields.text(column))
    is_chat = pl.lit(chat.is_chat(column))
    is_file = text.str.starts_with('"file://')
    refers = is_chat & given.str.contains(r'"file://|"\$ref"')
    # Promptfoo rewrites only string vars, and a template prints a one-element array as its element.
    rewritten = text.str.contains(_TEMPLATE) | text.str.starts_with('"package:') | _ends_in_newline(text)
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


def _options(repairs: Mapping[str, pl.Expr]) -> pl.Expr:
    code = pl.concat_str(repairs.values(), separator=", ", ignore_nulls=True)
    transform = pl.when(code != "").then(pl.lit('"({') + code + pl.lit('})"'))
    return cells.pack({"disableVarExpansion": pl.lit("true"), "transformVars": transform})


def _assertion(answer: pl.Expr) -> pl.Expr:
    # The value is rendered exactly once, so each brace is written as a template that prints it.
    escaped = pl.when(answer.str.contains(_TEMPLATE)).then(answer).str.replace_many(_BRACES)
    value = pl.coalesce(escaped, answer).str.replace(r'^"(file://|package:)', r'"{{ \"\" }}${1}')
    return pl.lit('[{"type":"equals","value":') + value + pl.lit("}]")


def _description(case_id: pl.Expr) -> pl.Expr:
    # The list loader would replace it with the file's content.
    return pl.when(case_id.str.starts_with("file://")).then(pl.lit("id ") + case_id).otherwise(case_id)


def _metadata() -> pl.Expr:
    """The list loader resolves `file://` and `$ref` at any depth, so what may hold them goes as JSON text."""
    members = fields.marks()
    for key in ("case_id", "failure_class"):
        is_file = members[key].str.starts_with('"file://')
        members[f"{key}_json"] = fields.optional(pl.when(is_file).then(members[key]))
        members[key] = pl.when(~is_file).then(members[key])
    members["case_metadata"] = pl.when(pl.col("metadata") != "{}").then(cells.encode(pl.col("metadata")))
    return cells.pack(members, sort=False)


def _data_uris(column: pl.Series, load_image: LoadImage) -> pl.Series:
    inline = functools.cache(lambda cell: images.inline(cell, load_image))
    return fields.redo(column, column.str.starts_with('"images/'), inline)


FORMAT = Format(lines, promptfoo_config.runners, shard_size=100_000)
