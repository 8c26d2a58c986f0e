"""JSON Schemas of the settings files, for editors."""

from datetime import timedelta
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
        found = super().default_schema(schema)
        if isinstance(schema.get("default"), timedelta):
            del found["default"]
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def of(model: type[BaseModel]) -> dict[str, Any]:
    return {"$schema": _AsTyped.schema_dialect, **model.model_json_schema(schema_generator=_AsTyped)}
