"""JSON Schemas of the settings files, for editors."""

import ast
import inspect
from datetime import timedelta
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _AsTyped(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Caseline takes `2024` and `true` as text where it wants text, but an editor's YAML gives them types."""
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Pydantic would suggest a duration as `PT1H`, which no settings file may hold."""
        generated = super().default_schema(schema)
        if isinstance(schema.get("default"), timedelta):
            del generated["default"]
        return generated

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated, model = super().model_schema(schema), schema["cls"]
        for name, description in descriptions(model).items():
            generated["properties"][model.model_fields[name].alias or name]["description"] = description
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Each field's docstring. Pydantic can read them, but only on import, which adds a tenth to a small build."""
    by_field = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                    by_field[name] = inspect.cleandoc(docstring)
    return {name: by_field[name] for name in model.model_fields if name in by_field}


def of(model: type[BaseModel]) -> dict[str, Any]:
    return {"$schema": _AsTyped.schema_dialect, **model.model_json_schema(schema_generator=_AsTyped)}
