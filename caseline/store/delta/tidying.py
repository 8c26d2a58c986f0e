"""Merges a table's small files, and deletes those that it can do without."""

import math
import time
from pathlib import Path

import polars as pl
from upath import UPath

from caseline.store import files
from caseline.store.delta import commits, engine, listing, scrubbing
from caseline.store.delta.ordering import OWN_NAME
from caseline.store.delta.reading import View
from caseline.store.delta.table import TableWriter

_KEEP_DRAFTS_SECONDS = 24 * 3600


class LostCompactionError(Exception):
    """A compaction lost to a rewrite or a purge. What it left behind may hold rows that have been erased since."""

    def __init__(self, leftovers: set[str]) -> None:
        self.leftovers = leftovers


def compact(table: TableWriter, view: View) -> None:
    """Have deltalake merge small parts, seal the result if it has the same rows, and write a checkpoint."""
    view = table.sealed(view)
    before = data_files(table)
    handle = table.handle(view)
    try:
        has_merged = handle.compact()
    except Exception as error:
        if not engine.is_refusal(error) and not table.has_moved(view):
            raise
        raise LostCompactionError({name for name in data_files(table) - before if not _is_own(name)}) from None
    if has_merged:
        view = table.sealed(table.open())
    if view.number not in view.checkpoints:
        table.write_checkpoint(view)


def purge(table: TableWriter, spare_seconds: float = 0, only: set[str] | None = None) -> None:
    """The files are listed before a commit, so whoever wrote one and has not committed it yet never will."""
    listed = data_files(table) if only is None else only
    view = table.open()
    unused = listed - {part.name for part in view.parts}
    if spare_seconds:
        unused = _unused_since(table, view, unused, time.time() - spare_seconds)
    if not unused:
        return
    table.fence(table.with_columns(view, pl.Schema({"seq": pl.Int64})))
    for name in unused:
        listing.delete(table.path / name)
    if files.is_local(table.path):
        files.sync(Path(table.path.path))


def scrub(table: TableWriter) -> None:
    """Take out of the log all that another program has put there of rows that the table no longer has."""
    view = table.open()
    if view.commit is None or not scrubbing.is_needed(table, view):
        return
    view = table.fence(view)
    scrubbing.clean_entries(table, view)
    table.write_checkpoint(view)
    scrubbing.drop_summaries(table, view)


def data_files(table: TableWriter) -> set[str]:
    """The parts in a table's folder, and those that a writer began: Caseline's drafts, and deltalake's `NAME#1`.

    Another program may have put some into folders, as it does its feed of changes.
    """
    names = listing.names(table.path)
    for folder in set(listing.folders(table.path)) - {table.log.name}:
        start = len(table.path.parts)
        names += ["/".join(path.parts[start:]) for path in files.below(table.path / folder)]
    return {name for name in names if ".parquet" in name or name.endswith(".draft")}


def drop_old_log(table: TableWriter, view: View) -> None:
    """Delete the log's files that a checkpoint replaced long ago, and the drafts of writers that were killed."""
    table.handle(view).drop_old_log()
    moment = time.time() - _KEEP_DRAFTS_SECONDS
    for name in listing.names(table.log):
        if scrubbing.is_draft(name) and _modified(table.log / name) < moment:
            listing.delete(table.log / name)


def _is_own(name: str) -> bool:
    return bool(OWN_NAME.fullmatch(name)) or name.endswith(".draft")


def _unused_since(table: TableWriter, view: View, names: set[str], moment: float) -> set[str]:
    """Those of the files that were written before a moment, and that the table did not use at that moment."""
    old = {name for name in names if _modified(table.path / name) < moment}
    if not old:
        return old
    for number in sorted(view.entries, reverse=True):
        if _modified(table.entry(number)) < moment:
            commit = commits.read(table.entry(number).read_bytes())
            try:
                return old - {part.name for part in (commit or engine.Handle(table.path, number).outline()).parts}
            except engine.UnreadableError:
                return set()
    return set()


def _modified(path: UPath) -> float:
    try:
        return files.modified(path)
    except FileNotFoundError:
        return math.inf
