"""What every export format provides."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from caseline.cases.shape import Shape

LoadImage = Callable[[str], bytes]


def _none_unsupported(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    return pl.repeat(False, cases.height, eager=True)


def _no_runners(files: list[str], cases: pl.DataFrame, shape: Shape) -> dict[str, str]:
    return {}


@dataclass(frozen=True)
class Format:
    lines: Callable[[pl.DataFrame, Shape, LoadImage], pl.Series]
    """One line for each case, in order, without its newline. Lines of two calls must not share a file."""
    runners: Callable[[list[str], pl.DataFrame, Shape], dict[str, str]] = _no_runners
    """The name and text of each file that runs the named data files from beside them."""
    unsupported: Callable[[pl.DataFrame, Shape], pl.Series] = _none_unsupported
    """A mask of the cases that the tool cannot take safely."""
    unsupported_reason: str = ""
    """Completes "N cases are left out: "."""
    shard_size: int | None = None
    """The most lines that the tool loads from one file."""
    image_files: bool = False
    """Whether lines refer to files under `images/`, beside the data file."""
