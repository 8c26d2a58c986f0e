"""A case's graders as Promptfoo's assertions.

They call `caseline`, which is the JavaScript in `support/`. The first line of a data file defines it, so the file runs
under any config, and so does the export's own config, for a run that filters that line out. A case's own text is
never part of that code.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base import cells, hashing
from caseline.core.model import grader_columns
from caseline.core.model.checks import prompts
from caseline.core.model.checks.replies import NO_VERDICT
from caseline.core.model.checks.values import printed
from caseline.core.model.checks.verdicts import JUDGES, Grader, accepted_values, kind_of, wants_json
from caseline.core.model.grading import runs_code
from caseline.evals.exports.formats import fields, graded
from caseline.evals.exports.formats.support import as_javascript

TEMPLATE = r"\{[{%#]|#\}"
_BRACES = {"{": r"{{ \"{\" }}", "#}": r"{{ \"#\" }}}"}
_INERT = {"{{": r"\u007b\u007b", "{%": r"\u007b%", "{#": r"\u007b#"}
_SCRIPTED = ("answer", "number", "math", "json", "choice", "tools", "iequals")
_OWN_KEYS = (
    "type",
    "value",
    "any",
    "all",
    "choices",
    "labels",
    "tolerance",
    "decimal_comma",
    "passages",
    "ordered_calls",
    "extra_calls",
)
_GRADE = (
    "globalThis.caseline?.grade(output, context) ?? "
    f"{{pass: false, score: 0, reason: '{NO_VERDICT}, as this test lacks the first line of its file'}}"
)
_JUDGE_PROMPT = "{{output}}\n{{rubric}}"
_SEE_THE_PROMPT = ("g-eval", "model-graded-closedqa")
"""Judges of Promptfoo's own that are given the question. They stay as a case has them."""
_ONE_TEXT = r'^\{"type":"[a-z-]+","value":"(?:[^"\\]|\\.)+"\}$'
_HOLE = "\x00"
"""Stands for a case's own text in an assertion that is rendered once for many cases."""


@dataclass(frozen=True)
class _Test:
    """What the rest of a line means for its assertions."""

    reading: str
    """`calls` if it expects tool calls, `json` if a structure is the answer itself, or empty."""
    labels: str
    """The key of the dataset's labels, or empty."""
    has_passages: bool = True
    """Whether the var `context` holds the case's passages."""


def labels_by_key(cases: pl.DataFrame) -> dict[str, list[str]]:
    """Lines name the labels by a key, as one config may run the files of several datasets."""
    lists = (cell for cell in cases["labels"].unique(maintain_order=True) if cell != "[]")
    return {hashing.of_bytes(cell.encode())[:8]: cells.loads(cell) for cell in lists}


def column(cases: pl.DataFrame, *, has_passages: bool) -> pl.Series:
    """Each case's assertions as a JSON list, or null. Graders of one type are rendered together, in columns."""
    is_first = cases["graders"].is_first_distinct()
    if is_first.sum() * 2 > cases.height or cases["grading"].count() or cases["graders"].has_nulls():
        return _column(cases, has_passages=has_passages)
    distinct = cases.filter(is_first)  # A few labels make a few lists.
    return cases["graders"].replace_strict(distinct["graders"], _column(distinct, has_passages=has_passages))


