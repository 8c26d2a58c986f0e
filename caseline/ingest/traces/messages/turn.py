"""The turn that a trace records: the chat up to the user's message, and what the application did about it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from caseline.ingest.traces.messages import chat
from caseline.ingest.traces.messages.conventions import OUTPUT
from caseline.ingest.traces.messages.parts import steps
from caseline.ingest.traces.messages.payloads import Message
from caseline.ingest.traces.messages.reader import (
    Content,
    Scope,
    answer_among,
    contents,
    exchange_in,
    scope,
    user_texts,
)
from caseline.ingest.traces.model import Exchange, Row, Trace


@dataclass(slots=True)
class Turn:
    """One message of a user, with what came before it and what was answered."""

    trace: Trace
    scope: Scope
    exchange: Exchange
    chat: list[Row] = field(default_factory=list)
    """Up to the user's message, not yet linked. Empty if the trace has no text that a user may have written."""
    after: int = 0
    """The spans that ended by this time belong to earlier turns of the same trace."""
    calls: list[Row] | None = None
    """The calls of a turn that is known only from the history of a later one."""
    rebuilt: list[Row] = field(default_factory=list)
    """What the earlier traces of its session say was said before."""

    @property
    def whole(self) -> list[Row]:
        """The chat with what was rebuilt, which goes after the system prompt."""
        return [*self.chat[:-1], *self.rebuilt, *self.chat[-1:]]

    @property
    def earlier(self) -> list[Row]:
        """What was said before the user's message, without the system prompt."""
        return [item for item in self.chat[:-1] if item["role"] != "system"]

    def reply(self) -> list[Row]:
        """The calls, their results and the answer, as the history of a later turn has them."""
        said = []
        for call, result in steps(self.trace, self.scope, self.after):
            said += [chat.calling([call]), chat.tool_message(chat.result_text(result), call.id)]
        answer = self.exchange.answer
        return [*said, {"role": "assistant", "content": answer}] if answer else said


def turn(trace: Trace, message: Literal["turn", "first", "last"] = "turn", span_id: str | None = None) -> Turn:
    """The trace's last turn, or its first. `span_id` narrows it to one span and its descendants."""
    in_scope = scope(trace, span_id)
    answered, _ = contents(trace, in_scope.conversation, OUTPUT)
    exchange, source = exchange_in(in_scope, answered, "last")
    result = Turn(trace, in_scope, exchange)
    if exchange.kind == "ids_only":
        return result
    fullest = _fullest(source, in_scope, answered, exchange)
    if fullest is None:
        if exchange.kind == "preview" and not exchange.is_structure:
            result.chat = [{"role": "user", "content": exchange.input}]
        return result
    content, said = fullest
    if said[-1].blank:  # The tracer has lost the message, so the one before it is not what was answered.
        result.exchange = Exchange("dropped", "", exchange.answer, 0)
        return result
    question = exchange.input if said[-1].text.strip() else ""
    result.chat = chat.of([*said[:-1], said[-1]._replace(text=question)])
    turns = sum(item["role"] == "user" for item in result.chat)
    result.exchange = Exchange("user_message", question, exchange.answer, turns)
    is_alone = len(result.chat) == 1 and isinstance(result.chat[0]["content"], str) and not trace.session
    if not is_alone and result.chat[0]["role"] != "system":
        _add_system_prompt(result, content)
    if turns > 1:
        result.after = _end_of_earlier_turns(in_scope, answered, user_texts(said))
        if result.after:
            own = [content for content in answered if content.span.end > result.after]
            result.exchange = replace(result.exchange, answer=answer_among(own, in_scope.top))
    return _first_of(result) if message == "first" and turns > 1 else result


def _fullest(
    source: list[Content], in_scope: Scope, answered: list[Content], exchange: Exchange
) -> tuple[Content, list[Message]] | None:
    """The span that knows most of what led up to the user's message, and its messages up to that one.

    A root often has the new message alone. The call that gave the answer goes before a guard with examples.
    """
    candidates = [(content, said) for content in source if (said := _up_to(content.messages, exchange))]
    if len(candidates) < 2:
        return next(iter(candidates), None)
    answering = {
        content.span.id
        for content in answered
        if content.span is not in_scope.top and any(item.text == exchange.answer for item in content.messages)
    }
    return max(candidates, key=lambda candidate: (candidate[0].span.id in answering, len(candidate[1])))


def _up_to(said: list[Message], exchange: Exchange) -> list[Message]:
    """The messages up to the user's last, or none if these are of another conversation."""
    users = [place for place, item in enumerate(said) if item.role == "user"]
    if exchange.written is None:
        shown = [place for place in users if chat.has_image(said[place])]
        return said[: shown[-1] + 1] if shown else []
    last = max((place for place in users if said[place].text == exchange.written), default=None)
    if last is None:
        return []
    final = said[users[-1]]
    is_replied = any(item.role == "assistant" for item in said[last : users[-1]])
    is_wordless = is_replied and not final.text.strip() and (final.blank or chat.has_image(final))
    return said[: (users[-1] if is_wordless else last) + 1]


def _add_system_prompt(result: Turn, content: Content) -> None:
    """From the span with the chat, else from the first that was given the same message."""
    asked = user_texts(content.messages)[-1:]
    others = (other for other in result.scope.asked if user_texts(other.messages)[-1:] == asked)
    for each in (content, *others):
        declared = "\n".join(item.text for item in each.messages if item.role == "system")
        if text := declared or chat.system_prompt(each.span, is_hidden=result.scope.is_hidden):
            result.chat.insert(0, {"role": "system", "content": text})
            return


def _end_of_earlier_turns(in_scope: Scope, answered: list[Content], turns: list[str]) -> int:
    """One trace may hold the model's calls for several turns. This is when the last of the earlier ones ended."""
    parents = {span.parent_id for span in in_scope.conversation}
    replying = {content.span.id for content in answered if content.messages} - parents
    ends = []
    for content in in_scope.asked:
        own = user_texts(content.messages)
        if own == turns:
            break
        if own and own == turns[: len(own)] and content.span.id in replying:
            ends.append(content.span.end)
    return max(ends, default=0)


def _first_of(last: Turn) -> Turn:
    """The first turn of a chat, with the answer and the calls that the history has for it."""
    first, second, *_ = (place for place, item in enumerate(last.chat) if item["role"] == "user")
    replies = [item for item in last.chat[first:second] if item["role"] == "assistant"]
    answer = next((item["content"] for item in reversed(replies) if "tool_calls" not in item), None)
    made = [call for item in replies for call in item.get("tool_calls", ())]
    exchange = Exchange("user_message", chat.text_of(last.chat[first]["content"]), answer, last.exchange.turns)
    expected = [{"name": call["name"], "arguments": call["arguments"]} for call in made]
    return Turn(last.trace, last.scope, exchange, last.chat[: first + 1], calls=expected)
