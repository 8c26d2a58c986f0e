"""Routes that list datasets, their versions and their exports."""

from typing import Literal

from fastapi import APIRouter, Response

from caseline import operations
from caseline.datasets.query import Query
from caseline.interfaces.service import replies
from caseline.interfaces.service.common import Body, Paged, Version, Where, Who, reply
from caseline.interfaces.service.replies import Items
from caseline.operations.history import Difference

router = APIRouter(prefix="/datasets", tags=["datasets"])
_A_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class NewDataset(Body):
    """A dataset with no sources."""

    key: str


@router.get("", response_model=Items[replies.DatasetEntry])
def list_datasets(who: Who, page: Paged, tag: str | None = None) -> Response:
    """List the datasets by name."""
    return page.of_list([entry.describe() for entry in operations.datasets.entries(who, tag)])


@router.post("", response_model=replies.DatasetKey)
def create_dataset(who: Who, body: NewDataset) -> Response:
    """Make a dataset with no sources."""
    operations.datasets.create(who, body.key)
    return reply({"key": body.key})


@router.get("/{key}", response_model=replies.DatasetFacts)
def show_dataset(who: Who, key: str) -> Response:
    """Show a dataset's counts, settings, looks and newest runs."""
    return reply(operations.datasets.describe(who, key))


@router.get("/{key}/versions", response_model=Items[replies.VersionEntry])
def list_versions(who: Who, page: Paged, key: str, case_id: str | None = None) -> Response:
    """List the versions of a dataset or of one case, oldest first."""
    return page.of_frame(operations.history.versions(who, key, case_id))


@router.get("/{key}/diff", response_model=Items[Difference])
def diff_versions(who: Who, page: Paged, key: str, before: str, after: Version = None) -> Response:
    """List the fields that differ between two versions."""
    return page.of_list(operations.history.diff(who, key, before, after).differences)


@router.get("/{key}/export", response_class=Response, responses={200: {"content": _A_FILE}})
def export_cases(
    who: Who,
    key: str,
    format: str,
    split: str = "dev",
    version: Version = None,
    cases: Literal["ready", "all"] = "ready",
    slice: str | None = None,
    where: Where = (),
) -> Response:
    """Export cases as one data file, or as a zip file if they refer to image files."""
    query = Query(version=version, split=split, slice=slice, where=where)
    export = operations.exports.prepare(who, key, format, query, unready=cases == "all")
    file = operations.exports.download(who, export)
    summary = " ".join([export.summary, *export.warnings]).replace("…", "...")
    headers = {
        "Content-Disposition": f'attachment; filename="{file.name}"',
        "Caseline-Version": str(export.snapshot.version),
        "Caseline-Summary": summary.encode("unicode_escape").decode(),  # A warning may name a case.
    }
    return Response(file.content, headers=headers, media_type=file.media_type)
