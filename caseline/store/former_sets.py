"""What a dataset's split was when its store came to format 3. Until then, only stable splits kept a record."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from caseline.core.base.errors import DamagedStoreError
from caseline.store import files, records
from caseline.store.case_log import CaseLog
from caseline.store.inventory import Inventory
from caseline.store.layout import DatasetFolder

_SETS = {"id": pl.String, "set": pl.String}


class _SplitRecord(records.Outcome, kw_only=True):
    description: dict[str, Any] | None = msgspec.field(name="detail", default=None)


@dataclass(frozen=True)
class FormerSets:
    """The last version that an earlier release wrote, and the last split that it built."""

    version: int
    built: pl.DataFrame
    """The `id` and `set` of each case. It is empty if no split was built."""
    description: dict[str, Any] | None
    """The seed and the settings of the built split, as manifests give them."""


def as_they_are(folder: DatasetFolder) -> FormerSets:
    """Read them from a dataset that has not been upgraded yet."""
    step = records.read(folder, "splits", _SplitRecord)
    version = step.pinned if step else 0
    with suppress(DamagedStoreError):
        version = CaseLog(folder).read().version
    if step and step.stamps:
        [(name, stamp)] = step.stamps.items()
        with suppress(DamagedStoreError):
            built = pl.read_parquet(records.read_output(folder.path / name, stamp.sha256), columns=list(_SETS))
            return FormerSets(version, built.cast(pl.String), step.description)
    return FormerSets(version, pl.DataFrame(schema=_SETS), None)


def write(folder: DatasetFolder) -> None:
    """Record them, unless they are on record already."""
    former = as_they_are(folder)
    content = files.frame_bytes(former.built, [former.version, former.description])
    Inventory(folder).put({folder.former_sets: content})


def read(folder: DatasetFolder) -> FormerSets | None:
    """None for a dataset that was made in format 3."""
    content = Inventory(folder).find(folder.former_sets)
    if content is None:
        return None
    version, description = files.facts_of(content)
    return FormerSets(version, pl.read_parquet(content), description)
