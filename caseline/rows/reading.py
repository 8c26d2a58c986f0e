"""The one path from a source's bytes to typed cases."""

from dataclasses import dataclass, field

import polars as pl
from upath import UPath

from caseline.base import words
from caseline.base.report import Report
from caseline.dataset.context import DatasetContext
from caseline.readers import Table, read_table
from caseline.rows import labels, roles
from caseline.rows.roles import Roles
from caseline.rows.to_cases import Typer
from caseline.settings.sources import Column, LibrarySource, TableSource, UploadSource
from caseline.sources.pictures import Pictures
from caseline.splits import counts
from caseline.store import files, images
from caseline.store.root import Store


@dataclass
class Reading:
    dataset: DatasetContext
    source: TableSource
    store: Store | None
    """Where images are kept. Without it they are only checked."""
    columns: dict[str, Column] | None = None
    """The roles. If None, they are chosen from the first file."""
    announce_roles: bool = True
    report: Report = field(default_factory=Report)
    roles: list[Roles] = field(default_factory=list)
    images: dict[str, str | None] = field(default_factory=dict)
    _frames: list[pl.DataFrame] = field(default_factory=list)

    def add(self, data: bytes, name: str) -> Table:
        """Read and type one file. Raises `UnreadableFileError`; other problems go into the report."""
        project = self.dataset.project.settings
        table = read_table(data, name, self.source, project.limits)
        del data  # The typing is the peak of a run's memory.
        report = Report()
        for notice in table.notices:
            (report.warnings if notice == table.empty_rows_notice else report.notices).append(notice)
        report.warnings += table.warnings
        pictures = Pictures(self._folder(name), self._put_image, project.limits.cell_size, self.images)
        typer = Typer(self.source, self.dataset.settings, project, pictures.keep, report)
        if self.columns is None:
            self.columns = typer.choose(table)
            chosen = {key: column for key, column in self.columns.items() if key not in self.source.columns}
            if chosen and self.announce_roles:
                report.notices.append(f"Chose the roles: {roles.describe(chosen)}.")
        if result := typer.cases(table, name, self.columns):
            if self.roles and result[1].shape != self.roles[0].shape:
                report.errors.append("Its keys differ from those of the source's first file.")
            self._frames.append(result[0])
            self.roles.append(result[1])
        self.report.include(report, f"{name}: ")
        return table

    def finish(self) -> pl.DataFrame | None:
        """All rows, or None if any file is in error."""
        if self.report.errors:
            return None
        rows = pl.concat(self._frames)
        if self.dataset.settings.purpose == "test":
            report = Report()
            labels.warn_of_size(rows, report)
            self.report.include(report, f"{self.source.location}: ")
        return rows

    def summary(self, rows: int) -> str:
        parts = [words.count(rows, "row"), words.count(len(self.roles[0].columns), "column")]
        weights = counts.weights(self.dataset.settings)
        if self.dataset.settings.purpose == "test" and weights:
            origin = "Uploaded" if isinstance(self.source, UploadSource) else "Imported"
            parts += [origin, f"{weights[2] * 5}% → ~{counts.for_sets(rows, weights)[2]:,} for eval"]
        return " · ".join(parts)

    def _put_image(self, reference: str, data: bytes) -> None:
        if self.store:
            images.put(self.store, reference, data)

    def _folder(self, name: str) -> UPath | None:
        if isinstance(self.source, LibrarySource):
            return self.dataset.project.store.path
        if isinstance(self.source, UploadSource) and not name.startswith(("http://", "https://")):
            return files.locate(self.dataset.project.root, name).parent
        return None
