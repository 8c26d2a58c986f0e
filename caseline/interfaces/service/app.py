"""Builds the service: the API, whose every request is authenticated before its body is read, and the pages."""

from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import CaselineError
from caseline.interfaces.service import admin, cases, datasets, manual, queue, runs
from caseline.interfaces.service.replies import Problem
from caseline.interfaces.web import app as pages
from caseline.interfaces.web import transport
from caseline.interfaces.web.site import PREFIX, link
from caseline.operations.caller import Caller

OPEN_PATHS = ("/", PREFIX, "/docs", "/openapi.json")
ROUTERS = (datasets.router, cases.router, queue.router, runs.router, admin.router)
_ERRORS = {
    401: "The token is missing, unknown or revoked.",
    403: "The role does not allow it.",
    404: "There is no such thing.",
    409: "It contradicts what is stored.",
    413: "The body is over `limits.request_size`.",
    422: "The request is wrong.",
    502: "A source failed.",
    503: "The storage failed.",
}


def build(root: Path, dagster_url: str | None = None) -> FastAPI:
    app = FastAPI(
        title="Caseline",
        version=version("caseline"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={status: {"model": Problem, "description": text} for status, text in _ERRORS.items()},
    )
    for router in ROUTERS:
        app.include_router(router, dependencies=[Depends(HTTPBearer())])  # For the description. `_Guard` checks.
    app.add_route("/", lambda _: RedirectResponse(link()), include_in_schema=False)
    app.add_route(PREFIX, lambda _: RedirectResponse(link()), include_in_schema=False)
    app.add_route("/docs", lambda _: manual.page(app.openapi()), include_in_schema=False)
    app.mount(PREFIX, pages.build(root, dagster_url))
    app.add_middleware(_Guard, root=root)

    @app.exception_handler(CaselineError)
    def refuse(_: Request, error: CaselineError) -> Response:
        return _refusal(error)

    @app.exception_handler(RequestValidationError)
    def explain(_: Request, error: RequestValidationError) -> Response:
        """FastAPI's own reply quotes the body, which may be huge or not even text."""
        problems = (f"{'.'.join(map(_plain, problem['loc']))}: {problem['msg']}." for problem in error.errors()[:5])
        return JSONResponse({"detail": " ".join(problems)}, 422)

    return app


class _Guard:
    """Lets a request to the API through only with a live token. The pages have a guard of their own."""

    def __init__(self, app: ASGIApp, root: Path) -> None:
        self._app, self._root = app, root

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS or scope["path"].startswith(f"{PREFIX}/"):
            return await self._app(scope, receive, send)
        try:
            caller = await run_in_threadpool(self._caller, Headers(scope=scope))
        except CaselineError as error:
            return await _refusal(error)(scope, receive, send)
        if caller is None:
            refusal = {"detail": "The token is missing, unknown or revoked. Send `Authorization: Bearer`."}
            return await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        scope.setdefault("state", {})["caller"] = caller
        most = caller.project.settings.limits.request_size
        return await self._app(scope, transport.limited(scope, receive, most, "request_size"), send)

    def _caller(self, headers: Headers) -> Caller | None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        return operations.keys.sign_in(self._root, token.strip()) if scheme.lower() == "bearer" else None


def _refusal(error: CaselineError) -> Response:
    return JSONResponse({"detail": str(error)}, transport.status_of(error))


def _plain(part: object) -> str:
    return words.shorten(ascii(part).strip("'"), 60)
