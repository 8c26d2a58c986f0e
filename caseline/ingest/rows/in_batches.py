"""Types a large file a batch at a time. Where that might give something else than the whole file, it gives up."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from caseline.core.base import threads
from caseline.core.base.report import Report
from caseline.core.settings.platforms import PlatformSource
from caseline.core.settings.sources import TableSource
from caseline.ingest.readers import Table
from caseline.ingest.readers.batches import Batches, NotInBatchesError, Pieces
from caseline.ingest.rows import pins, records, shelf
from caseline.ingest.rows.layouts.choice import Choice
from caseline.ingest.rows.layouts.choosing import Chooser
from caseline.ingest.rows.roles import Roles
from caseline.ingest.rows.shelf import Shelf
from caseline.ingest.rows.to_cases import Typer


class TypedFile(NamedTuple):
    """What the batches of one file came to."""

    rows: pl.DataFrame
    roles: Roles
    report: Report
    table: Table
    """Has no rows, and tells how the file was read."""


class _TypedBatch(NamedTuple):
    rows: pl.DataFrame
    part: bytes
    roles: Roles
    typer: Typer
    table: Table


def choose(chooser: Chooser, pieces: Pieces, name: str) -> Choice:
    """The roles, by rows from all over the file."""

    def read(source: TableSource) -> Table:
        batches = Batches(pieces, name, source, chooser.limits)
        if not chooser.has_nothing_to_choose:
            return batches.sample()
        with closing(iter(batches)) as tables:
            return next(tables)

    choice = chooser.choose(read)[0]
    if choice.applied_to(chooser.source).layout not in (None, "none"):
        raise NotInBatchesError
    return choice


def type_all(
    batches: Batches, choice: Choice, new_typer: Callable[[Report], Typer], onto: Shelf, *, is_new: bool
) -> TypedFile:
    """If the choice `is_new`, a split column that it has overlooked is found. Raises `NotInBatchesError`."""
    last = new_typer(Report())
    source = last.source
    if source.layout not in (None, "none") or source.leave_out or isinstance(source, PlatformSource):
        raise NotInBatchesError
    may_lack_pins = is_new and source.split_column is None and not source.split

    def typed(table: Table) -> _TypedBatch:
        if records.is_records(table) or (may_lack_pins and pins.find_column(table, source)):
            raise NotInBatchesError
        typer = replace(new_typer(Report()), is_batch=True)
        result = typer.cases(table, batches.name, choice.columns)
        if result is None:
            raise NotInBatchesError
        return _TypedBatch(result[0], shelf.as_part(result[0]), result[1], typer, replace(table, frame=pl.DataFrame()))

    first, frames = None, []
    for batch in threads.mapped(typed, batches):
        first = first or batch._replace(rows=pl.DataFrame(), part=b"")
        if set(batch.roles.columns) != set(first.roles.columns) or batch.typer.report != first.typer.report:
            raise NotInBatchesError
        frames.append(onto.put(batch.rows, batch.part))
        for column, long in batch.typer.long_inputs.items():
            last.long_inputs[column] += long
    assert first
    rows = shelf.joined(frames)
    if rows["id"].count() and rows["id"].n_unique() < rows.height:
        raise NotInBatchesError
    last.report.include(first.typer.report)
    last.review(rows, first.roles)
    return TypedFile(rows, first.roles, last.report, batches.with_empty_rows(first.table))