def _column(cases: pl.DataFrame, *, has_passages: bool) -> pl.Series:
    keys = {cells.dumps(labels): key for key, labels in labels_by_key(cases).items()}
    rows = cases.select(
        "each_grader", reading=_reading(cases), labels=pl.col("labels").replace_strict(keys, default="")
    )
    each = rows.with_row_index("case").explode("each_grader").rename({"each_grader": "grader"}).drop_nulls("grader")
    with_assertions = cases["grading"].str.contains('"assertions":', literal=True).fill_null(False)
    each = each.with_row_index("place").with_columns(
        name=grader_columns.type_of(pl.col("grader")),
        is_given=with_assertions.gather(each["case"]),
    )
    rendered = [pl.DataFrame(schema={"place": pl.UInt32, "case": pl.UInt32, "assertion": pl.String})]
    for (name, reading, labels, is_given), group in each.group_by("name", "reading", "labels", "is_given"):
        test = _Test(reading, labels, has_passages)
        texts = _one_by_one(group["grader"], test) if is_given else _together(name, group["grader"], test)
        rendered.append(group.select("place", "case", assertion=texts))
    listed = pl.concat(rendered).drop_nulls("assertion").sort("place")
    row = pl.int_range(pl.len())
    first_of_its_case = pl.when(pl.col("case").ne_missing(pl.col("case").shift())).then(row).forward_fill()
    places = listed.select(row - first_of_its_case).to_series()
    slots = [
        pl.lit(cases["graders"].clear(cases.height).scatter(slot["case"], slot["assertion"]))
        for slot in (listed.filter(places == place) for place in places.unique().sort())
    ]
    if not slots:
        return cases["graders"].clear(cases.height)
    others = [part for slot in slots[1:] for part in (pl.when(slot.is_not_null()).then(pl.lit(",")), slot)]
    whole = pl.concat_str(pl.lit("["), slots[0], *others, pl.lit("]"), ignore_nulls=True)
    return pl.select(pl.when(slots[0].is_not_null()).then(whole)).to_series()


def escaped(cell: pl.Expr) -> pl.Expr:
    """`literal` for string cells."""
    with_braces = pl.when(cell.str.contains(TEMPLATE)).then(cell).str.replace_many(_BRACES)
    return pl.coalesce(with_braces, cell).str.replace(r'^"(file://|package:)', r'"{{ \"\" }}${1}')


def literal(value: Any) -> Any:
    """A value that Promptfoo renders once, written so that it comes out as it is."""
    if isinstance(value, list):
        return [literal(item) if isinstance(item, str) else item for item in value]
    if not isinstance(value, str):
        return value
    if re.search(TEMPLATE, value):
        value = re.sub(r"\{|#(?=\})", r'{{ "\g<0>" }}', value)
    return '{{ "" }}' + value if value.startswith(("file://", "package:")) else value


def _reading(cases: pl.DataFrame) -> pl.Expr:
    if not cases["graders"].str.contains(r'"type":"(?:tools|json|(?:not-)?(?:is-json|equals))"').any():
        return pl.lit("")
    may_want_json = cases["graders"].str.contains(r'"type":"(?:not-)?(?:is-json|equals","value":\[?(?:"\s*)?[\[{])')
    decided = fields.each(cases["graders"].set(~may_want_json, None), lambda cell: str(wants_json(cells.loads(cell))))
    is_json = graded.has_grader("json") | (decided == "True")
    return (
        pl.when(graded.has_grader("tools"))
        .then(pl.lit("calls"))
        .when(is_json)
        .then(pl.lit("json"))
        .otherwise(pl.lit(""))
    )


def _one_by_one(graders: pl.Series, test: _Test) -> pl.Series:
    return fields.each(graders, lambda cell: cells.dumps(_rendered(cells.loads(cell), test))[1:-1] or None)


def _together(name: str, graders: pl.Series, test: _Test) -> pl.Series:
    """The assertions of graders that the settings imply. One is rendered, with a hole for each case's own text."""
    kind, cell = name.removeprefix("not-"), pl.lit(graders)
    if kind == "none":
        return graders.clear(len(graders))
    if kind == "faithfulness" and test.has_passages:
        return pl.repeat(cells.dumps(_judged({"type": name, "passages": None}, test)), len(graders), eager=True)
    if graders.str.contains(TEMPLATE).any():
        inert = cells.encode(cell.str.replace_many(_INERT).str.replace_all("#}", r"#\u007d", literal=True))
    else:
        inert = cells.encode(cell)
    scripted = _filled(_scripted(name, _HOLE, test), inert)
    if kind in _SCRIPTED:
        return pl.select(scripted).to_series()
    value = cell.str.slice(len(f'{{"type":"{name}","value":')).str.head(-1)
    of_one_text = (
        _filled(_rendered({"type": name, "value": _HOLE}, test)[0], escaped(value)) if kind != "faithfulness" else None
    )
    found = pl.select(pl.when(cell.str.contains(_ONE_TEXT)).then(of_one_text)).to_series().cast(pl.String)
    if kind not in JUDGES:
        return pl.select(pl.coalesce(pl.lit(found), scripted)).to_series()
    return found.fill_null(_one_by_one(graders.set(found.is_not_null(), None), test))


