"""The DuckDB file. It only saves work, so no failure of it reaches the caller."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import msgspec

from caseline.datasets.context import ProjectContext
from caseline.operations.catalog.entry import Entry

# Rows travel as JSON, so that reading them needs neither Arrow nor a library of time zones.
_READ = (
    "SELECT to_json(d) FROM (SELECT * REPLACE (strftime(updated, '%Y-%m-%dT%H:%M:%S.%fZ') AS updated) FROM datasets) d"
)
_COLUMNS = """[{
    "key": "VARCHAR", "name": "VARCHAR", "description": "VARCHAR", "tags": ["VARCHAR"], "used_in": ["VARCHAR"],
    "problem": "VARCHAR", "cases": "BIGINT", "version": "BIGINT", "updated": "TIMESTAMP", "token": "VARCHAR"
}]"""
_WRITE = "CREATE OR REPLACE TABLE datasets AS SELECT unnest(from_json($rows, $columns), recursive := true)"
_LOCKED = ("Could not set lock", "used by another process", "already open in")


def path(project: ProjectContext) -> Path:
    return project.scratch / "catalog.duckdb"


def load(project: ProjectContext) -> dict[str, Entry]:
    """The stored entries by key, which may be stale. There are none if the file is locked, absent or damaged."""
    try:
        with duckdb.connect(path(project), read_only=True) as connection:
            entries = [msgspec.json.decode(row, type=Entry) for (row,) in connection.execute(_READ).fetchall()]
    except (duckdb.Error, msgspec.DecodeError, UnicodeError) as error:
        _discard_if_damaged(project, error)
        return {}
    return {entry.key: entry for entry in entries}


def save(project: ProjectContext, entries: Sequence[Entry]) -> None:
    with suppress(duckdb.Error, OSError):
        project.scratch.mkdir(exist_ok=True)
        with duckdb.connect(path(project)) as connection:
            write(connection, entries)


def is_free(project: ProjectContext) -> bool:
    """Whether the file can be opened for writing now."""
    try:
        project.scratch.mkdir(exist_ok=True)
        duckdb.connect(path(project)).close()
    except (duckdb.Error, OSError):
        return False
    return True


def write(connection: duckdb.DuckDBPyConnection, entries: Sequence[Entry]) -> None:
    connection.execute(_WRITE, {"rows": msgspec.json.encode(entries).decode(), "columns": _COLUMNS})


def discard(project: ProjectContext) -> None:
    for name in (path(project), path(project).with_suffix(".duckdb.wal")):
        with suppress(OSError):
            name.unlink()


def _discard_if_damaged(project: ProjectContext, error: Exception) -> None:
    if not isinstance(error, duckdb.ConnectionException) and not any(sign in str(error) for sign in _LOCKED):
        discard(project)
