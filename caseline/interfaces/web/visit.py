"""One request of a person who is signed in."""

import hmac
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from fastapi import Depends, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict

from caseline import operations
from caseline.core.base import hashing
from caseline.core.base.errors import ConflictError, MisspelledLabelError, NotAllowedError, NotFoundError, SettingsError
from caseline.datasets.context import slug
from caseline.interfaces.web import protection, transport
from caseline.interfaces.web.rendering import templates
from caseline.interfaces.web.site import PREFIX, Note, Sending, Site, link, stamp
from caseline.operations.caller import Caller

PAGE = 50
PageNumber = Annotated[int, Query(ge=1, le=10**7)]
_MOST_FIELDS = 5000


class SignedOutError(Exception):
    """The request has no live session."""


class OvertakenError(ConflictError):
    """Someone else has changed a field since its form was shown. `typed` has the person's own changes."""

    def __init__(self, message: str, typed: dict[str, str]) -> None:
        super().__init__(message)
        self.typed = typed


class FieldError(SettingsError):
    """What was typed into one field does not fit. The page says so beside it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def beside(field: str) -> Iterator[None]:
    """Put down to one field whatever an operation refuses in this block."""
    try:
        yield
    except (FieldError, MisspelledLabelError, OvertakenError):
        raise
    except (SettingsError, ConflictError, NotFoundError) as error:
        raise FieldError(field, str(error)) from None


class Form(ImmutableMultiDict[str, str]):
    """The fields of a form, with plain line breaks."""

    def text(self, name: str) -> str:
        return self.get(name, "")

    def number(self, name: str) -> int:
        value = self.text(name).strip() or "0"
        if not value.isdecimal() or len(value) > 18:
            raise FieldError(name, "This must be a whole number, such as 3.")
        return int(value)


@dataclass(frozen=True)
class Visit:
    """Who asks, what they sent, and the ways to answer them."""

    request: Request
    site: Site
    who: Caller
    session: str
    form: Form
    sending: Sending

    @property
    def form_token(self) -> str:
        """Another site can make a browser send its cookie, but cannot read this from a page."""
        return hashing.of_values("form", self.session)

    @property
    def dagster_url(self) -> str | None:
        return self.who.project.settings.pages.dagster_url or self.site.dagster_url

    def graph_of(self, key: str) -> str | None:
        """A dataset's graph in Dagster."""
        url = self.dagster_url
        return f"{url.rstrip('/')}/locations/caseline/asset-groups/{slug(key)}" if url else None

    def absolute(self, address: str) -> str:
        public = self.who.project.settings.pages.url or f"{self.request.url.scheme}://{self.request.url.netloc}"
        return public.rstrip("/") + address

    def here(self, **changes: object) -> str:
        """This page's address, with some parameters changed."""
        present = {name: self.request.query_params.getlist(name) for name in self.request.query_params}
        present = {name: [value for value in values if value] for name, values in present.items()}
        return link(self.request.url.path.removeprefix(PREFIX), **(present | changes))

    @property
    def back(self) -> str | None:
        """The page that sent the request."""
        return own_address(self.request.headers.get("referer", ""))

    def show(self, template: str, status: int = 200, images: Iterable[str] = (), **values: Any) -> HTMLResponse:
        """`images` are the origins from which the page may load an image, once it is clicked."""
        note = self.site.notes.pop(self.session, None) or Note()
        page = templates().get_template(template).render(visit=self, can=self.who.actor.has, note=note, **values)
        return HTMLResponse(page, status, {"Content-Security-Policy": protection.policy(images)})

    def show_of(self, key: str, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        """One of a dataset's pages."""
        dataset = self.who.project.dataset(key)
        return self.show(template, status, dataset=dataset, home=f"/datasets/{dataset.key}", **values)

    def go(self, address: str, done: str | None = None, note: Note | None = None) -> RedirectResponse:
        """Go on to a page, after a form was accepted."""
        note = note or Note()
        if done:
            note.messages.insert(0, ("done", done))
        note.saved = note.saved or self.form.text("form_name") or self.here()
        self.sending.led_to = address
        self.site.notes[self.session] = note
        return RedirectResponse(address, 303)

    def merged(self, present: Mapping[str, object]) -> Form:
        """The form, with the present value of each field that was left alone. Raises if two people changed one."""
        typed = {name: text for name in present if stamp(text := self.form.text(name)) != self.form.text(f"was.{name}")}
        for name, text in typed.items():
            if stamp(present[name]) not in (stamp(text), self.form.text(f"was.{name}")):
                raise OvertakenError(
                    f"Nothing was saved, as someone has just changed the {name} to “{present[name]}”. "
                    "Save again to put yours in its place.",
                    typed,
                )
        return Form({name: str(value) for name, value in present.items()} | typed)

    def refuse(
        self, address: str, problem: str | Exception, typed: dict[str, str] | None = None, field: str = ""
    ) -> RedirectResponse:
        """Go back to a form, with what was typed into it. The problem is shown beside the `field`, if there is one."""
        if typed is None:
            typed = problem.typed if isinstance(problem, OvertakenError) else dict(self.form)
        note = Note([("error", line) for line in str(problem).splitlines()], typed)
        note.form = self.form.text("form_name")
        note.faulty_field = problem.field if isinstance(problem, FieldError) else field
        note.asks_for_new_label = isinstance(problem, MisspelledLabelError)
        return self.go_back(address, note)

    def go_back(self, address: str, note: Note) -> RedirectResponse:
        """Go back to a form that has saved nothing yet."""
        note.address = address
        self.site.notes[self.session] = note
        return RedirectResponse(address, 303)


def own_address(url: str) -> str | None:
    """The path and query of a page of ours. Nothing else is ever redirected to."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if not parts.path.startswith(f"{PREFIX}/"):
        return None
    return f"{parts.path}?{parts.query}" if parts.query else parts.path


async def read_form(request: Request, most: int) -> Form:
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        return Form()
    body = await Request(request.scope, transport.limited(request.scope, request.receive, most, "request_size")).body()
    try:
        fields = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise SettingsError("The form cannot be read. Load the page again.") from None
    return Form([(name, value.replace("\r\n", "\n")) for name, value in fields])


async def begin(request: Request) -> AsyncIterator[Visit]:
    site: Site = request.app.state.site
    session = request.cookies.get(site.cookie, "")
    who = await run_in_threadpool(operations.sessions.resume, site.root, session) if session else None
    if who is None:
        raise SignedOutError
    is_change = request.method not in ("GET", "HEAD")
    form = await read_form(request, who.project.settings.limits.request_size) if is_change else Form()
    sending = site.sending(session, form["once"]) if "once" in form else Sending()
    visit = request.state.visit = Visit(request, site, who, session, form, sending)
    sent = form.get("form_token") or request.headers.get("x-form-token", "")
    if is_change and not hmac.compare_digest(sent.encode(), visit.form_token.encode()):
        raise NotAllowedError(protection.OTHER_SITE)
    async with sending.turn:
        if sending.led_to:
            site.notes.setdefault(session, Note([("done", "That had arrived already, and was done once.")]))
            raise HTTPException(303, headers={"Location": sending.led_to})
        yield visit


Visiting = Annotated[Visit, Depends(begin)]


def window(page: int, size: int = PAGE) -> slice:
    return slice((page - 1) * size, page * size)
