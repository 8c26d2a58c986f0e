"""The steps of an import: the file, its columns, the split or what would change, and the progress."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from caseline import operations
from caseline.core.base.errors import CaselineError, SettingsError
from caseline.core.settings import sources
from caseline.core.settings.dataset import DatasetSettings
from caseline.ingest.sources.staged import Found
from caseline.interfaces.web import (
    background,
    differences,
    import_form,
    library,
    plain_words,
    settings_forms,
    transport,
    vocabulary,
)
from caseline.interfaces.web.site import Import, link
from caseline.interfaces.web.visit import PAGE, Form, PageNumber, Visit, Visiting, beside

router = APIRouter(prefix="/import")
_LAYOUTS = sorted(get_args(sources.LayoutName))
_importers = ThreadPoolExecutor(4, "import")


@router.get("")
def ask_for_source(visit: Visiting, dataset: str = "", replaces: str = "") -> Response:
    visit.who.actor.require("member", "import a file")
    project = visit.who.project
    target = project.dataset(dataset) if dataset else None
    settings = target.settings if target else DatasetSettings()
    files = [source for source in settings.tables if isinstance(source, sources.UploadSource)]
    others = [other for other in project.datasets.values() if other.key != dataset]
    return visit.show("import_source.html", target=target, files=files, others=others, replaces=replaces)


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
    except CaselineError as error:
        return visit.refuse(link("/import", dataset=key), error, field=kind)
    operations.uploads.begin(who, staged_id, key, form.text("replaces") or None)
    return visit.go(link(f"/import/{staged_id}"))


@router.post("/reopen")
def reopen_source(visit: Visiting, dataset: str = "") -> Response:
    return visit.go(link(f"/import/{operations.uploads.reopen(visit.who, dataset, visit.form.text('subject'))}"))


@router.get("/{staged_id}")
def show_columns(visit: Visiting, staged_id: str, tried: bool = False) -> Response:
    seen = background.on_file(operations.uploads.preview, visit.who, staged_id)
    summary, known = seen.summary, visit.who.project.settings.failure_classes
    sample, classes = (summary.sample, summary.values.get("failure_class", [])) if summary else (None, [])
    return visit.show(
        "import_columns.html",
        id=staged_id,
        results=sample.results(seen.draft.sample_output) if sample and tried else None,
        new_classes=[name for name in classes if name not in known],
        layouts=_LAYOUTS,
        **vars(seen),
    )


@router.post("/{staged_id}")
def choose_columns(visit: Visiting, staged_id: str) -> Response:
    """Nobody goes on with roles that they have not seen, or with a file in error."""
    who, form, here = visit.who, visit.form, f"/import/{staged_id}"
    who.actor.require("member", "import a file")
    if form.text("replace"):
        operations.uploads.begin(who, staged_id, operations.uploads.draft(who, staged_id).dataset, form.text("replace"))
        return visit.go(link(here))
    with beside("role"):
        is_read_anew = operations.uploads.choose(who, staged_id, import_form.choices(form))
    if form.text("action") == "classes":
        with beside("new_class"):
            operations.revising.add_classes(who, import_form.new_classes(form))
        return visit.go(link(here), "The project has these failure classes now.", library.classes_written())
    if is_read_anew or form.text("action") != "continue":
        return visit.go(link(here, tried=1 if form.text("action") == "try" else None))
    found = background.on_file(operations.uploads.preview, who, staged_id).draft.found
    if found.open_topics:
        return visit.refuse(link(here), "Answer the question first.", {}, found.open_topics[0])
    return visit.go(link(f"{here}/review" if found.is_valid else here))


@router.get("/{staged_id}/problems")
def download_problems(visit: Visiting, staged_id: str) -> Response:
    """Every bad cell, for whoever mends the file."""
    summary = background.on_file(operations.uploads.preview, visit.who, staged_id).summary
    bad_cells = summary.bad_cells if summary else []
    problems = {problem: plain_words.as_text(problem) for problem in {cell.problem for cell in bad_cells}}
    lines = [(str(cell.row), cell.column, cell.value, problems[cell.problem]) for cell in bad_cells]
    content = operations.uploads.as_spreadsheet([("Row", "Column", "Value", "Problem"), *lines])
    return Response(
        content, media_type="text/csv", headers={"Content-Disposition": 'attachment; filename="bad-rows.csv"'}
    )


@router.get("/{staged_id}/review")
def review(
    visit: Visiting, staged_id: str, only: Literal["edit", "remove", "add"] | None = None, page: PageNumber = 1
) -> Response:
    draft = operations.uploads.draft(visit.who, staged_id)
    if draft.dataset is None:
        sizes = _sizes(visit, draft.found, draft.found.ready, {})
        return visit.show("import_split.html", id=staged_id, draft=draft, sizes=sizes)
    allowed = _allowed(Form(visit.request.query_params))
    effect = background.on_file(operations.uploads.effect, visit.who, staged_id, allowed, only, (page - 1) * PAGE)
    return visit.show(
        "import_effect.html",
        id=staged_id,
        draft=draft,
        home=f"/datasets/{draft.dataset}",
        effect=effect,
        cases=[(case, differences.between(case.before, case.after, effect.shape)) for case in effect.cases],
        allowed=allowed,
        only=only,
        page=page,
    )


@router.get("/{staged_id}/sizes")
def count_split(visit: Visiting, staged_id: str) -> dict[str, Any]:
    """Which cases are held out is drawn from their ids, so with a holdout the sizes are about right."""
    form, found = Form(visit.request.query_params), operations.uploads.draft(visit.who, staged_id).found
    try:
        held = (found.ready - sum(found.pinned.values())) * min(form.number("holdout"), 50) // 100
        return {"sizes": _sizes(visit, found, found.ready - held, settings_forms.fractions(form)) | {"holdout": held}}
    except SettingsError as error:
        return {"problem": plain_words.as_text(str(error))}


@router.post("/{staged_id}/review")
def start_import(visit: Visiting, staged_id: str) -> Response:
    who, form = visit.who, visit.form
    progress = RedirectResponse(link(f"/import/{staged_id}/progress"), 303)
    if staged_id in visit.site.imports:
        return progress
    draft, settings = operations.uploads.draft(who, staged_id), {}
    if draft.dataset is None:
        fractions = settings_forms.fractions(form)
        with beside("split"):
            _sizes(visit, draft.found, 0, fractions)
        with beside("name"):
            operations.uploads.free_key(who, library.about(form)["name"])
        settings = library.about(form) | {"holdout": library.confirmed_share(form), "split": fractions}
    finish, load_only = operations.uploads.finish, bool(visit.dagster_url)
    running = _importers.submit(
        lambda: background.on_file(
            finish, who, staged_id, settings, _allowed(form), form.text("seen"), load_only=load_only
        )
    )
    visit.site.imports[staged_id] = Import(visit.session, dict(form), running)
    return progress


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
        allowed = dict.fromkeys(_allowed(Form(started.typed)), 1)
        return visit.refuse(link(f"/import/{staged_id}/review", **allowed), str(error), started.typed)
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


def _sizes(visit: Visit, found: Found, cases: int, fractions: dict[str, float]) -> dict[str, int]:
    is_test_set = found.dataset.get("purpose") == "test"
    return operations.uploads.split_sizes(visit.who, cases, fractions, found.pinned, is_test_set=is_test_set)


def _allowed(form: Form) -> dict[str, bool]:
    return {name: True for name in vocabulary.PERMISSIONS if form.text(name)}
