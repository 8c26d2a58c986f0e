"""Takes a dataset's text out of the records of a Dagster instance that keeps them in SQLite.

Dagster can delete runs but not change them, and a run may be that of several datasets. So the JSON in its tables is
edited in place: runs, assets and checks keep their history, and lose their tables, log lines and typed-in values.
An instance with another database is never given a case's text.
"""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from caseline.base.errors import StorageError
from caseline.dataset.context import ProjectContext, slug

BLANK = "(erased)"
_JSON_COLUMNS = {
    "event_logs": "event",
    "asset_keys": "last_materialization",
    "asset_check_executions": "evaluation_event",
    "runs": "run_body",
}
_TYPED_IN = ("input", "expected", "grading", "note", "where")
"""The settings of a job that may hold a case's text."""
_NOT_STARTED = ("QUEUED", "NOT_STARTED", "STARTING")
_PATIENCE = 60


def remember(project: ProjectContext, home: Path) -> None:
    """Note an instance outside the project, for a command that has no `DAGSTER_HOME`."""
    if home.resolve() not in homes(project):
        project.scratch.mkdir(exist_ok=True)
        with _known_homes(project).open("a", encoding="utf-8") as known:
            known.write(f"{home.resolve()}\n")


def homes(project: ProjectContext) -> list[Path]:
    known = _known_homes(project)
    lines = known.read_text("utf-8").splitlines() if known.exists() else []
    return list(dict.fromkeys([(project.scratch / "dagster").resolve(), *map(Path, lines)]))


def clear(project: ProjectContext, keys: Collection[str]) -> None:
    given = os.environ.get("DAGSTER_HOME")
    for home in dict.fromkeys([*homes(project), *([Path(given).resolve()] if given else [])]):
        redactor = _Redactor(keys)
        # The runs come first, since they tell which events are of a job for one of the datasets.
        for path in (*home.glob("history/runs.db"), *home.glob("history/runs/*.db")):
            try:
                redactor.clear_database(path)
            except sqlite3.Error as error:
                raise StorageError(f"Dagster's records in {path} cannot be changed: {error}.") from None
        for run_id in redactor.runs:
            for log in home.glob(f"storage/{run_id}/compute_logs/*"):
                os.truncate(log, 0)
    if (project.scratch / "ui.log").exists():
        os.truncate(project.scratch / "ui.log", 0)


class _Redactor:
    """Blanks what the records of some datasets hold, and collects the runs that they belong to."""

    def __init__(self, keys: Collection[str]) -> None:
        self._keys = keys
        self._steps = tuple(f"{slug(key)}__" for key in keys)
        self._mention = re.compile("|".join(re.escape(name) for key in keys for name in (f'"{key}"', f"{slug(key)}__")))
        self._jobs: set[str] = set()
        self.runs: set[str] = set()

    def clear_database(self, path: Path) -> None:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            connection.execute("BEGIN IMMEDIATE")
            found = [self._clear_table(connection, table) for table in _JSON_COLUMNS if table in tables]
            connection.execute("COMMIT")
            if any(found):
                connection.execute("VACUUM")  # Free pages may hold rows that Dagster itself has replaced.
                is_busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
                if is_busy:
                    raise sqlite3.OperationalError("another process keeps reading them")

    def _clear_table(self, connection: sqlite3.Connection, table: str) -> bool:
        """Returns whether it has any record of the datasets."""
        column, has_any = _JSON_COLUMNS[table], False
        for number, text in connection.execute(f"SELECT id, {column} FROM {table} WHERE {column} NOT NULL").fetchall():
            if not (self._mention.search(text) or any(run_id in text for run_id in self._jobs)):
                continue
            record = json.loads(text)
            if not (self._clear_run(record) if table == "runs" else self._clear_event(record)):
                continue
            has_any = True
            if record != json.loads(text):
                connection.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (json.dumps(record), number))
        return has_any

    def _clear_run(self, run: dict[str, Any]) -> bool:
        """A run that has not started needs its settings."""
        if run["status"]["__enum__"].rpartition(".")[2] in _NOT_STARTED:
            return False
        is_ours = False
        for op in ((run.get("run_config") or {}).get("ops") or {}).values():
            config = op.get("config") if isinstance(op, dict) else None
            if isinstance(config, dict) and str(config.get("dataset")) in self._keys:
                is_ours = True
                op["config"] = {name: value for name, value in config.items() if name not in _TYPED_IN}
        if is_ours:
            self._jobs.add(run["run_id"])
            self.runs.add(run["run_id"])
        return is_ours

    def _clear_event(self, record: dict[str, Any]) -> bool:
        parts = list(_objects(record))
        is_ours = any(
            part.get("run_id") in self._jobs
            or str(part.get("step_key")).startswith(self._steps)
            or (part.get("__class__") == "AssetKey" and part["path"][0] in self._keys)
            for part in parts
        )
        if not is_ours:
            return False
        for part in parts:
            kind = part.get("__class__")
            if kind == "TableMetadataEntryData":
                part["records"] = []
            elif kind == "EventLogEntry":
                self.runs.add(part["run_id"])
                if part.get("dagster_event") is None:
                    part["message"] = part["user_message"] = BLANK
            elif kind == "SerializableErrorInfo":
                part["message"] = BLANK
            elif kind == "UserFailureData":
                part["description"] = BLANK
        return True


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every object in some JSON, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _known_homes(project: ProjectContext) -> Path:
    return project.scratch / "dagster_homes"
