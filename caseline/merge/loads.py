"""What the merge receives from each source, and how it knows a source again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from caseline.cases.shape import Identity, Shape
from caseline.settings.sources import TableSource
from caseline.store.history import SourceState


@dataclass(frozen=True)
class Load:
    """A source's typed rows."""

    shape: Shape
    identity: Identity
    has_output: bool
    content: str
    rows: Callable[[], pl.DataFrame]


class BlockedError(Exception):
    """One source's load must not be applied. The others may."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def names(sources: Sequence[TableSource], known: Mapping[str, SourceState]) -> list[str]:
    """Each source's stable name: found by its `name:`, else its location, else its place among the rest."""
    found: dict[int, str] = {}
    tests: tuple[Callable[[TableSource, SourceState], bool], ...] = (
        lambda source, state: source.name is not None and source.name == state.label,
        lambda source, state: source.place == state.location,
        lambda source, state: source.name is None or state.label is None,
    )
    for same in tests:
        for place, source in enumerate(sources):
            free = (name for name, state in known.items() if name not in found.values() and same(source, state))
            if place not in found and (name := next(free, None)):
                found[place] = name
    fresh = (name for n in range(1, len(known) + len(sources) + 1) if (name := f"source-{n}") not in known)
    return [found.get(place) or next(fresh) for place in range(len(sources))]
