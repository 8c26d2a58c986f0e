"""Splits and exports on request."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

from caseline.core.base.access import Actor
from caseline.core.base.report import Report
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Tally
from caseline.datasets.splits.split import Split, split
from caseline.evals.exports import request, saving
from caseline.evals.exports.render import Export
from caseline.operations.caller import Caller, operation


class SplitPreview(NamedTuple):
    """How a version is split, and how many of its dev cases are left out."""

    version: int
    split: Split
    tally: Tally


class Download(NamedTuple):
    """An export as one file. Its name has only letters, digits, dots, - and _."""

    name: str
    media_type: str
    content: bytes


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
    return request.settled(export, lambda final: saving.save(final, Path(out), caller.actor))


@operation(writes=True)
def download(caller: Caller, export: Export, *, whole: bool = False) -> Download:
    """The data alone. With `whole`, or if it refers to image files, a zip file that has its runner and manifest too."""
    return request.settled(export, lambda final: _download(final, caller.actor, whole=whole))


def _download(export: Export, actor: Actor, *, whole: bool) -> Download:
    request.release(export, actor)
    stem = f"{export.snapshot.dataset.key}-v{export.snapshot.version}-{export.cases['part'][0]}"
    if not (whole or export.images):
        return Download(stem + export.form.suffix, export.form.media_type, export.content(export.cases))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in export.files():
            archive.writestr(zipfile.ZipInfo(file.name), file.data)
    return Download(f"{stem}.zip", "application/zip", buffer.getvalue())
