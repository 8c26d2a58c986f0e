"""Splits and exports on request."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.core.base.report import Report
from caseline.core.settings.split import SETS
from caseline.datasets.context import check_key
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Tally
from caseline.datasets.splits.split import split
from caseline.evals.exports import request, saving
from caseline.evals.exports.render import Export
from caseline.operations.caller import Caller, in_checkout, operation

Cases = Literal["ready", "all"]


@dataclass(frozen=True)
class SplitPreview:
    """How a version is split, and how many of its dev cases are left out."""

    version: int
    settings: dict[str, Any]
    """What made the split, and the sets to select and to report on."""
    sets: dict[str, list[str]]
    """The ids in each set."""
    contract_samples: list[str]
    withheld: int
    tally: Tally
    notices: list[str]


@dataclass(frozen=True)
class Exported:
    """The counts of an export, and whatever files were asked for."""

    version: int
    stamp: str
    cases: int
    holdout_cases: int
    summary: str
    warnings: list[str]
    is_whole: bool
    """Whether every case of the chosen split was ready."""
    suffix: str
    media_type: str
    files: list[Attachment]
    runners: list[str]
    """The names of those files that users may edit."""


@operation()
def preview_split(caller: Caller, key: str, version: int | str | None = None) -> SplitPreview:
    snapshot = caller.snapshot(key, version)
    made, tally = split(snapshot), Tally.of(snapshot.index.filter(holdout=False))
    return SplitPreview(
        version=snapshot.version,
        settings=made.describe(),
        sets={name: made.ids(name).to_list() for name in SETS},
        contract_samples=list(made.contract_samples),
        withheld=tally.withheld + made.withheld,
        tally=tally,
        notices=made.notices,
    )


@operation()
def count(caller: Caller, key: str, format: str, query: Query, cases: Cases = "ready") -> Exported:
    """Count the cases that an export would have. Nothing is stored, and no look is spent."""
    return _described(_prepared(caller, key, format, query, cases), [])


@operation(writes=True)
def download(
    caller: Caller,
    key: str,
    format: str,
    query: Query,
    cases: Cases = "ready",
    packing: Literal["data", "data_or_zip", "zip"] = "data_or_zip",
) -> Exported:
    """Export cases as one file: the data alone, or a zip file that has its images, runner and manifest too."""

    def deliver(export: Export) -> Exported:
        if export.images and packing == "data":
            raise SettingsError("This export has image files beside its data. Give --out FILE.")
        request.release(export, caller.actor)
        stem = f"{key}-v{export.snapshot.version}-{query.split}"
        if packing != "zip" and not export.images:
            return _described(export, [Attachment(stem + export.form.suffix, export.content(export.cases))])
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for file in export.files():
                archive.writestr(zipfile.ZipInfo(file.name), file.data)
        return _described(export, [Attachment(f"{stem}.zip", buffer.getvalue())], media_type="application/zip")

    return request.settled(_prepared(caller, key, format, query, cases), deliver)


@operation(writes=True)
def render(
    caller: Caller, key: str, format: str, query: Query, cases: Cases, name: str, *, under_exports: bool
) -> Exported:
    """Export cases as a file of this name, with its runner and manifest. The manifest is last."""

    def deliver(export: Export) -> Exported:
        if under_exports and export.cases["holdout"].any():
            raise NotAllowedError("An export with holdout cases never goes under exports/. Choose another place.")
        files = list(saving.files_for(export, PurePosixPath(name)))
        request.release(export, caller.actor)
        attached = [Attachment(file.name, file.data, sha256=file.sha256) for file in files]
        return _described(export, attached, runners=[file.name for file in files if file.is_runner])

    return request.settled(_prepared(caller, key, format, query, cases), deliver)


@in_checkout
def save(
    caller: Caller, key: str, format: str, query: Query, out: str | Path, cases: Cases = "ready"
) -> tuple[Exported, list[Path], Report]:
    """Write an export to a file. Also returns the files, and what there is to say of runners that users have edited."""
    check_key(key)
    target = saving.Target(caller.project, key, Path(out))
    with caller.writing():
        exported = render(caller, key, format, query, cases, target.out.name, under_exports=target.is_under_exports)
        report = target.write(exported.files, exported.runners, exported.stamp)
    return exported, [target.out.parent / file.name for file in exported.files], report


def _prepared(caller: Caller, key: str, format: str, query: Query, cases: Cases) -> Export:
    return request.prepare(caller.snapshot(key, query.version), format, query, caller.actor, unready=cases == "all")


def _described(
    export: Export, files: list[Attachment], *, runners: list[str] | None = None, media_type: str | None = None
) -> Exported:
    return Exported(
        version=export.snapshot.version,
        stamp=export.stamp,
        cases=export.cases.height,
        holdout_cases=int(export.cases["holdout"].sum()),
        summary=export.summary,
        warnings=export.warnings,
        is_whole=export.is_whole,
        suffix=export.form.suffix,
        media_type=media_type or export.form.media_type,
        files=files,
        runners=runners or [],
    )
