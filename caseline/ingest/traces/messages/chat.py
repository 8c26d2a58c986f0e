"""The messages of any tracer as one chat, in the form of OpenAI's chat API."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from caseline.ingest.traces.messages import calls
from caseline.ingest.traces.messages.conventions import INPUT, raw
from caseline.ingest.traces.messages.payloads import REDACTED, RESULTS, Message, as_text, message, parsed
from caseline.ingest.traces.model import Row, Span

LOST_IMAGE = "[image]"
"""Stands for an image that a case does not keep."""
_IMAGES = ("image", "image_url", "input_image")
_FILES = ("blob", "uri", "file")
_IMAGE_HOLDERS = ("image_url", "image", "source", "inline_data", "inlineData", "file_data", "fileData")
_ADDRESSES = ("url", "uri", "file_uri", "fileUri", "image.image.url", "image_url", "image", "data", "content", "bytes")
_MEDIA_TYPES = ("media_type", "mediaType", "mime_type", "mimeType")
_SIGNATURES = {"iVBORw0KGg": "png", "/9j/": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}
_WHOLE_IMAGE = re.compile(r"https?://\S+|data:image/[\w.+-]+;base64,[\w+/=-]+", re.ASCII)
_RESULT_HOLDERS = ("function_response", "functionResponse", "toolResult")
_RESULT_VALUES = ("response", "result", "output", "content")
_RESULT_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id", "id")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")


class _Result(NamedTuple):
    call_id: str | None
    text: str


def of(said: Iterable[Message]) -> list[Row]:
    """The chat. Its calls keep the tracer's ids, or have none, until it is `linked`."""
    chat: list[Row] = []
    for item in said:
        results = _results(item)
        chat += [tool_message(result.text, result.call_id) for result in results]
        made = calls.in_message(item.fields) if item.role == "tool" and item.fields else []
        if made:
            is_same_reply = item.speaker is None and bool(chat) and chat[-1]["role"] == "assistant"
            reply = calling(made, item.text)
            if is_same_reply:  # The Responses API has an item for each call.
                chat[-1]["tool_calls"] = [*chat[-1].get("tool_calls", ()), *reply["tool_calls"]]
            else:
                chat.append(reply)
        elif item.role != "tool" and (content := _content(item)):
            chat.append({"role": item.role, "content": content})
    return chat


def calling(made: Iterable[calls.Call], text: str = "") -> Row:
    """The assistant's message that makes these calls."""
    listed_calls = [{"id": call.id, "name": call.name, "arguments": call.arguments or {}} for call in made]
    return {"role": "assistant", "content": text, "tool_calls": listed_calls}


def tool_message(text: str, call_id: str | None = None) -> Row:
    return {"role": "tool", "content": text, "tool_call_id": call_id}


def linked(chat: Iterable[Row]) -> list[Row]:
    """With the calls numbered, and one result after each, without which providers refuse a chat.

    The tracer's ids are random. They would hide that two chats are the same.
    """
    done: list[Row] = []
    waiting: list[tuple[str | None, Row]] = []
    number = 0
    for item in chat:
        if item["role"] == "tool":
            place = next((at for at, (given, _) in enumerate(waiting) if given == item["tool_call_id"]), 0)
            if waiting:
                waiting.pop(place)[1]["content"] = item["content"]
            continue
        waiting, spelled = [], []
        for call in item.get("tool_calls", ()):
            number += 1
            function = {"name": call["name"], "arguments": as_text(call["arguments"])}
            spelled.append({"id": f"call_{number}", "type": "function", "function": function})
            waiting.append((call["id"], tool_message("", f"call_{number}")))
        done += [item | {"tool_calls": spelled} if spelled else item, *(result for _, result in waiting)]
    return done


