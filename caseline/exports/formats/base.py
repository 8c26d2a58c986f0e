"""What every export format provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from caseline.model.shape import Shape

LoadImage = Callable[[str], bytes]
STAMP_KEY = "caseline_export"
"""The name under which a runner hands its export's stamp to the tool, and the tool's results hand it back."""


class Runners(Protocol):
    def __call__(
        self, files: list[str], cases: pl.DataFrame, shape: Shape, stamp_file: str = "stamp.json"
    ) -> dict[str, str]: ...


def _none_unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    return pl.repeat(False, cases.height, eager=True)


def _no_runners(files: list[str], cases: pl.DataFrame, shape: Shape, stamp_file: str = "stamp.json") -> dict[str, str]:
    return {}


@dataclass(frozen=True)
class Format:
    lines: Callable[[pl.DataFrame, Shape, LoadImage], pl.Series]
    """One line for each case, in order, without its newline. Lines of two calls must not share a file."""
    runners: Runners = _no_runners
    """The name and text of each file that runs the named data files from beside them."""
    unsupported: Callable[[pl.DataFrame, Shape], pl.Series] = _none_unsupported
    """A mask of the cases that the tool cannot take safely."""
    unsupported_reason: str = ""
    """Completes "N cases are left out: "."""
    shard_size: int | None = None
    """The most lines that the tool loads from one file."""
    image_files: bool = False
    """Whether lines refer to files under `images/`, beside the data file."""
