"""Holds content for a while, outside memory if it is large."""

import io
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial

_IN_MEMORY = 4_000_000


class Blobs:
    """Its file has no name, so no text outlasts the process, however that ends."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, content: bytes) -> Callable[[], bytes]:
        """Returns the call that gives the content back."""
        with self._lock:
            return partial(self._get, self._file.seek(0, io.SEEK_END), self._file.write(content))

    def _get(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)
