"""The tools that a span offers to a model. Every convention's spelling gives the same definition."""

from collections.abc import Iterator
from typing import Any

from caseline.ingest.traces.messages.conventions import numbered
from caseline.ingest.traces.messages.payloads import listed, messages, parsed
from caseline.ingest.traces.model import Row, Span

_WHOLE = ("gen_ai.tool.definitions", "ai.prompt.tools")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_GROUPS = ("function_declarations", "functionDeclarations")


def offered(span: Span, request: Any) -> list[Row]:
    """`name`, and any `description` and `parameters`, of each tool. `request` is the span's raw input."""
    for given in _places(span, request):
        definitions = [definition for item in listed(given) for definition in _definitions(parsed(item))]
        if definitions:
            return definitions
    return []


def _places(span: Span, request: Any) -> Iterator[Any]:
    """What the application sent comes before what a store has derived from it."""
    attributes = span.attributes
    for fields in (attributes, *(event.attributes for event in span.events)):
        yield from map(fields.get, _WHOLE)
    yield [fields.get("tool.json_schema") for fields in numbered(attributes, "llm.tools.")]
    yield numbered(attributes, "llm.request.functions.")
    if messages(request):  # An application's own input may have a field `tools` that means something else.
        yield from _in_request(request)
    yield attributes.get("mlflow.chat.tools")
    yield from _in_request(parsed(attributes.get("llm.invocation_parameters")))


def _in_request(request: Any) -> Iterator[Any]:
    if isinstance(request, dict):
        yield request.get("tools") or request.get("functions")
        for key in ("config", "kwargs", "toolConfig"):
            yield from _in_request(request.get(key))
    elif isinstance(request, list):
        # Langfuse's LangChain handler appends each definition to the conversation, as a tool's message.
        contents = [item.get("content") for item in request if isinstance(item, dict) and item.get("role") == "tool"]
        yield [item for item in contents if isinstance(item, dict) and item.keys() & {"function", "input_schema"}]


def _definitions(item: Any) -> list[Row]:
    if not isinstance(item, dict):
        return []
    for key in _GROUPS:
        if item.get(key):
            return [definition for member in listed(item[key]) for definition in _definitions(member)]
    if isinstance(bedrock := item.get("toolSpec"), dict) and isinstance(bedrock.get("inputSchema"), dict):
        item = bedrock | {"inputSchema": bedrock["inputSchema"].get("json")}
    fields = item["function"] if isinstance(item.get("function"), dict) else item
    schema = next((parsed(fields[key]) for key in _SCHEMAS if fields.get(key)), None)
    if schema is None and item.get("type") not in (None, "function"):
        return [item]  # A provider's own tool, such as web search, has no other spelling.
    if not isinstance(fields.get("name"), str):
        return []
    definition = {
        "name": fields["name"],
        "description": fields.get("description"),
        "parameters": schema if isinstance(schema, dict) else None,
    }
    return [{key: value for key, value in definition.items() if value}]
