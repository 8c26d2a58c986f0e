"""A checkout's own copies of the store's erasures, revocations and changes of role.

A backup that is older than one of them would undo it. None of these files holds a case's text or a token.
"""

from upath import UPath

from caseline.store import files
from caseline.store.inventory import Inventory
from caseline.store.layout import StoreFolder


def keep(store: StoreFolder, path: UPath) -> None:
    """Remember a file of the store, which never changes."""
    if folder := _folder(store):
        files.write(folder / store.name_of(path), Inventory(store).read(path), durable=True)


def lost(store: StoreFolder, within: UPath) -> dict[UPath, bytes]:
    """The remembered files that one of the store's folders lacks, with their content."""
    folder = _folder(store)
    copies = sorted(files.inside(folder / within.name)) if folder else []
    return {within / copy.name: copy.read_bytes() for copy in copies if not (within / copy.name).exists()}


def _folder(store: StoreFolder) -> UPath | None:
    notes = store.home.notes()
    return UPath(notes.parents[1] / "remembered" / notes.name) if notes else None
