"""Takes a store as it is now: after an older backup was restored on purpose, or when a lost file has no backup."""

from contextlib import suppress

from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import DamagedStoreError
from caseline.operations.integrity import survey
from caseline.operations.integrity.survey import Loss
from caseline.store import evidence, files, new_twins, tables
from caseline.store.case_log import CaseLog
from caseline.store.damage import Damage
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder, Folder, StoreFolder

_WORTHLESS_WITHOUT = {
    ("keys", ".revoked"): ".json",
    ("keys", ".role"): ".json",
    ("tags", ".sets"): ".json",
    ("exported", ".json"): ".parquet",
}
"""By folder and suffix, the file that would give another answer without a lost one, and so goes with it."""


def accept(store: StoreFolder, key: str | None = None) -> list[Damage]:
    """Returns the damage that is settled. A table that has lost rows from its middle stays damaged."""
    damages = survey.damages(store, key)
    if not damages:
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
    tried: set[Damage] = set()
    left = survey.damages(store, key)
    while new := [
        damage for damage in left if damage not in tried and (damage.rebuildable or isinstance(damage, Loss))
    ]:
        for damage in new:
            if isinstance(damage, Loss):
                _give_up(damage)
            else:
                damage.path.unlink(missing_ok=True)
        damages += new
        tried.update(new)
        left = survey.damages(store, key)
    return [damage for damage in dict.fromkeys(damages) if damage not in left]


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
