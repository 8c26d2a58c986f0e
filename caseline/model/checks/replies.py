"""The text and the tool calls of a model's output, in the spellings of the usual APIs."""

from dataclasses import dataclass, field
from typing import Any

from caseline.model.checks.values import NOT_JSON, json_text, parse_json

_ARGUMENT_KEYS = ("arguments", "args", "input", "input_parameters", "inputParameters", "parameters")
_CALL_KEYS = ("tool_calls", "toolCalls", "tools_called", "function_call", "functionCall")
_CONTENT_KEYS = ("content", "parts", "output", "text")
_CALL_TYPES = ("function", "function_call", "tool_use", "tool_call")
_SILENT_TYPES = ("thinking", "redacted_thinking", "reasoning", "function_call_output")


@dataclass
class Reply:
    """What a model said last, and every call that it made, as `{"name": ..., "arguments": ...}`."""

    text: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)


def plain_value(value: Any) -> Any:
    """An output as JSON would hold it. An SDK's object gives its fields, and a NumPy number its value."""
    if isinstance(value, dict):
        return {str(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    convert = getattr(value, "tolist", None) or getattr(value, "model_dump", None)
    return plain_value(convert()) if convert else str(value)


def read_reply(output: Any, *, expects_calls: bool) -> Reply:
    """Only where calls are expected does a bare `{"name": ...}`, or JSON in a text, count as a call."""
    if isinstance(output, str):
        return _calls_in_text(output) if expects_calls else Reply(output)
    reply = Reply()
    if output is None:
        return reply
    is_reply = (expects_calls or output != []) and _gather(output, reply, bare=expects_calls)
    return reply if is_reply else Reply(json_text(output))


def _calls_in_text(text: str) -> Reply:
    """Promptfoo's Anthropic provider writes each call as a paragraph of JSON."""
    whole = Reply()
    if _gather_json(text, whole):
        return whole
    reply = Reply()
    spoken = [paragraph for paragraph in text.split("\n\n") if not _gather_json(paragraph, reply)]
    return Reply("\n\n".join(spoken), reply.calls)


def _gather_json(text: str, reply: Reply) -> bool:
    found = Reply()
    if not (_gather(parse_json(text), found, bare=True) and found.calls):
        return False
    reply.text = found.text
    reply.calls += found.calls
    return True


def _gather(value: Any, reply: Reply, *, bare: bool) -> bool:
    """Add a response, a message, a part, a call or a list of those to the reply. False if it is none of them."""
    if isinstance(value, list):
        return all(_gather(item, reply, bare=bare) for item in value)
    if not isinstance(value, dict):
        return False
    kind, role = value.get("type"), value.get("role")
    if role in ("user", "system", "developer", "tool") or kind in ("human", "system", "tool"):
        if (role == "user" or kind == "human") and isinstance(value.get("content"), str):
            reply.text, reply.calls = "", []  # What came before the user last spoke is history.
        return True
    if role in ("assistant", "model") or kind == "ai" or any(key in value for key in _CALL_KEYS):
        _gather_message(value, reply)
        return True
    if value.get("object") == "response":
        return _gather(value.get("output"), reply, bare=False)
    choices = value.get("choices")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        return _gather(choices[0].get("message"), reply, bare=False)
    if kind in ("text", "output_text") and isinstance(value.get("text"), str):
        reply.text += value["text"]
        return True
    call = _call(value) if bare or kind in _CALL_TYPES else None
    if call:
        reply.calls.append(call)
    return bool(call) or kind in _SILENT_TYPES


def _gather_message(message: dict[str, Any], reply: Reply) -> None:
    content = _first_of(message, _CONTENT_KEYS)
    said = Reply(content if isinstance(content, str) else "")
    for part in content if isinstance(content, list) else ():
        if isinstance(part, dict) and part.keys() == {"text"} and isinstance(part["text"], str):
            said.text += part["text"]
        else:
            _gather(part, said, bare=False)
    listed = Reply()
    _gather(_first_of(message, _CALL_KEYS), listed, bare=True)
    reply.text = said.text or reply.text
    # LangChain gives each call twice: in the content, and in a list.
    reply.calls += listed.calls or said.calls


def _call(value: dict[str, Any]) -> dict[str, Any] | None:
    function = value.get("function")
    if isinstance(function, dict):
        value = function
    name = function if isinstance(function, str) else value.get("name")
    if not isinstance(name, str):
        return None
    arguments = _first_of(value, _ARGUMENT_KEYS)
    if arguments is None or arguments == "":
        arguments = {}
    elif isinstance(arguments, str) and parse_json(arguments) is not NOT_JSON:
        arguments = parse_json(arguments)
    return {"name": name, "arguments": arguments}


def _first_of(value: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((value[key] for key in keys if value.get(key) is not None), None)
