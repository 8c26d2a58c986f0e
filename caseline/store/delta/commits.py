"""What Caseline records in each of its commits, and how it recognises that record in an entry of the log.

deltalake writes the entries. The record rides along in an entry's `commitInfo`, and is called its seal.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import hashing
from caseline.store.delta import tally

DELTA_TYPES: dict[pl.DataType, str] = {
    pl.String(): "string",
    pl.Int64(): "long",
    pl.Float64(): "double",
    pl.Boolean(): "boolean",
    pl.Binary(): "binary",
    pl.Datetime("us", "UTC"): "timestamp",
}
_FORMAT_2_CHECKSUM = re.compile(rb'"caselineChecksum":"([0-9a-f]{64})"')
_MARKS_OF_A_SEAL = (b'"caseline":', b'"caselineCommit":', b'"caselineSeal":', b'"caselineChecksum":')
_ACTIONS = {"commitInfo", "protocol", "metaData", "add", "remove", "txn", "cdc", "domainMetadata"}


class Part(msgspec.Struct, frozen=True):
    """A Parquet file of a table. It never changes, and its name is never used again."""

    name: str
    size: int
    sha256: str
    rows: int
    tally: int | None = None
    """That of its rows. Formats 1 and 2 recorded none, nor the fields below."""
    first: int = 0
    """Its lowest `seq`."""
    last: int = 0
    """Its highest `seq`."""
    in_order: bool = False
    """Whether it has every row from `first` to `last`, one after the other. Compaction does not keep that."""


class Commit(msgspec.Struct, frozen=True):
    """The whole table after one commit. Each seal holds this, so no answer depends on an older entry."""

    table: str
    """The table's id."""
    number: int
    """Delta's version of the table, which is not a dataset's version."""
    columns: dict[str, Any]
    """The Delta type of each column."""
    parts: tuple[Part, ...]
    """In the order of their first rows."""
    sealed_from: int | None
    """The first commit that has a seal. None in a table of format 1, which has no such commit yet."""
    previous: tuple[int, str] | None = None
    """The number and the checksum of the sealed entry before this one."""
    nonce: str = ""
    """Tells its writer's entry from that of another who made the same change. Format 2 had none."""

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def tally(self) -> int | None:
        return tally_of(self.parts)


class _Seal(msgspec.Struct, rename="camel"):
    caseline_commit: str = ""
    """As JSON text, whose bytes deltalake passes on as they are."""
    caseline_seal: str = ""
    caseline: Commit | None = None
    """Where format 2 has it."""


class _FirstLine(msgspec.Struct, rename="camel"):
    commit_info: _Seal


def tally_of(parts: Sequence[Part]) -> int | None:
    """None unless every part has one."""
    tallies = [part.tally for part in parts if part.tally is not None]
    return tally.total(tallies) if len(tallies) == len(parts) else None


def seal(commit: Commit) -> dict[str, Any]:
    """What goes into the entry's `commitInfo`. It holds no cell of the table."""
    content = msgspec.json.encode(commit)
    return {"caselineCommit": content.decode(), "caselineSeal": hashing.of_bytes(content)}


def read(data: bytes) -> Commit | None:
    """The commit in an entry, if it has a seal and that is whole."""
    try:
        info = msgspec.json.decode(data.partition(b"\n")[0], type=_FirstLine).commit_info
    except ValueError:
        return None
    if info.caseline_seal == hashing.of_bytes(info.caseline_commit.encode()):
        return msgspec.json.decode(info.caseline_commit, type=Commit)
    return info.caseline if _format_2_checksum(data) else None


def checksum(data: bytes) -> str:
    """What a witness, and the next seal, know an entry by."""
    return _format_2_checksum(data) or hashing.of_bytes(data)


def actions(data: bytes) -> list[dict[str, Any]]:
    """The actions of an entry. It has none if it is empty or cut short."""
    try:
        return msgspec.json.Decoder(dict[str, Any]).decode_lines(data)
    except ValueError:
        return []


def is_plain_delta(data: bytes) -> bool:
    """Whether an entry is one that format 1, a compaction or another program may have written."""
    if any(mark in data for mark in _MARKS_OF_A_SEAL):
        return False
    listed = actions(data)
    return bool(listed) and all(action.keys() <= _ACTIONS for action in listed)


def changes_rows(data: bytes) -> bool:
    """Whether an entry says of itself that it does more than move rows between files."""
    files = [action[kind] for action in actions(data) for kind in ("add", "remove") if kind in action]
    return any(not isinstance(file, dict) or file.get("dataChange", True) for file in files)


def _format_2_checksum(data: bytes) -> str | None:
    """An entry of format 2 states the SHA-256 that it has with zeros in that place."""
    match = _FORMAT_2_CHECKSUM.search(data)
    if match is None:
        return None
    stated = match[1].decode()
    blanked = data[: match.start(1)] + b"0" * 64 + data[match.end(1) :]
    return stated if hashing.of_bytes(blanked) == stated else None
