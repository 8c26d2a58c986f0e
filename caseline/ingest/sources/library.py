"""Another dataset of the project. Only its dev cases are passed on."""

from functools import partial

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError, NotFoundError, UnreadableFileError
from caseline.core.settings.sources import LibrarySource
from caseline.datasets import listing
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile
from caseline.store import records
from caseline.store.records import WHOLE, Outcome


def list_files(project: ProjectContext, source: LibrarySource) -> list[SourceFile]:
    """The dataset's dev cases, as one JSONL file."""
    try:
        dataset = project.dataset(source.dataset)
    except CaselineError as error:
        kind = MissingSourceError if isinstance(error, NotFoundError) else UnreadableFileError
        raise kind(f"{source.location}: {error}") from None
    if source.version is not None:
        name = f"{source.location}@{source.version}.jsonl"
        return [SourceFile(name, dataset.log.token(), partial(_records, dataset, source.version))]
    sides = records.read(dataset.folder, "holdout", Outcome)
    if sides is None:
        raise UnreadableFileError(f"{source.location} has no cases yet. Run `{dataset.key}` first.")
    return [SourceFile(f"{source.location}.jsonl", sides.versions[WHOLE], partial(_records, dataset, sides.pinned))]


def _records(dataset: DatasetContext, version: int | str) -> bytes:
    """Full records that link to their origin, and leave their side and time to the dataset that takes them."""
    try:
        snapshot = Snapshot(dataset, version)
    except NotFoundError as error:
        raise UnreadableFileError(str(error)) from None
    index = snapshot.index.filter(OPEN).sort("added", "version")
    if index.is_empty():
        raise UnreadableFileError(f"`{dataset.key}` has no dev case at version {snapshot.version}.")
    origin = cells.pack({"dataset": pl.lit(cells.dumps(dataset.key)), "case_id": cells.encode(pl.col("id"))})
    cases = snapshot.fetch(index, listing.FIELDS).select(listing.FIELDS).drop("evidence")
    settings = pl.lit(listing.record_settings(snapshot), pl.String)
    blank = dict.fromkeys(["holdout", "added", "version"], pl.lit(None, pl.String))
    return "\n".join(listing.json_lines(cases.with_columns(source=origin, settings=settings, **blank))).encode()
