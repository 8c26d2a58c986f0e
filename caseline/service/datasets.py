"""Routes that list datasets, their versions and their exports."""

import io
import zipfile
from typing import Literal

from fastapi import APIRouter, Response

from caseline.base.errors import ConflictError
from caseline.catalog import details, library
from caseline.curation import versions
from caseline.dataset import scaffold
from caseline.exports import request
from caseline.service.common import Body, Paged, Version, Who, reply

router = APIRouter(prefix="/datasets", tags=["datasets"])


class NewDataset(Body):
    key: str


@router.get("")
def list_datasets(who: Who, page: Paged, tag: str | None = None) -> Response:
    """List the datasets by name."""
    return page.of_list([entry.describe() for entry in library.entries(who.project) if tag in (None, *entry.tags)])


@router.post("")
def create_dataset(who: Who, body: NewDataset) -> Response:
    """Make a dataset with no sources."""
    who.actor.require("member", "create a dataset")
    if not scaffold.new_dataset(who.project, body.key):
        raise ConflictError(f"There is a dataset `{body.key}` already. Choose another key.")
    return reply({"key": body.key})


@router.get("/{key}")
def show_dataset(who: Who, key: str) -> Response:
    """Show a dataset's counts, settings, looks and newest runs."""
    return reply(details.describe(who.project.dataset(key)))


@router.get("/{key}/versions")
def list_versions(who: Who, page: Paged, key: str, case_id: str | None = None) -> Response:
    """List the versions of a dataset or of one case, oldest first."""
    found = versions.history(who.snapshot(key), who.actor, case_id)
    return page.of_rows(found.slice(page.offset, page.limit), found.height)


@router.get("/{key}/diff")
def diff_versions(who: Who, page: Paged, key: str, before: str, after: Version = None) -> Response:
    """List the fields that differ between two versions."""
    return page.of_list(versions.diff(who.snapshot(key, before), who.snapshot(key, after), who.actor))


@router.get("/{key}/export")
def export_cases(
    who: Who,
    key: str,
    format: str,
    split: str = "dev",
    version: Version = None,
    cases: Literal["ready", "all"] = "ready",
) -> Response:
    """Export cases as JSON lines, or as a zip file if the lines refer to image files."""
    export, summary = request.prepare(who.snapshot(key, version), format, split, who.actor, pending=cases == "all")
    request.release(export, who.actor)
    name = f"{key}-v{export.snapshot.version}-{split}.{'zip' if export.images else 'jsonl'}"
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Caseline-Version": str(export.snapshot.version),
        "Caseline-Summary": " ".join([summary, *export.warnings]).replace("…", "..."),
    }
    if not export.images:
        return Response(export.lines(export.cases), headers=headers, media_type="application/x-ndjson")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file in export.files():
            archive.writestr(zipfile.ZipInfo(file.name), file.data)
    return Response(buffer.getvalue(), headers=headers, media_type="application/zip")
