"""The steps of an import: the file, its columns, the split or what would change, and the progress."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, get_args
from urllib.parse import unquote

from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from caseline import operations
from caseline.core.base.errors import CaselineError, NotAllowedError, SettingsError
from caseline.core.settings import sources
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.grading import GraderName
from caseline.core.settings.options import Options
from caseline.core.settings.split import SETS
from caseline.interfaces.web import background, library, plain_words, transport
from caseline.interfaces.web.site import Import, link
from caseline.interfaces.web.visit import Form, Visiting

router = APIRouter(prefix="/import")
_OFFERED: dict[str, Any] = {
    "roles": get_args(sources.Role),
    "kinds": get_args(sources.Kind),
    "layouts": sorted(get_args(sources.LayoutName)),
    "answer_forms": get_args(sources.AnswerForm),
    "graders": get_args(GraderName),
}
_importers = ThreadPoolExecutor(4, "import")


@router.get("")
def ask_for_source(visit: Visiting, dataset: str = "") -> Response:
    visit.who.actor.require("member", "import a file")
    project = visit.who.project
    target = project.dataset(dataset) if dataset else None
    settings = target.settings if target else DatasetSettings()
    files = [source for source in settings.tables if isinstance(source, sources.UploadSource)]
    others = [other for other in project.datasets.values() if other.key != dataset]
    return visit.show("import_source.html", target=target, files=files, others=others)


@router.post("/file")
async def receive_file(
    visit: Visiting, name: str, size: Annotated[int, Parameter(ge=0)], dataset: str = "", replaces: str = ""
) -> Response:
    """The body is the file. It goes to the disk as it comes."""
    who, content = visit.who, transport.chunks(visit.request)
    try:
        staged_id = await run_in_threadpool(operations.staging.stage, who, name, size, content)
        await run_in_threadpool(operations.uploads.begin, who, staged_id, dataset or None, replaces or None)
    except CaselineError as error:
        return JSONResponse({"detail": plain_words.as_text(str(error))}, transport.status_of(error))
    return JSONResponse({"next": link(f"/import/{staged_id}")})


@router.post("/elsewhere")
def fetch_source(visit: Visiting) -> Response:
    who, form = visit.who, visit.form
    who.actor.require("member", "import a file")
    kind, key = form.text("kind"), form.text("into") or None
    if kind == "library":
        return visit.go(link(f"/import/{operations.uploads.from_library(who, form.text('library'), key)}"))
    try:
        staged_id = operations.staging.fetch(who, form.text(kind), from_galileo=kind == "galileo")
    except NotAllowedError as error:
        return visit.refuse(link("/import", dataset=key), str(error))
    operations.uploads.begin(who, staged_id, key, form.text("replaces") or None)
    return visit.go(link(f"/import/{staged_id}"))


@router.get("/{staged_id}")
def show_columns(visit: Visiting, staged_id: str) -> Response:
    draft, summary, report = background.on_file(operations.uploads.preview, visit.who, staged_id)
    return visit.show("import_columns.html", id=staged_id, draft=draft, summary=summary, report=report, **_OFFERED)


@router.post("/{staged_id}")
def choose_columns(visit: Visiting, staged_id: str) -> Response:
    """Nobody goes on with roles that they have not seen, or with a file in error."""
    form = visit.form
    visit.who.actor.require("member", "import a file")
    reading: dict[str, Any] = {name: form.text(name) for name in operations.uploads.READING}
    reading["header_row"] = form.number("header_row")
    reading["header"] = [name.strip() for name in form.text("header").split(",") if name.strip()]
    names, roles, kinds = (form.getlist(name) for name in ("column", "role", "kind"))
    if not len(names) == len(roles) == len(kinds):
        raise SettingsError("Each column needs a role and a kind.")
    columns = list(zip(map(unquote, names), roles, kinds, strict=True))
    goes_on = form.text("action") == "continue"
    replies = {topic: form.text(topic) for topic in ("retrieves", "answers", "answer_form", "decimal_comma")}
    replies["roles"] = form.text("roles") if goes_on else ""
    is_read_anew = operations.uploads.choose(visit.who, staged_id, reading, columns, replies, form.text("grade"))
    if goes_on and not is_read_anew:
        found = background.on_file(operations.uploads.preview, visit.who, staged_id)[0].found
        if found.open_topics:
            return visit.refuse(link(f"/import/{staged_id}"), "Answer the question below first.", {})
        goes_on = found.is_valid
    goes_on = goes_on and not is_read_anew
    return visit.go(link(f"/import/{staged_id}/review" if goes_on else f"/import/{staged_id}"))


@router.get("/{staged_id}/review")
def review(visit: Visiting, staged_id: str, allow_removal: bool = False, rekey: bool = False) -> Response:
    draft = operations.uploads.draft(visit.who, staged_id)
    if draft.dataset is None:
        sizes = operations.uploads.split_sizes(visit.who, draft.found.ready, {}, draft.found.pinned)
        return visit.show("import_split.html", id=staged_id, draft=draft, sizes=sizes)
    options = Options(allow_removal=allow_removal, rekey=rekey)
    effect = background.on_file(operations.uploads.effect, visit.who, staged_id, options.permissions)
    target = visit.who.project.dataset(draft.dataset)
    return visit.show("import_effect.html", id=staged_id, draft=draft, target=target, effect=effect, options=options)


@router.get("/{staged_id}/sizes")
def count_split(visit: Visiting, staged_id: str) -> dict[str, Any]:
    """Which cases are held out is drawn from their ids, so with a holdout the sizes are about right."""
    form, found = Form(visit.request.query_params), operations.uploads.draft(visit.who, staged_id).found
    try:
        held = (found.ready - sum(found.pinned.values())) * min(form.number("holdout"), 50) // 100
        sizes = operations.uploads.split_sizes(visit.who, found.ready - held, _fractions(form), found.pinned)
        return {"sizes": sizes | {"holdout": held}}
    except SettingsError as error:
        return {"problem": str(error)}


@router.post("/{staged_id}/review")
def start_import(visit: Visiting, staged_id: str) -> Response:
    who, form = visit.who, visit.form
    settings = {}
    if operations.uploads.draft(who, staged_id).dataset is None:
        operations.uploads.split_sizes(who, 0, _fractions(form), {})
        settings = library.about(form) | {"holdout": library.confirmed_share(form), "split": _fractions(form)}
    allowed = {name: bool(form.text(name)) for name in ("allow_removal", "rekey")}
    if staged_id not in visit.site.imports:
        finish, load_only = operations.uploads.finish, bool(visit.dagster_url)
        running = _importers.submit(
            lambda: background.on_file(
                finish, who, staged_id, settings, allowed, form.text("seen"), load_only=load_only
            )
        )
        visit.site.imports[staged_id] = Import(visit.session, dict(form), running)
    return RedirectResponse(link(f"/import/{staged_id}/progress"), 303)


@router.get("/{staged_id}/progress")
def show_progress(visit: Visiting, staged_id: str) -> Response:
    started = visit.site.imports.get(staged_id)
    if started is None or started.session != visit.session:
        return RedirectResponse(link(f"/import/{staged_id}/review"), 303)
    if not started.work.done():
        return visit.show("import_progress.html", id=staged_id)
    del visit.site.imports[staged_id]
    try:
        key, report = started.work.result()
    except CaselineError as error:
        return visit.refuse(link(f"/import/{staged_id}/review"), str(error), started.typed)
    note = library.written(visit, key).include(report)
    note.saved = link(f"/import/{staged_id}/review")
    return visit.go(link(f"/datasets/{key}/overview"), None if report.errors else "The import is done.", note)


@router.get("/{staged_id}/stage")
def tell_stage(visit: Visiting, staged_id: str) -> dict[str, str]:
    started = visit.site.imports.get(staged_id)
    if started is None or started.work.done():
        return {"stage": "done"}
    try:
        return {"stage": operations.uploads.progress(visit.who, staged_id)}
    except CaselineError:  # It has just ended.
        return {"stage": ""}


@router.post("/{staged_id}/cancel")
def cancel(visit: Visiting, staged_id: str) -> Response:
    operations.staging.discard(visit.who, staged_id)
    return visit.go(link(), "The import is cancelled. Nothing was stored.")


def _fractions(form: Form) -> dict[str, float]:
    if form.text("split") != "manual":
        return {}
    try:
        return {name: float(form.text(name) or 0) for name in SETS}
    except ValueError:
        raise SettingsError("Each fraction is a number, such as 0.15.") from None
