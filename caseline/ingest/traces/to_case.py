"""What a case keeps of a trace."""

import hmac
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from caseline.core.base import cells, words
from caseline.core.settings.reading import Limits
from caseline.core.settings.traces import PREVIEW_LENGTH, PSEUDONYM_LENGTH, Traces
from caseline.ingest.traces import messages
from caseline.ingest.traces.messages import chat
from caseline.ingest.traces.messages.parts import parts_in
from caseline.ingest.traces.messages.turn import Turn
from caseline.ingest.traces.model import Row, Trace, first_error, moment
from caseline.ingest.traces.redaction import redactor
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder


def case_id(trace_id: str, span_id: str | None = None) -> str:
    """It leaves the store out, so one trace that was sent to two stores is one case."""
    return f"t{trace_id}-{span_id}" if span_id else f"t{trace_id}"


def traces_of(case_ids: Iterable[str]) -> set[str]:
    """The ids of the traces that these cases, if they are traced, come from."""
    return {id_[1:].partition("-")[0] for id_ in case_ids if id_.startswith("t")}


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
    most_size: int = Limits().cell_size

    def turn(self, trace: Trace, span_id: str | None = None) -> Turn:
        return messages.turn(trace, self.settings.message, span_id)

    def row(
        self, turn: Turn, failure_class: str | None, span_id: str | None = None, more: Row | None = None
    ) -> dict[str, Any]:
        """A row for the inbox, with `kind`, `is_cut` and `lacks_images` for what its input is. `more` is metadata."""
        trace, exchange = turn.trace, turn.exchange
        text = self.clean(exchange.input)
        is_cut = exchange.is_structure and len(text) > PREVIEW_LENGTH
        whole, lacks_images = self._chat(turn)
        turns = exchange.turns if not turn.rebuilt else sum(item["role"] == "user" for item in turn.whole)
        error = first_error(turn.scope.family)
        metadata = {
            "error": error and words.shorten(self.clean(error), PREVIEW_LENGTH),
            "images_left_out": lacks_images,
            "input_cut": is_cut,
            "input_kind": exchange.kind != "user_message" and exchange.kind,
            "session": trace.session and self._session(trace.session),
            "time": moment(trace.start).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "turns": turns > 1 and turns,
        }
        source = {"link": trace.link, "span_id": span_id, "store": self.settings.store, "trace_id": trace.id}
        return {
            "id": case_id(trace.id, span_id),
            "trace_id": trace.id,
            "text": text[:PREVIEW_LENGTH] if is_cut else text,
            "chat": whole,
            "evidence": self.clean(exchange.answer) if exchange.answer else None,
            "evidence_parts": self._parts(turn),
            "metadata": _object(metadata | (more or {})),
            "failure_class": failure_class,
            "source": _object(source),
            "release": trace.release and self.clean(trace.release),
            "prompt": _object(trace.prompt) if trace.prompt else None,
            "kind": exchange.kind,
            "is_cut": is_cut,
            "lacks_images": lacks_images,
        }

    def _chat(self, turn: Turn) -> tuple[str | None, bool]:
        """The chat as JSON, or None where the text says it all. Also whether an image is left out."""
        said = turn.whole if self.settings.message == "turn" else turn.chat[-1:]
        if not any(isinstance(item["content"], list) or item["role"] != "system" for item in said[:-1]):
            said = said[-1:]
            if not said or isinstance(said[0]["content"], str):
                return None, False
        # Patterns cannot see into an image.
        redact = self.settings.redact
        cleaned = [self._clean_message(item, with_images=redact is None or redact.keep_images) for item in said]
        if len(cells.dumps(cleaned)) > self.most_size:
            cleaned = [self._clean_message(item, with_images=False) for item in said]
        parts = [part for item in cleaned if isinstance(item["content"], list) for part in item["content"]]
        lacks_images = any(part.get("text") == chat.LOST_IMAGE for part in parts)
        if len(cleaned) == 1 and not any("image_url" in part for part in parts):
            return None, lacks_images
        return cells.dumps(chat.linked(cleaned)), lacks_images

    def _clean_message(self, message: Row, *, with_images: bool) -> Row:
        content = message["content"]
        if isinstance(content, str):
            cleaned = message | {"content": self.clean(content)}
        else:
            parts = [
                part if "image_url" in part and with_images else self._text_part(part.get("text", chat.LOST_IMAGE))
                for part in content
            ]
            cleaned = message | {"content": parts}
        if "tool_calls" in message:
            cleaned["tool_calls"] = [
                call | self._clean_value({"name": call["name"], "arguments": call["arguments"]}, numbers=True)
                for call in message["tool_calls"]
            ]
        return cleaned

    def _text_part(self, text: str) -> Row:
        return {"type": "text", "text": self.clean(text)}

    def _session(self, session: str) -> str:
        """Redaction would make one group of all sessions that are named by an address. Each gets a pseudonym."""
        written = session.encode(errors="replace")
        clean = self.clean(session)
        if clean == written.decode():
            return clean
        return f"{clean}#{hmac.new(self._secret, written, 'sha256').hexdigest()[:PSEUDONYM_LENGTH]}"

    @cached_property
    def _secret(self) -> bytes:
        return self.secret()

    def _parts(self, turn: Turn) -> str | None:
        if not self.settings.take:
            return None
        parts = parts_in(turn.trace, turn.scope, self.settings.take, turn.after)
        if turn.calls is not None:  # The spans are of a later turn.
            parts = {"tools": parts["tools"]} if "tools" in parts else {}
            if "calls" in self.settings.take and (turn.calls or parts):
                parts["calls"] = turn.calls
        # An argument may be a card's number. A number in a tool's schema is a bound, and must stay a number.
        clean = {name: self._clean_value(items, numbers=name == "calls") for name, items in parts.items()}
        return cells.dumps(clean) if clean else None

    def _clean_value(self, value: Any, *, numbers: bool) -> Any:
        """Redacts each text by itself, so that the whole stays JSON."""
        if isinstance(value, dict):
            return {self.clean(key): self._clean_value(item, numbers=numbers) for key, item in value.items()}
        if isinstance(value, list):
            return [self._clean_value(item, numbers=numbers) for item in value]
        if numbers and type(value) is int and self.clean(str(value)) != str(value):
            return self.clean(str(value))
        return self.clean(value) if isinstance(value, str) else value

    @cached_property
    def _redact(self) -> Callable[[str], str]:
        return redactor(self.settings.redact)

    def clean(self, text: str) -> str:
        """The text, redacted. A tracer that cuts text short may leave half of a surrogate pair."""
        return self._redact(text.encode(errors="replace").decode())


def _object(members: dict[str, Any]) -> str:
    return cells.dumps({key: value for key, value in members.items() if value})
