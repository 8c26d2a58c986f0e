"""Keeps a store small and quick. No version is lost."""

import time
from dataclasses import dataclass

from caseline.core.base import words
from caseline.core.base.errors import DamagedStoreError
from caseline.datasets.context import ProjectContext
from caseline.store import files, records, tables
from caseline.store.damage import Damage
from caseline.store.layout import DatasetFolder

_TOLD = 5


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
    """Nothing is deleted from a table that fails its check, or from its dataset's uploads. The others go on."""
    store = project.store
    keep = project.settings.keep_uploads.total_seconds()
    damages: list[Damage] = []
    tidied = dropped = 0
    for key in [None, *tables.dataset_keys(store)]:
        logs = tables.of_dataset(store.folder(key)) if key else tables.of_store(store)
        verified = [log.verify() for log in logs]
        for log, own in zip(logs, verified, strict=True):
            damages += own
            if not own and log.token():
                log.tidy()
                tidied += 1
        if key and not any(verified):
            dropped += _drop_uploads(store.folder(key), keep)
    done = Upkeep(tidied, dropped)
    if damages:
        more = (
            [f"`caseline verify` lists {words.count(len(damages) - _TOLD, 'more problem')}."] if damages[_TOLD:] else []
        )
        told = "\n".join([*map(str, damages[:_TOLD]), *more])
        raise DamagedStoreError(
            f"The store is damaged, and nothing was deleted from the tables that are.\n{told}\n{done}"
        )
    return done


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
