"""Takes erased cases out of what the steps built in the store, and puts the steps out of date."""

import msgspec
from filelock import FileLock
from upath import UPath

from caseline.core.base.quotes import without_quotes
from caseline.core.base.report import Report
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.erased import Erased
from caseline.operations.erasure.stored import drop_drafts
from caseline.operations.steps.checks import BlockingChecks, Checks
from caseline.operations.steps.raw_upload import RawOutcome, RawUpload
from caseline.operations.steps.trace_cases import TraceCases
from caseline.operations.steps.typed_cases import GoodLoad, TypedCases, TypedOutcome
from caseline.store import files, records
from caseline.store.layout import DatasetFolder


def wait_for_steps(project: ProjectContext, key: str) -> None:
    """A step that is running on this machine has read the cases already, and is about to write them."""
    for path in (project.scratch / "locks" / key).rglob("*.lock"):
        with FileLock(path):
            continue


def clear(dataset: DatasetContext, erased: Erased) -> None:
    folder = dataset.folder
    drop_drafts(folder.path)
    files.remove(UPath(dataset.derived))
    drop_uploads(folder)
    _filter_typed(dataset, erased)
    for name in records.names(folder):
        if name in (Checks.name, BlockingChecks.name):
            records.remove(folder, name)
        elif name not in (RawUpload.name, TypedCases.name, TraceCases.name):
            records.put_out_of_date(folder, name)


def forget_fetch(folder: DatasetFolder) -> None:
    """The sources are fetched and typed anew."""
    records.remove(folder, RawUpload.name)
    files.remove(folder.uploads)
    files.remove(folder.superseded)
    drop_typed(folder)


def drop_uploads(folder: DatasetFolder) -> None:
    """The record keeps their hashes, so that a source which has not changed is not loaded again."""
    outcome = records.read(folder, RawUpload.name, RawOutcome)
    if outcome and outcome.stamps:
        outcome.stamps = {}
        records.write(folder, RawUpload.name, outcome)
    files.remove(folder.uploads)
    files.remove(folder.superseded)


def drop_typed(folder: DatasetFolder) -> None:
    records.remove(folder, TypedCases.name)
    files.remove(folder.typed)


def _filter_typed(dataset: DatasetContext, erased: Erased) -> None:
    """Each source keeps its last good load, without the erased rows. Its next reading tells of those."""
    step, folder = TypedCases(dataset), dataset.folder
    outcome: TypedOutcome | None = step.outcome
    if outcome is None:
        drop_typed(folder)
        return
    for position, source in enumerate(outcome.sources):
        good = source.good
        if good and step.has_rows_of(good):
            good = _filtered(step, good, erased)
        # A warning may quote words of the file.
        outcome.sources[position] = msgspec.structs.replace(source, key="", good=good, report=Report())
    loads = [source.good for source in outcome.sources if source.good]
    outcome.stamps = {name: stamp for load in filter(step.has_rows_of, loads) for name, stamp in load.files.items()}
    outcome.report, outcome.code = Report(list(map(without_quotes, outcome.report.errors))), records.ERASED
    records.write(folder, step.name, outcome)
    files.sweep(folder.typed, keep=[folder.path / name for name in outcome.stamps], older_than=float("-inf"))


def _filtered(step: TypedCases, good: GoodLoad, erased: Erased) -> GoodLoad:
    shelf = good.shelf(step.read)
    rows = shelf.index(good.shape)
    kept = erased.without(rows, fill=shelf.filled)
    if kept.height == rows.height:
        return good
    good = good.in_files(step.write_parts(shelf.as_parts(kept)))
    return msgspec.structs.replace(good, rows=kept.height, erased=good.erased + rows.height - kept.height)
