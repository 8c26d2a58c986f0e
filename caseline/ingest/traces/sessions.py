"""Rebuilds the history of traces that carry only their own turn, from the earlier traces of their session."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from caseline.core.settings.traces import Traces
from caseline.ingest.traces import messages, rule
from caseline.ingest.traces.messages.turn import Turn
from caseline.ingest.traces.model import MALFORMED, Row, Trace, moment
from caseline.ingest.traces.stores.base import TraceStore

LONGEST_SESSION = timedelta(days=7)
MOST_TURNS = 50
"""Some applications keep one session for all that a user ever asks."""


@dataclass
class Sessions:
    """The sessions of one trace source. The earlier traces need not meet its rule."""

    store: TraceStore
    settings: Traces
    erased: Collection[str]
    """The ids of traces whose cases were erased. Their text must not return in a later turn's history."""
    missing: int = 0
    """How many earlier traces could not be read."""

    def complete(self, turns: Sequence[Turn]) -> None:
        """Put the earlier turns of its session into each turn's chat, unless that has a history already."""
        alone = [turn for turn in turns if turn.trace.session and turn.chat and not turn.earlier]
        if self.settings.message != "turn" or not alone:
            return
        by_session = self._read(alone, turns)
        replies: dict[str, list[Row]] = {}
        for turn in alone:
            start = turn.trace.start
            oldest = moment(start) - LONGEST_SESSION
            own = by_session[turn.trace.session or ""]
            before = [other for other in own if other.trace.start < start and moment(other.trace.start) >= oldest]
            history: list[Row] = []
            for other, following in zip(before[-MOST_TURNS:], [*before[-MOST_TURNS:][1:], turn], strict=False):
                if other.trace.id not in replies:
                    replies[other.trace.id] = other.reply()
                is_tried_again = not other.exchange.answer and other.chat[-1] == following.chat[-1]
                if not is_tried_again:
                    history = [*(other.earlier or history), other.chat[-1], *replies[other.trace.id]]
            turn.rebuilt = history

    def _read(self, alone: Sequence[Turn], at_hand: Sequence[Turn]) -> dict[str, list[Turn]]:
        """The turns of these turns' sessions, oldest first."""
        by_session: dict[str, list[Turn]] = {turn.trace.session or "": [] for turn in alone}
        known = {turn.trace.id: turn for turn in at_hand}
        starts = [turn.trace.start for turn in alone]
        first, last = moment(min(starts)) - LONGEST_SESSION, moment(max(starts))
        for part in self.store.in_sessions(list(by_session), first, last, lambda id_: id_ not in known):
            self.missing += part.unreadable + len(part.deferred)
            for trace in part.traces:
                with suppress(*MALFORMED):
                    known[trace.id] = messages.turn(messages.enriched(trace))
                self.missing += trace.id not in known
        for turn in sorted(known.values(), key=lambda turn: (turn.trace.start, turn.trace.id)):
            if turn.trace.session in by_session and turn.chat and self._is_spoken(turn.trace):
                by_session[turn.trace.session].append(turn)
        return by_session

    def _is_spoken(self, trace: Trace) -> bool:
        """A session also holds the work of judges, and of other parts of an application than the named ones."""
        where = self.settings.where
        is_aside = rule.is_unwanted_evaluation(trace, where) or not rule.is_named(trace, where)
        return not is_aside and trace.id not in self.erased
