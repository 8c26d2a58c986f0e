"""What traced systems answered and did. It is kept outside Delta, so that clearing it really erases it.

A batch is one file. To erase from it is to write what remains under a new name, to change the inventory over to that
file, and to delete the batch's other files.
"""

import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import polars as pl
import tenacity
from upath import UPath

from caseline.core.base import hashing
from caseline.store import files
from caseline.store.inventory import LOST, DamagedFileError, Entries, Inventory, checked
from caseline.store.layout import StoreFolder

_BATCH_LENGTH = 32
_NO_ROWS = pl.DataFrame(schema=dict.fromkeys(["ref", "text", "parts"], pl.String))


class _OvertakenError(Exception):
    """Another process has erased from the batch meanwhile."""


_again_if_overtaken = tenacity.retry(retry=tenacity.retry_if_exception_type(_OvertakenError))


def put(store: StoreFolder, texts: pl.Series, parts: pl.Series | None = None) -> pl.Series:
    """Store a batch of answers, each with its other parts as JSON text, and return their references.

    A row with neither has no reference.
    """
    batch = uuid.uuid4().hex
    rows = pl.DataFrame({"text": texts.cast(pl.String)})
    if parts is not None and parts.count():
        rows = rows.with_columns(parts=parts)
    is_there = pl.any_horizontal(pl.all().is_not_null())
    rows = rows.with_columns(ref=pl.when(is_there).then(pl.format(batch + "-{}", pl.int_range(pl.len()))))
    if rows["ref"].count():
        Inventory(store).put({store.path / first_name(batch): files.frame_bytes(rows.drop_nulls("ref"))})
    return rows["ref"]


@_again_if_overtaken
def get(store: StoreFolder, refs: pl.Series) -> pl.DataFrame:
    """The answer (`evidence`) and the `evidence_parts` behind each reference. Both are null once it is erased."""
    wanted = batches_of(refs)
    entries = Inventory(store).entries() if wanted else {}
    stored = [_read(store, name, entries) for name in files_of(wanted, entries).values() if name]
    all_rows = pl.concat([_NO_ROWS, *stored], how="diagonal")  # A batch in which no row has parts lacks their column.
    rows = pl.DataFrame({"ref": refs.cast(pl.String)}).join(all_rows, on="ref", how="left", maintain_order="left")
    return rows.select(evidence="text", evidence_parts="parts")


def erase(store: StoreFolder, refs: pl.Series) -> None:
    """Afterwards, no file of the store holds the evidence behind these references."""

    def remaining(name: str, entries: Entries) -> pl.DataFrame | None:
        rows = _read(store, name, entries)
        kept = rows.filter(~pl.col("ref").is_in(refs.drop_nulls().implode()))
        return None if kept.height == rows.height else kept

    _rewrite(store, batches_of(refs), remaining)


def drop(store: StoreFolder, *batches: str) -> None:
    """Erase whole batches, even damaged ones. Their references then read as erased."""
    _rewrite(store, batches, lambda *_: _NO_ROWS)


def batches(store: StoreFolder) -> list[str]:
    """Every batch that has a file or should have one, whether or not anything refers to it."""
    recorded = {batch for batch, name in _recorded(Inventory(store).entries()).items() if name}
    return sorted(recorded | set(_on_disk(store)))


def refs_in(store: StoreFolder, batch: str) -> pl.Series:
    """The references that a batch still has evidence for."""
    entries = Inventory(store).entries()
    name = files_of([batch], entries)[batch]
    return (_read(store, name, entries) if name else _NO_ROWS)["ref"]


def written_at(store: StoreFolder, batch: str) -> float:
    return max(map(files.modified, store.evidence.glob(f"{batch}*.parquet")), default=0)


def batches_of(refs: pl.Series) -> list[str]:
    return refs.cast(pl.String).drop_nulls().str.head(_BATCH_LENGTH).unique().to_list()


def first_name(batch: str) -> str:
    """The name of a batch's file until something is erased from it."""
    return f"evidence/{batch}.parquet"


def files_of(batches: Iterable[str], entries: Entries) -> dict[str, str | None]:
    """The name of each batch's present file, or None if all of it is erased."""
    recorded = _recorded(entries)
    return {batch: recorded.get(batch, first_name(batch)) for batch in batches}


