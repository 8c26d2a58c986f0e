"""Finds a table's newest commit, and makes the checks that every read and write can afford."""

import re
from dataclasses import dataclass, field

import msgspec
from upath import UPath

from caseline.core.base.errors import ConflictError
from caseline.store import damage, files
from caseline.store.damage import ACCEPT, Damage
from caseline.store.delta import commits, listing, witness
from caseline.store.delta.commits import Commit, Part
from caseline.store.delta.foreign import RESTORE, Tail, Unsealed
from caseline.store.delta.ordering import OWN_NAME
from caseline.store.delta.parts import Parts
from caseline.store.delta.witness import Mark, Witness
from caseline.store.layout import Home

_LOG_FILE = re.compile(r"(\d{20})\.(json|checkpoint(\.[0-9a-f.-]+)?\.(parquet|json))")
REBUILD = f"Copy it back from a backup, or run {ACCEPT}, which writes the table's log anew and loses nothing."
_GIVE_UP = f"Copy it back from a backup. To go on without the changes that it held, run {ACCEPT}."
_ROLLED_BACK = f"Restore the newer files from a backup. If the store was put back on purpose, run {ACCEPT}."
_MOST_LOOKS = 100


@dataclass
class View:
    """A table as it was found at one moment."""

    in_store: list[Mark]
    in_checkout: list[Mark]
    entries: dict[int, int] = field(default_factory=dict)
    """The size of each entry of the log, by its number."""
    checkpoints: dict[int, list[str]] = field(default_factory=dict)
    """The names of each checkpoint's files, by its number."""
    commit: Commit | None = None
    """What the table holds, under the number of its last seal. None if there is no table yet, or no telling."""
    checksum: str = ""
    """That of the entry with the last seal, if the log has one."""
    is_torn: bool = False
    """Whether the log ends in one more entry, which a power cut tore before it was acknowledged. It does not count."""
    damages: list[Damage] = field(default_factory=list)

    @property
    def number(self) -> int:
        return max([*self.entries, *self.checkpoints], default=-1)

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.commit.parts if self.commit else ()

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def is_sealed(self) -> bool:
        """Whether the newest entry has a seal."""
        return self.mark is not None and self.mark.number == self.number

    @property
    def is_outdated(self) -> bool:
        """Whether the table is as format 1 or 2 wrote it, with no tally of its rows."""
        if self.commit is None:
            return False
        return (
            self.commit.tally is None or (self.is_sealed and not self.commit.nonce) or self.commit.sealed_from is None
        )

    @property
    def mark(self) -> Mark | None:
        return Mark(self.commit.number, self.commit.table, self.checksum) if self.commit and self.checksum else None

    @property
    def expected(self) -> list[Mark]:
        """The commits that the table must have."""
        return [*witness.standing(self.in_store, self.in_store), *witness.standing(self.in_checkout, self.in_store)]


