"""Which of a table's files to merge, and which it can do without."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from upath import UPath

from caseline.store import files
from caseline.store.delta import commits, listing
from caseline.store.delta.commits import Part
from caseline.store.delta.reading import View
from caseline.store.delta.table import TableWriter

_SMALL_FILE = 8_000_000
_KEEP_LOG_SECONDS = 30 * 24 * 3600


def compact(table: TableWriter, view: View) -> None:
    """Merge small parts, and write a checkpoint. It loses to any commit since `view`, so it undoes no rewrite."""
    groups = _groups(view.parts)
    if len(groups) < len(view.parts):
        with table.drafting(view) as write:
            merged = tuple(write(_merged(table, view, group)) if len(group) > 1 else group[0] for group in groups)
            view = table.commit(view, merged, "OPTIMIZE")
    if view.commit and view.number not in view.checkpoints:
        table.write_checkpoint(view.commit)


def purge(table: TableWriter, spare_seconds: float = 0) -> None:
    """The files are listed before a commit, so whoever wrote one and has not committed it yet never will."""
    listed = data_files(table)
    view = table.open()
    unused = listed - {part.name for part in view.parts}
    if spare_seconds:
        unused = _unused_since(table, view, unused, time.time() - spare_seconds)
    if not unused:
        return
    table.commit(view, view.parts, "VACUUM", pl.Schema({"seq": pl.Int64}))
    for name in unused:
        listing.delete(table.path / name)
    if files.is_local(table.path):
        files.sync(Path(table.path.path))


def data_files(table: TableWriter) -> set[str]:
    """The parts in a table's folder, and those that a writer began: Caseline's drafts, and deltalake's `NAME#1`."""
    return {name for name in listing.names(table.path) if ".parquet" in name or name.endswith(".draft")}


def drop_old_log(table: TableWriter, view: View) -> None:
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


def _merged(table: TableWriter, view: View, group: Sequence[Part]) -> pl.DataFrame:
    with table.racing(view):
        return pl.concat([table.parts.rows(part) for part in group], how="diagonal_relaxed").sort("seq")


def _groups(parts: Sequence[Part]) -> list[list[Part]]:
    """Neighbours that together make a small file. Merging only those keeps the rows in order."""
    groups: list[list[Part]] = []
    size = 0
    for part in parts:
        if not groups or size + part.size > _SMALL_FILE:
            groups.append([])
            size = 0
        groups[-1].append(part)
        size += part.size
    return groups


def _unused_since(table: TableWriter, view: View, names: set[str], moment: float) -> set[str]:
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


def _modified(path: UPath) -> float:
    try:
        return files.modified(path)
    except FileNotFoundError:
        return math.inf
