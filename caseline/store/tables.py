"""All the tables of a store, for what is done to each alike."""

from caseline.store.case_log import CaseLog
from caseline.store.layout import DatasetFolder, StoreFolder
from caseline.store.log import Log


def every(store: StoreFolder) -> list[Log]:
    """The store's own tables and each dataset's, whether they exist, are lost or were never made."""
    return [*of_store(store), *(log for key in dataset_keys(store) for log in of_dataset(store.folder(key)))]


def ledger(store: StoreFolder) -> Log:
    return Log(store.runs, {}, store)


def of_store(store: StoreFolder) -> list[Log]:
    return [Log(path, {}, store) for path in store.tables]


def of_dataset(folder: DatasetFolder) -> list[Log]:
    return [CaseLog(folder) if path == folder.cases else Log(path, {}, folder) for path in folder.tables]


def dataset_keys(store: StoreFolder) -> list[str]:
    """The datasets that have a folder, and those that a witness says had one, which may have been deleted since."""
    keys = set(store.dataset_keys())
    witnessed = store.home.witnesses / store.datasets.name
    if witnessed.exists():
        keys.update(folder.name for folder in witnessed.iterdir())
    notes = store.home.notes()
    if notes:
        keys.update(folder.name for folder in notes.glob(f"{store.datasets.name}/*"))
    return sorted(key for key in keys if not key.startswith("."))
