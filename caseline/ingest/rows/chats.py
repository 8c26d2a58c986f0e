"""Chats in the usual spellings, brought into OpenAI's: a list of `role` and `content`."""

from typing import Any, NamedTuple

from caseline.core.base import cells
from caseline.ingest.rows import literals

Message = dict[str, Any]
_ROLES = {
    **dict.fromkeys(["user", "human", "humanmessage", "prompter"], "user"),
    **dict.fromkeys(["assistant", "gpt", "ai", "aimessage", "model", "bot", "chatgpt", "bard", "bing"], "assistant"),
    **dict.fromkeys(["system", "systemmessage"], "system"),
    **dict.fromkeys(["tool", "toolmessage", "observation", "function_response"], "tool"),
    "function_call": "function_call",
}
_KEPT = ("tool_calls", "function_call", "tool_call_id", "name")


class Ending(NamedTuple):
    """A chat, cut at its last assistant message."""

    before: list[Message]
    text: str
    calls: list[Any]
    after: int
    """How many messages follow it."""


def as_chat(value: Any) -> list[Message] | None:
    """The messages that a value holds, or None if it is no chat."""
    match literals.parsed(value):
        case [list(inner)] if all(isinstance(item, dict) for item in inner):
            return as_chat(inner)
        case {"messages": list(inner), **others} if not others:
            return as_chat(inner)
        case [*items] if items:
            messages = [message for message in map(_message, items) if message]
            return _linked(messages) if len(messages) == len(items) else None
    return None


def as_reply(value: Any) -> list[Message] | None:
    """As `as_chat`, but one message or a completion will do."""
    match literals.parsed(value):
        case {"choices": [{"message": dict(message)}, *_]} | {"message": dict(message)}:
            return as_chat([message])
        case [{"message": dict(message)}, *_]:  # A completion's choices.
            return as_chat([message])
        case {"generations": [[dict(first), *_], *_]} | {"generations": [dict(first), *_]}:  # LangChain's result.
            return as_chat([first.get("message") or {"role": "assistant", "content": first.get("text")}])
        case dict(message):
            return as_chat(message) or as_chat([message])
    return as_chat(value)


def with_system(system: str, value: Any) -> Any:
    """A chat or a user's text, opened by a system message."""
    if not system or not value:
        return value
    chat = as_chat(value) or [{"role": "user", "content": literals.as_text(value)}]
    return [{"role": "system", "content": system}, *chat]


def ending(chat: list[Message]) -> Ending | None:
    last = next((place for place in reversed(range(len(chat))) if chat[place]["role"] == "assistant"), None)
    if last is None:
        return None
    message = chat[last]
    content = message.get("content")
    parts = content if isinstance(content, list) else [] if content is None else [content]
    listed = message.get("tool_calls") or message.get("function_call") or []
    calls = list(listed) if isinstance(listed, list) else [listed]
    texts = []
    for part in parts:
        match part:
            case {"type": "tool_use"} | {"functionCall": dict()}:
                calls.append(part)
            case {"type": "thinking" | "reasoning"}:
                pass
            case {"type": "text" | "output_text", "text": str(text)}:
                texts.append(text)
            case _:
                texts.append(literals.as_text(part))
    return Ending(chat[:last], "\n".join(texts), calls, len(chat) - last - 1)


def _message(given: Any) -> Message | None:
    match given:
        case {"role": str(role)} if role and given.keys() & {"content", "tool_calls", "function_call"}:
            own = {key: value for key, value in given.items() if value is not None or key == "content"}
            return _spelled(role, own)
        case {"role": str(role), "parts": list(parts)} if role:
            return _spelled(role, {"content": parts})
        case {"from": str(role), "value": content} if role.lower() in _ROLES:
            return _spelled(role, {"content": content})
        # LangChain has three spellings. Ragas uses the last.
        case {"type": str(role), "data": dict(body)} | {"id": [*_, str(role)], "kwargs": dict(body)}:
            return _message(body | {"type": role})
        case {"type": str(role), "content": content} if role.lower() in _ROLES:
            return _spelled(role, {"content": content} | {key: given[key] for key in _KEPT if given.get(key)})
    return None


def _spelled(role: str, body: Message) -> Message:
    role = _ROLES.get(role.lower(), role)
    content = body.get("content")
    if role == "function_call":
        return {"role": "assistant", "content": None, "tool_calls": literals.parsed(content)}
    message = {"role": role} | body | {"role": role}
    if isinstance(content, list):
        message["content"] = [_part(part) for part in content]
    return message


def _linked(messages: list[Message]) -> list[Message]:
    """With each call in OpenAI's form and each result tied to its call, without which providers refuse a chat."""
    linked: list[Message] = []
    unanswered: list[Any] = []
    made = 0
    for message in messages:
        given = message.get("tool_calls") or message.get("function_call")
        if given:
            calls = _calls(given, made + 1)
            made += len(calls)
            unanswered = [call["id"] for call in calls if isinstance(call, dict) and "id" in call]
            message = {key: value for key, value in message.items() if key != "function_call"} | {"tool_calls": calls}
        elif message["role"] in ("tool", "function") and "tool_call_id" not in message and unanswered:
            message = message | {"role": "tool", "tool_call_id": unanswered.pop(0)}
        linked.append(message)
    return linked


def _calls(given: Any, first: int) -> list[Any]:
    """From the spellings of ShareGPT, LangChain and OpenAI's `function_call`. Ids are made up where they lack."""
    calls = []
    for number, call in enumerate(given if isinstance(given, list) else [given], first):
        match call:
            case {"name": str(name)} if "function" not in call:
                arguments = call.get("arguments", call.get("args", {}))
                function = {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else cells.dumps(arguments),
                }
                calls.append({"id": call.get("id") or f"call_{number}", "type": "function", "function": function})
            case _:
                calls.append(call)
    return calls


def _part(given: Any) -> Any:
    match given:
        case {"type": "text", "value": str(text)} | {"type": "text", "content": str(text)}:
            return {"type": "text", "text": text}
        case {"text": str(text), **others} if not others:
            return {"type": "text", "text": text}
    return given
