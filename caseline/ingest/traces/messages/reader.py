"""Picks the input and the answer from all that the spans of a trace say."""

import re
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from caseline.ingest.traces.messages.conventions import (
    AUXILIARY,
    CHECKS,
    INPUT,
    OUTPUT,
    TOOLS,
    Direction,
    declared,
    kinds,
    raw,
)
from caseline.ingest.traces.messages.payloads import REDACTED, Message, as_text, messages
from caseline.ingest.traces.model import Exchange, Span, Trace

_QUESTION_KEYS = ("question", "query", "input", "message", "prompt", "text")
_ANSWER_KEYS = ("answer", "output", "response", "result", "text")


class Content(NamedTuple):
    """What went into one span, or came out: its messages, and its raw payload if it declares none."""

    span: Span
    messages: list[Message]
    payload: Any = None


class Scope(NamedTuple):
    """The spans that one case is made from."""

    top: Span | None
    family: list[Span]
    conversation: list[Span]
    """Those whose content is the conversation with the user."""
    is_in_tool: bool
    """Whether the whole application runs inside a tool."""
    asked: list[Content]
    is_hidden: bool
    """Whether the application hides what was asked."""


def scope(trace: Trace, span_id: str | None) -> Scope:
    """A whole trace, or one span and its descendants."""
    top = trace.root if span_id is None else next(span for span in trace.spans if span.id == span_id)
    family = families(trace, [top]) if top and span_id else trace.spans
    spans = _conversation(trace, family, top, AUXILIARY)
    asked, is_hidden = contents(trace, spans, INPUT)
    if asked or is_hidden:
        return Scope(top, family, spans, False, asked, is_hidden)
    spans = _conversation(trace, family, top, CHECKS)
    asked, is_hidden = contents(trace, spans, INPUT)
    return Scope(top, family, spans, bool(asked), asked, is_hidden)


def exchange(trace: Trace, *, message: Literal["first", "last"] = "first", span_id: str | None = None) -> Exchange:
    """What was asked and answered in a trace, or in one span and its descendants."""
    in_scope = scope(trace, span_id)
    answered, _ = contents(trace, in_scope.conversation, OUTPUT)
    return exchange_in(in_scope, answered, message)[0]


def exchange_in(
    in_scope: Scope, answered: list[Content], message: Literal["first", "last"]
) -> tuple[Exchange, list[Content]]:
    """The exchange, and the contents among which its conversation is."""
    top, source = in_scope.top, in_scope.asked
    answer = answer_among(answered, top)
    written = _turns(source, top)
    turns = _without_template(written, source, top)
    if not turns and source and not in_scope.is_hidden:
        # A resumed graph gets only the reply to its interrupt, but its output repeats the conversation.
        source = answered
        turns = written = _turns(answered, top)
    if not turns:
        return _without_message(in_scope, answer), in_scope.asked
    place = 0 if message == "first" else len(turns) - 1
    text = turns[place]
    if REDACTED in text.split("\n") and not text.replace(REDACTED, "").strip():
        return Exchange("ids_only", "", answer, len(turns)), source
    return Exchange("user_message", text, answer, len(turns), written=written[place]), source


def user_texts(said: list[Message]) -> list[str]:
    return [item.text for item in said if item.role == "user" and item.text.strip()]


def _without_message(in_scope: Scope, answer: str | None) -> Exchange:
    asked, is_hidden = in_scope.asked, in_scope.is_hidden
    preview, is_structure = _preview(asked)
    if not preview and (is_hidden or not answer):
        return Exchange("ids_only", "", answer, 0)
    is_lost = not preview or any(item.role == "user" and item.blank for content in asked for item in content.messages)
    return Exchange("dropped" if is_lost else "preview", preview, answer, 0, is_structure)


def _conversation(trace: Trace, family: list[Span], top: Span | None, closed: frozenset[str]) -> list[Span]:
    """The top span, then the others in order. Auxiliary spans are left out, and all below those of `closed` kinds."""
    others = [span for span in family if span is not top]
    inside = {span.id for span in families(trace, [span for span in others if kinds(span) & closed])}
    kept = [span for span in others if span.id not in inside and not kinds(span) & AUXILIARY]
    kept.sort(key=attrgetter("start"))
    return [top, *kept] if top else kept


