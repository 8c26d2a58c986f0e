"""The seed of a split whose settings give none."""

from pathlib import Path

from caseline.core.base import hashing
from caseline.core.model import fingerprints
from caseline.core.settings.split import SplitSettings
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import USABLE, Snapshot
from caseline.store.inventory import Inventory, decoded


def request(dataset: DatasetContext, settings: SplitSettings) -> str:
    """The hash of what the split is for. An artifact that names a file stands for that file's text."""
    artifact = settings.artifact
    if artifact and _is_file(path := dataset.project.root / artifact):
        artifact = path.read_text("utf-8-sig", "replace")
    return hashing.of_values(settings.objective, artifact)


def choose(snapshot: Snapshot) -> int:
    """The given seed, or this request's in the store or in the lock file, or else one derived from the cases."""
    dataset, settings = snapshot.dataset, snapshot.settings.split
    if settings.seed is not None:
        return settings.seed
    wanted = request(dataset, settings)
    path = dataset.folder.seeds / wanted
    if stored := Inventory(dataset.folder).find(path):
        return decoded(path, stored, int)
    if (locked := dataset.project.store.locked_seed(dataset.key, wanted[:8])) is not None:
        return locked
    cases = fingerprints.of_rows(snapshot.original_index.filter(USABLE).select("id", "digest").sort("id"))
    return int(hashing.of_values(wanted, cases)[:8], 16)


def keep(snapshot: Snapshot, seed: int) -> bool:
    """Store a derived seed. Returns False if another process has stored another meanwhile."""
    dataset, settings = snapshot.dataset, snapshot.settings.split
    if settings.seed is not None:
        return True
    wanted = request(dataset, settings)
    path = dataset.folder.seeds / wanted
    stored = decoded(path, Inventory(dataset.folder).put({path: str(seed).encode()})[path], int)
    dataset.project.store.lock_seed(dataset.key, wanted[:8], stored)
    return stored == seed


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):  # Text that is too long to be a name.
        return False