def _filled(assertion: dict[str, Any], cell: pl.Expr) -> pl.Expr:
    before, after = cells.dumps(assertion).split(cells.dumps(_HOLE)[1:-1])
    return pl.concat_str(pl.lit(before), cell.str.slice(1).str.head(-1), pl.lit(after))


def _rendered(grader: Grader, test: _Test) -> list[dict[str, Any]]:
    kind = kind_of(grader)
    kept = {key: literal(value) if key == "metric" else value for key, value in grader.items() if key not in _OWN_KEYS}
    if kind == "none":
        return []
    if kind == "promptfoo":
        return [_as_given(grader["value"])]
    if kind == "assert-set":
        return [{**grader, "assert": [_rendered(member, test)[0] for member in grader["assert"]]}]
    if kind in JUDGES and kind not in _SEE_THE_PROMPT and "rubricPrompt" not in grader:
        return [_judged(grader, test) | kept]
    if kind in _SCRIPTED or grader.get("any"):
        own = {key: value for key, value in grader.items() if key in _OWN_KEYS}
        return [_scripted(grader["type"], as_javascript(own), test) | kept]
    return [_native(grader) | {"transform": f"caseline.text(output, context, '{test.reading}')"} | kept]


def _native(grader: Grader) -> dict[str, Any]:
    kind = kind_of(grader)
    prefix = str(grader["type"]).removesuffix(kind)
    if "value" not in grader:
        return {"type": prefix + kind}
    [value] = accepted_values(grader)
    if kind in ("contains", "icontains", "regex", "starts-with"):
        value = printed(value)
        if not value:
            kind, value = "regex", "^"  # Promptfoo raises at an empty value.
    return {"type": prefix + ("llm-rubric" if kind == "rubric" else kind), "value": literal(value)}


def _as_given(assertion: Grader) -> dict[str, Any]:
    """One of Promptfoo's own assertions. Code, where it is allowed, keeps its templates and files."""
    if isinstance(assertion.get("assert"), list):
        members = [_as_given(member) if isinstance(member, dict) else member for member in assertion["assert"]]
        return {**assertion, "assert": members}
    if runs_code(assertion):
        return dict(assertion)
    return {key: literal(value) if key in ("value", "metric") else value for key, value in assertion.items()}


def _judged(grader: Grader, test: _Test) -> dict[str, Any]:
    """The judge gets the facts and the criterion that it gets in the other tools."""
    arguments = ["output", "context", f"'{test.reading}'"]
    if JUDGES[kind_of(grader)] == "faithfulness":
        passages: Sequence[str] | None = grader["passages"]
        arguments.append("context.vars.context" if passages is None else as_javascript(passages))
    return {
        "type": str(grader["type"]).removesuffix(kind_of(grader)) + "llm-rubric",
        "metric": grader["type"],
        "value": literal(prompts.criterion(grader)),
        "rubricPrompt": _JUDGE_PROMPT,
        "transform": f"caseline.facts({', '.join(arguments)})",
    }


def _scripted(name: str, grader: str, test: _Test) -> dict[str, Any]:
    config = {"grader": grader, "reading": test.reading, "labels": name == "answer" and test.labels}
    return {"type": "javascript", "metric": name, "config": {k: v for k, v in config.items() if v}, "value": _GRADE}
