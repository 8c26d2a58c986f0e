"""What every export format provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy

LoadImage = Callable[[str], bytes]
STAMP_KEY = "caseline_export"
"""The name under which a runner hands its export's stamp to the tool, and the tool's results hand it back."""


STAMP = "stamp.json"
"""The runners read the stamp from this file, so that one which a user has edited or copied stays true."""
Rename = Callable[[str], str]
"""From a file's usual name to the one that it has in this export."""
CONTINUES_FILE = "continues_file"
"""The column that is true for all cases but a file's first, where a file is rendered in pieces."""


class Runners(Protocol):
    """Writes a format's runners."""

    def __call__(self, files: list[str], cases: pl.DataFrame, shape: Shape, rename: Rename = str) -> dict[str, str]: ...


def _unchanged(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.DataFrame:
    return cases


def _no_warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    return []


def _none_unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    return pl.repeat(False, cases.height, eager=True)


def _no_runners(files: list[str], cases: pl.DataFrame, shape: Shape, rename: Rename = str) -> dict[str, str]:
    return {}


@dataclass(frozen=True)
class Format:
    """An export format. It has `lines` if its files are JSON Lines, and otherwise `content`."""

    lines: Callable[[pl.DataFrame, Shape, LoadImage], pl.Series] | None = None
    """One line for each case, in order, without its newline."""
    runners: Runners = _no_runners
    """The name and text of each file that runs the named data files from beside them. See `is_runner`."""
    unsupported: Callable[[pl.DataFrame, Shape], pl.Series] = _none_unsupported
    """A mask of the cases that the tool cannot take safely."""
    unsupported_reason: str = ""
    """Completes "N cases are left out: "."""
    shard_size: int | None = None
    """The most lines that the tool loads from one file."""
    image_files: bool = False
    """Whether lines refer to files under `images/`, beside the data file."""
    prepare: Callable[[pl.DataFrame, Shape, Policy], pl.DataFrame] = _unchanged
    """Adds the columns that the other functions need."""
    kind: Callable[[pl.DataFrame, Shape], pl.DataFrame] | None = None
    """All that `runners`, `warnings` and `shared` take from each case. They get one example of each kind, with its
    `number`. A format without kinds is prepared and held in memory whole, and none of its lines is used again."""
    shared: tuple[str, ...] = ()
    """The columns of `prepare` that depend on all cases."""
    names_labels: bool = True
    """Whether a line depends on the dataset's other labels."""
    reads: tuple[str, ...] = ("seq", "id")
    """The columns of the index that `lines` needs."""
    warnings: Callable[[pl.DataFrame, Shape], list[str]] = _no_warnings
    """Names what the tool cannot express, and what would spoil its score."""
    content: Callable[[pl.DataFrame], bytes] | None = None
    """One whole data file."""
    suffix: str = ".jsonl"
    media_type: str = "application/x-ndjson"

    @property
    def has_graders(self) -> bool:
        return self.runners is not _no_runners


def number_of(cases: pl.DataFrame) -> int:
    """How many cases some examples stand for."""
    return int(cases["number"].sum()) if "number" in cases.columns else cases.height


def is_runner(name: str) -> bool:
    """Whether a file is one that users edit, and then own. A runner's support file is always Caseline's."""
    return name.endswith((".py", ".yaml")) and not name.endswith("_support.py")
