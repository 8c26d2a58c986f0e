"""A table's Parquet files: writing them, reading them, and checking them against their hashes."""

import io
import math
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import DamagedStoreError
from caseline.store import files
from caseline.store.damage import Damage, refuse
from caseline.store.delta import listing, ordering, tally
from caseline.store.delta.commits import Part
from caseline.store.delta.ordering import Stretch
from caseline.store.memory import MEMORY

_REMEDY = "Copy it back from a backup that has it, or restore a whole backup."
_PART_BYTES = 64_000_000
_GROUP_BYTES = 8_000_000
"""Both are sizes in memory. A row group is the least that a read of some rows must unpack."""
_ROWS_IN_A_GROUP = 32_768
_PACKED_BATCH_BYTES = 32_000_000
_AS_OTHERS_WRITE_TIME = pl.ScanCastOptions(datetime_cast=["nanosecond-downcast", "convert-timezone"])


class UnreadablePartError(DamagedStoreError):
    """A file that no seal vouches for is not Parquet with numbered rows."""

    def __init__(self, damage: Damage) -> None:
        super().__init__(f"The store is damaged: {damage}")
        self.damage = damage


class Parts:
    """An unchanged file is hashed once by a process, and not at all if the checkout has a note of it."""

    def __init__(self, folder: UPath, note: Path | None) -> None:
        self.folder = folder
        self._note = note

    def write(self, rows: pl.DataFrame) -> Part:
        """The part is on the disk when this returns."""
        buffer = io.BytesIO()
        group = min(_ROWS_IN_A_GROUP, _rows_within(_GROUP_BYTES, rows))
        rows.write_parquet(buffer, compression="snappy", row_group_size=group)
        name = f"part-{uuid.uuid4().hex}.parquet"
        stamp = files.write(self.folder / name, buffer.getvalue(), durable=True)
        self._known[name] = f"{stamp.sha256} {stamp.token}"
        return _described(name, stamp.size, stamp.sha256, [rows])

    def measured(self, part: Part) -> Part:
        """All that a seal records of a file that another has written. Raises if it cannot be read."""
        data = self.content(part)
        try:
            return _described(part.name, len(data), hashing.of_bytes(data), _batches(data))
        except (PolarsError, PanicException, OSError):
            raise UnreadablePartError(self.damage(part, "cannot be read")) from None

    def content(self, part: Part) -> bytes:
        """A part's bytes, hashed anew: what is copied or gets a new hash must not rest on a note."""
        data = (self.folder / part.name).read_bytes()
        if part.sha256 and hashing.of_bytes(data) != part.sha256:
            self._distrust(part)
            refuse([self.damage(part)])
        return data

    def batches(self, part: Part) -> Iterator[pl.DataFrame]:
        """A part's rows, a bounded number at a time."""
        return _batches(self.content(part))

    def scan(self, names: Sequence[str], schema: pl.Schema) -> pl.LazyFrame:
        if not names:
            return pl.LazyFrame(schema=schema)
        return pl.scan_parquet(
            [str(self.folder / name) for name in names],
            schema=schema,
            glob=False,
            missing_columns="insert",
            extra_columns="ignore",
            cast_options=_AS_OTHERS_WRITE_TIME,
            storage_options=files.engine_options(self.folder),
            credential_provider=None if self.folder.protocol == "s3" else "auto",
        )

    def scan_stretch(self, stretch: Stretch, schema: pl.Schema) -> pl.LazyFrame:
        rows = self.scan([part.name for part in stretch.parts], schema)
        if stretch.seqs:
            rows = rows.filter(pl.col("seq").is_between(*stretch.seqs))
        return rows if stretch.in_order else rows.sort("seq")

    def scan_in_order(self, parts: Sequence[Part], schema: pl.Schema) -> pl.LazyFrame:
        scans = [self.scan_stretch(stretch, schema) for stretch in ordering.joined(ordering.stretches(parts))]
        return pl.concat(scans, rechunk=False) if scans else pl.LazyFrame(schema=schema)

    def probes(self, parts: Sequence[Part]) -> dict[str, files.Probe]:
        """The table's files that are there. Another program may have put its own into folders."""
        present = listing.probes(self.folder)
        for inner in {part.name.rpartition("/")[0] for part in parts} - {""}:
            present |= {f"{inner}/{name}": probe for name, probe in listing.probes(self.folder / inner).items()}
        return present

    def check(self, parts: Sequence[Part], *, full: bool) -> list[Damage]:
        """A `full` check hashes every part. Otherwise one is trusted while its token is the same."""
        present = self.probes(parts)
        known = self._known
        damages = []
        noted = None
        for part in parts:
            probed = present.get(part.name)
            if probed is None:
                damages.append(self.damage(part, "is missing"))
                continue
            if probed.size != part.size:
                damages.append(self.damage(part, f"has {probed.size:,} bytes, and was written with {part.size:,}"))
                continue
            seen = f"{part.sha256} {probed.token}"
            if not full and probed.token:
                if known.get(part.name) != seen and noted is None:
                    noted = self._noted()
                if seen in (known.get(part.name), (noted or {}).get(part.name)):
                    known[part.name] = seen
                    continue
            if self._sha256(part) == part.sha256:
                known[part.name] = seen
            else:
                self._distrust(part)
                damages.append(self.damage(part))
        for name in known.keys() - present.keys():
            known.pop(name, None)
        return damages

    def damage(self, part: Part, problem: str = "has changed since it was written") -> Damage:
        return Damage(self.folder / part.name, problem, _REMEDY)

    def _distrust(self, part: Part) -> None:
        """A failing disk changes a file and not its token. Once that is found, ordinary reads must find it too."""
        self._known.pop(part.name, None)
        if self._note and part.name in self._noted():
            with suppress(OSError):
                self._note.unlink()

    def note(self, parts: Sequence[Part]) -> None:
        """Spare the checkout's later processes the hashing of these parts."""
        known = dict(self._known)
        whole = {part.name: known[part.name] for part in parts if part.name in known}
        if self._note and whole != self._noted():
            files.write(UPath(self._note), msgspec.json.encode(whole))

    @property
    def _known(self) -> dict[str, str]:
        """The parts that this process knows to be whole: each one's hash, with the token that it had then."""
        return MEMORY.notes(("whole parts", str(self.folder)))

    def _noted(self) -> dict[str, str]:
        try:
            return msgspec.json.decode(self._note.read_bytes(), type=dict[str, str]) if self._note else {}
        except (OSError, ValueError):
            return {}

    def _sha256(self, part: Part) -> str | None:
        try:
            return files.sha256_of(self.folder / part.name)
        except FileNotFoundError:
            return None


