"""How far a table has got, kept outside the table, so that it cannot go back unnoticed."""

import re
from dataclasses import dataclass

from upath import UPath

from caseline.store import files
from caseline.store.delta import listing

DELETED = "deleted"
_NAME = re.compile(rf"(\d{{20}})_([0-9a-f-]{{36}})_([0-9a-f]{{64}}|{DELETED})")


@dataclass(frozen=True, order=True)
class Mark:
    """One commit of one table."""

    number: int
    table: str
    checksum: str
    """That of the commit's entry. `DELETED` says that the table was deleted on purpose, after this commit."""

    @property
    def name(self) -> str:
        return f"{self.number:020}_{self.table}_{self.checksum}"


class Witness:
    """A folder of empty files, each named after a commit.

    A mark is made after its commit, and deleted only once a later one stands. So whichever writers race or die, the
    newest mark may lag behind the table, but never leads it and never goes back. An empty file cannot be half written.
    """

    def __init__(self, folder: UPath, *, durable: bool) -> None:
        self.folder = folder
        self._durable = durable

    def marks(self) -> list[Mark]:
        """Oldest first."""
        matches = (_NAME.fullmatch(name) for name in listing.names(self.folder))
        return sorted(Mark(int(name[1]), name[2], name[3]) for name in matches if name)

    def advance(self, mark: Mark, known: list[Mark]) -> None:
        """`known` are the marks that stood before the commit, and that the table was found to agree with."""
        if mark not in known:
            files.write(self.folder / mark.name, b"", durable=self._durable)
        for old in known:
            is_superseded = old.table == mark.table and (old.number < mark.number or old.checksum == DELETED)
            # That another table was deleted stays on record, for the checkouts that remember it.
            if is_superseded or (old.table != mark.table and old.checksum != DELETED):
                listing.delete(self.folder / old.name)

    def drop(self, marks: list[Mark]) -> None:
        for mark in marks:
            listing.delete(self.folder / mark.name)


def standing(marks: list[Mark], in_store: list[Mark]) -> list[Mark]:
    """The newest of the marks for each table that the store does not know as deleted."""
    deleted = {mark.table: mark.number for mark in in_store if mark.checksum == DELETED}
    return list({mark.table: mark for mark in marks if mark.number > deleted.get(mark.table, -1)}.values())
