"""Finding OTLP files, and lines in them, while a collector appends, truncates and rotates."""

import glob
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from upath import UPath

from caseline.core.base import failures
from caseline.core.base.errors import StorageError, UnreadableFileError
from caseline.core.base.words import without_credentials
from caseline.datasets.context import ProjectContext
from caseline.ingest.sources.uploads import matches
from caseline.store import files

_BINARY = re.compile(rb"\A(?:\x28\xb5\x2f\xfd|\x1f\x8b)|[\x00-\x08]")
_REQUEST = re.compile(rb'\{"resource(?:Spans|Logs)":')


class Line(NamedTuple):
    """Enough to find a line again, and to notice that it is gone."""

    offset: int
    length: int
    checksum: int

    @classmethod
    def of(cls, offset: int, data: bytes) -> "Line":
        return cls(offset, len(data), zlib.crc32(data))

    def is_in(self, head: memoryview) -> bool:
        return zlib.crc32(head[self.offset : self.offset + self.length]) == self.checksum

    def read(self, stream: IO[bytes]) -> bytes | None:
        stream.seek(self.offset)
        data = stream.read(self.length)
        return data if zlib.crc32(data) == self.checksum else None


@dataclass(frozen=True)
class File:
    """A file of traces as it was found. Its `token` changes whenever its content may have."""

    name: str
    path: UPath
    token: str | None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Raises `FileChangedError` if the file is gone."""
        with _reaching(self.name):
            try:
                with self.path.open("rb") as stream:
                    yield stream
            except FileNotFoundError:
                raise FileChangedError(self.name) from None

    def lines(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """The lines from an offset on, each with its own. A pretty-printed document is one line."""
        with self.open() as stream:
            head = stream.read(64)
            if _BINARY.search(head):
                raise UnreadableFileError(
                    f"{self.name} is binary or compressed. Set the file exporter to `format: json` "
                    "with no `compression`, or leave this file out of `path`."
                )
            is_document = re.match(rb"(?:\xef\xbb\xbf)?\s*\{\s*\n\s+\"", head)
            stream.seek(offset)
            for data in [stream.read()] if is_document else stream:
                yield offset, data
                offset += len(data)


class FileChangedError(UnreadableFileError):
    """A line is no longer where it was a moment ago."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was rotated or truncated while it was being read. Run again.")


def pieces(offset: int, data: bytes) -> list[tuple[int, bytes]]:
    """A broken line, cut where requests start: a collector that crashed goes on in the middle of its last line."""
    starts = sorted({0, *(match.start() for match in _REQUEST.finditer(data))})
    return [(offset + start, data[start:end]) for start, end in zip(starts, [*starts[1:], len(data)], strict=True)]


def find(project: ProjectContext, location: str) -> list[File]:
    """The files at a path or glob. A plain path also stands for the files that it was rotated to."""
    name = without_credentials(location)
    patterns = [location]
    if not glob.has_magic(name):
        suffix = PurePosixPath(name).suffix
        patterns.insert(0, f"{location.removesuffix(suffix)}-????-??-??T*{suffix}")
    matching = []
    with _reaching(name):
        for pattern in patterns:
            with suppress(FileNotFoundError, NotADirectoryError):
                for path in matches(project.root, pattern):
                    with suppress(FileNotFoundError):
                        token = files.probe(path).token
                        if (files.is_local(path) or not token) and path.is_dir():
                            raise UnreadableFileError(f"{name} is a folder. Use a pattern such as {name}/*.jsonl.")
                        matching.append(File(project.show(path), path, token))
    return matching


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        with failures.storage_errors():
            yield
    except StorageError as error:
        cause = failures.remote_cause if "://" in name else failures.cause
        raise UnreadableFileError(f"{name} cannot be read: {cause(error.__cause__ or error)}.") from None
