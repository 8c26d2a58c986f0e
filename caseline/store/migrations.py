"""The steps from each store format to the next. Each is safe to interrupt and to run twice."""

from collections.abc import Callable
from contextlib import suppress

from caseline.core.base.errors import DamagedStoreError
from caseline.store import files, former_sets, tables
from caseline.store.inventory import Inventory
from caseline.store.layout import StoreFolder


def _to_format_2(store: StoreFolder) -> None:
    """A damaged table is left as it is, so that it holds up no other. Once restored, its first write upgrades it."""
    for table in tables.every(store):
        with suppress(DamagedStoreError):
            table.upgrade()
    files.remove(store.erased_evidence)
    for folder in (store, *map(store.folder, store.dataset_keys())):
        with suppress(DamagedStoreError):
            Inventory(folder).adopt()


def _to_format_3(store: StoreFolder) -> None:
    """Every split is stable from now on, and starts from the sets that its cases have at this moment.

    Each table gets the tally of its rows, by which another program's compaction is told from a change.
    """
    for table in tables.every(store):
        with suppress(DamagedStoreError):
            table.upgrade()
    for key in store.dataset_keys():
        with suppress(DamagedStoreError):
            former_sets.write(store.folder(key))


STEPS: dict[int, Callable[[StoreFolder], None]] = {2: _to_format_2, 3: _to_format_3}
"""The step that leads to each format. A column that is only added needs none, since it reads as null."""
FORMAT = max(STEPS)
