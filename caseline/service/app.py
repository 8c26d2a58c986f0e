"""Builds the service. Every request is authenticated before its body is read."""

import socket
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from caseline import operations
from caseline.base import words
from caseline.base.errors import (
    CaselineError,
    ConflictError,
    NotAllowedError,
    NotFoundError,
    SettingsError,
    StorageError,
)
from caseline.dataset.context import ProjectContext
from caseline.operations.caller import Caller
from caseline.service import admin, cases, datasets, runs

OPEN_PATHS = ("/docs", "/openapi.json")
ROUTERS = (datasets.router, cases.router, runs.router, admin.router)
_STATUS = {NotAllowedError: 403, NotFoundError: 404, ConflictError: 409, SettingsError: 422, StorageError: 503}


def build(root: Path) -> FastAPI:
    app = FastAPI(
        title="Caseline",
        version=version("caseline"),
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        dependencies=[Depends(HTTPBearer())],  # For the docs page. `guard` does the checking.
    )
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=ProjectContext(root).settings.limits.request_size)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            if request.scope["path"] not in OPEN_PATHS:
                request.state.caller = await run_in_threadpool(_caller, root, request)
                if request.state.caller is None:
                    refusal = {"detail": "The token is missing, unknown or revoked. Send `Authorization: Bearer`."}
                    return JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})
            return await proceed(request)
        except CaselineError as error:
            status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 502)
            return JSONResponse({"detail": str(error)}, status)

    @app.exception_handler(RequestValidationError)
    def explain(_: Request, error: RequestValidationError) -> Response:
        """FastAPI's own reply quotes the body, which may be huge or not even text."""
        problems = (f"{'.'.join(map(_plain, problem['loc']))}: {problem['msg']}." for problem in error.errors()[:5])
        return JSONResponse({"detail": " ".join(problems)}, 422)

    return app


def serve(project: ProjectContext, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    project.store.create()
    app = build(project.root)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        raise CaselineError(f"Port {port} of {host} cannot be used. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _plain(part: object) -> str:
    return words.shorten(ascii(part).strip("'"), 60)


def _caller(root: Path, request: Request) -> Caller | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return operations.keys.sign_in(root, token.strip()) if scheme.lower() == "bearer" else None
