"""Picks the input and the answer from all that the spans of a trace say."""

from operator import attrgetter
from typing import Any, Literal, NamedTuple

from caseline.traces.messages.conventions import INPUT, OUTPUT, Direction, declared, is_auxiliary, raw
from caseline.traces.messages.payloads import REDACTED, Message, as_text, messages
from caseline.traces.model import Exchange, Span, Trace

_ANSWER_KEYS = ("answer", "output", "response", "result", "text")


class _Content(NamedTuple):
    span: Span
    messages: list[Message]
    payload: Any = None


def exchange(trace: Trace, *, message: Literal["first", "last"] = "first", span_id: str | None = None) -> Exchange:
    """What was asked and answered in a trace, or in one span and its descendants."""
    top = trace.root if span_id is None else next(span for span in trace.spans if span.id == span_id)
    spans = _family(trace, top) if top and span_id else trace.spans
    others = sorted((span for span in spans if span is not top and not is_auxiliary(span)), key=attrgetter("start"))
    spans = [top, *others] if top else others
    asked, is_hidden = _contents(trace, spans, INPUT)
    answer = _answer(_contents(trace, spans, OUTPUT)[0], top)
    if turns := _turns(asked, top):
        text = turns[0 if message == "first" else -1]
        if REDACTED in text.split("\n") and not text.replace(REDACTED, "").strip():
            return Exchange("ids_only", "", answer, len(turns))
        return Exchange("user_message", text, answer, len(turns))
    preview = _preview(asked)
    if not preview and (is_hidden or not answer):
        return Exchange("ids_only", "", answer, 0)
    is_lost = not preview or any(said.role == "user" and said.blank for content in asked for said in content.messages)
    return Exchange("dropped" if is_lost else "preview", preview, answer, 0)


def _family(trace: Trace, top: Span) -> list[Span]:
    children: dict[str | None, list[Span]] = {}
    for span in trace.spans:
        children.setdefault(span.parent_id, []).append(span)
    family = [top]
    for span in family:
        family.extend(children.pop(span.id, ()))
    return family


def _contents(trace: Trace, spans: list[Span], direction: Direction) -> tuple[list[_Content], bool]:
    """What the spans hold, and whether the application hides it."""
    named = {id(span): declared(span, direction) for span in trace.spans}
    # A setting that hides message text leaves that text in the raw payloads, also in those of other spans.
    is_hidden = any(REDACTED in said.text for found in named.values() for said in found)
    contents, is_masked = [], False
    for span in spans:
        found = named[id(span)]
        payload = None if is_hidden or any(said.text for said in found) else raw(span, direction)
        if payload == REDACTED:
            payload, is_masked = None, True
        if payload is not None:
            found = messages(payload) or found
        if found or payload is not None:
            contents.append(_Content(span, found, payload))
    return contents, is_hidden or is_masked


def _turns(asked: list[_Content], top: Span | None) -> list[str]:
    """The user's messages. A later call counts only if it goes on with the same conversation, unlike a guard."""
    turns: list[str] = []
    for content in asked:
        own = [said.text for said in content.messages if said.role == "user" and said.text.strip()]
        if len(own) > len(turns) and own[: len(turns)] == turns:
            turns = own
            # LangChain's chain spans declare only the first message of their input.
            if content.span is top and content.payload is not None:
                break
    return turns


def _preview(asked: list[_Content]) -> str:
    for content in asked:
        texts = [said.text for said in content.messages if said.text.strip() and REDACTED not in said.text]
        if texts or content.payload is not None:
            return as_text("\n".join(texts) or content.payload)
    return ""


def _answer(answered: list[_Content], top: Span | None) -> str | None:
    """The top span's own answer, since the last call may be a guard; else the last one given."""
    own = next((content for content in answered if content.span is top), None)
    plain = own.payload if own and not own.messages else None
    fields = [plain.get(key) for key in _ANSWER_KEYS] if isinstance(plain, dict) else [plain]
    if text := next((field for field in fields if isinstance(field, str) and field.strip()), None):
        return None if text == REDACTED else text
    for content in sorted(answered, key=lambda content: (content is own, content.span.end))[::-1]:
        for said in reversed(content.messages):
            if said.role == "user":
                break  # A graph's output repeats the history, and what comes before this answers an earlier turn.
            if said.role == "assistant" and said.text.strip():
                return said.text if said.text.replace(REDACTED, "").strip() else None
    return None if plain is None else as_text(plain)
