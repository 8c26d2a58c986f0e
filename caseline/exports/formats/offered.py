"""The parts of an input that are more than text: options to choose from, and tools to call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from caseline.base import cells
from caseline.exports.formats import fields
from caseline.model.checks.options import CHOICE_INSTRUCTION, option_label
from caseline.model.graders import option_texts
from caseline.model.shape import Shape

TOOLS_KEY = "caseline_tools"
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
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
    found = fields.each(cases["input"], lambda text: cells.split(text).get(key))
    return found.set(found.is_in(['""', "null", "[]"]), None)


def options(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """Each case's options as a JSON list of texts."""
    return fields.each(column(cases, shape.choices), lambda cell: cells.dumps(option_texts(cells.loads(cell))))


def listed_options(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """Each case's options as a string cell, one on each line as Inspect lists them."""

    def listed(cell: str) -> str:
        return cells.dumps("\n".join(f"{option_label(n)}) {text}" for n, text in enumerate(cells.loads(cell))))

    return fields.each(options(cases, shape), listed)


def with_instruction(listed: str) -> str:
    return f"{listed}\n\n{CHOICE_INSTRUCTION}"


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
    """A schema with JSON's names for types. Public data sets have Python's, which no provider takes."""
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    if schema.get("type") == "any":
        del mended["type"]
    elif isinstance(schema.get("type"), str):
        mended["type"] = _PYTHON_TYPES.get(schema["type"], schema["type"])
    if "items" in schema:
        mended["items"] = _json_schema(schema["items"])
    if isinstance(schema.get("properties"), dict):
        mended["properties"] = {name: _json_schema(item) for name, item in schema["properties"].items()}
    return mended
