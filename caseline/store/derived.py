"""Tables in the scratch folder that spare a later build some work. One that is lost or damaged costs only time."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.store import files
from caseline.store.memory import MEMORY

Facts = TypeVar("Facts")


def write(path: Path, tables: Sequence[pl.DataFrame], facts: object) -> None:
    """The file has a line with the hash of the rest, a line with `facts` as JSON, and the tables."""
    contents = [table.write_ipc_stream(None).getvalue() for table in tables]
    head = msgspec.json.encode([_releases(), list(map(len, contents)), facts]) + b"\n"
    with suppress(OSError):  # The project may be read-only.
        files.write_pieces(UPath(path), [f"{hashing.of_pieces([head, *contents])}\n".encode(), head, *contents])


def read(path: Path, kind: type[Facts]) -> tuple[list[pl.DataFrame], Facts] | None:
    """None too if another release of Caseline or polars wrote it, which may have worked out something else."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        sha256, head = file.readline().strip(), file.readline()
        releases, sizes, facts = msgspec.json.decode(head, type=tuple[str, list[int], msgspec.Raw])
        if releases != _releases() or min(sizes) < 0 or sum(sizes) > path.stat().st_size:
            return None
        contents = [file.read(size) for size in sizes]
        if hashing.of_pieces([head, *contents]).encode() == sha256:
            return [pl.read_ipc_stream(content) for content in contents], msgspec.json.decode(facts, type=kind)
    return None


def _releases() -> str:
    return MEMORY.recall("releases", None, lambda: f"{version('caseline')} {pl.__version__}")
