"""Keeps a store small and quick. No version is lost."""

import time
from dataclasses import dataclass

from caseline.base import words
from caseline.dataset.context import ProjectContext
from caseline.store import files, records
from caseline.store import tables as all_tables
from caseline.store.layout import DatasetFolder


@dataclass(frozen=True)
class Upkeep:
    """What one round of upkeep did."""

    tables: int
    uploads_dropped: int

    def __str__(self) -> str:
        return (
            f"Tidied {words.count(self.tables, 'table')} and dropped {words.count(self.uploads_dropped, 'old upload')}."
        )


def tidy(project: ProjectContext) -> Upkeep:
    store = project.store
    folders = [store.folder(key) for key in store.dataset_keys()]
    logs = all_tables.every(store)
    tables = [log for log in logs if log.token()]
    for table in tables:
        table.tidy()
    keep = project.settings.keep_uploads.total_seconds()
    return Upkeep(len(tables), sum(_drop_uploads(folder, keep) for folder in folders))


def _drop_uploads(folder: DatasetFolder, keep_seconds: float) -> int:
    """A marker dates each upload from when it was first seen to be superseded."""
    if not (outcome := records.read(folder, "raw_upload", records.Outcome)):
        return 0
    dropped = 0
    for upload in files.below(folder.uploads):
        marker = folder.superseded / upload.name
        if folder.name_of(upload) not in outcome.stamps:
            since = float(files.create_once(marker, str(time.time()).encode()))
            if time.time() - since < keep_seconds:
                continue
            upload.unlink(missing_ok=True)
            dropped += 1
        marker.unlink(missing_ok=True)
    return dropped
