"""A table's Parquet files: writing them, reading them, and checking them against their hashes."""

import hashlib
import io
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.store import files
from caseline.store.damage import Damage, refuse
from caseline.store.delta import listing
from caseline.store.delta.commits import Part
from caseline.store.memory import MEMORY

SEALED_NAME = re.compile(r"part-[0-9a-f]{32}\.parquet")
"""Format 1 named its parts otherwise."""
_REMEDY = "Copy it back from a backup that has it, or restore a whole backup."


class Parts:
    """An unchanged file is hashed once by a process, and not at all if the checkout has a note of it."""

    def __init__(self, folder: UPath, note: Path | None) -> None:
        self.folder = folder
        self._note = note

    def write(self, rows: pl.DataFrame) -> Part:
        buffer = io.BytesIO()
        rows.write_parquet(buffer, compression="snappy", row_group_size=32_768)
        name = f"part-{uuid.uuid4().hex}.parquet"
        stamp = files.write(self.folder / name, buffer.getvalue(), durable=True)
        self._known[name] = f"{stamp.sha256} {stamp.token}"
        return Part(name, stamp.size, stamp.sha256, rows.height)

    def content(self, part: Part) -> bytes:
        """A part's bytes, hashed anew: what is copied or gets a new hash must not rest on a note."""
        data = (self.folder / part.name).read_bytes()
        if part.sha256 and hashing.of_bytes(data) != part.sha256:
            self._distrust(part)
            refuse([self.damage(part)])
        return data

    def rows(self, part: Part) -> pl.DataFrame:
        return pl.read_parquet(self.content(part))

    def scan(self, names: Sequence[str], schema: pl.Schema) -> pl.LazyFrame:
        if not names:
            return pl.LazyFrame(schema=schema)
        return pl.scan_parquet(
            [str(self.folder / name) for name in names],
            schema=schema,
            glob=False,
            missing_columns="insert",
            extra_columns="ignore",
            storage_options=files.engine_options(self.folder),
            credential_provider=None if self.folder.protocol == "s3" else "auto",
        )

    def check(self, parts: Sequence[Part], *, full: bool) -> list[Damage]:
        """A `full` check hashes every part. Otherwise one is trusted while its token is the same."""
        present = listing.probes(self.folder)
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
            with (self.folder / part.name).open("rb") as file:
                return str(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
        except FileNotFoundError:
            return None
