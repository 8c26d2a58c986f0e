"""Keeps a store small and quick. No version is lost."""

import time
from dataclasses import dataclass

from caseline import words
from caseline.context import DatasetContext, ProjectContext
from caseline.settings.dataset import DatasetSettings
from caseline.steps.raw_upload import RawUpload
from caseline.store import files
from caseline.store.log import Log


@dataclass(frozen=True)
class Upkeep:
    tables: int
    uploads_dropped: int

    def __str__(self) -> str:
        return (
            f"Tidied {words.count(self.tables, 'table')} and dropped {words.count(self.uploads_dropped, 'old upload')}."
        )


def tidy(project: ProjectContext) -> Upkeep:
    store = project.store
    folders = [store.folder(key) for key in store.dataset_keys()]
    logs = [
        Log(path, {}, store.prepare) for path in (store.runs, *(path for folder in folders for path in folder.tables))
    ]
    tables = [log for log in logs if log.token()]
    for table in tables:
        table.tidy()
    # A dataset whose file is gone or broken is looked after too.
    datasets = [DatasetContext(project, key, DatasetSettings()) for key in store.dataset_keys()]
    return Upkeep(len(tables), sum(map(_drop_uploads, datasets)))


def _drop_uploads(dataset: DatasetContext) -> int:
    """A marker dates each upload from when it was first seen to be superseded."""
    if not (outcome := RawUpload(dataset).outcome):
        return 0
    dropped = 0
    for upload in files.below(dataset.folder.uploads):
        marker = dataset.folder.superseded / upload.name
        if dataset.folder.name_of(upload) not in outcome.stamps:
            since = float(files.create_once(marker, str(time.time()).encode()))
            if time.time() - since < dataset.project.settings.keep_uploads.total_seconds():
                continue
            upload.unlink(missing_ok=True)
            dropped += 1
        marker.unlink(missing_ok=True)
    return dropped
