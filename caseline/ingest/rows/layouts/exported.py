"""Caseline's own exports for the eval tools and as Parquet, read back into the parts of a case.

They hold less than full records: the cases and their graders, but not where they came from or which side they are on.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from caseline.core.base import cells
from caseline.core.base.report import Report
from caseline.core.model import grading
from caseline.core.model.checks.prompts import ANY_REFERENCE, FACTUAL
from caseline.core.model.checks.verdicts import JUDGES, kind_of
from caseline.core.model.graders import graders_of
from caseline.core.settings.grading import Policy
from caseline.ingest.readers import Table
from caseline.ingest.rows import literals
from caseline.ingest.rows.layouts import names, objects
from caseline.ingest.rows.layouts.objects import Row
from caseline.ingest.rows.layouts.plan import RoleDraft
from caseline.ingest.rows.layouts.sample import Sample

_OWN_METADATA = (
    "case_id",
    "input",
    "pending",
    "accepted_answers",
    "case_metadata",
    "case_expected",
    "case_grading",
    *grading.FIELDS,
)
_DEFAULTS = ("answer", "number", "math", "json", "factuality")
_PARQUET = ("expected", "grading", "metadata")
_ESCAPED = re.compile(r'\{\{ "([{#]?)" \}\}')


def fits(sample: Sample) -> bool:
    if {"id", "input", "failure_class"} <= set(sample.header) <= {"id", "input", "failure_class", *_PARQUET}:
        return sample.table.typed and sample.holds("input", dict)
    if not sample.table.typed or not {"metadata", "additional_metadata"} & set(sample.header):
        return False
    _, first = next(objects.rows_of(sample.table))
    case_id = _metadata(first).get("case_id")
    if not isinstance(case_id, str):
        return False
    if "vars" in first:
        return first.get("description") == case_id and "disableVarExpansion" in str(first.get("options"))
    is_golden = first.get("name") == case_id and "input" in _metadata(first)
    return is_golden or (list(first)[:2] == ["id", "input"] and first["id"] in (case_id, f"id~{case_id}"))


def assign(plan: RoleDraft) -> None:
    """The roles of a table that `restored` has made."""
    sample = plan.sample
    plan.put("id", "id")
    for column, key in sample.parts("input").items():
        is_list = sample.holds(column, list)
        if is_list and names.plain(key) in names.CHOICES:
            plan.put(column, "choices", key)
        else:
            plan.put(column, "tools" if is_list and names.plain(key) in names.GRADING["tools"] else "input", key)
    for column, key in sample.parts("expected").items():
        plan.put(column, "output", key)
    for role in (role for role in names.GRADING if role in sample.header):
        plan.put(role, role)
    if sample.parts("metadata"):
        plan.put("metadata.*", "metadata")


def restored(table: Table, report: Report) -> Table:
    """One row for each case, with `id`, `input`, `expected`, `metadata` and a column for each field of its grading."""
    return objects.rewritten(table, lambda row, _: [_case(row)], report)


def _case(row: Row) -> Row:
    try:
        case = _from_parquet(row) if "failure_class" in row else _from_tool(row)
    except (KeyError, TypeError, AttributeError):
        raise ValueError("this is not as Caseline exported it. Import the file with `--layout none`") from None
    return {name: value for name, value in case.items() if value not in (None, {})}


def _from_parquet(row: Row) -> Row:
    """Parquet gives an object the keys of all others in its column, and keeps schemas as text."""

    def plain(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: plain(item, name) for name, item in value.items() if item is not None}
        if isinstance(value, list):
            return [plain(item) for item in value]
        return literals.parsed(value) if key in ("parameters", "input_schema", "inputSchema") else value

    row = plain(row)
    metadata = row.get("metadata", {}) | {name: row[name] for name in ("failure_class",) if name in row}
    parts = {"id": row["id"], "input": row["input"], "expected": row.get("expected"), "metadata": metadata}
    return parts | dict(row.get("grading", {}))


def _from_tool(row: Row) -> Row:
    kept = _metadata(row)
    held = {name: row.get(name, kept.get(name)) for name in grading.FIELDS}
    if "vars" in row:
        case_input, answer, graders = _from_promptfoo(row, held)
    else:
        case_input = kept.get("input") or {"input": row["input"]}
        answers = (kept.get("accepted_answers"), *map(row.get, ("target", "expected_output", "expected_outcome")))
        answer = next((one for one in answers if one not in (None, held["rubric"])), None)
        graders = kept.get("caseline_graders") or []
    if "turns" in row:  # DeepEval has the system messages among the passages.
        held["context"] = [text for text in held["context"] or () if not re.match("(system|tool): ", text)]
    if any(grader["type"] == "promptfoo" for grader in graders):
        raise ValueError("a case has assertions that this export leaves out. Import one in the format `full`")
    held = {name: grading.normalized(name, value) for name, value in held.items()}
    options = next((grader["choices"] for grader in graders if "choices" in grader), None)
    default = next((grader["type"] for grader in graders if grader["type"] in _DEFAULTS), "answer")
    implied = graders_of(answer, held, options, Policy(answers="any", default=default))
    if graders and list(map(_as_compared, graders)) != list(map(_as_compared, implied)):
        held["assertions"] = graders
    own = {
        name: value for name, value in kept.items() if name not in _OWN_METADATA and not name.startswith("caseline_")
    }
    return {
        "id": kept["case_id"],
        "input": _with_known_keys(case_input, options),
        "expected": None if answer is None else {"answer": answer},
        "metadata": own | (cells.loads(kept.get("case_metadata")) or {}),
        **held,
    }


def _as_compared(grader: Row) -> Row:
    return grader | {"type": "rubric"} if grader["type"] == "llm-rubric" else grader


def _with_known_keys(case_input: Row, options: list[str] | None) -> Row:
    """The input with its options under a name by which they are known again."""
    keys = [key for key, value in case_input.items() if options and value == options]
    renamed = [key for key in keys if names.plain(key) not in names.CHOICES][:1]
    return {"choices" if key in renamed else key: value for key, value in case_input.items()}


def _from_promptfoo(row: Row, held: Row) -> tuple[Row, Any, list[Row]]:
    """A test's input, answer and graders. What else it is graded by goes into `held`."""
    variables, kept = dict(row["vars"]), _metadata(row)
    held |= cells.loads(kept.get("case_grading")) or {}
    graders = [_grader(assertion, variables.get("context")) for assertion in row.get("assert") or ()]
    # Passages bring the vars `context` and `query`, unless the input has those keys. Its own keys come first.
    for name, kind in (("query", str), ("context", list)):
        is_added = list(variables)[-1] == name and len(variables) > 1 and isinstance(variables[name], kind)
        if is_added and (held["context"] or held["retrieval_context"]):
            del variables[name]
    case_input = {name: _undisguised(value) for name, value in variables.items()}
    by_type = {grader["type"]: grader for grader in graders}
    for name, value in case_input.items():
        if "choice" in by_type and str(value).startswith(f"A) {by_type['choice']['choices'][0]}"):
            case_input[name] = by_type["choice"]["choices"]
        elif names.plain(name) in names.GRADING["tools"]:
            case_input[name] = literals.parsed(value)
    answer = next((by_type[kind]["value"] for kind in ("choice", "equals") if kind in by_type), None)
    answer = next(iter((cells.loads(kept.get("case_expected")) or {}).values()), answer)
    # A line of an old tag names no grader but `equals`, which no one has chosen.
    is_plain = "case_expected" not in kept and graders == [{"type": "equals", "value": answer}]
    return case_input, answer, [] if is_plain else graders


