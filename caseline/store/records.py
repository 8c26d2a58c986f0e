"""The record of what a step last built, and from what."""

from typing import Any, TypeVar

import msgspec

from caseline.base.report import Report
from caseline.store import files
from caseline.store.files import Stamp
from caseline.store.layout import DatasetFolder

WHOLE = ""
"""The partition that stands for the whole output."""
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


_Kind = TypeVar("_Kind", bound=Outcome)


def read(folder: DatasetFolder, step: str, kind: type[_Kind]) -> _Kind | None:
    """None if the step has not run, or its record is damaged. It then runs again."""
    try:
        return msgspec.json.decode((folder.steps / f"{step}.json").read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write(folder: DatasetFolder, step: str, outcome: Outcome) -> None:
    files.write(folder.steps / f"{step}.json", msgspec.json.encode(outcome))
