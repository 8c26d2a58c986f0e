"""What the merge receives from each source."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from caseline.core.model.shape import Identity, Shape
from caseline.store.history import Fill


@dataclass(frozen=True)
class Load:
    """A source's typed rows."""

    shape: Shape
    identity: Identity
    has_output: bool
    content: str
    """The hash of the rows, which tells whether they need to be read at all."""
    rows: Callable[[], pl.DataFrame]
    """They have `answered` and `holds`, and may be `shelved`."""
    fill: Fill


class BlockedError(Exception):
    """One source's load must not be applied. The others may."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name