def bounded(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The rows in frames of about equal size, each small enough for one part."""
    count = math.ceil(rows.estimated_size() / _PART_BYTES) or 1
    return rows.iter_slices(math.ceil(rows.height / count) or 1)


def _rows_within(size: int, rows: pl.DataFrame) -> int:
    return max(1, int(size * rows.height / max(1, rows.estimated_size())))


def _batches(data: bytes) -> Iterator[pl.DataFrame]:
    rows = pl.scan_parquet(data).with_columns(pl.selectors.datetime().dt.cast_time_unit("us"))
    count = math.ceil(len(data) / _PACKED_BATCH_BYTES)
    if count <= 1:
        yield rows.collect()
        return
    height = rows.select(pl.len()).collect().item()
    step = math.ceil(height / count) or 1
    for start in range(0, height, step):
        yield rows.slice(start, step).collect()


def _described(name: str, size: int, sha256: str, batches: Iterable[pl.DataFrame]) -> Part:
    tallies, numbers = [], [pl.Series("seq", [], pl.Int64)]
    for rows in batches:
        tallies.append(tally.of_rows(rows))
        numbers.append(rows["seq"].cast(pl.Int64).fill_null(0))
    seqs = pl.concat(numbers)
    ordered = seqs.sort()
    first, last = (ordered[0], ordered[-1]) if len(seqs) else (0, 0)
    in_order = seqs.equals(pl.int_range(first, first + len(seqs), eager=True))
    return Part(name, size, sha256, len(seqs), tally.total(tallies), first, last, in_order)