class TableReader:
    """Two witnesses say how far it has got: one in the store, and one in the checkout, in case the store goes back."""

    def __init__(self, path: UPath, home: Home) -> None:
        self.path = path
        self.log = path / "_delta_log"
        self.name = "/".join(path.parts[len(home.root.parts) :])
        notes = home.notes()
        self.parts = Parts(path, notes / self.name / "parts.json" if notes else None)
        self.unsealed = Unsealed(self.parts, notes / self.name / "unsealed.json" if notes else None)
        self.in_store = Witness(home.witnesses / self.name, durable=True)
        self.in_checkout = Witness(UPath(notes / self.name), durable=False) if notes else None

    def entry(self, number: int) -> UPath:
        return self.log / f"{number:020}.json"

    def checkpoint(self, number: int) -> UPath:
        return self.log / f"{number:020}.checkpoint.parquet"

    def open(self) -> View:
        """The table now. Raises if the cheap checks find it damaged."""
        view = self.inspect()
        damage.refuse(view.damages)
        return view

    def inspect(self, *, full: bool = False) -> View:
        """What others do meanwhile can look like damage, so it counts only if it is found twice."""
        earlier = None
        for _ in range(_MOST_LOOKS):
            view = self._look(full)
            if not view.damages or (earlier and earlier.damages == view.damages and self._is_lasting(earlier, view)):
                return view
            earlier = view
        raise ConflictError(f"{self.path} kept changing while it was read. Try again.")

    def _is_lasting(self, earlier: View, view: View) -> bool:
        """A part that is still in use after more commits was not purged."""
        return earlier.number == view.number or (earlier.commit is not None and view.commit is not None)

    def listed(self) -> View:
        """The witnesses and the log's files, of which none is read."""
        # The witnesses are read first, since the table may get further meanwhile and they may not lead it.
        in_checkout = self.in_checkout.marks() if self.in_checkout else []
        view = View(self.in_store.marks(), in_checkout)
        for name, probe in listing.probes(self.log).items():
            log_file = _LOG_FILE.fullmatch(name)
            if log_file and log_file[2] == "json":
                view.entries[int(log_file[1])] = probe.size
            elif log_file:
                view.checkpoints.setdefault(int(log_file[1]), []).append(name)
        return view

    def _look(self, full: bool) -> View:
        view = self.listed()
        newest = files.read_if_there(self.entry(view.number)) if view.entries else None
        if newest is None or not self._may_be_torn(view, newest):
            return self._read(view, newest, full)
        entries = {number: size for number, size in view.entries.items() if number < view.number}
        before = View(view.in_store, view.in_checkout, entries, view.checkpoints, is_torn=True)
        self._read(before, files.read_if_there(self.entry(before.number)) if entries else None, full)
        return self._read(view, newest, full) if before.damages else before

    def _may_be_torn(self, view: View, newest: bytes) -> bool:
        """deltalake names an entry before its bytes are on the disk. It is acknowledged only after its witness."""
        if not files.is_local(self.path) or view.number in view.checkpoints:
            return False
        is_unwitnessed = all(mark.number < view.number for mark in view.expected)
        return is_unwitnessed and bool(view.expected or view.number == 0) and not commits.actions(newest)

    def _read(self, view: View, newest: bytes | None, full: bool) -> View:
        if view.number < 0:
            if view.expected or any(name.endswith(".parquet") for name in listing.names(self.path)):
                lost = self.log if listing.probes(self.path) else self.path
                view.damages.append(Damage(lost, "is missing", RESTORE if lost == self.log else _ROLLED_BACK))
            return view
        tail = self._tail(view, newest)
        if tail and not tail.entries:
            view.commit = tail.sealed
            view.damages += self._against_witnesses(view) + self._gaps(view) + self.parts.check(view.parts, full=full)
            return view
        view.damages += self._gaps(view)
        if tail and not view.damages:
            self._read_unsealed(view, tail, full)
        return view

    def _tail(self, view: View, data: bytes | None) -> Tail | None:
        """Go back from the newest entry, which holds `data`, to the last seal. None if one on the way is damaged."""
        if data is None:
            view.damages.append(Damage(self.entry(view.number), "is missing", _GIVE_UP))
            return None
        entries: dict[UPath, bytes] = {}
        number = view.number
        while data is not None:
            commit = commits.read(data)
            if commit and commit.number == number:
                view.checksum = commits.checksum(data)
                return Tail(commit, entries, view.number)
            if not commits.is_plain_delta(data):
                if entries and number <= max(view.checkpoints, default=-1):
                    break  # The checkpoint stands in for it.
                problem = "has changed since it was written" if data else "is empty"
                view.damages.append(Damage(self.entry(number), problem, RESTORE if entries else _GIVE_UP))
                return None
            entries[self.entry(number)] = data
            if number == view.number and not view.expected and not self._has_own_parts():
                break  # Format 1, with no seal to find.
            number -= 1
            data = files.read_if_there(self.entry(number)) if number in view.entries else None
        return Tail(None, entries, view.number)

    def _has_own_parts(self) -> bool:
        return any(OWN_NAME.fullmatch(name) for name in listing.names(self.path))

    def _read_unsealed(self, view: View, tail: Tail, full: bool) -> None:
        reading = self.unsealed.read(tail, full=full)
        view.commit = reading.commit
        view.damages += self._against_witnesses(view) or reading.damages
        if view.commit and view.commit.sealed_from is None and view.expected:
            # It had seals of format 2, until its log was cleaned up. So it needs no upgrade from format 1.
            view.commit = msgspec.structs.replace(view.commit, sealed_from=view.number + 1)

    def _against_witnesses(self, view: View) -> list[Damage]:
        for mark in sorted(view.expected, reverse=True):
            if view.commit and view.commit.table != mark.table:
                return [Damage(self.path, "is not the table that was here before", _ROLLED_BACK)]
            if mark.number > view.number:
                problem = f"is missing: the table had got to commit {mark.number:,}, and now ends at {view.number:,}"
                return [Damage(self.entry(view.number + 1), problem, _ROLLED_BACK)]
            is_passed_over = view.commit is not None and view.commit.number < mark.number
            if is_passed_over or self._checksum_at(view, mark.number) not in (None, mark.checksum):
                return [Damage(self.entry(mark.number), "is not the commit that was made", _ROLLED_BACK)]
        return []

    def _checksum_at(self, view: View, number: int) -> str | None:
        """None if an older entry cannot tell, as when upkeep has dropped it."""
        if view.mark and number == view.mark.number:
            return view.checksum
        data = files.read_if_there(self.entry(number))
        if data is None or (number < view.number and not commits.read(data) and not commits.is_plain_delta(data)):
            return None
        return commits.checksum(data)

    def _gaps(self, view: View) -> list[Damage]:
        """The entries that deltalake needs, and that are lost or empty."""
        needed = range(max(view.checkpoints, default=-1) + 1, view.number)
        named = {damage.path for damage in view.damages}
        remedy = REBUILD if view.is_sealed else RESTORE
        return [
            Damage(self.entry(number), "is empty" if number in view.entries else "is missing", remedy)
            for number in needed
            if not view.entries.get(number) and self.entry(number) not in named
        ]
