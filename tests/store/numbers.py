"""A table of numbers in a store of its own."""

import polars as pl
from upath import UPath

from caseline.store.layout import Home, StoreFolder
from caseline.store.log import Log


def numbers(root, notes=None):
    """`notes` is the folder of the checkout that uses the table."""
    root = root if isinstance(root, UPath) else UPath(root)
    store = StoreFolder(root, lambda: False, Home(root, lambda: notes))
    return Log(root / "log", {"n": pl.Int64, "text": pl.String}, store)
