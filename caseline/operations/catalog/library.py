"""Lists a project's datasets, reading Delta only for those that have had a commit since the catalog saw them."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl
from msgspec.structs import replace

from caseline.core.base import words
from caseline.core.base.errors import NotFoundError, SettingsError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.datasets.context import ProjectContext
from caseline.operations.catalog import database
from caseline.operations.catalog.entry import Entry
from caseline.operations.catalog.usage import used_in
from caseline.store.case_log import CaseLog
from caseline.store.history import MAKES_VERSION
from caseline.store.ledger import Ledger, RunRecord

PAGE = 50


def keys(project: ProjectContext) -> list[str]:
    """Every dataset that has a file or data."""
    return sorted({*project.files(), *project.store.dataset_keys()})


def entries(project: ProjectContext) -> list[Entry]:
    """The present entries, by name. The catalog is brought up to date if it is free."""
    known = database.load(project)
    surveyed = survey(project, known)
    if {entry.key: entry for entry in surveyed} != known:
        database.save(project, surveyed)
    return surveyed


def survey(project: ProjectContext, known: dict[str, Entry]) -> list[Entry]:
    runs = Ledger(project.store).runs()
    entries = (_entry(project, key, runs, known.get(key)) for key in keys(project))
    return sorted(entries, key=lambda entry: (entry.name.casefold(), entry.key))


def page(entries: Sequence[Entry], number: int) -> tuple[Sequence[Entry], int]:
    """One page, counted from 1, and how many there are."""
    pages = max(1, -(-len(entries) // PAGE))
    if not 1 <= number <= pages:
        raise NotFoundError(f"There is no page {number}: the list has {words.count(pages, 'page')}.")
    return entries[(number - 1) * PAGE : number * PAGE], pages


def entry_of(project: ProjectContext, key: str) -> Entry:
    return _entry(project, key, Ledger(project.store).runs(key), None)


def _entry(project: ProjectContext, key: str, runs: Sequence[RunRecord], known: Entry | None) -> Entry:
    entry = replace(_from_settings(project, key), used_in=tuple(used_in(project, key, runs)))
    log = CaseLog(project.store.folder(key))
    try:
        with storage_errors():
            token = log.token()  # Taken first, so that a commit during the reading leaves the entry stale.
            if token is None:
                return entry
            if known and known.token == token:
                return replace(entry, cases=known.cases, version=known.version, updated=known.updated, token=token)
            return replace(entry, **_figures(log).row(0, named=True), token=token)
    except StorageError as error:
        return replace(entry, cases=None, version=None, problem=f"`{key}`: {error}")


def _from_settings(project: ProjectContext, key: str) -> Entry:
    problem = project.broken.get(key)
    if problem is None and key not in project.datasets:
        remedy = f"Put it back, or erase the data with `caseline delete {key}`."
        return Entry(key, key, problem=f"datasets/{key}.yaml was removed, and its data is kept. {remedy}")
    with suppress(SettingsError):
        dataset = project.dataset(key)
        return Entry(key, dataset.name, dataset.settings.description, dataset.settings.tags, problem=problem)
    return Entry(key, key, problem=problem)


def _figures(log: CaseLog) -> pl.DataFrame:
    rows = log.scan().select("seq", "id", "removed", "change", "version", "time").drop_nulls("id").collect()
    return rows.sort("seq").select(
        cases=(pl.col("id").is_last_distinct() & ~pl.col("removed")).sum(),
        version=pl.col("version").max().fill_null(0),
        updated=pl.col("time").filter(MAKES_VERSION).last(),
    )
