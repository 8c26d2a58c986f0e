"""The one path from a source's bytes to typed cases."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl
from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import OpenQuestionError
from caseline.core.base.report import Report
from caseline.core.model import grader_fit
from caseline.core.settings.sources import Column, LibrarySource, TableSource, UploadSource, on_server
from caseline.datasets.context import DatasetContext
from caseline.datasets.splits import counts
from caseline.ingest.readers import Table, read_table
from caseline.ingest.readers.batches import Batches, NotInBatchesError, Pieces
from caseline.ingest.rows import in_batches, labels, records, roles
from caseline.ingest.rows.bad_cells import BadCell, BadCells
from caseline.ingest.rows.layouts import preparing, promptfoo, proposal
from caseline.ingest.rows.layouts.choice import Choice, unmet
from caseline.ingest.rows.layouts.choosing import Chooser
from caseline.ingest.rows.roles import Roles
from caseline.ingest.rows.shelf import Shelf
from caseline.ingest.rows.to_cases import Typer
from caseline.ingest.sources.pictures import Pictures
from caseline.store import files, images
from caseline.store.root import Store


@dataclass
class Reading:
    """One source of a dataset, on its way from files to typed cases."""

    dataset: DatasetContext
    source: TableSource
    store: Store | None
    """Where images are kept. Without it they are only checked."""
    choice: Choice | None = None
    """The roles, and the settings that go with them. If None, they are chosen from the first file."""
    has_erased: bool = False
    """Whether the files may hold erased cases. New images then wait in `held_images`."""
    held_images: dict[str, bytes] = field(default_factory=dict)
    report: Report = field(default_factory=Report)
    bad_values: list[str] = field(default_factory=list)
    """The values that the report's errors are about. They must not be stored or logged."""
    bad_cells: list[BadCell] | None = None
    """If it is a list, it gets each of those values with its row."""
    roles: list[Roles] = field(default_factory=list)
    images: dict[str, str | None] = field(default_factory=dict)
    shelf: Shelf = field(default_factory=Shelf)
    """Has the bulk of the rows of the files that were read in batches."""
    _frames: list[pl.DataFrame] = field(default_factory=list)

    def add(self, data: bytes, name: str) -> Table:
        """Read and type one file. Raises `UnreadableFileError`; other problems go into the report."""
        project = self.dataset.project.settings
        read = partial(read_table, data, name, limits=project.limits)
        if self.choice is None:
            choice, table = self._chooser.choose(read)
            self._adopt(choice, name)
        else:
            table = read(self.choice.applied_to(self.source))
        del data, read  # The typing is the peak of a run's memory.
        self.add_table(table, name)
        return table

    def add_in_pieces(self, pieces: Pieces, name: str) -> None:
        """Like `add`. A large file is never whole in memory, unless only the whole can tell what it means."""
        try:
            choice = self.choice or in_batches.choose(self._chooser, pieces, name)
            is_new, source = self.choice is None, choice.applied_to(self.source)
            if is_new:
                self._refuse_to_guess(choice, name)
            batches = Batches(pieces, name, source, self.dataset.project.settings.limits)
            typed = in_batches.type_all(batches, choice, partial(self._typer, name, source), self.shelf, is_new=is_new)
        except NotInBatchesError:
            self.add(b"".join(pieces()), name)
            return
        if is_new:
            self._adopt(choice, name)
        report = _told_by(typed.table)
        report.include(typed.report)
        self._take(typed.rows, typed.roles, choice.dataset, report)
        self.report.include(report, f"{name}: ")

    def add_table(self, table: Table, name: str) -> None:
        """Type a file that was read with the choice."""
        assert self.choice
        report = _told_by(table)
        self._type(table, name, self.choice, report)
        self.report.include(report, f"{name}: ")

    @property
    def _chooser(self) -> Chooser:
        limits = self.dataset.project.settings.limits
        return Chooser(self.source, limits, labelled=self.dataset.settings.purpose == "test")

    def _adopt(self, choice: Choice, name: str) -> None:
        self._refuse_to_guess(choice, name)
        self.choice = choice
        if choice.columns != self.source.columns:
            self.report.notices += [f"{name}: {line}" for line in choice.account(self.source.columns)]

    def _refuse_to_guess(self, choice: Choice, name: str) -> None:
        questions = choice.open_questions(self.dataset.settings)
        if not questions:
            return
        if isinstance(self.source, UploadSource):
            asked = proposal.as_command(self.source.location, self.dataset.key, self.source, choice, questions, {})
        else:
            asked = proposal.as_settings(choice, questions)
        raise OpenQuestionError(f"{name}: {asked}")

    def _type(self, table: Table, name: str, choice: Choice, report: Report) -> None:
        project, source = self.dataset.project.settings, choice.applied_to(self.source)
        table = preparing.prepared(table, source.layout, project.limits, report)
        table = preparing.without_left_out(table, source, report)
        if report.errors:
            return
        typer = replace(self._typer(name, source, report), bad_values=self.bad_values)
        result = typer.cases(table, name, choice.columns)
        if not result:
            if self.bad_cells is not None:
                self.bad_cells += typer.bad_cells.each(table)
            return
        if source.layout == "promptfoo":
            promptfoo.warn_of_new_vars(table, result[1], choice.columns, report)
        is_records = records.is_records(table) and records.are_wanted(source)
        self._take(*result, records.dataset_settings(table) if is_records else choice.dataset, report)

    def _typer(self, name: str, source: TableSource, report: Report) -> Typer:
        project = self.dataset.project.settings
        pictures = Pictures(self._folder(name), self._put_image, project.limits.cell_size, self.images)
        return Typer(source, self.dataset.settings, project, pictures.keep, BadCells(report), [])

    def _take(self, rows: pl.DataFrame, bound: Roles, wanted: dict[str, Any], report: Report) -> None:
        """Keep a file's rows. `wanted` are the dataset's settings that the file is meant for."""
        assert self.choice
        if not self.roles:
            report.include(unmet(wanted, self.dataset.settings))
            report.warnings += [_guess(self.choice.columns)] if self.source.guessed else []
        elif bound.shape != self.roles[0].shape:
            report.errors.append("Its keys differ from those of the source's first file.")
        self._frames.append(rows)
        self.roles.append(bound)

    def finish(self) -> pl.DataFrame | None:
        """All rows, or None if any file is in error."""
        if self.report.errors:
            return None
        rows, shape, policy = pl.concat(self._frames, how="diagonal"), self.roles[0].shape, self.dataset.settings.policy
        if problem := grader_fit.misfit(
            self.shelf.filled(rows) if policy.grade and shape.choices else rows, shape, policy
        ):
            self.report.errors.append(f"{self.source.location}: {problem}")
            return None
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
        if self.store and not self.has_erased:
            images.put(self.store, reference, data)
        elif self.store and not self.store.image(reference).exists():
            self.held_images[reference] = data

    def _folder(self, name: str) -> UPath | None:
        if isinstance(self.source, LibrarySource):
            return self.dataset.project.store.path
        if isinstance(self.source, UploadSource) and not name.startswith(("http://", "https://", "hf://")):
            place = on_server(self.dataset.key, name) if self.source.is_sent else name
            return files.locate(self.dataset.project.root, place).parent
        return None


def _told_by(table: Table) -> Report:
    report = Report()
    for notice in table.notices:
        (report.warnings if notice == table.empty_rows_notice else report.notices).append(notice)
    report.warnings += table.warnings
    return report


def _guess(columns: dict[str, Column]) -> str:
    return (
        f"An earlier release guessed the roles: {roles.describe(columns)}. "
        "Check them, then import the file again with --input and --output."
    )
