"""Review workbooks. The edits of a filled one are stored with `cases.edit`."""

from pathlib import Path
from typing import NamedTuple

from caseline.dataset.query import Query
from caseline.operations.caller import Caller, operation
from caseline.review import writing
from caseline.review.plan import Plan, plan

__all__ = ["Plan"]


class Written(NamedTuple):
    """A workbook's cases. With none, no file is written."""

    version: int
    choice: writing.Choice
    cut_cells: int


@operation()
def write(
    caller: Caller, key: str, query: Query, path: Path, *, holdout: bool, limit: int | None, overwrite: bool
) -> Written:
    snapshot = caller.snapshot(key)
    choice = writing.choose(snapshot, caller.actor, query, holdout=holdout, limit=limit)
    cut = writing.save(snapshot, choice.index, path, overwrite=overwrite) if choice.index.height else 0
    return Written(snapshot.version, choice, cut)


@operation("owner", "read a file of the server")
def read(caller: Caller, key: str, path: Path) -> Plan:
    return plan(caller.project.dataset(key), path)
