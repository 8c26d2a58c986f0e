"""The graders of many cases at once, built in columns. Only a case with assertions or an odd list is read by itself."""

from dataclasses import replace

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.model import default_grader
from caseline.core.model.graders import TAKE_THE_ANSWER, graders_of, rules_of
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy

_TEXTS = pl.List(pl.String)
_LONGEST_TYPE = 32


def choices(cases: pl.DataFrame, key: str) -> pl.Series:
    """The input's cell under the key of the options. A frame that needs it often keeps it as the column `choices`."""
    return cases["choices"] if "choices" in cases.columns else cells.parsed_member(cases["input"], key)


def options(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """The cell of each case's options, or null."""
    if not shape.choices:
        return cases["expected"].clear(cases.height)
    found = choices(cases, shape.choices)
    return found.set(~found.str.starts_with("[") | (found == "[]"), None)


def graders(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.Series:
    """Each case's graders as JSON text."""
    return as_json(listed(cases, shape, policy, with_labels=True))


def as_json(lists: pl.Series) -> pl.Series:
    return pl.select(pl.concat_str(pl.lit("["), lists.list.join(","), pl.lit("]"))).to_series()


def type_of(grader: pl.Expr) -> pl.Expr:
    return grader.str.slice(len('{"type":"'), _LONGEST_TYPE).str.splitn('"', 2).struct[0]


def listed(cases: pl.DataFrame, shape: Shape, policy: Policy, *, with_labels: bool = False) -> pl.Series:
    """Each case's graders as a list of JSON texts, as `graders_of` gives them."""
    parts = _parts(cases, shape, policy)
    if not with_labels:
        policy = replace(policy, labels=())
    has_options, has_answer = pl.col("options").is_not_null(), pl.col("value").is_not_null()
    if policy.grade:
        slots = [_grader(name, policy) for name in policy.grade]
        slots = [pl.when(pl.all_horizontal(slot.is_not_null() for slot in slots)).then(slot) for slot in slots]
    else:
        names = parts["default"].drop_nulls().unique()
        by_default = [pl.when(pl.col("default") == name).then(_grader(name, policy)) for name in names]
        by_answer = (
            pl.when(has_options)
            .then(_grader("choice", policy) if shape.choices else None)
            .when(has_answer & pl.col("rubric").is_null())
            .then(pl.coalesce(*by_default, pl.lit(None, pl.String)))
        )
        slots = [by_answer, *(_grader(name, policy) for name in ("tools", "rubric") if parts[name].count())]
    lists = parts.with_columns(graders=pl.concat_list(slots))["graders"]
    if lists.explode().has_nulls():
        lists = lists.list.drop_nulls()
    if not parts["is_odd"].any():
        return lists
    odd = []
    for answer, held, given, default in parts.filter("is_odd").select("answer", "grading", "options", "default").rows():
        own = replace(policy, default=default or policy.default)
        each = graders_of(msgspec.Raw(answer or "null"), cells.loads(held) or {}, cells.loads(given), own)
        odd.append(list(map(cells.dumps, each)))
    places = parts["is_odd"].cum_sum() + len(lists) - 1
    order = pl.select(pl.when(parts["is_odd"]).then(places).otherwise(pl.int_range(len(lists)))).to_series()
    return pl.concat([lists, pl.Series(lists.name, odd, _TEXTS)])[order]


def _parts(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.DataFrame:
    """The cells that graders are made of. `value` is a string, or a list of several."""
    answers = default_grader.answers_of(cases, shape)
    grading = cases["grading"] if "grading" in cases.columns else answers.clear(cases.height)
    fields = {"rubric": "rubric", "tools": "expected_tools", "context": "context", "retrieved": "retrieval_context"}
    parts = pl.DataFrame({"answer": answers, "grading": grading, "options": options(cases, shape)}).with_columns(
        *(cells.parsed_member(grading, field).alias(name) for name, field in fields.items()),
        default=answers.clear(cases.height) if policy.grade else default_grader.for_each(answers, policy),
    )
    answer, has_options = pl.col("answer"), pl.col("options").is_not_null()
    is_list = answer.str.starts_with("[") & (has_options | (policy.answers != "one"))
    is_odd = (
        (is_list & ~answer.str.contains(cells.LIST_OF_TEXTS))
        | ~pl.col("options").str.contains(cells.LIST_OF_TEXTS)
        | pl.col("grading").str.contains('"assertions":', literal=True)
    )
    parts = parts.with_columns(is_odd=is_odd.fill_null(False), is_list=is_list, value=cells.as_string(answer))
    if parts["is_list"].any():
        items = (
            pl.when("is_list", ~pl.col("is_odd")).then(answer).str.json_decode(_TEXTS).list.unique(maintain_order=True)
        )
        parts = parts.with_columns(items=items).with_columns(is_list=pl.col("items").list.len() > 1)
        single = (
            pl.when(pl.col("items").is_not_null()).then(cells.encode(pl.col("items").list.first())).otherwise("value")
        )
        parts = parts.with_columns(value=pl.when("is_list").then(cells.encode(pl.col("items"))).otherwise(single))
    return parts.with_columns(pl.col("is_list").fill_null(False))


def _grader(name: str, policy: Policy) -> pl.Expr:
    """One grader as JSON text, which is null for a case that lacks what it needs."""
    kind = name.removeprefix("not-")
    members = [pl.lit(f'{{"type":"{name}"')]
    if kind in TAKE_THE_ANSWER and policy.answers == "all" and kind in ("answer", "choice"):
        members += [pl.lit(',"value":'), pl.when("is_list").then("value").otherwise("[" + pl.col("value") + "]")]
    elif kind in TAKE_THE_ANSWER:
        members += [pl.lit(',"value":'), pl.col("value")]
    elif kind in ("tools", "rubric"):
        members += [pl.lit(',"value":'), pl.col(kind)]
    elif kind == "faithfulness":
        members += [pl.lit(',"passages":'), passages(pl.col("context"), pl.col("retrieved"))]
    if kind == "choice":
        members += [pl.lit(',"choices":'), pl.col("options")]
    rules = rules_of(kind, policy)
    if rules:
        members.append(pl.lit(f",{cells.dumps(rules)[1:-1]}"))
    if kind in TAKE_THE_ANSWER and "all" not in rules:
        members.append(pl.when("is_list").then(pl.lit(',"any":true')).otherwise(pl.lit("")))
    grader = pl.concat_str(*members, pl.lit("}"))
    if kind == "answer" and policy.grade:
        return pl.when(pl.col("options").is_not_null()).then(_grader("choice", policy)).otherwise(grader)
    return grader


def passages(context: pl.Expr, retrieved: pl.Expr) -> pl.Expr:
    """The passages of both roles as one cell, each once. Null if there are none."""
    lists = [cell.fill_null("[]").str.json_decode(_TEXTS) for cell in (context, retrieved)]
    both = pl.concat_list(lists).list.unique(maintain_order=True)
    return cells.encode(both).replace("[]", None)