def _grader(assertion: Row, context: Any) -> Row:
    """An assertion without the JavaScript and the escapes that the export gave it. `context` is the var."""
    with suppress(KeyError):
        data: Row = cells.loads(assertion["config"]["grader"])
        if "values" not in data:
            return data
        values = data.pop("values")  # As the exports of format 2 have it.
        return dict(data, value=values, any=True) if len(values) > 1 else dict(data, value=values[0])
    grader = {key: _unescaped(value) for key, value in assertion.items() if key != "assert"}
    transform = str(grader.get("transform"))
    if transform.startswith("caseline.") or "readReply(output" in transform:
        del grader["transform"]
    if transform.startswith("caseline.facts"):
        return _judge(grader, literals.parsed(transform.partition("', ")[2].removesuffix(")")), context)
    passages = literals.parsed(grader.get("contextTransform"))
    if isinstance(passages, list):
        grader = {key: value for key, value in grader.items() if key != "contextTransform"} | {"passages": passages}
    if "assert" in assertion:
        grader["assert"] = [_grader(member, context) for member in assertion["assert"]]
    return grader


def _judge(assertion: Row, passages: Any, context: Any) -> Row:
    """The grader that an `llm-rubric` stands for. Its metric is that grader's name, unless the case gave one."""
    grader = {key: value for key, value in assertion.items() if key != "rubricPrompt"}
    if str(grader["metric"]).removeprefix("not-") in JUDGES:
        grader["type"] = grader.pop("metric")
    if JUDGES[kind_of(grader)] == "faithfulness":
        del grader["value"]
        return grader | {"passages": passages if isinstance(passages, list) else context}
    if JUDGES[kind_of(grader)] == "factuality":
        answers = grader["value"].removeprefix(FACTUAL).split(ANY_REFERENCE)
        return grader | ({"value": answers, "any": True} if len(answers) > 1 else {"value": answers[0]})
    return grader


def _unescaped(value: Any) -> Any:
    if isinstance(value, list):
        return [_unescaped(item) for item in value]
    return _ESCAPED.sub(r"\1", value) if isinstance(value, str) else value


def _undisguised(value: Any) -> Any:
    """Text that Promptfoo would act on is exported as a list of its pieces."""
    return "".join(value) if isinstance(value, list) and all(isinstance(part, str) for part in value) else value


def _metadata(row: Row) -> Mapping[str, Any]:
    metadata = row.get("metadata") or row.get("additional_metadata")
    return metadata if isinstance(metadata, dict) else {}
