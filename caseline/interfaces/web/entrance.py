"""The routes that need no session: signing in, and the style sheets and scripts."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from caseline import operations
from caseline.core.base.errors import NotAllowedError, NotFoundError
from caseline.interfaces.web.rendering import ASSETS, templates
from caseline.interfaces.web.site import PREFIX, Note, link
from caseline.interfaces.web.visit import own_address, read_form

router = APIRouter()
_LARGEST_FORM = 20_000
_COOKIE_SECONDS = 400 * 24 * 3600


def show(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """A page for someone who is not signed in."""
    return HTMLResponse(templates().get_template(template).render(visit=None, note=Note(), **values), status)


@router.get("/static/{name}")
def asset(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError("There is no such file.")
    path, media_type = ASSETS[name]
    return Response(path.read_bytes(), headers={"Cache-Control": "max-age=31536000"}, media_type=media_type)


@router.get("/alive", status_code=204)
async def answer() -> None:
    """A form asks here before it is sent, so that a lost connection leaves the person on their page."""


@router.get("/sign-in")
def ask(next: str = "") -> Response:
    return show("sign_in.html", problem=None, next=next)


@router.post("/sign-in")
async def with_token(request: Request) -> Response:
    form, root = await read_form(request, _LARGEST_FORM), request.app.state.site.root
    try:
        session = await run_in_threadpool(operations.sessions.with_token, root, form.text("token").strip())
    except NotAllowedError as error:
        return show("sign_in.html", 403, problem=str(error), next=form.text("next"))
    return _let_in(request, session, own_address(form.text("next")))


@router.get("/sign-in/{code}")
def with_owner_link(request: Request, code: str) -> Response:
    return _follow(request, code, is_invitation=False)


@router.get("/invitation/{code}")
def show_invitation(code: str) -> Response:
    """A chat program that previews the link must not use it up."""
    return show("invitation.html")


@router.post("/invitation/{code}")
def accept_invitation(request: Request, code: str) -> Response:
    return _follow(request, code, is_invitation=True)


def _follow(request: Request, code: str, *, is_invitation: bool) -> Response:
    site = request.app.state.site
    present = request.cookies.get(site.cookie, "")
    try:
        session = operations.sessions.with_link(site.root, code, is_invitation=is_invitation, present_session=present)
    except NotAllowedError as error:
        if operations.sessions.resume(site.root, present):
            return RedirectResponse(link(), 303)
        return show("sign_in.html", 403, problem=str(error), next="")
    return _let_in(request, session, None)


def _let_in(request: Request, session: str, address: str | None) -> Response:
    response = RedirectResponse(address or link(), 303)
    is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
    cookie = request.app.state.site.cookie
    response.set_cookie(cookie, session, _COOKIE_SECONDS, path=PREFIX, secure=is_secure, httponly=True, samesite="lax")
    return response
