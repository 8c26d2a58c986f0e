"""The one reader of messages behind all trace stores."""

from caseline.traces.messages.labels import enriched
from caseline.traces.messages.parts import parts
from caseline.traces.messages.reader import exchange

__all__ = ["enriched", "exchange", "parts"]
