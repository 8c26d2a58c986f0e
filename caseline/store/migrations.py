"""The steps from each store format to the next. Each is safe to interrupt and to run twice."""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

from caseline.base import cells
from caseline.base.errors import DamagedStoreError
from caseline.model import fingerprints
from caseline.model.shape import Shape
from caseline.store import files, tables
from caseline.store.history import CaseLog
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder, StoreFolder


def _to_format_2(store: StoreFolder) -> None:
    """A damaged table is left as it is, so that it holds up no other. It is sealed by its first write once restored."""
    for key in store.dataset_keys():
        with suppress(DamagedStoreError):
            renew_twins(store.folder(key))
    for table in tables.every(store):
        with suppress(DamagedStoreError):
            table.seal()
    files.remove(store.erased_evidence)
    for folder in (store, *map(store.folder, store.dataset_keys())):
        with suppress(DamagedStoreError):
            Inventory(folder).adopt()


def renew_twins(folder: DatasetFolder) -> None:
    """Format 2's twin keys ignore the order of keys in JSON. The log stays as it is, with a table of the new keys."""
    may_hold_objects = pl.col("input").str.slice(1).str.contains("{", literal=True)
    rows = CaseLog(folder).scan().filter(may_hold_objects, pl.col("twin").is_not_null())
    cases = rows.sort("seq").select("input", old="twin").unique("old", keep="first", maintain_order=True).collect()
    if cases.is_empty():
        return
    cases = cases.with_columns(keys=pl.Series([list(cells.split(given)) for given in cases["input"]]))
    renewed = [
        group.select("old", new=fingerprints.twin_keys(group["input"], Shape(tuple(group["keys"][0]))))
        for group in cases.partition_by("keys")
    ]
    changed = pl.concat(renewed).filter(pl.col("old") != pl.col("new"))
    if changed.height and not folder.new_twins.exists():
        files.write_frame(folder.new_twins, changed)


STEPS: dict[int, Callable[[StoreFolder], None]] = {2: _to_format_2}
"""The step that leads to each format. A column that is only added needs none, since it reads as null."""
FORMAT = max(STEPS)
