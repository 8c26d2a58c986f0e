"""The parts of an input that are more than text: options to choose from, and tools to call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model import grader_columns
from caseline.core.model.checks.options import option_label
from caseline.core.model.graders import option_texts
from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import fields

TOOLS_KEY = "caseline_tools"
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_PYTHON_TYPES = {
    "dict": "object",
    "list": "array",
    "tuple": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}


def question_shape(shape: Shape) -> Shape:
    """The shape of the rest of the input."""
    inputs = tuple(key for key in shape.inputs if key not in (shape.choices, shape.tools))
    return replace(shape, inputs=inputs, choices=None, tools=None)


def question_columns(cases: pl.DataFrame, shape: Shape) -> tuple[dict[str, pl.Series], Shape]:
    """The cells of the rest of the input, and its shape. Where there is no rest, it is one empty text."""
    question, columns = question_shape(shape), fields.inputs(cases, shape)
    if not question.inputs:
        return {"": pl.repeat('""', cases.height, eager=True)}, Shape(("",), shape.output)
    return {key: columns[key] for key in question.inputs}, question


def column(cases: pl.DataFrame, key: str | None) -> pl.Series:
    """The cells of the options or of the tools, with null where a case has none."""
    if key is None:
        return pl.repeat(None, cases.height, dtype=pl.String, eager=True)
    return _unless_empty(cells.parsed_member(cases["input"], key))


def _unless_empty(found: pl.Series) -> pl.Series:
    return found.set(found.is_in(['""', "null", "[]"]), None)


def options(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """Each case's options as a JSON list of texts."""
    if shape.choices is None:
        return column(cases, None)
    given = _unless_empty(grader_columns.choices(cases, shape.choices))
    is_odd = ~given.str.contains(cells.LIST_OF_TEXTS)
    return fields.redo(given, is_odd, lambda cell: cells.dumps(option_texts(cells.loads(cell))))


def listed_options(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """Each case's options as a string cell, one on each line as Inspect lists them."""
    cell = options(cases, shape)
    if cell.null_count() == len(cell):
        return cell
    texts = cell.str.json_decode(pl.List(pl.String))
    most = max(1, pl.select(texts.list.len().max()).item())
    lines = [f"{option_label(n)}) " + pl.first().list.get(n, null_on_oob=True) for n in range(most)]
    listed = cells.encode(pl.concat_str(lines, separator="\n", ignore_nulls=True))
    return texts.to_frame().select(pl.when(pl.first().is_not_null()).then(listed)).to_series()


def tools(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """Each case's tools as a JSON list in the form of OpenAI's chat API, which the other providers' are made from."""

    def declared(cell: str) -> str | None:
        functions = [function for function in map(_function, _definitions(cell)) if function]
        return cells.dumps([{"type": "function", "function": item} for item in functions]) if functions else None

    return fields.each(column(cases, shape.tools), declared)


def has_other_tools(cell: str) -> bool:
    """Whether a tool is left out, such as a provider's own web search."""
    return not all(map(_function, _definitions(cell)))


def _definitions(cell: str) -> list[Any]:
    given = cells.loads(cell)
    definitions = []
    for item in given if isinstance(given, list) else [given]:
        match item:
            case {"function_declarations": list(several)} | {"functionDeclarations": list(several)}:
                definitions += several
            case {"toolSpec": {"inputSchema": {"json": schema}} as specification}:
                definitions.append({**specification, "inputSchema": schema})
            case _:
                definitions.append(item)
    return definitions


def _function(definition: Any) -> dict[str, Any] | None:
    match definition:
        case str(name) if name and len(name.split()) == 1:
            given: Mapping[str, Any] = {"name": name}
        case {"function": {"name": str()} as function}:
            given = function
        case {"name": str()} if definition.get("type") in (None, "function", "custom"):
            given = definition
        case _:
            return None
    schema: dict[str, Any] = next((given[key] for key in _SCHEMA_KEYS if isinstance(given.get(key), dict)), {})
    if schema and "properties" not in schema and all(isinstance(value, dict) for value in schema.values()):
        schema = {"properties": schema}  # Some data sets list the arguments alone.
    kept = {key: given[key] for key in ("name", "description", "strict") if given.get(key) is not None}
    return kept | {"parameters": {"type": "object", "properties": {}} | _json_schema(schema)}


def _json_schema(schema: Any) -> Any:
    """A schema with JSON's names for types. Public data sets have Python's, and Gemini's are in capitals."""
    if not isinstance(schema, dict):
        return schema
    mended = {key: value for key, value in schema.items() if value is not None or key in ("default", "const")}
    kind = schema.get("type")
    if isinstance(kind, str):
        mended["type"] = _PYTHON_TYPES.get(kind.lower(), kind.lower())
    if mended.get("type") in ("any", "type_unspecified"):
        del mended["type"]
    for key in ("items", "additionalProperties"):
        if key in mended:
            mended[key] = _json_schema(mended[key])
    for key in ("anyOf", "any_of", "oneOf", "allOf"):
        if isinstance(mended.get(key), list):
            mended[key.replace("_of", "Of")] = [_json_schema(item) for item in mended.pop(key)]
    for key in ("properties", "$defs"):
        if isinstance(mended.get(key), dict):
            mended[key] = {name: _json_schema(item) for name, item in mended[key].items()}
    return mended