def system_prompt(span: Span, *, is_hidden: bool = False) -> str:
    """What a span gives the model as instructions beside its messages."""
    recorded = [span.attributes, *(event.attributes for event in span.events)]
    places = [fields.get("gen_ai.system_instructions") for fields in recorded]
    requests = [parsed(span.attributes.get("ai.prompt")), None if is_hidden else raw(span, INPUT)]
    for request in requests:
        if isinstance(request, dict):
            holders = [
                held for held in (request, request.get("config"), request.get("kwargs")) if isinstance(held, dict)
            ]
            places += [holder.get(key) for holder in holders for key in _SYSTEM]
    for given in filter(None, places):
        parts = parsed(given)
        is_parts = isinstance(parts, list) or (isinstance(given, dict) and "parts" in given)
        fields = parts if is_parts and isinstance(parts, dict) else {"content": parts if is_parts else given}
        text = message("system", fields).text or (given if isinstance(given, str) else "")
        if text.strip():
            return "" if REDACTED in text else text
    return ""


def has_image(item: Message) -> bool:
    return any(map(_image, _parts(item)))


def text_of(content: str | list[Row]) -> str:
    """A message's content without its images."""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def _parts(item: Message) -> list[Row]:
    content = item.fields and (item.fields.get("content") or item.fields.get("parts"))
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def _content(item: Message) -> str | list[Row]:
    images = list(filter(None, map(_image, _parts(item)))) if item.role == "user" else []
    if not images:
        return item.text if item.text.strip() else ""
    pictures = [
        {"type": "text", "text": url} if url == LOST_IMAGE else {"type": "image_url", "image_url": {"url": url}}
        for url in images
    ]
    return [{"type": "text", "text": item.text}, *pictures] if item.text.strip() else pictures


def _image(part: Row) -> str | None:
    """The URL or data URI of a part that is an image, or `LOST_IMAGE` if the trace only mentions it."""
    fields = dict(part)
    for _ in range(2):  # Bedrock has a source inside an image.
        for key in _IMAGE_HOLDERS:
            if isinstance(fields.get(key), dict):
                fields |= fields.pop(key)
    media_type = next((str(fields[key]) for key in _MEDIA_TYPES if fields.get(key)), "")
    is_named = part.get("type") in _IMAGES or "image" in part or part.get("modality") == "image"
    if not (is_named or (media_type.startswith("image/") and part.get("type") in (*_FILES, None))):
        return None
    for address in (fields[key] for key in _ADDRESSES if isinstance(fields.get(key), str)):
        kind = next((name for start, name in _SIGNATURES.items() if address.startswith(start)), None)
        url = f"data:image/{kind};base64,{address}" if kind else address
        if _WHOLE_IMAGE.fullmatch(url) and not url.endswith(REDACTED):
            return url
    return LOST_IMAGE


def _results(item: Message) -> list[_Result]:
    """The results of tools that a message carries, in parts or as its whole content."""
    if not item.fields:
        return []
    parts = [item.fields] if item.speaker is None else _parts(item)
    held = [next((part[key] for key in _RESULT_HOLDERS if isinstance(part.get(key), dict)), None) for part in parts]
    results = [
        _result(inner or part) for part, inner in zip(parts, held, strict=True) if inner or part.get("type") in RESULTS
    ]
    if results or item.speaker != "tool":
        return results
    return [_result({key: item.fields.get(key) for key in ("content", "tool_call_id", "id")})]


def _result(fields: Row) -> _Result:
    call_id = next((str(fields[key]) for key in _RESULT_IDS if fields.get(key)), None)
    return _Result(call_id, result_text(next((fields[key] for key in _RESULT_VALUES if key in fields), None)))


def result_text(value: Any) -> str:
    """What a tool returned. Providers wrap it in parts, and frameworks in a message."""
    if isinstance(value, dict):
        if value.keys() == {"type", "value"}:  # The Vercel AI SDK.
            return result_text(value["value"])
        for inner in (value, *(value.get(key) for key in ("kwargs", "data", "output"))):
            if isinstance(inner, dict) and "tool_call_id" in inner and "content" in inner:
                return result_text(inner["content"])
    is_parts = isinstance(value, list) and all(isinstance(part, dict) and "text" in part for part in value)
    if value and is_parts and all(part.keys() <= {"type", "text", "cache_control"} for part in value):
        return "\n".join(as_text(part["text"]) for part in value)
    return "" if value is None else as_text(value)
