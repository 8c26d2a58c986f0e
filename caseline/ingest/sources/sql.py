"""The result of a query of a DuckDB file, which is opened read-only."""

import time
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.sources import SqlSource
from caseline.datasets.context import ProjectContext
from caseline.ingest.sources import frames, uploads
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile, UnsettledError
from caseline.store import files

READ_ONLY: dict[str, Any] = {"access_mode": "READ_ONLY", "enable_external_access": False}
"""Other files are out of bounds, as nothing would notice when they change."""
_ASK_EVERY = 3600
"""Seconds after which an unchanged file is asked again, since a query may read the clock."""
_QUOTES_NO_VALUE = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


def path_of(project: ProjectContext, source: SqlSource) -> Path:
    return (project.root / Path(source.database).expanduser()).resolve()


def list_files(project: ProjectContext, source: SqlSource, *, settled: bool) -> list[SourceFile]:
    """The result as one file. The database is opened only once it has changed, as a reader keeps writers out."""
    path = path_of(project, source)
    if not path.is_file():
        raise MissingSourceError(f"{source.location}: there is no file {source.database}. Check `database`.")
    stamps = []
    for part in (path, path.with_name(f"{path.name}.wal")):
        with suppress(FileNotFoundError):
            if settled and uploads.is_being_written(project, part):
                raise UnsettledError(f"{source.database} is still being written.")
            stamps.append(files.probe(UPath(part)).token)
    token = hashing.of_values(source.sql, stamps, time.time() // _ASK_EVERY)
    read = partial(project.fetch_once, source.location, token, partial(_query, project, source, path))
    return [SourceFile(f"{source.location}.parquet", token, read)]


def _query(project: ProjectContext, source: SqlSource, path: Path) -> bytes:
    try:
        with (project.connections.open_database or _open)(path) as connection:
            statements = connection.extract_statements(source.sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UnreadableFileError(f"{source.location}: `sql` must be one SELECT statement.")
            # The order of the rows, and the spelling of times, are then the same on every machine.
            connection.execute("SET threads = 1; SET TimeZone = 'UTC'")
            result = connection.sql(source.sql)
            if len(set(result.columns)) < len(result.columns):
                raise UnreadableFileError(f"{source.location}: two columns have the same name. Rename one with AS.")
            rows = result.pl()
    except duckdb.Error as error:
        raise _refusal(source, error) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UnreadableFileError(f"{source.location}: a column's type cannot be read. Cast it to VARCHAR.") from None
    return frames.as_parquet(project, source.location, rows)


def _open(path: Path) -> AbstractContextManager[Any]:
    return closing(duckdb.connect(path, config=READ_ONLY))


def _refusal(source: SqlSource, error: duckdb.Error) -> UnreadableFileError:
    """The message goes to a permanent log, so DuckDB's own is passed on only where it can quote no cell."""
    first_line = str(error).partition("\n")[0]
    is_locked = isinstance(error, duckdb.IOException) and any(cue in first_line for cue in ("set lock", "already open"))
    if is_locked or isinstance(error, duckdb.ConnectionException):
        return UnsettledError(f"{source.database} is open for writing elsewhere. Run again when it is closed.")
    if isinstance(error, duckdb.PermissionException):
        cause = "the query reads something outside the database. Copy that into a table, or make it an `upload`."
    elif isinstance(error, duckdb.IOException):
        cause = f"{source.database} is no DuckDB file that can be read. Check `database`."
    elif isinstance(error, _QUOTES_NO_VALUE):
        cause = f"the query is wrong. {first_line}"
    else:
        cause = f"the query failed with a {type(error).__name__}. Run it in DuckDB to see the value."
    return UnreadableFileError(f"{source.location}: {cause}")
