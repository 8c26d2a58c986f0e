"""Splits and exports on request."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

from caseline.base.report import Report
from caseline.dataset.query import Query
from caseline.dataset.snapshot import Tally
from caseline.exports import request, saving
from caseline.exports.render import Export
from caseline.operations.caller import Caller, operation
from caseline.splits.split import Split, split


class SplitPreview(NamedTuple):
    """How a version is split, and how many of its dev cases are left out."""

    version: int
    split: Split
    tally: Tally


@operation()
def preview_split(caller: Caller, key: str, version: int | str | None = None) -> SplitPreview:
    snapshot = caller.snapshot(key, version)
    return SplitPreview(snapshot.version, split(snapshot), Tally.of(snapshot.index.filter(holdout=False)))


@operation()
def prepare(caller: Caller, key: str, form: str, query: Query, *, unready: bool = False) -> Export:
    """Count the cases. Nothing is stored, and no look is spent, until `save` or `download`."""
    return request.prepare(caller.snapshot(key, query.version), form, query, caller.actor, unready=unready)


@operation(writes=True)
def save(caller: Caller, export: Export, out: str | Path) -> tuple[list[Path], Report]:
    return saving.save(export, Path(out), caller.actor)


@operation(writes=True)
def download(caller: Caller, export: Export) -> bytes:
    """The data, or a zip file of the whole export if it refers to image files."""
    request.release(export, caller.actor)
    if not export.images:
        return export.content(export.cases)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in export.files():
            archive.writestr(zipfile.ZipInfo(file.name), file.data)
    return buffer.getvalue()
