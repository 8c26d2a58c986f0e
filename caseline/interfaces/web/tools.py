"""The tools on offer in a case, whichever provider's spelling their definitions have."""

from dataclasses import dataclass
from typing import Any

_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
KINDS = {
    "string": "Text",
    "number": "Number",
    "integer": "Whole number",
    "boolean": "Yes or no",
    "array": "List",
    "object": "Group of fields",
}
"""The types of JSON Schema, as the pages name them."""
_OTHER_SPELLINGS = {"str": "string", "float": "number", "int": "integer", "bool": "boolean", "dict": "object"}


@dataclass(frozen=True)
class Argument:
    """One argument of a tool, or one part of an argument."""

    name: str
    kind: str = ""
    """One of `KINDS`, or empty if the definition does not say."""
    description: str = ""
    is_required: bool = False
    allowed: tuple[Any, ...] = ()
    members: tuple["Argument", ...] = ()
    """Of an object, its fields. Of a list, the one description of its items."""

    @property
    def summary(self) -> str:
        facts = [KINDS.get(self.kind, "").lower(), "required" if self.is_required else ""]
        facts += [f"one of {', '.join(map(str, self.allowed))}"] if self.allowed else []
        return ". ".join(filter(None, [", ".join(filter(None, facts)), self.description])) or "any value"


@dataclass(frozen=True)
class Tool:
    """A tool that the model may call."""

    name: str
    description: str = ""
    arguments: tuple[Argument, ...] = ()


def offered(value: Any) -> list[Tool]:
    """The tools of an input. One that has only a name counts too."""
    items = value if isinstance(value, list) else []
    items = [one for item in items for one in _declarations(item)]
    named = (definition(item) or _by_name(item) for item in items)
    return list({tool.name: tool for tool in named if tool}.values())


def definition(item: Any) -> Tool | None:
    """The tool that an item defines, or None if it is something else, such as a call."""
    body = body_of(item)
    if body is None or not any(key in body for key in ("description", *_SCHEMAS)) or "arguments" in body:
        return None
    key = schema_key(body)
    schema = body.get(key) or {}
    if not isinstance(schema, dict) or (schema and not {"type", "properties", "json"} & schema.keys()):
        return None
    return Tool(body["name"], _text(body.get("description")), _argument("", schema.get("json", schema)).members)


def body_of(item: Any) -> dict[str, Any] | None:
    """The object that has a tool's name."""
    body = (item.get("function") or item.get("toolSpec") or item) if isinstance(item, dict) else None
    return body if isinstance(body, dict) and isinstance(body.get("name"), str) else None


def schema_key(body: dict[str, Any]) -> str:
    return next((key for key in _SCHEMAS if key in body), _SCHEMAS[0])


def kind_of(schema: Any) -> str:
    """The one type that a schema allows beside null, or empty text."""
    if not isinstance(schema, dict):
        return ""
    given = schema.get("type")
    names = [name for name in (given if isinstance(given, list) else [given]) if name != "null"]
    name = str(names[0]).lower() if len(names) == 1 else ""
    name = _OTHER_SPELLINGS.get(name, name)
    return name if name in KINDS else ""


def _declarations(item: Any) -> list[Any]:
    several = isinstance(item, dict) and (item.get("functionDeclarations") or item.get("function_declarations"))
    return several if isinstance(several, list) else [item]


def _by_name(item: Any) -> Tool | None:
    body = body_of(item)
    return Tool(item) if isinstance(item, str) and item else Tool(body["name"]) if body else None


def _argument(name: str, schema: Any, *, is_required: bool = False) -> Argument:
    if not isinstance(schema, dict):
        return Argument(name, is_required=is_required)
    properties, required, allowed = schema.get("properties"), schema.get("required"), schema.get("enum")
    members: tuple[Argument, ...] = ()
    if isinstance(properties, dict):
        needed = required if isinstance(required, list) else []
        members = tuple(_argument(key, own, is_required=key in needed) for key, own in properties.items())
    elif kind_of(schema) == "array":
        members = (_argument("", schema.get("items")),)
    choices = tuple(allowed) if isinstance(allowed, list) else ()
    return Argument(name, kind_of(schema), _text(schema.get("description")), is_required, choices, members)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
