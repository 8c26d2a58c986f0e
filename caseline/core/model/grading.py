"""A case's `grading`: what it is graded by, beside its expected answer. None of it is shown to the model."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

FIELDS = ("context", "retrieval_context", "expected_tools", "rubric", "assertions")
ALLOW_CODE = "would run code or open a file. If you trust it, put `allow_code: true` in the dataset's file"

_NAME_KEYS = ("name", "tool_name", "toolName", "tool")
_ARGUMENT_KEYS = (
    *("arguments", "input_parameters", "inputParameters", "args", "input", "parameters"),
    *("tool_input", "toolInput", "tool_args", "kwargs"),
)
_NO_NAME = re.compile(r"(?i)[][(){},;=\n]|^\s*(none|null|nothing|n/?a|-+|no( (tool|call|tool call)s?)?)\.?\s*$")
_TEXT_KEYS = ("text", "content", "page_content", "context")
_CODE_TYPES = ("javascript", "python", "ruby", "webhook")
_CODE_KEYS = ("transform", "contextTransform", "$ref")
_REFERENCE = re.compile(r"\s*(file://|package:)")
_ACTIVE_TEMPLATE = re.compile(r"\{%|\{\{(?![\w\s|.]*\}\})|\{\{[^}]*\benv\b")
_HOSTED_MODEL = re.compile(
    r"(?!(exec|python|golang|ruby|file|package|https?|wss?|webhook|browser|mcp):)[a-z-]+:[\w.:/@-]+(?<!\.js)(?<!\.py)"
)


def normalized(field: str, value: Any) -> Any:
    """The value to store under a field, or None for none. Raises `ValueError` with a cause that quotes no value."""
    if field not in FIELDS:
        raise ValueError(f"this is no field of `grading`. Choose one of {', '.join(FIELDS)}")
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    items = list(value) if isinstance(value, list | tuple) else [value]
    if field == "expected_tools":
        return [_call(item) for item in items]  # An empty list says that no tool may be called.
    if field == "assertions":
        return [_assertion(item) for item in items] or None
    texts = [text for text in map(_text, items) if text.strip()]
    return ("\n".join(texts) if field == "rubric" else texts) or None


def runs_code(assertion: Mapping[str, Any]) -> bool:
    """Whether Promptfoo would run code, open a file or call an address of the assertion's own choosing."""
    if str(assertion.get("type", "")).removeprefix("not-") in _CODE_TYPES:
        return True
    provider = assertion.get("provider")
    if provider is not None and not (isinstance(provider, str) and _HOSTED_MODEL.fullmatch(provider)):
        return True
    members = assertion.get("assert")
    if isinstance(members, list) and any(isinstance(member, Mapping) and runs_code(member) for member in members):
        return True
    # An export escapes the templates in a value, but hands an assertion's other keys on as they are.
    options = {key: value for key, value in assertion.items() if key not in ("value", "assert")}
    return (
        any(key in assertion for key in _CODE_KEYS)
        or any(text == "$ref" or _REFERENCE.match(text) for text in _texts_in(assertion))
        or any(_ACTIVE_TEMPLATE.search(text) for text in _texts_in(options))
    )


def _text(item: Any) -> str:
    if isinstance(item, Mapping):
        item = next((item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str)), item)
    if item is None:
        return ""
    return item if isinstance(item, str) else msgspec.json.encode(item).decode()


def _call(item: Any) -> dict[str, Any]:
    """One expected call, from a name or from the spelling of a provider or a framework."""
    if isinstance(item, Mapping):
        inner = item.get("function") or item.get("functionCall") or item.get("toolUse")
        item = inner if isinstance(inner, Mapping) else {"name": inner, **item}
        item = {**item, "name": next((item[key] for key in _NAME_KEYS if item.get(key)), None)}
    elif isinstance(item, str) and _NO_NAME.search(item):
        raise ValueError(
            'this is no tool\'s name. Write [] for no call, or a list such as [{"name": "find", "arguments": {}}]'
        )
    else:
        item = {"name": item}
    if not isinstance(item.get("name"), str) or not item["name"].strip():
        raise ValueError('an expected call is a tool\'s name, or an object such as {"name": "find", "arguments": {}}')
    arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) not in (None, "")), None)
    if arguments is None:
        return {"name": item["name"]}
    try:
        arguments = msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except msgspec.DecodeError:
        arguments = None
    if not isinstance(arguments, Mapping):
        raise ValueError("the arguments of an expected call must be a JSON object")
    return {"name": item["name"], "arguments": dict(arguments)}


def _assertion(item: Any) -> dict[str, Any]:
    if not isinstance(item, Mapping) or not isinstance(item.get("type"), str) or not item["type"].strip():
        raise ValueError('an assertion is an object with a type, such as {"type": "contains", "value": "red"}')
    return dict(item)


def _texts_in(value: Any) -> Iterator[str]:
    """Every key and string inside a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts_in([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
