"""Knows a source again after its file or its place in the settings has changed."""

from collections.abc import Callable, Sequence

from caseline.core.settings.sources import TableSource
from caseline.store.history import SourceState, State


def stable_names(sources: Sequence[TableSource], stored: State) -> list[str]:
    """Each source's stable name: found by its `name:`, else its location, else its place among the rest."""
    known = stored.sources
    names: dict[int, str] = {}
    tests: tuple[Callable[[TableSource, SourceState], bool], ...] = (
        lambda source, state: source.name is not None and source.name == state.label,
        lambda source, state: source.place == state.location,
        lambda source, state: source.name is None or state.label is None,
    )
    for same in tests:
        for place, source in enumerate(sources):
            free = (name for name, state in known.items() if name not in names.values() and same(source, state))
            if place not in names and (name := next(free, None)):
                names[place] = name
    # A removed source's name is not given again, or its cases would take on the new source's pin.
    taken = {*known, *stored.retired}
    fresh = (name for n in range(1, len(taken) + len(sources) + 1) if (name := f"source-{n}") not in taken)
    return [names.get(place) or next(fresh) for place in range(len(sources))]
