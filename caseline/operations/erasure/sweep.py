"""Carries out the entries of the journal. Every part is safe to interrupt, to repeat, and to run beside another."""

from collections.abc import Collection
from datetime import datetime

from filelock import FileLock
from upath import UPath

from caseline.datasets.context import ProjectContext
from caseline.datasets.erased import Erased
from caseline.evals.exports import ownership
from caseline.evals.exports.formats.base import is_runner
from caseline.ingest.sources import staged, web
from caseline.operations.catalog import database
from caseline.operations.erasure import built, dagster_records, exported, marking, page_uploads, stored, watch
from caseline.operations.erasure.conditions import Conditions
from caseline.operations.erasure.finding import Cases, Library, StoredCases, dataset_of
from caseline.store import files, journal, remembered
from caseline.store.case_log import CaseLog


def carry_out(project: ProjectContext, names: Collection[str], *, again: bool) -> list[str]:
    """Whoever waited for the lock may find that the work is done."""
    project = project.reopened()
    with FileLock(project.scratch / "locks" / "erasure.lock"):
        wanted = sorted(names if again else watch.unfinished(project, names))
        entries = {name: journal.read(project.store, name) for name in wanted}
        concerned: Cases = {}
        for name, entry in entries.items():
            remembered.keep(project.store, project.store.erasures / name)
            cases = _still_there(project, entry)
            if again or not journal.is_done(project.store, name):
                cases = _clear_store(project, entry, cases)
                journal.mark_done(project.store, name)
            for key, ids in cases.items():
                concerned.setdefault(key, set()).update(ids)
        deleted = {entry.deleted: entry.time for entry in entries.values() if entry.deleted}
        problems = _clear_checkout(project, list(concerned | Library(project).with_linked(concerned)), deleted)
        for name in entries:
            watch.mark_finished(project, name)
    return problems


def _still_there(project: ProjectContext, entry: journal.Entry) -> Cases:
    """The entry's cases, but for those of datasets that have been deleted since, or deleted and made again."""
    present = {*project.store.dataset_keys(), *project.files()}
    return {
        key: set(target.ids)
        for key, target in entry.targets.items()
        if key in present and target.is_of(CaseLog(project.store.folder(key)).read())
    }


def _clear_store(project: ProjectContext, entry: journal.Entry, named: Cases) -> Cases:
    """Returns all the cases that are erased. A copy that was made meanwhile adds one."""
    for key, ids in named.items():
        marking.mark(dataset_of(project, key), ids, entry.author, entry.note, entry.targets[key].twins)
    readers = [key for key, dataset in project.datasets.items() if named.keys() & set(dataset.settings.upstream)]
    for key in (*named, *readers):
        built.wait_for_steps(project, key)
    cases = named | Library(project).with_linked(named)
    pictures: set[str] = set()
    for key, ids in cases.items():
        dataset = dataset_of(project, key)
        marking.mark(dataset, ids, entry.author, entry.note)
        erased = Erased(dataset.log.read())
        pictures.update(erased.remains.images)
        built.clear(dataset, erased)
        stored.clear(dataset, erased)
        Conditions(StoredCases(dataset)).clear_store()
    for key in set(readers) - set(cases):  # It may have fetched the cases, and not loaded them.
        built.forget_fetch(project.store.folder(key))
    stored.clear_images(project.store, pictures)
    return cases


def _clear_checkout(project: ProjectContext, keys: list[str], deleted: dict[str, datetime]) -> list[str]:
    """Each checkout of a shared store has exports, caches and a Dagster instance of its own."""
    problems = []
    for key in keys:
        problems += exported.clear(StoredCases(dataset_of(project, key)))
        problems += page_uploads.clear(project, key)
    for key, time in deleted.items():
        _delete_downloads(project, key, time)
    if keys or deleted:
        files.remove(web.downloads(project))
        files.remove(staged.folder_of_all(project))
        database.discard(project)
        problems += dagster_records.clear(project, [*keys, *deleted])
    return problems


def _delete_downloads(project: ProjectContext, key: str, before: datetime) -> None:
    """Caseline chose their place. An export that a person placed may be their only copy, and stays."""
    downloads = UPath(project.root / "downloads")
    for manifest in exported.manifests(project, key):
        if str(manifest).startswith(f"{downloads}/") and files.modified(manifest) < before.timestamp():
            written = ownership.listed_in(manifest)
            for name in sorted(written, key=lambda name: name == manifest.name):
                path = manifest.parent / name
                if not (is_runner(name) and ownership.differs(path, written[name])):
                    path.unlink(missing_ok=True)
            files.remove_if_empty(manifest.parent / "images")
            files.remove_if_empty(manifest.parent)
