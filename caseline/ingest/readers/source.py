"""A file being read, with its limits and the wording of its refusals.

Messages go to a permanent log, so they give places and column names but never a cell's value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

import polars as pl

from caseline.core.base.errors import UnreadableFileError
from caseline.core.base.words import quoted
from caseline.core.settings.reading import Limits, ReadOptions

MAX_COLUMNS = 16_384  # As many as a spreadsheet has.
SLOT_BYTES = 16  # What a frame spends on each cell, even an empty one.


@dataclass(frozen=True)
class Source:
    """A file's bytes and options. It collects what the reader has to say, and words its refusals."""

    data: bytes = field(repr=False)
    name: str
    options: ReadOptions
    limits: Limits
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        """What gives the format, such as `.csv` for `Rows.CSV.gz`."""
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    def refusal(self, message: str, place: str = "") -> UnreadableFileError:
        return UnreadableFileError(f"{self.name}{', ' if place else ''}{place}: {message}")

    def over_limit(
        self, key: Literal["file_size", "workbook_size", "cell_size"], subject: str, place: str = ""
    ) -> UnreadableFileError:
        return self.refusal(
            f"{subject} is over the limit of {getattr(self.limits, key):,} bytes. "
            f"Make it smaller, or raise `{key}` under `limits:`.",
            place,
        )

    def too_deep(self, place: str = "") -> UnreadableFileError:
        return self.refusal(
            f"a value is nested more than {self.limits.json_depth} levels deep. "
            "Flatten it, or raise `json_depth` under `limits:`.",
            place,
        )

    def too_wide(self, place: str) -> UnreadableFileError:
        return self.refusal(f"this is over the limit of {MAX_COLUMNS:,} columns. Put each case on a row.", place)

    def check_unpacked(self, size: int, subject: str = "the unpacked content", place: str = "") -> None:
        if size > self.limits.workbook_size:
            raise self.over_limit("workbook_size", subject, place)

    def check_area(self, height: int, width: int, slot: int = SLOT_BYTES, place: str = "") -> None:
        """Refuse a table whose gaps alone would fill the memory."""
        subject = f"a table of {height:,} rows by {width:,} columns, counting its empty cells,"
        self.check_unpacked(height * width * slot, subject, place)

    def check_cells(self, frame: pl.DataFrame, rows: pl.Series) -> None:
        longest = frame.select(pl.all().str.len_bytes().max())
        for column in longest:
            if (column.item() or 0) > self.limits.cell_size:
                # Series methods read a name like `^…$` as a pattern.
                large = frame[column.name].alias("").str.len_bytes() > self.limits.cell_size
                place = f"row {rows.filter(large)[0]}, column {quoted([column.name])}"
                raise self.over_limit("cell_size", "a cell", place)

    def check_names(self, names: Sequence[str], place: str, remedy: str = "Rename or remove one.") -> None:
        if len(names) > MAX_COLUMNS:
            raise self.too_wide(place)
        seen: dict[str, int] = {}
        for number, name in enumerate(names, 1):
            if len(name) > self.limits.cell_size:
                raise self.over_limit("cell_size", "a column's name", place)
            if seen.setdefault(name, number) != number:
                cause = f"the name {quoted([name])} is repeated, in columns {seen[name]} and {number}"
                raise self.refusal(f"{cause}. {remedy}", place)
