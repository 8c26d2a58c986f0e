"""Moved to `caseline.store.memory`."""

from caseline.store.memory import MEMORY

__all__ = ["MEMORY"]
