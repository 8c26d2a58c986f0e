"""Reads a table whose newest entries have no seal: those of a compaction, of another program or of format 1.

Which files hold the rows does not matter. They are the rows that Caseline committed if they have the same tally.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base import hashing
from caseline.store import files
from caseline.store.damage import ACCEPT, Damage
from caseline.store.delta import commits, engine
from caseline.store.delta.commits import Commit, Part
from caseline.store.delta.engine import Facts
from caseline.store.delta.parts import Parts, UnreadablePartError
from caseline.store.memory import MEMORY

RESTORE = "Copy it back from a backup, or restore a whole backup."


@dataclass(frozen=True)
class Tail:
    """The end of a log."""

    sealed: Commit | None
    """The last commit with a seal. None if there never was one, or if a cleanup of the log has taken it."""
    entries: Mapping[UPath, bytes]
    """Those after it, newest first."""
    number: int

    @property
    def changing(self) -> list[UPath]:
        """The entries that do more than move rows between files."""
        return [path for path, data in self.entries.items() if commits.changes_rows(data)]

    @property
    def stamp(self) -> str:
        return hashing.of_values(self.number, [hashing.of_bytes(data) for data in self.entries.values()])


@dataclass(frozen=True)
class Reading:
    """What a table holds, or why that is not what Caseline committed."""

    commit: Commit | None
    """Its `number` is that of the last seal, if there was one."""
    damages: list[Damage] = field(default_factory=list)


class Unsealed:
    """To tally new files takes as long as to read them, so the process and the checkout remember the result."""

    def __init__(self, parts: Parts, note: Path | None) -> None:
        self._parts, self._note = parts, note
        self._path = parts.folder

    def read(self, tail: Tail, *, full: bool) -> Reading:
        """If a compaction's files fail, as after a power cut, the files that it meant to replace are read instead."""
        known = None if full else self._recall(tail)
        reading = Reading(known, self._parts.check(known.parts, full=False)) if known else self._compare(tail, full)
        if not reading.damages:
            if not known and reading.commit and reading.commit.tally is not None:
                self._remember(tail, reading.commit)
            return reading
        if tail.sealed and not tail.changing and self._is_whole(tail.sealed, full=full):
            return Reading(tail.sealed)
        return reading

    def measured(self, commit: Commit, known: Sequence[Part] = ()) -> Commit:
        """The commit with all that a seal records of each part. Only those that are not `known` are read."""
        by_name = {part.name: part for part in known}
        parts = [by_name.get(part.name, part) for part in commit.parts]
        parts = [self._parts.measured(part) if part.tally is None else part for part in parts]
        return msgspec.structs.replace(commit, parts=tuple(sorted(parts, key=lambda part: part.first)))

    def is_numbered(self, commit: Commit) -> bool:
        """Whether the rows are numbered from 1, with no gap and no repeat."""
        names = [part.name for part in commit.parts]
        try:
            seqs = self._parts.scan(names, pl.Schema({"seq": pl.Int64})).collect()["seq"]
        except (PolarsError, PanicException):
            return False
        return seqs.sort().equals(pl.int_range(1, len(seqs) + 1, eager=True))

    def _compare(self, tail: Tail, full: bool) -> Reading:
        sealed = tail.sealed
        try:
            handle = engine.Handle(self._path, tail.number)
            facts = Facts.of(sealed) if sealed else handle.facts()
            hides_rows = handle.hides_rows()
        except engine.UnreadableError:
            return Reading(None, [Damage(self._path / "_delta_log", "cannot be read", RESTORE)])
        present = handle.outline()
        if damages := self._lost(present):
            return Reading(None, damages)
        if facts is None:  # Format 1 has no hashes. But its rows are numbered, so one that is lost shows.
            lost = Damage(self._path, "has lost rows, or has a file that cannot be read", RESTORE)
            return Reading(present, [] if self.is_numbered(present) else [lost])
        kept = [part for part in (sealed.parts if sealed else ()) if part.name in handle.sizes]
        if damages := self._parts.check(kept, full=full):
            return Reading(None, damages)
        try:
            present = self.measured(present, kept)
        except UnreadablePartError as error:
            return Reading(None, [error.damage])
        except FileNotFoundError:
            return Reading(None, self._lost(present) or [Damage(self._path, "has lost a file", RESTORE)])
        has_columns = sealed is None or all(present.columns.get(name) == kind for name, kind in sealed.columns.items())
        if hides_rows or not has_columns or not self._has_the_rows(present, facts, tail):
            return Reading(None, self._changed(present, facts, tail))
        columns = sealed.columns if sealed else present.columns
        commit = Commit(
            facts.table, facts.number, columns, present.parts, sealed.sealed_from if sealed else tail.number
        )
        return Reading(commit, self._parts.check(commit.parts, full=False))

    def _has_the_rows(self, present: Commit, facts: Facts, tail: Tail) -> bool:
        expected = facts.tally
        if expected is None and tail.sealed and self._is_whole(tail.sealed, full=False):
            expected = self.measured(tail.sealed, present.parts).tally
        if expected is None:  # Format 2 recorded no tally, and a vacuum has taken the files that would give it.
            return not tail.changing and present.rows == facts.rows and self.is_numbered(present)
        return (present.rows, present.tally) == (facts.rows, expected)

    def _lost(self, commit: Commit) -> list[Damage]:
        there = self._parts.probes(commit.parts)
        return [
            self._parts.damage(part) if part.name in there else self._parts.damage(part, "is missing")
            for part in commit.parts
            if part.name not in there or there[part.name].size != part.size
        ]

    def _changed(self, present: Commit, facts: Facts, tail: Tail) -> list[Damage]:
        """The way back never deletes an entry: a vacuum may have taken the files that the table had before it."""
        remedy = "Restore the table from a backup."
        if tail.sealed and self._is_whole(tail.sealed, full=False):
            remedy = f"Undo that with Delta's RESTORE to version {facts.number}, or restore the table from a backup."
        if self.is_numbered(present):
            remedy += f" To keep the rows as they are now, run {ACCEPT}."
        if tail.changing:
            problem = "was written by another program, and changes the table's rows"
            return [Damage(tail.changing[-1], problem, f"Stop that program. {remedy}")]
        problem = "does not hold the rows that Caseline committed: another program changed them, or a file is damaged"
        return [Damage(self._path, problem, remedy)]

    def _is_whole(self, commit: Commit, *, full: bool) -> bool:
        return not self._parts.check(commit.parts, full=full)

    def _recall(self, tail: Tail) -> Commit | None:
        remembered = MEMORY.notes(("unsealed", str(self._path)), tail.stamp)
        if not remembered and self._note:
            with suppress(OSError):
                line, _, stamp = self._note.read_bytes().partition(b"\n")
                if stamp == tail.stamp.encode() and (commit := commits.read(line)):
                    remembered["commit"] = commit
        return remembered.get("commit")

    def _remember(self, tail: Tail, commit: Commit) -> None:
        MEMORY.notes(("unsealed", str(self._path)), tail.stamp)["commit"] = commit
        if self._note:
            with suppress(OSError):  # A project's folder may be read-only.
                line = msgspec.json.encode({"commitInfo": commits.seal(commit)})
                files.write(UPath(self._note), line + b"\n" + tail.stamp.encode())
                self._parts.note(commit.parts)
