"""The metadata of a Promptfoo test."""

import polars as pl

from caseline.core.base import cells
from caseline.evals.exports.formats import fields, graded
from caseline.evals.exports.formats.base import STAMP_KEY

_TAKEN = (
    *("case_id", "case_id_json", "failure_class", "failure_class_json", "pending", STAMP_KEY),
    *("case_metadata", "case_expected", "case_grading", "caseline_form"),
    # These change what Promptfoo or JavaScript does.
    *("conversationId", "sessionId", "tracingEnabled", "evaluationId", "testCaseId", "linkedTargetId"),
    *("pluginId", "pluginConfig", "strategyId", "strategyConfig", "toolCalls", r"\$ref", "__proto__"),
)
_STRING = r'"(?:[^"\\]|\\.)*"'
_SCALAR = rf"(?:{_STRING}|true|false|-?[0-9][0-9.eE+-]*)"
_FILTERABLE = rf"{_STRING}:(?:{_SCALAR}|\[{_SCALAR}(?:,{_SCALAR})*\])"
_UNSAFE = rf'"(?:{"|".join(_TAKEN)})":|"file://|\{{[{{%]'
_FLAT = rf'(?:{_STRING}|[^"\[\]{{}}])*'
_NESTED = rf'[\[{{](?:{_STRING}|[^"\[\]{{}}]|[\[{{]{_FLAT}[\]}}])*[\]}}]'
_MEMBER = rf"{_STRING}:(?:{_SCALAR}|null|{_NESTED})"
"""A member whose value is at most two levels deep."""


def metadata(cases: pl.DataFrame) -> pl.Expr:
    """The list loader resolves `file://` and `$ref` at any depth, so what may hold them goes as JSON text."""
    members = graded.marks()
    for key in ("case_id", "failure_class"):
        is_file = members[key].str.starts_with('"file://')
        members[f"{key}_json"] = fields.optional(pl.when(is_file).then(members[key]))
        members[key] = pl.when(~is_file).then(members[key])
    members["case_metadata"] = pl.when(pl.col("metadata") != "{}").then(cells.encode(pl.col("metadata")))
    # Not every answer and field is in an assertion.
    members["case_expected"] = fields.optional(pl.when(pl.col("graders").is_not_null()).then("expected"))
    members["case_grading"] = fields.optional(pl.col("grading"))
    members["caseline_form"] = fields.optional(pl.col("form").replace("", None))
    filterable = pl.lit(_filterable(cases["metadata"].fill_null("{}")))
    rest = pl.when(filterable != "").then(pl.lit(",") + filterable)
    return pl.lit(fields.packed(cases, members, pl.concat_str(rest, pl.lit("}"), ignore_nulls=True)))


def _filterable(objects: pl.Series) -> pl.Series:
    """The members that `--filter-metadata` can match, without the braces. It crashes at a null."""
    objects = fields.respell(objects)
    is_whole = _consists_of(objects, _FILTERABLE) & ~objects.str.contains(_UNSAFE)
    members = objects.str.slice(1).str.head(-1)
    at = (~is_whole).arg_true()
    if at.is_empty():
        return members
    mixed = fields.redo(objects[at], ~_consists_of(objects[at], _MEMBER), _without_nested)
    is_kept = pl.element().str.contains(f"^{_FILTERABLE}$") & ~pl.element().str.contains(_UNSAFE)
    return members.scatter(at, mixed.str.extract_all(_MEMBER).list.filter(is_kept).list.join(","))


def _consists_of(objects: pl.Series, member: str) -> pl.Series:
    return objects.str.contains(rf"^\{{(?:{member}(?:,{member})*)?\}}$")


def _without_nested(text: str) -> str:
    def is_flat(cell: str) -> bool:
        value = cells.loads(cell)
        return not any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value]))

    return cells.join({key: cell for key, cell in cells.split(text).items() if is_flat(cell)})
