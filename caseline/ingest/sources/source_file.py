"""A file of a source, before any of it is read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from caseline.core.base.errors import UnreadableFileError
from caseline.store.files import PIECE


@dataclass(frozen=True)
class SourceFile:
    """A file that a source lists. Its content is read only if its token is new."""

    name: str
    """The file's name, with the suffix of its format. Safe to log."""
    token: str | None
    """Cheap to get, and changes whenever the content may have. None if only reading can tell."""
    read: Callable[[], bytes]
    stream: Callable[[], Iterable[bytes]] | None = None
    """Gives the same content a piece at a time, if it is cheap to read again."""

    def opened(self) -> Callable[[], Iterable[bytes]]:
        """The way to go through the content more than once."""
        if self.stream:
            return self.stream
        data = self.read()
        return lambda: (data[start : start + PIECE] for start in range(0, len(data), PIECE))


class MissingSourceError(UnreadableFileError):
    """The source answered, and has nothing of that name."""


class UnsettledError(UnreadableFileError):
    """A file may still be being written."""


class OutOfReachError(UnreadableFileError):
    """This process has no way to read the source, which may well be sound."""
