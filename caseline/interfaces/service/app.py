"""Builds the service: the API, whose every request is authenticated before its body is read, and the pages."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from caseline import operations
from caseline.core.base.errors import CaselineError
from caseline.datasets.context import ProjectContext
from caseline.interfaces.service import endpoints, manual
from caseline.interfaces.service.description import openapi
from caseline.interfaces.service.routes import ROUTES
from caseline.interfaces.service.work import Jobs
from caseline.interfaces.web import app as pages
from caseline.interfaces.web import transport
from caseline.interfaces.web.site import PREFIX, link
from caseline.operations.caller import Caller
from caseline.operations.remote import wire

OPEN_PATHS = ("/", PREFIX, "/docs", "/openapi.json", "/health")
requests_log = logging.getLogger("caseline.requests")


def build(root: Path, dagster_url: str | None = None) -> Starlette:
    routes: list[BaseRoute] = [
        Route("/", lambda _: RedirectResponse(link())),
        Route(PREFIX, lambda _: RedirectResponse(link())),
        Route("/docs", lambda _: manual.page(openapi())),
        Route("/openapi.json", lambda _: JSONResponse(openapi())),
        Route("/health", partial(_health, root)),
        Route("/operations/{name}", endpoints.any_operation, methods=["POST"]),
        Mount(PREFIX, pages.build(root, dagster_url)),
    ]
    for route in (route for group in ROUTES.values() for route in group):
        routes.append(Route(route.path, partial(endpoints.documented, route), methods=[route.method], name=route.name))
    app = Starlette(
        routes=routes,
        middleware=[Middleware(_Log), Middleware(_Guard, root=root)],
        exception_handlers=dict.fromkeys((CaselineError, HTTPException, ClientDisconnect), _refusal),
        lifespan=_finishing_work,
    )
    app.state.jobs = Jobs(ProjectContext(root).scratch)
    return app


@asynccontextmanager
async def _finishing_work(app: Starlette) -> AsyncIterator[None]:
    yield
    await run_in_threadpool(app.state.jobs.close)


def _health(root: Path, _: Request) -> Response:
    """It needs no token, so it tells only whether the settings and the store can be read."""
    is_healthy = operations.keys.can_serve(root)
    state = {"status": "ok" if is_healthy else "unavailable", "release": wire.release()}
    return JSONResponse(state, 200 if is_healthy else 503)


def _refusal(_: Request | None, error: Exception) -> Response:
    if isinstance(error, CaselineError):
        return transport.refusal(error)
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    return JSONResponse({"detail": "The request was cut off."}, 400)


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
            return await _refusal(None, error)(scope, receive, send)
        if caller is None:
            refusal = {"detail": "The token is missing, unknown or revoked. Send `Authorization: Bearer`."}
            return await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        scope.setdefault("state", {})["caller"] = caller
        return await self._app(scope, receive, send)

    def _caller(self, headers: Headers) -> Caller | None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        return operations.keys.sign_in(self._root, token.strip()) if scheme.lower() == "bearer" else None


class _Log:
    """Names the release in each reply, and logs the request. An address may hold text, so only its route is logged."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, state = time.monotonic(), 500, scope.setdefault("state", {})

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[wire.RELEASE] = wire.release()
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        finally:
            milliseconds = (time.monotonic() - began) * 1000
            name = state["caller"].actor.name if "caller" in state else "-"
            route = state.get("route") or ("page" if scope["path"].startswith(PREFIX) else "-")
            route = scope["path"] if scope["path"] in OPEN_PATHS else route
            method = scope["method"] if scope["method"] in ("GET", "POST", "PUT", "PATCH", "DELETE") else "-"
            requests_log.info("%s %s %s %s %.0f ms", name, method, route, state.get("error", status), milliseconds)
