"""Knows a source again after its file or its place in the settings has changed."""

from collections.abc import Callable, Mapping, Sequence

from caseline.settings.sources import TableSource
from caseline.store.history import SourceState


def stable_names(sources: Sequence[TableSource], known: Mapping[str, SourceState]) -> list[str]:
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
