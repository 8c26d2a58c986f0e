"""The calls of tools that a span records: those in a model's reply, or the one that the span itself is."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from caseline.ingest.traces.messages.conventions import INPUT, OUTPUT, numbered
from caseline.ingest.traces.messages.payloads import CALLS, REDACTED, listed, messages, parsed
from caseline.ingest.traces.model import Row, Span

_ARGUMENTS = ("arguments", "args", "input")
_IDS = ("call_id", "toolCallId", "toolUseId", "id")
_ALTERNATIVES = ("choices", "candidates", "generations")
_HOLDERS = ("content", "parts", "message", "messages", "kwargs", "data", "output", "outputs", "additional_kwargs")
_TOOL_NAMES = ("tool.name", "gen_ai.tool.name", "ai.toolCall.name", "traceloop.entity.name")


class Call(NamedTuple):
    """One call of a tool."""

    name: str
    arguments: Row | None
    """None if the trace has not kept them as an object."""
    id: str | None = None

    def as_expected(self) -> Row:
        return {"name": self.name} if self.arguments is None else {"name": self.name, "arguments": self.arguments}


def requested(span: Span, reply: Any) -> list[Call]:
    """The calls that a span's output asks for. `reply` is its raw output."""
    return next(filter(None, _places(span, reply)), [])


def in_message(fields: Row) -> list[Call]:
    """The calls that one message of a chat makes."""
    return _inside(fields)


def executed(span: Span, given: Any) -> Call | None:
    """The call that a tool's span is. `given` is its raw input."""
    if messages(given):
        return None  # A guard or another agent. LangSmith has no other run type for those.
    attributes = span.attributes
    name = next((attributes[key] for key in _TOOL_NAMES if attributes.get(key)), span.name)
    arguments = parsed(next((attributes[key] for key in INPUT.of_tools if key in attributes), given))
    if isinstance(arguments, dict) and "input_str" in arguments:  # OpenLLMetry's record of a LangChain tool.
        arguments = arguments.get("inputs")
    elif isinstance(arguments, dict) and arguments.keys() == {"args", "kwargs"}:  # A decorated function.
        arguments = None if arguments["args"] else arguments["kwargs"]
    return next(iter(_call({"name": name, "arguments": arguments})), None)


def _places(span: Span, reply: Any) -> Iterator[list[Call]]:
    attributes = span.attributes
    for fields in (attributes, *(event.attributes for event in span.events)):
        yield from (_inside(parsed(fields.get(key))) for key in OUTPUT.whole)
    yield _each(attributes.get("ai.response.toolCalls"))
    for prefix in OUTPUT.numbered:
        yield [call for fields in numbered(attributes, prefix) for call in _spread(fields)]
    for event in span.events:
        body = parsed(event.body)
        fields = event.attributes | body if isinstance(body, dict) else event.attributes
        if event.name == "gen_ai.choice" and not fields.get("index"):
            yield _inside(parsed(fields.get("message", fields)))
    yield _inside(reply)


def _spread(message: Row) -> list[Call]:
    """The calls of a message that is spread over many attributes."""
    calls = numbered(message, "message.tool_calls.") or numbered(message, "tool_calls.")
    return [call for fields in calls for call in _call({key.split(".")[-1]: value for key, value in fields.items()})]


def _inside(value: Any) -> list[Call]:
    """The calls in a reply of any provider's shape."""
    if isinstance(value, list):
        return [call for item in _last_turn(value) for call in _inside(item)]
    if not isinstance(value, dict):
        return []
    if value.get("type") in CALLS:
        return _call(value)
    for key in ("tool_calls", "function_call", "functionCall", "toolUse"):
        if value.get(key):
            return _each(value[key])
    for key in _ALTERNATIVES:
        first = value.get(key)
        while isinstance(first, list) and first:
            first = first[0]
        if isinstance(first, dict):
            return _inside(first)
    return next(filter(None, (_inside(value.get(key)) for key in _HOLDERS)), [])


def _last_turn(items: list[Any]) -> list[Any]:
    """A graph's output repeats the history, whose calls answer earlier messages."""
    for place in reversed(range(len(items))):
        if any(message.role == "user" for message in messages(items[place])):
            return items[place + 1 :]
    return items


def _each(given: Any) -> list[Call]:
    return [call for item in listed(given) if isinstance(item, dict) for call in _call(item)]


def _call(item: Row) -> list[Call]:
    fields = item["function"] if isinstance(item.get("function"), dict) else item
    name = fields.get("name") or fields.get("toolName")
    if not isinstance(name, str) or name.strip() in ("", REDACTED):
        return []
    arguments = next((parsed(fields[key]) for key in _ARGUMENTS if key in fields), None)
    call_id = next((str(item[key]) for key in _IDS if item.get(key)), None)
    return [Call(name, arguments if isinstance(arguments, dict) else None, call_id)]
