"""Finds and removes the cells that another program has copied into a table's log.

Caseline's entries hold none. Another's may have each file's least and greatest values, or the text of a condition,
and checkpoints and the other summaries of a log repeat them.
"""

import re
from typing import Any
from urllib.parse import unquote

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError

from caseline.store import files
from caseline.store.delta import commits, listing, log_files
from caseline.store.delta.reading import TableReader, View

_HAS_CELLS = re.compile(r'"(min|max)Values"\s*:\s*\{\s*"')
_SUMMARY = re.compile(r".*\.(compacted\.json|crc)")
_NO_CONDITION = (None, "", "[]")


def is_draft(name: str) -> bool:
    """Whether a file of the log is one that a writer began: Caseline's, deltalake's `NAME#1`, or Spark's."""
    return name.endswith((".draft", ".tmp")) or "#" in name


def is_needed(table: TableReader, view: View) -> bool:
    in_use = {part.name for part in view.parts}
    checkpoints = [*(name for names in view.checkpoints.values() for name in names), *log_files.sidecars(table)]
    return (
        any(_SUMMARY.fullmatch(name) for name in listing.names(table.log))
        or bool(_cleaned_entries(table, view))
        or any(_has_cells(files.read_if_there(table.log / name), in_use) for name in checkpoints)
    )


def clean_entries(table: TableReader, view: View) -> None:
    """An entry is replaced and not deleted, since a writer that is late could otherwise make that commit again."""
    for number, data in _cleaned_entries(table, view).items():
        files.write(table.entry(number), data, durable=True)


def drop_summaries(table: TableReader, view: View) -> None:
    """Delete all that sums up the log as it was before the checkpoint of `view`."""
    log_files.drop_checkpoints(table, table.listed(), before=view.number)
    summaries = [name for name in listing.names(table.log) if _SUMMARY.fullmatch(name) or _is_old_draft(name, view)]
    for name in [*summaries, *log_files.sidecars(table)]:
        listing.delete(table.log / name)


def _is_old_draft(name: str, view: View) -> bool:
    number = re.search(r"\d{20}", name)
    return is_draft(name) and number is not None and int(number[0]) < view.number


def _cleaned_entries(table: TableReader, view: View) -> dict[int, bytes]:
    cleaned = {}
    for number in view.entries:
        data = files.read_if_there(table.entry(number)) or b""
        if commits.is_plain_delta(data):
            actions = commits.actions(data)
            without = [{kind: _without_cells(body) for kind, body in action.items()} for action in actions]
            if without != actions:
                cleaned[number] = msgspec.json.Encoder().encode_lines(without)
    return cleaned


def _without_cells(body: Any) -> Any:
    if not isinstance(body, dict):
        return body
    if _HAS_CELLS.search(body.get("stats") or ""):
        return {name: value for name, value in body.items() if name != "stats"}
    parameters = body.get("operationParameters") or {}
    if any("predicate" in name.lower() and value not in _NO_CONDITION for name, value in parameters.items()):
        return body | {"operationParameters": {}}
    return body


def _has_cells(checkpoint: bytes | None, in_use: set[str]) -> bool:
    """Whether a checkpoint has statistics of a file that the table no longer uses. One that is unreadable may."""
    if checkpoint is None:
        return False
    try:
        actions = pl.read_parquet(checkpoint).to_dicts()
    except (PolarsError, PanicException, OSError):
        return True
    named = [action[kind] for action in actions for kind in ("add", "remove") if action.get(kind)]
    return any(
        unquote(file["path"]) not in in_use
        and (_HAS_CELLS.search(file.get("stats") or "") or "minValues" in (file.get("stats_parsed") or {}))
        for file in named
    )
