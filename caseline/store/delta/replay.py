"""A table as deltalake reads it, from all of its log. Format 1 is read so, and `verify` compares with it."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base import hashing
from caseline.store import aliases, files
from caseline.store.delta.commits import Commit, Part


class UnreadableError(Exception):
    """deltalake or polars cannot make sense of a file. `path` is that file, or the folder that holds it."""

    def __init__(self, path: UPath) -> None:
        self.path = path


def outline(path: UPath, number: int) -> Commit:
    """The table at a commit. Of its parts only the names and sizes are known."""
    from deltalake import DeltaTable  # Slow to import, and ordinary reads and writes do without it.
    from deltalake.exceptions import DeltaError

    def at_commit(location: str, **options: Any) -> DeltaTable:
        return DeltaTable(location, version=number, **options)

    options = files.engine_options(path)
    try:
        if options is not None:
            # Delta's ten tries would keep a user waiting for a minute at each request to a bucket that is down.
            table = at_commit(str(path), storage_options=options | {"max_retries": "4"})
        elif aliases.is_misread(Path(path.path)):
            table = aliases.delta_table(Path(path.path), at_commit)
        else:
            table = at_commit(str(path))
        added = pl.DataFrame(table.get_add_actions(flatten=True)).select("path", "size_bytes")
        fields = msgspec.json.decode(table.schema().to_json())["fields"]
    except DeltaError:
        raise UnreadableError(path / "_delta_log") from None
    parts = tuple(Part(unquote(name), size, "", 0) for name, size in added.iter_rows())
    return Commit(str(table.metadata().id), number, {field["name"]: field["type"] for field in fields}, parts, None)


def measured(path: UPath, commit: Commit) -> Commit:
    """An outline with the hash and the rows of each part, which puts the parts in order."""
    first_rows = {}
    for part in commit.parts:
        data = (path / part.name).read_bytes()
        try:
            seqs = pl.read_parquet(data)["seq"]
        except (PolarsError, PanicException, OSError):
            raise UnreadableError(path / part.name) from None
        first_rows[Part(part.name, len(data), hashing.of_bytes(data), len(seqs))] = seqs.min() or 0
    return msgspec.structs.replace(commit, parts=tuple(sorted(first_rows, key=first_rows.__getitem__)))
