"""What a commit says, and how its log entry and checkpoint spell that.

Caseline writes these files itself, to Delta's protocol. deltalake would publish an entry before its bytes are on the
disk, and has no place for a checksum of the entry.
"""

import io
import re
import time
import uuid
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import hashing

_BLANK = "0" * 64
_CHECKSUM = re.compile(rb'"caselineChecksum":"([0-9a-f]{64})"')
_PROTOCOL = {"minReaderVersion": 1, "minWriterVersion": 2}
DELTA_TYPES: dict[pl.DataType, str] = {
    pl.String(): "string",
    pl.Int64(): "long",
    pl.Float64(): "double",
    pl.Boolean(): "boolean",
    pl.Binary(): "binary",
    pl.Datetime("us", "UTC"): "timestamp",
}
_ACTIONS = {"commitInfo", "protocol", "metaData", "add", "remove", "txn"}
_MAP = pl.Map(pl.String, pl.String)
_CHECKPOINT = pl.Schema(
    {
        "protocol": pl.Struct({"minReaderVersion": pl.Int32, "minWriterVersion": pl.Int32}),
        "metaData": pl.Struct(
            {
                "id": pl.String,
                "format": pl.Struct({"provider": pl.String, "options": _MAP}),
                "schemaString": pl.String,
                "partitionColumns": pl.List(pl.String),
                "configuration": _MAP,
            }
        ),
        "add": pl.Struct(
            {
                "path": pl.String,
                "partitionValues": _MAP,
                "size": pl.Int64,
                "modificationTime": pl.Int64,
                "dataChange": pl.Boolean,
            }
        ),
    }
)


class Part(msgspec.Struct, frozen=True):
    """A Parquet file of a table. It never changes, and its name is never used again."""

    name: str
    size: int
    sha256: str
    rows: int


class Commit(msgspec.Struct, frozen=True):
    """The whole table after one commit. Each entry holds this, so no answer depends on an older entry."""

    table: str
    """The table's id."""
    number: int
    """Delta's version of the table, which is not a dataset's version."""
    columns: dict[str, Any]
    """The Delta type of each column."""
    parts: tuple[Part, ...]
    """In the order of their rows."""
    sealed_from: int | None
    """The first commit that has a checksum. None in a table of format 1, which has no such commit yet."""


class _Info(msgspec.Struct):
    caseline: Commit


class _FirstLine(msgspec.Struct, rename="camel"):
    commit_info: _Info


def entry(commit: Commit, previous: Commit | None, operation: str) -> bytes:
    """The log entry that takes a table from `previous` to `commit`. It holds no cell of the table."""
    now = int(time.time() * 1000)
    info = {"caselineChecksum": _BLANK, "timestamp": now, "operation": operation, "txnId": str(uuid.uuid4())}
    actions: list[dict[str, Any]] = [{"commitInfo": info | {"caseline": commit}}]
    if previous is None:
        actions.append({"protocol": _PROTOCOL})
    if previous is None or previous.columns != commit.columns:
        actions.append({"metaData": _metadata(commit)})
    before = previous.parts if previous else ()
    changes_data = operation != "OPTIMIZE"
    for part in before:
        if part not in commit.parts:
            actions.append({"remove": {"path": part.name, "deletionTimestamp": now, "dataChange": changes_data}})
    actions += [{"add": _added(part, now, changes_data)} for part in commit.parts if part not in before]
    return _with_checksum(msgspec.json.Encoder().encode_lines(actions))


def checkpoint(commit: Commit) -> bytes:
    """The file from which other readers of Delta can start, in place of all entries up to this commit."""
    now = int(time.time() * 1000)
    added = [{"add": _added(part, now, False)} for part in commit.parts]
    actions = pl.DataFrame([{"protocol": _PROTOCOL}, {"metaData": _metadata(commit)}, *added], _CHECKPOINT)
    buffer = io.BytesIO()
    actions.write_parquet(buffer, compression="snappy", metadata={"caseline": f'{{"caselineChecksum":"{_BLANK}"}}'})
    return _with_checksum(buffer.getvalue())


def read(data: bytes) -> Commit:
    """The commit in an entry that is whole."""
    return msgspec.json.decode(data.partition(b"\n")[0], type=_FirstLine).commit_info.caseline


def checksum(data: bytes) -> str | None:
    """The checksum of an entry or a checkpoint, if it has one and is whole."""
    match = _CHECKSUM.search(data)
    if match is None:
        return None
    stated = match[1].decode()
    blanked = data[: match.start(1)] + _BLANK.encode() + data[match.end(1) :]
    return stated if hashing.of_bytes(blanked) == stated else None


def is_plain_delta(data: bytes) -> bool:
    """Whether an entry is one that format 1, or another program, may have written."""
    try:
        actions = msgspec.json.Decoder(dict).decode_lines(data)
    except ValueError:
        return False
    is_sealed = b'"caselineChecksum"' in data or b'"caseline"' in data
    return bool(actions) and not is_sealed and all(action.keys() <= _ACTIONS for action in actions)


def _with_checksum(data: bytes) -> bytes:
    """A file's checksum is the SHA-256 of the file with zeros in the checksum's place."""
    field = '"caselineChecksum":"{}"'
    return data.replace(field.format(_BLANK).encode(), field.format(hashing.of_bytes(data)).encode(), 1)


def _metadata(commit: Commit) -> dict[str, Any]:
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in commit.columns.items()]
    return {
        "id": commit.table,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": msgspec.json.encode({"type": "struct", "fields": fields}).decode(),
        "partitionColumns": [],
        "configuration": {},
    }


def _added(part: Part, now: int, changes_data: bool) -> dict[str, Any]:
    return {
        "path": part.name,
        "partitionValues": {},
        "size": part.size,
        "modificationTime": now,
        "dataChange": changes_data,
    }