def families(trace: Trace, tops: list[Span]) -> list[Span]:
    """These spans and their descendants."""
    children: dict[str | None, list[Span]] = {}
    for span in trace.spans:
        children.setdefault(span.parent_id, []).append(span)
    family = list(tops)
    for span in family:
        family.extend(children.pop(span.id, ()))
    return family


def contents(trace: Trace, spans: list[Span], direction: Direction) -> tuple[list[Content], bool]:
    """What the spans hold, and whether the application hides it."""
    named = {id(span): declared(span, direction) for span in trace.spans}
    # A setting that hides message text leaves that text in the raw payloads, also in those of other spans.
    is_hidden = any(REDACTED in item.text for items in named.values() for item in items)
    held, is_masked = [], False
    for span in spans:
        items = named[id(span)]
        payload = None if is_hidden or any(item.text for item in items) else raw(span, direction)
        if payload == REDACTED:
            payload, is_masked = None, True
        if payload is not None:
            items = messages(payload) or items
        if items or payload is not None:
            held.append(Content(span, items, payload))
    return held, is_hidden or is_masked


def _turns(asked: list[Content], top: Span | None) -> list[str]:
    """The user's messages. A later call counts only if it goes on with the same conversation, unlike a guard."""
    turns: list[str] = []
    for content in asked:
        own = user_texts(content.messages)
        if len(own) > len(turns) and own[: len(turns)] == turns:
            turns = own
            # LangChain's chain spans declare only the first message of their input.
            if content.span is top and content.payload is not None:
                break
    return turns


def _without_template(turns: list[str], asked: list[Content], top: Span | None) -> list[str]:
    """Where the application put its own input into a prompt, as for retrieval, the user said only that input."""
    payload = next((content.payload for content in asked if content.span is top and not content.messages), None)
    fields = payload if isinstance(payload, dict) else {"input": payload}
    texts = {key: value for key, value in fields.items() if isinstance(value, str) and value.strip()}
    asked_for = [text for key, text in texts.items() if key in _QUESTION_KEYS]
    if own := [place for place, text in enumerate(turns) if text in asked_for]:
        return turns[: own[-1] + 1]  # What follows it, the application has said in the user's name.
    if any(text in turns for text in texts.values()):
        return turns
    for place in reversed(range(len(turns))):
        filled = [key for key, text in texts.items() if _is_quoted(text, turns[place])]
        # With two fields, such as a question and a document, neither is the whole input.
        if len(filled) == 1 and filled[0] in _QUESTION_KEYS:
            return [*turns[:place], texts[filled[0]], *turns[place + 1 :]]
    return turns


def _is_quoted(text: str, prompt: str) -> bool:
    """Whether a prompt holds the text, and not just as part of a word."""
    before, quote, after = prompt.partition(text.strip())
    return bool(quote) and not re.search(r"\w", before[-1:] + after[:1], re.ASCII)


def _preview(asked: list[Content]) -> tuple[str, bool]:
    """The first input that there is, and whether it is a structure."""
    for content in asked:
        texts = [item.text for item in content.messages if item.text.strip() and REDACTED not in item.text]
        given = "\n".join(texts) or content.payload
        if given is not None:
            return as_text(given), not isinstance(given, str)
    return "", False


def answer_among(answered: list[Content], top: Span | None) -> str | None:
    """The top span's own answer, since the last call may be a guard; else the last one given."""
    own = next((content for content in answered if content.span is top), None)
    plain = own.payload if own and not own.messages else None
    if top and plain is not None and kinds(top) & TOOLS and plain != REDACTED:
        return as_text(plain)
    fields = [plain.get(key) for key in _ANSWER_KEYS] if isinstance(plain, dict) else [plain]
    text = next((field for field in fields if isinstance(field, str) and field.strip()), None)
    if text:
        return None if text == REDACTED else text
    for content in sorted(answered, key=lambda content: (content is own, content.span.end))[::-1]:
        for item in reversed(content.messages):
            if item.role == "user":
                break  # A graph's output repeats the history, and what comes before this answers an earlier turn.
            if item.role == "assistant" and item.text.strip():
                return item.text if item.text.replace(REDACTED, "").strip() else None
    return None if plain is None else as_text(plain)
