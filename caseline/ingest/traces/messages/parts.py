"""Gathers the tools on offer, the passages and the calls from the spans of a trace."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from caseline.ingest.traces.messages import calls, chat, passages, tools
from caseline.ingest.traces.messages.conventions import CHECKS, INPUT, OUTPUT, TOOLS, Direction, declared, kinds, raw
from caseline.ingest.traces.messages.payloads import REDACTED, Message, as_text
from caseline.ingest.traces.messages.reader import Scope, families, scope
from caseline.ingest.traces.model import Row, Span, Trace


def parts(trace: Trace, wanted: Collection[str], *, span_id: str | None = None) -> dict[str, list[Any]]:
    """Those of `tools`, `passages` and `calls` that are wanted and that the trace, or one span's family, holds."""
    return parts_in(trace, scope(trace, span_id), wanted)


def parts_in(trace: Trace, in_scope: Scope, wanted: Collection[str], after: int = 0) -> dict[str, list[Any]]:
    """As `parts`, without the spans that ended by the time `after`."""
    reader = _Reader(trace, _since(in_scope, after))
    by_part: dict[str, list[Any]] = {}
    if "tools" in wanted and reader.tools:
        by_part["tools"] = reader.tools
    if "passages" in wanted and reader.passages:
        by_part["passages"] = reader.passages
    if "calls" in wanted:
        made = reader.requested_calls() or [call for call, _ in reader.executed_calls()]
        if made or (reader.tools and reader.has_reply()):  # To answer with no call is a choice of the model's too.
            by_part["calls"] = [call.as_expected() for call in made]
    return by_part


def steps(trace: Trace, in_scope: Scope, after: int) -> list[tuple[calls.Call, Any]]:
    """Each call with its result: from the tool's span, else from a later request that reports it to the model."""
    reader = _Reader(trace, _since(in_scope, after))
    executed, requested = reader.executed_calls(), reader.requested_calls()
    if not requested:
        return executed
    reported = max((_reported(content.messages) for content in reader.scope.asked), key=len, default=[])
    paired = []
    for call in requested:
        fitting = [step for step in (*reported, *executed) if step[0].name == call.name]
        step = next((step for step in fitting if step[0].arguments == call.arguments), next(iter(fitting), None))
        for unused in (reported, executed):
            if step in unused:
                unused.remove(step)
        paired.append((call, step and step[1]))
    return paired


def _reported(said: list[Message]) -> list[tuple[calls.Call, Any]]:
    """The calls and results that follow the user's last message in a request."""
    last = max((place for place, item in enumerate(said) if item.role == "user"), default=len(said))
    linked = chat.linked(chat.of(said[last + 1 :]))
    results = {item["tool_call_id"]: item["content"] for item in linked if item["role"] == "tool"}
    made = (call for item in linked if "tool_calls" in item for call in calls.in_message(item))
    return [(call, results[call.id]) for call in made if results[call.id]]


def _since(in_scope: Scope, after: int) -> Scope:
    if not after:
        return in_scope
    return in_scope._replace(
        family=[span for span in in_scope.family if span.end > after],
        conversation=[span for span in in_scope.conversation if span.end > after],
        asked=[content for content in in_scope.asked if content.span.end > after],
    )


@dataclass
class _Reader:
    trace: Trace
    scope: Scope

    @cached_property
    def tools(self) -> list[Row]:
        by_name: dict[str, Row] = {}
        for span in self.scope.conversation:
            for tool in tools.offered(span, self._raw(span, INPUT)):
                by_name.setdefault(as_text(tool.get("name") or tool), tool)
        return list(by_name.values())

    @cached_property
    def passages(self) -> list[str]:
        """A retriever may run inside a tool. One that wraps others, as to filter their results, stands for them."""
        checks = [span for span in self.scope.family if kinds(span) & CHECKS and span is not self.scope.top]
        passed_over = {span.id for span in families(self.trace, checks)}
        collected: list[str] = []
        for span in self._in_order:
            texts = [] if span.id in passed_over else passages.retrieved(span, self._raw(span, OUTPUT))
            if texts:
                collected += texts
                passed_over.update(member.id for member in families(self.trace, [span]))
        return list(dict.fromkeys(collected))

    def requested_calls(self) -> list[calls.Call]:
        """Each call once, although the spans around a model's, and later ones, repeat its reply."""
        requested: list[calls.Call] = []
        by_span: dict[str, list[calls.Call]] = {}
        for span in sorted(self.scope.conversation, key=lambda span: (span.end, -self._places.get(span.id, 0))):
            own = calls.requested(span, self._raw(span, OUTPUT))
            if not own:
                continue
            below = [call for member in families(self.trace, [span]) for call in by_span.get(member.id, ())]
            repeated = [call.as_expected() for call in below]
            identified = [call for call in requested if call.id]
            requested += [call for call in own if call not in identified and call.as_expected() not in repeated]
            by_span[span.id] = own
        return requested

    def executed_calls(self) -> list[tuple[calls.Call, Any]]:
        """The tools that the conversation ran, and their results. What those run in turn is their own affair."""
        if self.scope.is_in_tool:
            return []
        aside = {span.id for span in self.trace.spans} - {span.id for span in self.scope.conversation}
        made = []
        for span in self._in_order:
            if kinds(span) & TOOLS and span is not self.scope.top and span.parent_id not in aside:
                made.append((calls.executed(span, self._raw(span, INPUT)), self._raw(span, OUTPUT)))
        return [(call, result) for call, result in made if call]

    def has_reply(self) -> bool:
        spans = self.scope.conversation
        return OUTPUT not in self._hidden and any(
            any(item.text for item in declared(span, OUTPUT)) or self._raw(span, OUTPUT) for span in spans
        )

    @cached_property
    def _in_order(self) -> list[Span]:
        """By start, and a parent before a child that starts with it."""
        return sorted(self.scope.family, key=lambda span: (span.start, -span.end, self._places.get(span.id, 0)))

    @cached_property
    def _places(self) -> dict[str, int]:
        """Numbers that put each span after its parent. Clocks are too coarse for that."""
        present = {span.id for span in self.trace.spans}
        tops = [span for span in self.trace.spans if span.parent_id not in present]
        return {span.id: place for place, span in enumerate(families(self.trace, tops))}

    @cached_property
    def _hidden(self) -> list[Direction]:
        """A setting that hides message text leaves that text in the raw payloads."""
        return [
            direction
            for direction in (INPUT, OUTPUT)
            if any(REDACTED in item.text for span in self.trace.spans for item in declared(span, direction))
        ]

    def _raw(self, span: Span, direction: Direction) -> Any:
        payload = None if direction in self._hidden else raw(span, direction)
        return None if payload == REDACTED else payload