def leftovers(store: StoreFolder) -> dict[str, list[UPath]]:
    """By batch, the files of an erasure that is under way or was interrupted. Nothing reads them."""
    left = {}
    on_disk = _on_disk(store)
    for batch, name in files_of(on_disk, Inventory(store).entries()).items():
        others = [path for path in on_disk[batch] if store.name_of(path) != name]
        # Without its present file, a batch is still being written, or is damaged.
        if others and (name is None or others != on_disk[batch]):
            left[batch] = others
    return left


def tidy(store: StoreFolder) -> None:
    """Delete the leftovers of interrupted erasures. Beside a damaged file, it raises and deletes nothing."""

    def unchanged(name: str, entries: Entries) -> None:
        _read(store, name, entries)

    _rewrite(store, list(leftovers(store)), unchanged)


def adopt_rewritten(store: StoreFolder) -> None:
    """For an inventory that has gone back: where it names a lost file, take one that it has never heard of."""

    def decide(entries: Entries) -> tuple[Entries, None]:
        changes: dict[str, str | None] = {}
        on_disk = _on_disk(store)
        for batch, name in files_of(on_disk, entries).items():
            unknown = [
                path for path in on_disk[batch] if path.suffix == ".parquet" and store.name_of(path) not in entries
            ]
            if name and unknown and not (store.path / name).exists():
                newest = max(unknown, key=files.modified)
                changes |= {name: None, store.name_of(newest): hashing.of_bytes(checked(newest, None) or b"")}
        return changes, None

    Inventory(store).revise(decide)


def _rewrite(
    store: StoreFolder, batches: Collection[str], remaining: Callable[[str, Entries], pl.DataFrame | None]
) -> None:
    """`remaining` gives the rows of a file that stay, or None if all do."""

    def decide(entries: Entries) -> tuple[Entries, list[UPath]]:
        # Whoever else wrote one of these files has read the inventory before this commit, and so will lose to it.
        on_disk = _on_disk(store)
        changes: dict[str, str | None] = {}
        stale = []
        for batch, name in files_of(batches, entries).items():
            kept = remaining(name, entries) if name else None
            others = [path for path in on_disk[batch] if kept is not None or store.name_of(path) != name]
            if name and kept is not None:
                changes |= {name: None, **_write(store, batch, kept)}
            elif others:  # Nothing changes, but only a commit makes it safe to delete them.
                changes |= {name: _hash(store, name, entries)} if name else {first_name(batch): None}
            stale += others
        return changes, stale

    if batches:
        store.prepare()
        for path in _again_if_overtaken(Inventory(store).revise)(decide):
            path.unlink(missing_ok=True)
        if files.is_local(store.evidence) and store.evidence.exists():
            files.sync(Path(store.evidence.path))


def _write(store: StoreFolder, batch: str, rows: pl.DataFrame) -> Entries:
    if rows.is_empty():
        return {}
    path = store.evidence / f"{batch}.{uuid.uuid4().hex[:12]}.parquet"
    try:
        return {store.name_of(path): files.write(path, files.frame_bytes(rows), durable=True).sha256}
    except FileNotFoundError:  # The winner has deleted the draft.
        raise _OvertakenError from None


def _hash(store: StoreFolder, name: str, entries: Entries) -> str:
    return entries.get(name) or hashing.of_bytes(_content(store, name, entries))


def _read(store: StoreFolder, name: str, entries: Entries) -> pl.DataFrame:
    return pl.read_parquet(_content(store, name, entries))


def _content(store: StoreFolder, name: str, entries: Entries) -> bytes:
    path = store.path / name
    try:
        content = checked(path, entries.get(name))
        if content is None:
            raise DamagedFileError(path, LOST)
    except DamagedFileError:
        if Inventory(store).entries().get(name, "") is None:
            raise _OvertakenError from None
        raise
    return content


def _recorded(entries: Entries) -> dict[str, str | None]:
    recorded: dict[str, str | None] = {}
    for name, sha256 in entries.items():
        if name.startswith("evidence/"):
            batch = name.removeprefix("evidence/")[:_BATCH_LENGTH]
            recorded[batch] = name if sha256 else recorded.get(batch)
    return recorded


def _on_disk(store: StoreFolder) -> defaultdict[str, list[UPath]]:
    """Each batch's files, with the drafts that killed writers have left."""
    by_batch: defaultdict[str, list[UPath]] = defaultdict(list)
    for path in files.below(store.evidence):
        if match := re.match(r"\.?([0-9a-f]{32})\.", path.name):
            by_batch[match[1]].append(path)
    return by_batch
