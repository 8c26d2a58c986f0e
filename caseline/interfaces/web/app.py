"""Builds the pages. Every route but those of `entrance` needs a session, and for a change the form's token."""

from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from caseline.core.base.errors import CaselineError, NotAllowedError
from caseline.interfaces.web import (
    case,
    case_records,
    checks,
    coverage,
    dataset,
    decisions,
    entrance,
    erasing,
    exports,
    failures,
    imports,
    labelling,
    library,
    overview,
    people,
    plain_words,
    queue,
    runs,
    settings,
    suspects,
    transport,
    versions,
)
from caseline.interfaces.web.protection import Protection
from caseline.interfaces.web.site import Site, link
from caseline.interfaces.web.visit import SignedOutError, Visit, Visiting, begin, own_address

_FOR_EVERY_ROLE = (labelling.router, people.sign_out_router)
_PAGES = (
    library,
    failures,
    imports,
    overview,
    settings,
    dataset,
    case,
    versions,
    exports,
    checks,
    coverage,
    queue,
    decisions,
    suspects,
    erasing,
    runs,
    case_records,
    people,
)
ROUTERS = (*_FOR_EVERY_ROLE, *(module.router for module in _PAGES))
_TITLES = {403: "Not allowed", 404: "Not found", 409: "That cannot be done", 413: "Too large", 422: "Check the request"}


def build(root: Path, dagster_url: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = site = Site(root, dagster_url)
    app.include_router(entrance.router)
    for router in ROUTERS:
        app.include_router(router, dependencies=[Depends(begin if router in _FOR_EVERY_ROLE else _as_viewer)])
    app.add_middleware(Protection, site=site)

    @app.exception_handler(SignedOutError)
    def ask_to_sign_in(request: Request, _: SignedOutError) -> Response:
        if _is_from_script(request):
            return JSONResponse({"detail": "You are signed out. Load the page again, and sign in."}, 401)
        wanted = str(request.url) if request.method == "GET" else request.headers.get("referer", "")
        address = own_address(wanted)
        return RedirectResponse(link("/sign-in", next=None if address == link() else address), 303)

    @app.exception_handler(CaselineError)
    def explain(request: Request, error: CaselineError) -> Response:
        visit: Visit | None = getattr(request.state, "visit", None)
        if visit and visit.form and visit.back and not isinstance(error, NotAllowedError):
            return visit.refuse(visit.back, error)
        return _problem(request, transport.status_of(error), str(error))

    @app.exception_handler(RequestValidationError)
    def explain_address(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        return _problem(request, 422, f"The address has a wrong `{problem['loc'][-1]}`. {problem['msg']}.")

    @app.exception_handler(HTTPException)
    def explain_status(request: Request, error: HTTPException) -> Response:
        if error.status_code == 303:
            return Response(status_code=303, headers=error.headers)
        return _problem(
            request, error.status_code, "There is no such page." if error.status_code == 404 else error.detail
        )

    return app


def _as_viewer(visit: Visiting) -> None:
    """A reviewer has the queue and nothing else. Their start page is their list of queues."""
    if not visit.who.actor.has("viewer") and visit.request.url.path == link():
        raise HTTPException(303, headers={"Location": link("/review")})
    visit.who.actor.require("viewer", "open this page")


def _is_from_script(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def _problem(request: Request, status: int, problem: str) -> Response:
    if _is_from_script(request):
        return JSONResponse({"detail": plain_words.as_text(problem)}, status)
    values = {"title": _TITLES.get(status, "Something went wrong"), "problem": problem}
    visit: Visit | None = getattr(request.state, "visit", None)
    return visit.show("problem.html", status, **values) if visit else entrance.show("problem.html", status, **values)
