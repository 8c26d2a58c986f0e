"""Deletes a dataset for good."""

import polars as pl
from upath import UPath

from caseline.base import words
from caseline.base.errors import ConflictError, NotFoundError
from caseline.catalog import database, library
from caseline.catalog.entry import Entry
from caseline.dataset.context import ProjectContext
from caseline.exports import publish
from caseline.exports.formats import FORMATS
from caseline.quality import card
from caseline.store import evidence, files, tables
from caseline.store.history import CaseLog
from caseline.store.inventory import DamagedFileError
from caseline.store.ledger import Ledger
from caseline.traces.inbox import Inbox


def check(project: ProjectContext, key: str, *, force: bool = False) -> Entry:
    """What would be deleted. Raises if that is nothing, or is in use."""
    if key not in library.keys(project):
        raise NotFoundError(f"There is no dataset `{key}`. `caseline list` shows the keys.")
    entry = library.entry_of(project, key)
    if entry.used_in and not force:
        raise ConflictError(f"`{key}` is used in {words.listing(entry.used_in)}. To delete it anyway, give --force.")
    exports = project.exports / key
    for kept in (project.root / "datasets", project.store.path):
        if f"{kept}/".startswith(f"{exports}/"):
            raise ConflictError(f"The exports of `{key}` share {exports} with the project. Change `exports:` first.")
    return entry


def delete(project: ProjectContext, key: str) -> None:
    """The change log goes last, so a deletion that was interrupted is still listed and can be repeated."""
    folder = project.store.folder(key)
    refs = (
        pl.concat(log.scan().select("evidence") for log in (CaseLog(folder), Inbox(folder)))
        .drop_nulls()
        .unique()
        .collect()
    )
    while path := project.files().get(key):  # Before the data, or the daemon would load the sources again.
        path.unlink()
    for _, batch in refs.group_by(pl.col("evidence").str.head(32).alias("batch")):
        try:
            evidence.erase(project.store, batch["evidence"])
        except DamagedFileError:
            evidence.drop(project.store, *evidence.batches_of(batch["evidence"]))
    Ledger(project.store).forget(key)
    _delete_exports(project.exports / key)
    for table in tables.of_dataset(folder):
        table.retire()
    files.remove(folder.path)
    database.discard(project)


def _delete_exports(folder: UPath) -> None:
    """The user's own files there, such as logs, stay."""
    for name in FORMATS:
        publish.withdraw(folder / name)
    slices = folder / publish.SLICES
    for part in list(slices.iterdir()) if slices.is_dir() else []:  # Also of slices that the settings no longer name.
        if part.is_dir():
            for name in FORMATS:
                publish.withdraw(part / name)
            files.remove_if_empty(part)
    files.remove_if_empty(slices)
    if card.is_card(folder / card.NAME):
        (folder / card.NAME).unlink()
    files.remove_if_empty(folder)
