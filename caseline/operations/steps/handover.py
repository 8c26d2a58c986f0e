"""What one step has in memory, for the next one in the same process, which would otherwise read it back."""

from typing import Generic, TypeVar

import polars as pl

Value = TypeVar("Value")


class Handover(Generic[Value]):
    """Holds the last value only, under the hash of the file that it was stored as."""

    def __init__(self) -> None:
        self._held: dict[str, Value] = {}

    def give(self, sha256: str, value: Value) -> None:
        self._held = {sha256: value}

    def get(self, sha256: str) -> Value | None:
        return self._held.get(sha256)

    def take(self, sha256: str) -> Value | None:
        return self._held.pop(sha256, None)

    def clear(self) -> None:
        self._held = {}


UPLOADS = Handover[bytes]()
ROWS = Handover[pl.DataFrame]()
