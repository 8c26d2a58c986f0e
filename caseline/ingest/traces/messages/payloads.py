"""The providers' and frameworks' request and reply shapes, as lists of messages."""

import re
from typing import Any, NamedTuple

import msgspec

REDACTED = "__REDACTED__"
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_KNOWN = {"user", "assistant", "system", "tool"}
_TEXTS = (None, "text", "input_text", "output_text", "refusal")
CALLS = ("tool_use", "tool_call", "tool-call", "function_call")
RESULTS = ("tool_result", "tool-result", "tool_call_response", "function_call_output")
_WRAPPERS = ("kwargs", "inputs", "request", "body", "args", "output", "outputs", "response", "message")
_MEDIA = re.compile(
    r"data:[\w.+/-]+(?:;[\w=.-]+)*;base64,[\w+/=-]*|@@@langfuseMedia:[^@]*@@@|mlflow-attachment://[^\s\"]*"
    r"|(?<=\")(?:iVBORw0KGg|/9j/|R0lGOD|UklGR)[\w+/=-]*"
    r"|(?<![\w+/-])(?![A-Z]{256}|[a-z]{256}|-{256}|_{256})[\w+/-]{256,}={0,2}",
    re.ASCII,
)


class Message(NamedTuple):
    """One message of a conversation."""

    role: str
    """`user`, `assistant`, `system` or `tool`. Whatever calls a tool or carries its result is `tool`."""
    text: str
    blank: bool = False
    """It has no content at all, not even an image."""
    fields: dict[str, Any] | None = None
    """The message as it was given, with any images, calls and results."""
    speaker: str | None = None
    """The role that it was given with. A call or a result that stands alone has none."""


def parsed(value: Any) -> Any:
    """The structure that a JSON string holds. Anything else stands for itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return msgspec.json.decode(value)
        except ValueError:
            return value
    return value


def listed(value: Any) -> list[Any]:
    """The items of a list, which may be written as JSON. Any other value is one item."""
    value = parsed(value)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_text(value: Any) -> str:
    """A payload as text, without inline images."""
    return _MEDIA.sub("[media]", value if isinstance(value, str) else msgspec.json.encode(value).decode())


def messages(value: Any, role: str | None = None) -> list[Message]:
    """The messages in a payload; none if it is no chat. `role` is for those that name none."""
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and (named := _role(value[0])):
            return [message(named, {"content": value[1]})]
        return [said for item in value for said in messages(item, role)]
    if not isinstance(value, dict):
        return [Message(role, value)] if role and isinstance(value, str) else []
    if named := _role(value.get("role")):
        return [message(named, value)]
    if value.get("lc") and isinstance(fields := value.get("kwargs"), dict):
        path = value["id"] if isinstance(value.get("id"), list) else None
        named = _role(fields.get("role")) or _role(fields.get("type")) or _role(path and str(path[-1]))
        return [message(named, fields)] if named else messages(fields, role)
    if named := _role(value.get("type")):
        fields = value["data"] if isinstance(value.get("data"), dict) else value
        if "content" in fields:
            return [message(named, fields)]
    if value.get("type") in (*CALLS, *RESULTS):
        return [Message("tool", "", fields=value)]
    if said := _enclosed(value):
        return said
    if role and ("parts" in value or "content" in value or "text" in value):
        return [message(role, value)]
    return next((said for key in _WRAPPERS if key in value and (said := messages(value[key]))), [])


def message(role: str, fields: dict[str, Any]) -> Message:
    content = fields.get("content") or fields.get("parts") or fields.get("text") or fields.get("refusal")
    is_step = bool(fields.get("tool_calls") or fields.get("function_call"))
    if isinstance(content, str):
        return Message("tool" if is_step else role, content, False, fields, role)
    texts, is_result = [], False
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, dict):
            kind = part.get("type")
            if kind in CALLS or any(map(part.get, ("function_call", "functionCall", "toolUse"))):
                is_step = True
            elif kind in RESULTS or any(map(part.get, ("function_response", "functionResponse", "toolResult"))):
                is_result = True
            elif kind in _TEXTS and not part.get("thought"):
                text = part.get("text") or part.get("content") or part.get("refusal")
                if text and isinstance(text, str):
                    texts.append(text)
    is_tool = is_step or (is_result and not texts)
    return Message("tool" if is_tool else role, "\n".join(texts), not content, fields, role)


def role_of(name: Any) -> str:
    """A convention's role. One that is not known is neither a person nor an answer."""
    return _role(name) or "tool"


def _role(name: Any) -> str | None:
    if not isinstance(name, str):
        return None
    if name in _KNOWN:
        return name
    name = name.lower().removesuffix("chunk").removesuffix("message")
    return name if name in _KNOWN else _ROLES.get(name)


def _enclosed(body: dict[str, Any]) -> list[Message]:
    """The messages of a whole request or reply."""
    if "messages" in body:
        given = body["messages"]
        return messages(given, "user" if isinstance(given, str) else None)
    if "contents" in body:
        given = body["contents"]
        said = messages(given, "user")
        if isinstance(given, list) and not any(isinstance(item, dict) and "parts" in item for item in given):
            return [message("user", {"parts": given})]  # Gemini also takes the bare parts of one message.
        return said
    for key in ("choices", "candidates", "generations"):
        first = body.get(key)
        while isinstance(first, list) and first:
            first = first[0]
        if isinstance(first, dict):
            inner = first.get("message") or first.get("content")
            return messages(inner, "assistant") or [message("assistant", first)]
    if "input" in body:
        model = body.get("model")
        is_request = isinstance(model, str) and "embed" not in model and "moderation" not in model
        return messages(body["input"], "user" if is_request and isinstance(body["input"], str) else None)
    return []
