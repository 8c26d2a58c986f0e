"""Counting an export, and then downloading it."""

from typing import Literal

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.datasets.query import Query
from caseline.interfaces.web import transport
from caseline.interfaces.web.visit import Visiting
from caseline.interfaces.web.vocabulary import FORMATS

router = APIRouter(prefix="/datasets/{key}/export")


@router.get("")
def count_export(
    visit: Visiting,
    key: str,
    format: str = "",
    version: str = "",
    split: str = "dev",
    cases: Literal["ready", "all"] = "ready",
    slice: str = "",
) -> Response:
    who = visit.who
    format = format or next((name for name in who.project.dataset(key).settings.exports if name in FORMATS), "inspect")
    export, problem = None, None
    try:
        query = Query(version=version.strip() or None, split=split, slice=slice or None)
        export = operations.exports.count(who, key, format, query, cases)
    except (ConflictError, NotFoundError, SettingsError) as error:
        problem = error
    return visit.show_of(
        key,
        "export.html",
        chosen={"format": format, "version": version.strip(), "split": split, "cases": cases, "slice": slice},
        export=export,
        held_out=export.holdout_cases if export else 0,
        problem=problem,
        none_ready=isinstance(problem, ConflictError),
        looks=len(operations.runs.looks(who, key)),
        tags=operations.history.list_tags(who, key),
    )


@router.post("")
def download_export(visit: Visiting, key: str) -> Response:
    """The form names the version that was counted, so the file has those cases."""
    who, form = visit.who, visit.form
    query = Query(version=form.text("version") or None, split=form.text("split"), slice=form.text("slice") or None)
    cases: Literal["ready", "all"] = "all" if form.text("cases") == "all" else "ready"
    packing: Literal["zip", "data_or_zip"] = "zip" if form.text("whole") else "data_or_zip"
    return transport.download(operations.exports.download(who, key, form.text("format"), query, cases, packing))
