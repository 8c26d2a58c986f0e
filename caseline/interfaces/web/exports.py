"""Counting an export, and then downloading it."""

from typing import Literal, get_args

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.core.settings.slices import FormatName
from caseline.datasets.query import Query
from caseline.interfaces.web.visit import Visiting

router = APIRouter(prefix="/datasets/{key}/export")
_FORMATS = [name for name in get_args(FormatName) if name != "risicare"]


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
    format = format or next((name for name in who.project.dataset(key).settings.exports if name in _FORMATS), "inspect")
    export, problem = None, None
    try:
        query = Query(version=version.strip() or None, split=split, slice=slice or None)
        export = operations.exports.prepare(who, key, format, query, unready=cases == "all")
    except (ConflictError, NotFoundError, SettingsError) as error:
        problem = error
    return visit.show_of(
        key,
        "export.html",
        formats=_FORMATS,
        chosen={"format": format, "version": version.strip(), "split": split, "cases": cases, "slice": slice},
        export=export,
        held_out=int(export.cases["holdout"].sum()) if export else 0,
        problem=problem,
        none_ready=isinstance(problem, ConflictError),
        looks=operations.runs.looks(who, key).height,
        tags=operations.history.list_tags(who, key),
    )


@router.post("")
def download_export(visit: Visiting, key: str) -> Response:
    """The form names the version that was counted, so the file has those cases."""
    who, form = visit.who, visit.form
    query = Query(version=form.text("version") or None, split=form.text("split"), slice=form.text("slice") or None)
    export = operations.exports.prepare(who, key, form.text("format"), query, unready=form.text("cases") == "all")
    file = operations.exports.download(who, export, whole=bool(form.text("whole")))
    headers = {"Content-Disposition": f'attachment; filename="{file.name}"'}
    return Response(file.content, headers=headers, media_type=file.media_type)
