"""Where each tracing convention keeps the messages of a span."""

from dataclasses import dataclass
from typing import Any

from caseline.ingest.traces.messages.payloads import Message, message, messages, parsed, role_of
from caseline.ingest.traces.model import Span

_KINDS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "mlflow.spanType",
    "langfuse.observation.type",
    "langsmith.span.kind",
    "traceloop.span.kind",
)
CHECKS = frozenset({"guardrail", "evaluator"})
TOOLS = frozenset({"tool", "execute_tool"})
AUXILIARY = CHECKS | TOOLS | {"embedding", "embeddings", "retriever", "retrieval", "reranker"}
"""The kinds of span whose content is no part of the conversation."""
_ROLE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


@dataclass(frozen=True, slots=True)
class Direction:
    """The keys of what goes into a span, or of what comes out."""

    role: str
    whole: tuple[str, ...]
    """Each holds all messages."""
    numbered: tuple[str, ...]
    """Prefixes of messages that are spread over many attributes."""
    raw: tuple[str, ...]
    """Each holds a payload of any shape."""
    wrapper: str
    """The key of an object that stands for a plain text."""
    of_tools: tuple[str, ...]
    """Each holds a tool's arguments, or its result."""


INPUT = Direction(
    "user",
    ("gen_ai.input.messages", "ai.prompt.messages", "ai.prompt", "gen_ai.prompt"),
    ("llm.input_messages.", "gen_ai.prompt."),
    (
        "input.value",
        "langfuse.observation.input",
        "mlflow.spanInputs",
        "traceloop.entity.input",
        "langfuse.trace.input",
    ),
    "input",
    ("gen_ai.tool.call.arguments", "ai.toolCall.args", "ai.toolCall.input"),
)
OUTPUT = Direction(
    "assistant",
    ("gen_ai.output.messages", "gen_ai.completion"),
    ("llm.output_messages.", "gen_ai.completion."),
    tuple(key.replace("input", "output").replace("Input", "Output") for key in INPUT.raw),
    "output",
    ("gen_ai.tool.call.result", "ai.toolCall.result", "ai.toolCall.output"),
)


def kinds(span: Span) -> set[str]:
    """What the store and the conventions call a span, in lower case."""
    given = (span.kind, *map(span.attributes.get, _KINDS), "ai.toolCall.name" in span.attributes and "tool")
    return {str(kind).strip('"').lower() for kind in given if kind}


def declared(span: Span, direction: Direction) -> list[Message]:
    """The messages that a span or its events name as such."""
    attributes = span.attributes
    if whole := _whole(attributes, direction):
        return whole
    text = attributes.get("ai.response.text") or attributes.get("ai.response.object")
    if direction is OUTPUT and text:
        is_step = attributes.get("ai.response.finishReason") == "tool-calls"
        return [Message("tool" if is_step else "assistant", text)] if isinstance(text, str) else []
    return _numbered(attributes, direction) or _in_events(span, direction)


def raw(span: Span, direction: Direction) -> Any:
    """A span's payload, or None."""
    for key in (*direction.of_tools, *direction.raw):
        value = parsed(span.attributes.get(key))
        if value in (None, "", "null", [], {}):
            continue
        # LangSmith and MLflow wrap a plain text in an object.
        wrapped = value.get(direction.wrapper) if isinstance(value, dict) and len(value) == 1 else None
        if isinstance(wrapped, str):
            return wrapped or None
        if not (direction is OUTPUT and is_invented_output(value, span.attributes)):
            return value
    return None


def is_invented_output(value: object, attributes: dict[str, Any]) -> bool:
    """Phoenix gives a GenAI span an output of its own making, with only the response's id and model."""
    is_bare = isinstance(value, dict) and value.keys() <= {"id", "model"}
    return is_bare and any(name.startswith("gen_ai.") for name in attributes)


def numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The items of a list that is spread over attributes like `prefix.0.name`, each with the rest of its keys."""
    items: dict[int, dict[str, Any]] = {}
    for key in attributes:
        if key.startswith(prefix):
            number, _, name = key.removeprefix(prefix).partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[name] = attributes[key]
    return [items[number] for number in sorted(items)]


def _whole(attributes: dict[str, Any], direction: Direction) -> list[Message]:
    for key in direction.whole:
        if given := attributes.get(key):
            value = parsed(given)
            if isinstance(value, dict) and "prompt" in value and not value.get("messages"):
                value = value["prompt"]
            if said := messages(value, direction.role):
                return said
    return []


def _numbered(attributes: dict[str, Any], direction: Direction) -> list[Message]:
    for prefix in direction.numbered:
        if items := numbered(attributes, prefix):
            bare = ({name.removeprefix("message."): value for name, value in item.items()} for item in items)
            return [_gathered(fields, direction) for fields in bare]
    return []


def _gathered(fields: dict[str, Any], direction: Direction) -> Message:
    parts: dict[int, dict[str, Any]] = {}
    for key, value in fields.items():
        number, _, name = key.removeprefix("contents.").partition(".message_content.")
        if number.isdecimal():
            parts.setdefault(int(number), {})[name] = value
    content = [parts[number] for number in sorted(parts)] or fields.get("content")
    # OpenLLMetry writes a list of parts as a JSON string.
    inner = parsed(content)
    if inner and isinstance(inner, list) and all(isinstance(part, dict) and "type" in part for part in inner):
        content = inner
    calls = [{key.split(".")[-1]: value for key, value in call.items()} for call in numbered(fields, "tool_calls.")]
    if called := fields.get("function_call_name"):
        calls.append({"name": called, "arguments": fields.get("function_call_arguments_json")})
    is_tool = any(key.startswith(("tool_call", "function_call")) and value for key, value in fields.items())
    call_id = fields.get("tool_call_id")
    role = "tool" if call_id else role_of(fields.get("role", direction.role))
    said = message(role, {"content": content, "tool_calls": calls, "tool_call_id": call_id})
    return said._replace(role="tool") if is_tool else said


def _in_events(span: Span, direction: Direction) -> list[Message]:
    said = []
    for event in span.events:
        body = parsed(event.body)
        fields = event.attributes | body if isinstance(body, dict) else event.attributes
        if whole := _whole(fields, direction):
            return whole
        if isinstance(inner := parsed(fields.get("gen_ai.event.content")), dict):
            fields = inner
        if direction is INPUT and event.name in _ROLE_EVENTS:
            content = fields.get("content", body if isinstance(body, str) else None)
            if isinstance(parts := parsed(content), list) and all(isinstance(part, dict) for part in parts):
                content = parts
            said.append(message(_ROLE_EVENTS[event.name], {**fields, "content": content}))
        elif direction is OUTPUT and event.name == "gen_ai.choice" and not fields.get("index"):
            reply = parsed(fields.get("message", fields))
            said.append(message("assistant", reply if isinstance(reply, dict) else {"content": reply}))
    return said
