"""The record of what a step last built, and from what."""

import re
from typing import Any, TypeVar

import msgspec
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.report import Report
from caseline.store import files
from caseline.store.files import Stamp
from caseline.store.inventory import CHANGED, LOST, DamagedFileError
from caseline.store.layout import DatasetFolder

WAY_BACK = "Delete it, and `caseline run` builds it again."
WHOLE = ""
"""The partition that stands for the whole output."""
ERASED = "erased"
"""The `code` of a record that an erasure has put out of date."""
Figures = dict[str, Any]
"""Numbers, text, and tables as lists of rows, by the name under which users see them."""


class Outcome(msgspec.Struct, kw_only=True):
    """What every step records. A step that hands more to others has a subclass, which stores it as `detail`."""

    versions: dict[str, str]
    """The hash of each partition's content. Steps below depend on `WHOLE`."""
    summary: str
    figures: dict[str, Figures] = {}
    """What the UI shows of each partition."""
    pinned: int = 0
    """The dataset version that steps below read."""
    stamps: dict[str, Stamp] = {}
    report: Report = msgspec.field(default_factory=Report)
    waiting: bool = False
    """There is nothing yet for the steps below to build on."""
    inputs: dict[str, str] = {}
    code: str = ""
    time: float = 0


class _AnyOutcome(Outcome, kw_only=True):
    detail: Any | msgspec.UnsetType = msgspec.UNSET


_Kind = TypeVar("_Kind", bound=Outcome)


def read(folder: DatasetFolder, step: str, kind: type[_Kind]) -> _Kind | None:
    """None if the step has not run, or its record is damaged. It then runs again."""
    content = files.read_if_there(folder.steps / f"{step}.json")
    if content is None or not is_intact(content):
        return None
    try:
        return msgspec.json.decode(content, type=kind)
    except ValueError:
        return None


def write(folder: DatasetFolder, step: str, outcome: Outcome) -> None:
    """The record's first member is the hash of all that follows it."""
    members = msgspec.json.encode(outcome).removeprefix(b"{")
    files.write(folder.steps / f"{step}.json", b'{"sha256":"%s",%s' % (hashing.of_bytes(members).encode(), members))


def names(folder: DatasetFolder) -> list[str]:
    """The steps that have a record."""
    start = len(folder.steps.parts)
    paths = (path for path in files.below(folder.steps) if path.suffix == ".json")
    return ["/".join(path.with_suffix("").parts[start:]) for path in paths]


def remove(folder: DatasetFolder, step: str) -> None:
    (folder.steps / f"{step}.json").unlink(missing_ok=True)


def expire(folder: DatasetFolder, step: str) -> None:
    """Have a step run again, though its input is the same."""
    if outcome := read(folder, step, _AnyOutcome):
        outcome.inputs = {}
        write(folder, step, outcome)


def put_out_of_date(folder: DatasetFolder, step: str) -> None:
    """For an erasure: the record loses its tables and warnings, which may quote a case."""
    outcome = read(folder, step, _AnyOutcome)
    if outcome is None:
        remove(folder, step)
        return
    for figures in outcome.figures.values():
        figures |= {name: [] for name, value in figures.items() if isinstance(value, list)}
    outcome.code, outcome.report = ERASED, Report()
    write(folder, step, outcome)


def is_intact(content: bytes) -> bool:
    sealed = re.fullmatch(rb'\{"sha256":"([0-9a-f]{64})",(.*)', content, re.DOTALL)
    if sealed:
        return hashing.of_bytes(sealed[2]).encode() == sealed[1]
    return content.startswith(b'{"versions":') and content.endswith(b"}")  # Format 1 had no hash.


def read_output(path: UPath, sha256: str) -> bytes:
    """A file that a step has built. Planning goes by sizes and times, and so misses a file that has decayed."""
    content = files.read_if_there(path)
    if content is None or hashing.of_bytes(content) != sha256:
        raise DamagedFileError(path, LOST if content is None else CHANGED, WAY_BACK)
    return content
