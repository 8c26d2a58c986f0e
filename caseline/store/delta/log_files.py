"""Checks the entries and checkpoints of a log, which deltalake needs for a commit and other readers for a read."""

import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.store import files
from caseline.store.damage import ACCEPT, Damage
from caseline.store.delta import commits, engine, listing
from caseline.store.delta.foreign import RESTORE
from caseline.store.delta.reading import REBUILD, TableReader, View

POINTER = "_last_checkpoint"
SIDECARS = "_sidecars"
_CHANGED = "has changed since it was written"
_NEXT_WRITE = f"No row is lost. The table's next write mends it, and so does {ACCEPT}."


def damages(table: TableReader, view: View, start: int = 0) -> list[Damage]:
    """What is wrong with the entries from `start` on, and with the newest checkpoint.

    Each seal has the checksum of the sealed entry before it. A checkpoint has none, as anyone may write it again.
    """
    if view.commit is None:
        return []
    remedy = RESTORE if view.commit.sealed_from is None else REBUILD
    harmed = []
    vouched: dict[int, str] = {}
    first = max(start, view.commit.sealed_from) if view.commit.sealed_from is not None else view.number + 1
    for number in sorted((number for number in view.entries if number >= first), reverse=True):
        data = files.read_if_there(table.entry(number))
        if data is None:  # A cleanup of the log has taken it.
            continue
        commit = commits.read(data)
        if commit and commit.previous:
            vouched[commit.previous[0]] = commit.previous[1]
        is_whole = commit.number == number if commit else commits.is_plain_delta(data)
        if not is_whole or vouched.get(number, commits.checksum(data)) != commits.checksum(data):
            harmed.append(Damage(table.entry(number), _CHANGED if data else "is empty", remedy))
    return harmed + [Damage(path, "cannot be read", remedy) for path in _torn_checkpoint(table, view)]


def as_others_read_them(table: TableReader, view: View) -> list[Damage]:
    """What is wrong if deltalake, from all of the log, comes to another table than Caseline does."""
    if view.is_torn:
        return [Damage(table.entry(view.number + 1), "was cut short before it was acknowledged", _NEXT_WRITE)]
    commit = view.commit
    if commit is None:
        return []
    names = view.checkpoints.get(max(view.checkpoints, default=-1), [])
    suspect = table.log / names[0] if names and view.is_sealed else table.log
    try:
        handle = engine.Handle(table.path, view.number)
        facts = handle.facts()
    except engine.UnreadableError:
        return [Damage(suspect, "cannot be read", REBUILD)]
    has_files = handle.sizes == {part.name: part.size for part in commit.parts}
    has_columns = all(handle.columns.get(name) == kind for name, kind in commit.columns.items())
    if has_files and has_columns and facts in (None, engine.Facts.of(commit)) and not handle.hides_rows():
        return []
    return [Damage(suspect, "gives other readers of Delta other rows than Caseline committed", REBUILD)]


def drop_torn_checkpoints(table: TableReader, view: View) -> None:
    """Delete the newest checkpoint if it cannot be read, as after a power cut, and the entries can stand in for it."""
    listing.delete(table.log / POINTER)
    while torn := _torn_checkpoint(table, view):
        newest, *older = sorted(view.checkpoints, reverse=True)
        if not all(view.entries.get(number) for number in range(older[0] + 1 if older else 0, newest + 1)):
            return
        for path in torn:
            listing.delete(path)
        del view.checkpoints[newest]


def drop_checkpoints(table: TableReader, view: View, before: int) -> None:
    for number, names in view.checkpoints.items():
        for name in names if number < before else ():
            listing.delete(table.log / name)


def sidecars(table: TableReader) -> list[str]:
    """The files that another program's checkpoints may be spread over."""
    return [f"{SIDECARS}/{name}" for name in listing.names(table.log / SIDECARS)]


def _torn_checkpoint(table: TableReader, view: View) -> list[UPath]:
    paths = [table.log / name for name in view.checkpoints.get(max(view.checkpoints, default=-1), ())]
    return [path for path in paths if not _is_readable(path)]


def _is_readable(path: UPath) -> bool:
    data = files.read_if_there(path)
    if data is None:  # A newer one has taken its place.
        return True
    if path.suffix == ".json":
        return bool(commits.actions(data))
    try:
        pl.read_parquet(data)
    except (PolarsError, PanicException, OSError):
        return False
    return True
