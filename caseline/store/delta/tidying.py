"""Which of a table's files to merge, and which it can do without."""

import math
import time
from collections.abc import Sequence

from upath import UPath

from caseline.store import files
from caseline.store.delta import commits, listing
from caseline.store.delta.commits import Part
from caseline.store.delta.table import Table, View
from caseline.store.delta.witness import DELETED, Mark

_SMALL_FILE = 8_000_000
_KEEP_LOG_SECONDS = 30 * 24 * 3600


def groups(parts: Sequence[Part]) -> list[list[Part]]:
    """Neighbours that together make a small file. Merging only those keeps the rows in order."""
    found: list[list[Part]] = []
    size = 0
    for part in parts:
        if not found or size + part.size > _SMALL_FILE:
            found.append([])
            size = 0
        found[-1].append(part)
        size += part.size
    return found


def data_files(table: Table) -> set[str]:
    """The parts in a table's folder, and those that a writer began: Caseline's drafts, and deltalake's `NAME#1`."""
    return {name for name in listing.names(table.path) if ".parquet" in name or name.endswith(".draft")}


def unused_since(table: Table, view: View, names: set[str], moment: float) -> set[str]:
    """Those of the files that were written before a moment, and that the table did not use at that moment."""
    old = {name for name in names if _modified(table.path / name) < moment}
    if not old:
        return old
    for number in sorted(view.entries, reverse=True):
        if _modified(table.entry(number)) < moment:
            data = table.entry(number).read_bytes()
            if not commits.checksum(data):  # The table was upgraded since, and format 1 does not say what it used.
                return set()
            return old - {part.name for part in commits.read(data).parts}
    return set()


def drop_old_log(table: Table, view: View) -> None:
    """Delete the log's files that are a month old and that a checkpoint has replaced, oldest first."""
    moment = time.time() - _KEEP_LOG_SECONDS
    newest = max(view.checkpoints, default=0)
    kept = min(view.entries, default=0)
    while kept < newest and _modified(table.entry(kept)) < moment:
        kept += 1
    start = min([number for number in view.checkpoints if number >= kept], default=0) if kept else 0
    for number in sorted(view.entries):
        if number < kept:
            listing.delete(table.entry(number))
    for number in view.checkpoints:
        if number < start:
            listing.delete(table.checkpoint(number))
    for name in listing.names(table.log):
        if name.endswith(".draft") and _modified(table.log / name) < moment:
            listing.delete(table.log / name)


def deletions(view: View) -> list[Mark]:
    return [mark for mark in view.in_store if mark.checksum == DELETED]


def _modified(path: UPath) -> float:
    try:
        return files.modified(path)
    except FileNotFoundError:
        return math.inf
