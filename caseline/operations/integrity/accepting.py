"""Takes a store as it is now: after an older backup was restored on purpose, or when a lost file has no backup."""

from contextlib import suppress

from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import DamagedStoreError
from caseline.operations.integrity import survey
from caseline.operations.integrity.survey import Loss
from caseline.store import evidence, files, new_twins, tables
from caseline.store.case_log import CaseLog
from caseline.store.harm import Harm
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder, Folder, StoreFolder

_WORTHLESS_WITHOUT = {
    ("keys", ".revoked"): ".json",
    ("keys", ".role"): ".json",
    ("tags", ".sets"): ".json",
    ("exported", ".json"): ".parquet",
}
"""By folder and suffix, the file that would give another answer without a lost one, and so goes with it."""


def accept(store: StoreFolder, key: str | None = None) -> list[Harm]:
    """Returns the harms that are settled. A table that has lost rows from its middle stays damaged."""
    found = survey.harms(store, key)
    if not found:
        return []
    datasets = [store.folder(name) for name in ([key] if key else tables.dataset_keys(store))]
    for log in (tables.ledger(store), *(log for folder in datasets for log in tables.of_dataset(folder))):
        with suppress(DamagedStoreError):
            log.accept()
    for folder in (store, *datasets):
        _mend_inventory(folder)
    store.prepare()
    for folder in (store, *datasets):
        Inventory(folder).adopt()
    evidence.adopt_rewritten(store)

    # Giving up one thing can leave another without its ground, as a tag without its split.
    tried: set[Harm] = set()
    left = survey.harms(store, key)
    while new := [harm for harm in left if harm not in tried and (harm.rebuildable or isinstance(harm, Loss))]:
        for harm in new:
            if isinstance(harm, Loss):
                _give_up(harm)
            else:
                harm.path.unlink(missing_ok=True)
        found += new
        tried.update(new)
        left = survey.harms(store, key)
    return [harm for harm in dict.fromkeys(found) if harm not in left]


def _mend_inventory(folder: Folder) -> None:
    """One that is beyond repair is taken anew, from the files as they are."""
    inventory = Inventory(folder)
    try:
        inventory.accept()
    except DamagedStoreError:
        inventory.retire()
        files.remove(inventory.path)


def _give_up(loss: Loss) -> None:
    folder = loss.folder
    path = folder.path / loss.name
    other = _WORTHLESS_WITHOUT.get((path.parent.name, path.suffix.partition("-")[0]))
    for gone in [path.with_suffix(other), path] if other else [path]:
        _set_aside(gone)
        _record(folder, gone, None)
    if isinstance(folder, DatasetFolder) and path == folder.new_twins:
        new_twins.write(CaseLog(folder).scan(), path)  # Without it, twins of holdout cases would be let into dev.
        if path.exists():
            _record(folder, path, hashing.of_bytes(path.read_bytes()))


def _record(folder: Folder, path: UPath, sha256: str | None) -> None:
    Inventory(folder).revise(lambda _: ({folder.name_of(path): sha256}, None))


def _set_aside(path: UPath) -> None:
    """A tag or a seed may be mended by hand. What may hold content is deleted, since no erasure could search it."""
    content = files.read_if_there(path)
    if content and path.parent.name in ("tags", "seeds"):
        files.write(path.with_name(f".{path.name}.damaged"), content, durable=True)
    if content is not None:
        path.unlink(missing_ok=True)
