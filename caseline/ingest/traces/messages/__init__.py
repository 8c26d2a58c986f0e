"""The one reader of messages behind all trace stores."""

from caseline.ingest.traces.messages.labels import enriched
from caseline.ingest.traces.messages.parts import parts
from caseline.ingest.traces.messages.reader import exchange
from caseline.ingest.traces.messages.turn import turn

__all__ = ["enriched", "exchange", "parts", "turn"]
