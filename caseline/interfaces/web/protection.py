"""What every request to the pages must pass, and the headers of every reply."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from caseline.core.base.errors import CaselineError
from caseline.datasets.context import ProjectContext
from caseline.interfaces.web.site import Site

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_OTHER_HOST = "The pages do not answer to this name. Put their address under `pages.url` in caseline.yaml."
OTHER_SITE = "This request came from another site, or from a page of an earlier sign-in. Nothing was changed."


def policy(image_origins: Iterable[str] = ()) -> str:
    """The Content-Security-Policy: no inline script or style, and nothing from elsewhere but the named images."""
    images = " ".join(["'self'", "data:", *sorted(image_origins)])
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self'; img-src {images}; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


class Protection:
    """Checks the Host, and that a request which may change something comes from these pages."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | {"Content-Security-Policy": policy()}).items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] != "http":
            return
        headers = Headers(scope=scope)
        app = self._app
        if not await self._is_our_name(headers.get("host", "")):
            app = PlainTextResponse(_OTHER_HOST, 400)
        elif scope["method"] not in ("GET", "HEAD") and not await self._is_from_our_page(headers):
            app = PlainTextResponse(OTHER_SITE, 403)
        await app(scope, receive, send_with_headers)

    async def _is_our_name(self, host: str) -> bool:
        """Another site can point its own name at this server. It cannot do that with `localhost` or a number."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return name == "localhost" or _is_number(name) or name == urlsplit(await self._public_url()).hostname

    async def _is_from_our_page(self, headers: Headers) -> bool:
        """A client that sends neither header is no browser of today's. A signed-in form also carries a token."""
        if headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return False
        origin = headers.get("origin")
        if origin is None or origin.partition("://")[2] == headers["host"]:
            return True
        return f"{await self._public_url()}/".startswith(f"{origin}/")

    async def _public_url(self) -> str:
        try:
            return await run_in_threadpool(lambda: ProjectContext(self._site.root).settings.pages.url or "")
        except CaselineError:
            return ""


def _is_number(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
