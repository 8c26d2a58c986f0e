"""One server's pages: where they are, and what they remember between two requests."""

import asyncio
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

from caseline.core.base import hashing
from caseline.core.base.report import Report
from caseline.operations.revisions.forecast import Forecast, Revision

PREFIX = "/app"
_MOST_SENDINGS = 2000
Tone = Literal["done", "notice", "warning", "error"]


@dataclass(frozen=True)
class Proposal:
    """A change of the settings that is not made yet."""

    revision: Revision
    forecast: Forecast | None = None
    is_overtaken: bool = False
    """Whether someone else has changed the same, since the person last saw it."""
    trying: tuple[int, str] | None = None
    """The number of a case, and an output to try on it."""


@dataclass
class Note:
    """What the next page of a session has to tell."""

    messages: list[tuple[Tone, str]] = field(default_factory=list)
    typed: dict[str, str] = field(default_factory=dict)
    """The fields of a form that was refused, so that nothing has to be typed again."""
    form: str = ""
    """The name that the browser gave to that form."""
    faulty_field: str = ""
    """The field of that form beside which the errors belong."""
    address: str = ""
    """The page to which that form went back."""
    proposal: Proposal | None = None
    asks_for_new_label: bool = False
    """Whether that form was refused for a label that looks like a slip."""
    saved: str = ""
    """The name or address of a form that was accepted, whose draft the browser can now drop."""
    link: tuple[str, str] | None = None
    """A label, and an address to go on to."""
    secret: tuple[str, str] | None = None
    """A label, and a text that is shown this once."""

    def include(self, report: Report) -> "Note":
        self.messages += [("error", line) for line in report.errors]
        self.messages += [("warning", line) for line in report.warnings]
        self.messages += [("notice", line) for line in report.notices]
        return self


@dataclass(frozen=True)
class Import:
    """An import that has begun, with the form that began it."""

    session: str
    typed: dict[str, str]
    work: Future[tuple[str, Report]]


@dataclass
class Sending:
    """One press of a form's button. A browser that lost the reply sends it again, and it must not count twice."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    led_to: str | None = None
    """The address of the page that followed, once the form was accepted."""


@dataclass
class Site:
    """All of it may be lost at a restart."""

    root: Path
    dagster_url: str | None = None
    """That of a Dagster UI which was started along with this server."""
    notes: dict[str, Note] = field(default_factory=dict)
    imports: dict[str, Import] = field(default_factory=dict)
    sendings: dict[str, Sending] = field(default_factory=dict)

    def sending(self, session: str, once: str) -> Sending:
        """The record of one press of a button. Only the newest are kept."""
        sending = self.sendings.setdefault(f"{session} {once[:64]}", Sending())
        if len(self.sendings) > _MOST_SENDINGS:
            del self.sendings[next(iter(self.sendings))]
        return sending

    @property
    def cookie(self) -> str:
        """Cookies ignore the port, so each project on a machine has its own."""
        return f"caseline_{hashing.of_values(str(self.root))[:8]}"


def stamp(text: object) -> str:
    """Stands for a field's text, however a browser spells its line breaks."""
    return hashing.of_values(str(text).strip().splitlines())[:16]


def link(path: str = "/", **query: object) -> str:
    """The address of a page. Parameters without a value are left out."""
    given = {name: value for name, value in query.items() if value not in (None, "", [], ())}
    return f"{PREFIX}{path}?{urlencode(given, doseq=True)}" if given else PREFIX + path
