"""What a case keeps of a trace."""

import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from caseline.core.base import cells, words
from caseline.core.settings.traces import PREVIEW_LENGTH, PSEUDONYM_LENGTH, Traces
from caseline.ingest.traces import messages
from caseline.ingest.traces.model import Trace
from caseline.ingest.traces.redaction import redactor
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder


def case_id(trace_id: str, span_id: str | None = None) -> str:
    """It leaves the store out, so one trace that was sent to two stores is one case."""
    return f"t{trace_id}-{span_id}" if span_id else f"t{trace_id}"


def cut_warning(count: int) -> str:
    return (
        f"{words.count(count, 'input is', 'inputs are')} cut at {PREVIEW_LENGTH:,} characters, and marked with "
        "`input_cut` in the metadata. Copy the question from the trace before you give an expected answer."
    )


def secret_of(folder: DatasetFolder) -> bytes:
    """The dataset's key for pseudonyms, which is made on first use. It is in no export, so no one can try addresses."""
    folder.prepare()
    return Inventory(folder).put({folder.secret: cells.dumps(secrets.token_hex(32)).encode()})[folder.secret]


@dataclass
class Converter:
    """Makes redacted rows of one source's traces."""

    settings: Traces
    secret: Callable[[], bytes]
    """The key for the pseudonyms of sessions."""

    def row(self, trace: Trace, failure_class: str | None, span_id: str | None = None) -> dict[str, Any]:
        """A row for the inbox, with `kind` and `is_cut` for what its input is."""
        exchange = messages.exchange(trace, message=self.settings.message, span_id=span_id)
        text = self._clean(exchange.input)
        is_cut = exchange.is_structure and len(text) > PREVIEW_LENGTH
        metadata = {
            "input_cut": is_cut,
            "input_kind": exchange.kind != "user_message" and exchange.kind,
            "session": trace.session and self._session(trace.session),
            "turns": exchange.turns > 1 and exchange.turns,
        }
        source = {"link": trace.link, "span_id": span_id, "store": self.settings.store, "trace_id": trace.id}
        return {
            "id": case_id(trace.id, span_id),
            "trace_id": trace.id,
            "text": text[:PREVIEW_LENGTH] if is_cut else text,
            "evidence": self._clean(exchange.answer) if exchange.answer else None,
            "evidence_parts": self._parts(trace, span_id),
            "metadata": _object(metadata),
            "failure_class": failure_class,
            "source": _object(source),
            "release": trace.release and self._clean(trace.release),
            "prompt": _object(trace.prompt) if trace.prompt else None,
            "kind": exchange.kind,
            "is_cut": is_cut,
        }

    def _session(self, session: str) -> str:
        """Redaction would make one group of all sessions that are named by an address. Each gets a pseudonym."""
        written = session.encode(errors="replace")
        clean = self._clean(session)
        if clean == written.decode():
            return clean
        return f"{clean}#{hmac.new(self._secret, written, 'sha256').hexdigest()[:PSEUDONYM_LENGTH]}"

    @cached_property
    def _secret(self) -> bytes:
        return self.secret()

    def _parts(self, trace: Trace, span_id: str | None) -> str | None:
        if not self.settings.take:
            return None
        parts = messages.parts(trace, self.settings.take, span_id=span_id)
        # An argument may be a card's number. A number in a tool's schema is a bound, and must stay a number.
        clean = {name: self._clean_value(items, numbers=name == "calls") for name, items in parts.items()}
        return cells.dumps(clean) if clean else None

    def _clean_value(self, value: Any, *, numbers: bool) -> Any:
        """Redacts each text by itself, so that the whole stays JSON."""
        if isinstance(value, dict):
            return {self._clean(key): self._clean_value(item, numbers=numbers) for key, item in value.items()}
        if isinstance(value, list):
            return [self._clean_value(item, numbers=numbers) for item in value]
        if numbers and type(value) is int and self._clean(str(value)) != str(value):
            return self._clean(str(value))
        return self._clean(value) if isinstance(value, str) else value

    @cached_property
    def _redact(self) -> Callable[[str], str]:
        return redactor(self.settings.redact)

    def _clean(self, text: str) -> str:
        """A tracer that cuts text short may leave half of a surrogate pair."""
        return self._redact(text.encode(errors="replace").decode())


def _object(members: dict[str, Any]) -> str:
    return cells.dumps({key: value for key, value in members.items() if value})
