"""A file's own split column, which pins each row to the set that it names."""

import re

import polars as pl

from caseline.core.base.report import Report
from caseline.core.settings.platforms import PlatformSource
from caseline.core.settings.sources import TableSource
from caseline.ingest.readers import Table
from caseline.ingest.rows import paths, roles

_NAME = r"((data|dataset)[ _-]?)?(splits?|set|subset|partition)([ _-]?name)?"
_HOLDERS = ("metadata", "meta", "additional_metadata")
_SPELLINGS = {
    "test": "test|testing|testset|eval|evaluation|holdout|held[ _-]?out",
    "val": "val|valid|validation|dev|development",
    "train": "train|training|trainset",
}
"""A row that is in several sets is pinned to the first of these, so that no test row is trained on."""


def find_column(table: Table, source: TableSource) -> str | None:
    """The column, or the member of the metadata, that names each row's set. One that has another role is none."""
    header = table.frame.columns
    candidates = [name for name in header if re.fullmatch(rf"(?i)(metadata[._])?{_NAME}", name)]
    for holder in (name for name in header if name.casefold() in _HOLDERS):
        texts = table.frame.select(table.text(holder)).to_series()
        keys = texts.str.extract(rf"""(?i)["']({_NAME})["']\s*:""").drop_nulls().unique().sort()
        candidates += [f"{holder}.{key}" for key in keys]
    taken = [name for name, column in source.columns.items() if column.role != "metadata"]
    free = (name for name in candidates if not roles.find_column(name, taken) and not paths.parent_of(name, taken))
    return next((name for name in free if _sets(table, name).count()), None)


def of_rows(table: Table, source: TableSource, report: Report) -> pl.Series:
    """The set of each row, or null where the file names none. A source's own `split` goes first."""
    if isinstance(source, PlatformSource) and source.split_column is None:  # It may get splits after its first pull.
        source = source.model_copy(update={"split_column": find_column(table, source)})
    if not source.split_column or source.split:
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    sets = _sets(table, source.split_column)
    account(sets, source, report)
    return sets


def account(sets: pl.Series, source: TableSource, report: Report) -> None:
    """Tell what a source's split column does to the rows of a file."""
    if not source.split_column or source.split:
        return
    counts = ", ".join(f"{size:,} to {name}" for name in reversed(_SPELLINGS) if (size := (sets == name).sum()))
    if counts:
        report.notices.append(f"`{source.split_column}` pins the rows: {counts}.")
    else:
        report.warnings.append(f"`split_column: {source.split_column}` names no row's set, so it pins nothing.")


def _sets(table: Table, name: str) -> pl.Series:
    opened = paths.expand(table, [name])[0]
    column = roles.find_column(name, opened.frame.columns)
    text = opened.text(column) if column else pl.repeat("", table.frame.height)
    named = (
        pl.when(text.str.contains(rf"(?i)(^|[^a-z])({spellings})([^a-z]|$)")).then(pl.lit(set_name))
        for set_name, spellings in _SPELLINGS.items()
    )
    return opened.frame.select(pl.coalesce(named).alias("pin")).to_series()
