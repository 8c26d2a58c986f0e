"""Finds a table's newest commit, and makes the checks that every read and write can afford."""

import re
from dataclasses import dataclass, field

import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base.errors import ConflictError
from caseline.store import damage
from caseline.store.damage import ACCEPT, Damage
from caseline.store.delta import commits, listing, replay, witness
from caseline.store.delta.commits import Commit, Part
from caseline.store.delta.parts import SEALED_NAME, Parts
from caseline.store.delta.witness import Mark, Witness
from caseline.store.layout import Home

_LOG_FILE = re.compile(r"(\d{20})\.(json|checkpoint\.parquet)")
REBUILD = f"Copy it back from a backup, or run {ACCEPT}, which writes the table's log anew and loses nothing."
_GIVE_UP = f"Copy it back from a backup. To go on without the changes that it held, run {ACCEPT}."
_RESTORE = "Copy it back from a backup, or restore a whole backup."
_ROLLED_BACK = f"Restore the newer files from a backup. If the store was put back on purpose, run {ACCEPT}."
_MOST_LOOKS = 100


@dataclass
class View:
    """A table as it was found at one moment."""

    in_store: list[Mark]
    in_checkout: list[Mark]
    entries: dict[int, int] = field(default_factory=dict)
    """The size of each entry of the log, by its number."""
    checkpoints: list[int] = field(default_factory=list)
    commit: Commit | None = None
    """The newest. None if there is no table yet, or if its newest entry is damaged."""
    checksum: str = ""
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

    def _look(self, full: bool) -> View:
        # The witnesses are read first, since the table may get further meanwhile and they may not lead it.
        in_checkout = self.in_checkout.marks() if self.in_checkout else []
        view = View(self.in_store.marks(), in_checkout)
        for name, probe in listing.probes(self.log).items():
            log_file = _LOG_FILE.fullmatch(name)
            if log_file and log_file[2] == "json":
                view.entries[int(log_file[1])] = probe.size
            elif log_file:
                view.checkpoints.append(int(log_file[1]))
        if view.number < 0:
            if view.expected or any(name.endswith(".parquet") for name in listing.names(self.path)):
                lost = self.log if listing.probes(self.path) else self.path
                view.damages.append(Damage(lost, "is missing", _RESTORE if lost == self.log else _ROLLED_BACK))
            return view
        self._read_newest(view)
        if not view.damages:
            view.damages += self._against_witnesses(view)
        view.damages += self._gaps(view)
        if view.commit and view.checksum:
            view.damages += self.parts.check(view.parts, full=full)
        elif not view.damages:
            self._read_format_1(view)
        return view

    def _read_newest(self, view: View) -> None:
        path = self.entry(view.number)
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            view.damages.append(Damage(path, "is missing", _GIVE_UP))
            return
        checksum = commits.checksum(data)
        if checksum and commits.read(data).number == view.number:
            view.commit, view.checksum = commits.read(data), checksum
        elif not commits.is_plain_delta(data):
            view.damages.append(Damage(path, "has changed since it was written" if data else "is empty", _GIVE_UP))
        elif all(mark.number < view.number for mark in view.expected) and (view.expected or self._has_sealed_parts()):
            remedy = f"Stop the program that wrote it. Then delete it, or keep its changes with {ACCEPT}."
            view.damages.append(Damage(path, "was not written by this release of Caseline", remedy))

    def _has_sealed_parts(self) -> bool:
        return any(SEALED_NAME.fullmatch(name) for name in listing.names(self.path))

    def _against_witnesses(self, view: View) -> list[Damage]:
        for mark in sorted(view.expected, reverse=True):
            if view.commit and view.commit.table != mark.table:
                return [Damage(self.path, "is not the table that was here before", _ROLLED_BACK)]
            if mark.number > view.number:
                problem = f"is missing: the table had got to commit {mark.number:,}, and now ends at {view.number:,}"
                return [Damage(self.entry(view.number + 1), problem, _ROLLED_BACK)]
            if self._checksum_at(view, mark.number) not in (None, mark.checksum):
                return [Damage(self.entry(mark.number), "is not the commit that was made", _ROLLED_BACK)]
        return []

    def _checksum_at(self, view: View, number: int) -> str | None:
        """None if an older entry cannot tell, as when upkeep has dropped it."""
        if number == view.number:
            return view.checksum
        try:
            return commits.checksum(self.entry(number).read_bytes())
        except FileNotFoundError:
            return None

    def _gaps(self, view: View) -> list[Damage]:
        """The entries that other readers of Delta need, and that are lost or empty."""
        needed = range(max(view.checkpoints, default=-1) + 1, view.number)
        remedy = REBUILD if view.checksum else _RESTORE
        return [
            Damage(self.entry(number), "is empty" if number in view.entries else "is missing", remedy)
            for number in needed
            if not view.entries.get(number)
        ]

    def _read_format_1(self, view: View) -> None:
        """It has no hashes. But its rows are numbered, so one that is lost shows."""
        try:
            commit = replay.outline(self.path, view.number)
        except replay.UnreadableError as error:
            view.damages.append(Damage(error.path, "cannot be read", _RESTORE))
            return
        present = listing.probes(self.path)
        for part in commit.parts:
            if part.name not in present:
                view.damages.append(self.parts.damage(part, "is missing"))
            elif present[part.name].size != part.size:
                view.damages.append(self.parts.damage(part))
        if not view.damages and not self.is_numbered(commit):
            view.damages.append(Damage(self.path, "has lost rows, or has a file that cannot be read", _RESTORE))
        view.commit = commit

    def is_numbered(self, commit: Commit) -> bool:
        """Whether the rows are numbered from 1, with no gap and no repeat."""
        try:
            seqs = self.parts.scan([part.name for part in commit.parts], pl.Schema({"seq": pl.Int64})).collect()["seq"]
        except (PolarsError, PanicException):
            return False
        return seqs.sort().equals(pl.int_range(1, len(seqs) + 1, eager=True))
