"""Deletes a dataset for good."""

from dataclasses import dataclass
from datetime import UTC, datetime

from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.curation.quality import card
from caseline.datasets import origins, outputs
from caseline.datasets.context import ProjectContext
from caseline.evals.exports import publish
from caseline.evals.exports.formats import FORMATS
from caseline.ingest.sources import staged
from caseline.operations.catalog import database, library
from caseline.operations.catalog.entry import Entry
from caseline.operations.erasure import built, conditions, exported, stored, watch
from caseline.operations.erasure.finding import Library
from caseline.store import files, journal, tables
from caseline.store.ledger import Ledger


@dataclass(frozen=True)
class Deletion:
    """A dataset that was deleted or, in a dry run, that would be."""

    entry: Entry
    beyond_reach: list[str]
    """A sentence for each place that still has some of its cases."""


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


def delete(project: ProjectContext, key: str, author: str) -> list[str]:
    """Returns a sentence for each place that still has the dataset's cases.

    The change log goes last, so a deletion that was interrupted is still listed and can be repeated.
    """
    store, folder = project.store, project.store.folder(key)
    while path := project.files().get(key):  # Before the data, or the daemon would load the sources again.
        path.unlink()
    built.wait_for_steps(project, key)
    delete_exports(project.exports / key)
    staged.drop_uploaded(project, key)
    staged.drop_sent(project, key)
    origins.forget(project.root, key)
    if not store.id:
        database.discard(project)
        return []
    copies = _copies(project, key)
    stored.clear_evidence(store, stored.all_evidence_refs(folder))
    stored.clear_images(store, stored.images_of(folder), without=key)
    conditions.clear_ledger(store, key, conditions.without_values)
    Ledger(store).forget(key)
    name = journal.add(store, journal.Entry(author=author, time=datetime.now(UTC), deleted=key))
    for table in tables.of_dataset(folder):
        table.retire()
    files.remove(folder.path)
    files.remove(UPath(project.derived(key)))
    watch.finish(project, [name])
    placed = [*exported.manifests(project, key), *map(UPath, outputs.remembered(project, key, "workbook"))]
    exported.delete_cards(project, key)
    outputs.forget(project, key)
    return [*copies, *(f"{project.show(path)} was placed by a person, and stays with its cases." for path in placed)]


def _copies(project: ProjectContext, key: str) -> list[str]:
    """A copy belongs to the dataset that it is in."""
    lines = []
    for other, stored_cases in Library(project).stored_cases.items():
        linked = stored_cases.rows.filter(origin_dataset=key)["id"].n_unique()
        if linked and other != key:
            lines.append(f"`{other}` keeps {words.count(linked, 'copy', 'copies')}. `caseline erase` erases them.")
    return lines


def delete_exports(folder: UPath) -> None:
    """The user's own files there, such as logs, stay."""
    publish.drop_unfinished(folder)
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
