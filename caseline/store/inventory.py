"""The record of which files a store has beside its tables, and of their hashes.

A file that cannot be built again is written once and never changed. It goes to the disk first, and then gets its
entry here. So a file that lacks an entry is whole, and is of format 1 or was never acknowledged, while an entry that
lacks its file is damage.
"""

from collections.abc import Callable, Mapping

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import DamagedStoreError
from caseline.store import files
from caseline.store.damage import ACCEPT
from caseline.store.layout import Folder, StoreFolder
from caseline.store.log import Log, Result
from caseline.store.memory import MEMORY

Entries = Mapping[str, str | None]
"""Each file's SHA-256 by its name in the folder, or None if it was deleted on purpose."""
Finder = Callable[[UPath], bytes | None]
LOST = "is missing"
CHANGED = "is not as it was written"
WAY_BACK = f"Copy it back from a backup. To go on without it, run {ACCEPT}."


class DamagedFileError(DamagedStoreError):
    """One file is lost or changed."""

    def __init__(self, path: UPath, problem: str, way_back: str = WAY_BACK) -> None:
        super().__init__(f"The store is damaged: {path} {problem}. {way_back}")
        self.path, self.problem, self.way_back = path, problem, way_back

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return DamagedStoreError, (str(self),)


class Inventory(Log):
    """The files of one dataset, or those that all datasets share."""

    def __init__(self, folder: Folder) -> None:
        # It never starts an upgrade, as it is written in the middle of changes that were decided on before.
        as_it_is = StoreFolder(folder.home.root, lambda: False, folder.home)
        super().__init__(folder.inventory, {"name": pl.String, "sha256": pl.String}, as_it_is)
        self.folder = folder

    def entries(self, *, afresh: bool = False) -> Entries:
        topic, token = ("inventory", str(self.path)), self.token()
        if afresh:
            MEMORY.forget(topic)
        return MEMORY.recall(topic, token, lambda: _entries(self.scan()) if token else {})

    def paths(self, within: UPath) -> list[UPath]:
        """The files that are in a folder or should be."""
        start = f"{self.folder.name_of(within)}/"
        names = {name for name, sha256 in self.entries().items() if sha256 and name.startswith(start)}
        names |= {self.folder.name_of(path) for path in files.inside(within)}
        return [self.folder.path / name for name in sorted(names)]

    def find(self, path: UPath) -> bytes | None:
        """A file's content, or None if there never was such a file."""
        return self.finder()(path)

    def finder(self) -> Finder:
        """`find` for several files, with one reading of the entries."""
        entries = self.entries()
        return lambda path: checked(path, entries.get(self.folder.name_of(path)))

    def read(self, path: UPath) -> bytes:
        """The content of a file that something refers to."""
        content = self.find(path)
        if content is None:
            raise DamagedFileError(path, LOST)
        return content

    def put(self, contents: Mapping[UPath, bytes]) -> dict[UPath, bytes]:
        """Store the files whose names are free, and return what each name holds."""
        entries = self.entries()
        stored = {path: _store(path, data, entries.get(self.folder.name_of(path))) for path, data in contents.items()}
        self.enter({self.folder.name_of(path): hashing.of_bytes(data) for path, data in stored.items()}, entries)
        return stored

    def replace(self, path: UPath, data: bytes) -> None:
        """Give a file other content, which only an erasure may. Meanwhile it has no hash, so either content reads."""
        name, sha256 = self.folder.name_of(path), hashing.of_bytes(data)
        if self.entries().get(name) != sha256:
            self.revise(lambda _: ({name: None}, None))
            files.write(path, data, durable=True)
            self.revise(lambda _: ({name: sha256}, None))

    def enter(self, hashes: Entries, known: Entries | None = None) -> None:
        """Give files their entries, unless they have one. In format 1 that is left to the upgrade."""
        if all((known or {}).get(name) for name in hashes) or self._is_format_1():
            return
        self.revise(lambda entries: ({name: sha for name, sha in hashes.items() if not entries.get(name)}, None))

    def revise(self, decide: Callable[[Entries], tuple[Entries, Result]]) -> Result:
        """Append the entries that `decide` makes of the present ones. If another writer wins, decide again."""

        def rows(present: pl.LazyFrame) -> tuple[pl.DataFrame, Result]:
            new, result = decide(_entries(present))
            columns = {"name": list(new), "sha256": list(new.values())}
            return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), result

        return self.change(rows)

    def adopt(self) -> None:
        """Enter the files that never had an entry. One that is unreadable stays out, so that it can be restored."""
        entries, hashes = self.entries(), {}
        for path in self.folder.kept_files():
            name = self.folder.name_of(path)
            content = None if name in entries else files.read_if_there(path)
            if content is not None and _is_readable(path, content):
                hashes[name] = hashing.of_bytes(content)
        if hashes:
            self.revise(lambda present: ({name: sha for name, sha in hashes.items() if name not in present}, None))

    def _is_format_1(self) -> bool:
        """Asked once the file is written, so either the answer is no or the upgrade will find the file."""
        marker = files.read_if_there(self.folder.marker)
        return marker is not None and msgspec.json.decode(marker.decode("utf-8-sig"))["format"] == 1


def checked(path: UPath, sha256: str | None) -> bytes | None:
    """A file's content, if it has this hash. Without a hash it may be absent, and need only be readable."""
    content = files.read_if_there(path)
    if content is None:
        if sha256:
            raise DamagedFileError(path, LOST)
    elif not (hashing.of_bytes(content) == sha256 if sha256 else _is_readable(path, content)):
        raise DamagedFileError(path, CHANGED)
    return content


def decoded(path: UPath, content: bytes, kind: type[Result]) -> Result:
    """A JSON file's content. Only a file of format 1, which has no entry yet, can fail here."""
    try:
        return msgspec.json.decode(content, type=kind)
    except ValueError:
        raise DamagedFileError(path, CHANGED) from None


def _store(path: UPath, data: bytes, sha256: str | None) -> bytes:
    if sha256 is None:
        stored = files.create_once(path, data)
        if stored != data and not _is_readable(path, stored):
            raise DamagedFileError(path, CHANGED)
        return stored
    try:
        return checked(path, sha256) or b""
    except DamagedFileError:
        if hashing.of_bytes(data) != sha256:
            raise
    files.write(path, data, durable=True)  # The very bytes that were lost.
    return data


def _is_readable(path: UPath, content: bytes) -> bool:
    """Each of these files is Parquet or JSON, and a seed is a number in JSON."""
    try:
        if path.suffix == ".parquet":
            pl.read_parquet(content)
        else:
            msgspec.json.decode(content)
    except (ValueError, OSError, PolarsError, PanicException):
        return False
    return True


def _entries(rows: pl.LazyFrame) -> Entries:
    return dict(rows.sort("seq").select("name", "sha256").collect().rows())
