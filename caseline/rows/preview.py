"""Shows a source as Caseline would read it, and stores nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.base import cells, words
from caseline.base.report import Report
from caseline.dataset.context import DatasetContext, ProjectContext
from caseline.readers import read_table
from caseline.rows.reading import Reading
from caseline.settings import files as settings_files
from caseline.settings.dataset import DatasetSettings
from caseline.settings.split import SETS
from caseline.sources.kinds import list_files
from caseline.splits import counts

_SHOWN = 5
_SHOWN_COLUMNS = 20


@dataclass(frozen=True)
class Summary:
    """The first rows of a source, with its format, roles and split in words."""

    headline: str
    header: list[str]
    rows: list[tuple[str, ...]]
    roles: str
    split: str
    report: Report


class Preview:
    """A source that is read for display, as a dataset with default settings would read it."""

    def __init__(self, project: ProjectContext, source: dict[str, Any]) -> None:
        settings = settings_files.validate({"sources": [source]}, DatasetSettings, "The options")
        self._dataset = DatasetContext(project, "preview", settings)
        self._source = settings.tables[0]
        self._files = list_files(project, self._source)

    def rows(self) -> Iterator[tuple[list[str], Report]]:
        """Each file's rows as JSON objects, with what the reader has to say."""
        for source_file in self._files:
            table = read_table(
                source_file.read(), source_file.name, self._source, self._dataset.project.settings.limits
            )
            line = cells.pack({name: table.cell(name) for name in table.frame.columns}, sort=False)
            yield table.frame.select(line).to_series().to_list(), Report([], table.warnings, table.notices)

    def summary(self) -> Summary:
        reading = Reading(self._dataset, self._source, None, announce_roles=False)
        first, *others = [reading.add(source_file.read(), source_file.name) for source_file in self._files]
        cases = reading.finish()
        names = first.frame.columns[:_SHOWN_COLUMNS]
        shown = first.frame.head(_SHOWN).select(first.text(name).alias(str(n)) for n, name in enumerate(names))
        rows = sum(table.frame.height for table in (first, *others))
        size = f"{words.count(rows, 'row')} · {words.count(first.frame.width, 'column')}"
        bound = reading.roles[0].columns if reading.roles else ()
        if first.frame.width > len(names):
            reading.report.notices.append(f"Only the first {len(names)} columns are shown. --json gives them all.")
        return Summary(
            f"{self._source.location}: {first.format} · {size} · {reading.report.state}\n",
            names,
            shown.rows(),
            words.listing(f"`{column.column}` is {column.role}" for column in bound) or "none",
            "none" if cases is None else _split(cases, reading.roles[0].one("output") is not None),
            reading.report,
        )


def _split(cases: pl.DataFrame, has_output: bool) -> str:
    if not has_output:
        return "single mode. With no output column, the split is the first row alone."
    ready = cases.filter(pl.col("expected").is_not_null(), pl.col("twin").is_not_null()).height
    if ready < 2:
        return f"none. It needs at least 2 ready cases, and {words.count(ready, 'is', 'are')} ready."
    return ", ".join(f"{size:,} {name}" for name, size in zip(SETS, counts.for_sets(ready, None), strict=True))
