"""Keeps freed memory from adding to a build's peak. On Linux, three allocators each hoard it for each thread."""

import ctypes
import os
import sys

_MOST_ARENAS = -8
"""The GNU C library's number for the option."""


def be_frugal() -> None:
    """For a process of Caseline's own, before polars and pyarrow are imported. The environment's choices stand."""
    if sys.platform != "linux":
        return
    arenas = max(1, (os.cpu_count() or 1) // 4)
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"narenas:{arenas},muzzy_decay_ms:0")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if "MALLOC_ARENA_MAX" not in os.environ:
        _call("mallopt", _MOST_ARENAS, arenas)


def give_back() -> None:
    """Return to the system what the C library has kept."""
    if sys.platform == "linux":
        _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    """Other C libraries lack these functions, and the habit too."""
    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)
