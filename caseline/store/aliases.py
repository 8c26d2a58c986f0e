"""Other names for folders whose paths Delta or Dagster would misread.

Both turn a path into a URL or a glob without escaping it. Delta panics at `[`, both read `a%20b` as `a b`, and Dagster
overlooks its settings. Such a folder is given to them as a symbolic link in the system's temporary folder.
"""

import atexit
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from caseline.core.base.errors import StorageError

Table = TypeVar("Table")
_MISREAD = re.compile(r"[\[\]|\\*?]|%[0-9A-Fa-f]{2}")


def is_misread(folder: Path) -> bool:
    return bool(_MISREAD.search(folder.resolve().as_posix()))


@cache
def plain(folder: Path) -> Path:
    """A path to the folder that no library misreads. It lasts as long as this process."""
    if not is_misread(folder):
        return folder
    holder = Path(tempfile.mkdtemp(prefix="caseline-"))
    atexit.register(shutil.rmtree, holder, ignore_errors=True)
    _link(holder / "folder", folder)
    return holder / "folder"


def delta_table(folder: Path, open_table: Callable[[str], Table], *, with_parts: bool) -> Table:
    """Open the Delta table in a folder that is misread. The alias lasts as long as the result, if there is one.

    Delta resolves links when it opens a table or writes a checkpoint. So it gets a real folder in which only the log is
    a link. For work `with_parts`, a link to the whole table then takes that folder's place.
    """
    holder = Path(tempfile.mkdtemp(prefix="caseline-"))
    alias = holder / "table"
    try:
        alias.mkdir()
        _link(alias / "_delta_log", folder / "_delta_log")
        table = open_table(str(alias))
        if with_parts:
            alias.rename(holder / "opened")
            _link(alias, folder)
    except BaseException:
        shutil.rmtree(holder, ignore_errors=True)
        raise
    if table is None:
        shutil.rmtree(holder, ignore_errors=True)
    else:
        weakref.finalize(table, shutil.rmtree, holder, ignore_errors=True)
    return table


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target.resolve(), target_is_directory=True)
    except OSError:
        raise StorageError(
            f"{target} has [, ] or a code such as %20 in its path, so it must be reached through a symbolic link, and "
            "none could be made. Rename the folder or, on Windows, turn on Developer Mode."
        ) from None
