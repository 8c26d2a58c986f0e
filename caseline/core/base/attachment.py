"""A file as an operation's argument or result, which is the same whether or not a server lies between."""

import stat
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from caseline.core.base import hashing
from caseline.core.base.errors import UnreadableFileError

CHUNK = 1 << 20


class Attachment:
    """A file's name and content. Content on a disk is read on first use, so that its size can be refused before."""

    def __init__(self, name: str, content: bytes | Path, *, modified: float = 0, sha256: str | None = None) -> None:
        self.name, self.modified = name, modified
        self.size = len(content) if isinstance(content, bytes) else content.stat().st_size
        self._content, self._sha256 = content, sha256

    @classmethod
    def of(cls, path: Path, most_piped: int) -> Self:
        """The file at a path. A pipe has no size until it is read, so it is read now, to one byte past the limit."""
        try:
            status = path.stat()
            with path.open("rb") as stream:
                content = path if stat.S_ISREG(status.st_mode) else stream.read(most_piped + 1)
            return cls(path.name, content, modified=status.st_mtime)
        except OSError as error:
            raise UnreadableFileError(
                f"{path.name}: the file cannot be opened ({error.strerror}). Give the path of one file."
            ) from None

    @cached_property
    def data(self) -> bytes:
        return self._content if isinstance(self._content, bytes) else self._content.read_bytes()

    @property
    def sha256(self) -> str:
        self._sha256 = self._sha256 or hashing.of_bytes(self.data)
        return self._sha256

    def chunks(self) -> Iterator[bytes]:
        """The content in pieces, for sending."""
        if isinstance(self._content, bytes):
            yield from (self._content[start : start + CHUNK] for start in range(0, self.size, CHUNK))
            return
        with self._content.open("rb") as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
