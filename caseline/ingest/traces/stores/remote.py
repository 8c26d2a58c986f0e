"""What the trace servers with a REST API share: the connection, paging, and reading rows that may be malformed."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, ClassVar, Protocol, TypeVar
from uuid import UUID

import msgspec

from caseline.core.base.rest import Client, ServiceError
from caseline.core.base.words import without_credentials
from caseline.core.settings.traces import Traces
from caseline.datasets.context import ProjectContext
from caseline.ingest.platforms import login
from caseline.ingest.traces.model import Row, nanoseconds, utc
from caseline.ingest.traces.stores.base import Server, Slice

T = TypeVar("T")
IDS_PER_REQUEST = 50
"""For ids that go in the URL, whose length proxies limit."""


class Page(Protocol):
    """One reply of a listing, as a struct that knows the server's names for the two."""

    @property
    def rows(self) -> list[Any] | None: ...
    @property
    def cursor(self) -> str | None: ...


class RestServer(Server):
    """A trace server that answers with JSON."""

    name: ClassVar[str]
    page: ClassVar[type[Page]]
    cursor_parameter: ClassVar[str] = "cursor"

    def __init__(self, project: ProjectContext, settings: Traces, environment: Mapping[str, str]) -> None:
        super().__init__(project, settings, environment)
        self._configure()

    def close(self) -> None:
        self._client.close()

    @abstractmethod
    def _configure(self) -> None:
        """Read the settings and the variables, call `_connect`, and set `place`. It sends no request."""

    def _connect(self, url: str, credentials: str, headers: Mapping[str, str]) -> None:
        self._address = without_credentials(url).rstrip("/")
        self._client = Client(self.name, url, credentials=credentials, headers=headers)

    def _variable(self, *names: str) -> str | None:
        return login.variable(self.environment, *names)

    def _project_name(self, default: str, *variables: str) -> str:
        name = self.settings.project or self._variable(*variables)
        if not name:
            self._announce_default(default, variables[0])
        return name or default

    def _announce_default(self, name: str, variable: str) -> None:
        self.notice = f"No project is named, so `{name}` is read. Give the source a `project`, or set {variable}."

    def _is_recent(self, start: int) -> bool:
        """Whether a later run reads a trace with this start again. If not, it is now or never."""
        return start >= nanoseconds(datetime.now(UTC) - self.settings.lookback)

    def _checked(self, reply: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(reply, shape)
        except msgspec.ValidationError:
            raise ServiceError(
                f"The server at {self._address} does not answer as {self.name} does: its reply has an unknown shape. "
                "Check that this is its API's address."
            ) from None

    def _pages(self, send: Callable[[str, Row], object], route: str, query: Row) -> Iterator[list[Any]]:
        """A page may be short or empty and still have a cursor, so only a missing cursor ends the list."""
        cursors: set[str] = set()
        while True:
            page = self._checked(send(route, query), self.page)
            yield page.rows or []
            if not page.cursor:
                return
            if page.cursor in cursors:
                raise ServiceError(
                    f"{self.name} sent the same page twice. Check that no proxy drops or caches the cursor."
                )
            cursors.add(page.cursor)
            query = query | {self.cursor_parameter: page.cursor}

    def _rows(self, send: Callable[[str, Row], object], route: str, query: Row) -> Iterator[Any]:
        return (row for page in self._pages(send, route, query) for row in page)


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Leave the block quietly if the server refuses with one of these statuses."""
    try:
        yield
    except ServiceError as error:
        if error.status not in statuses:
            raise


@contextmanager
def needing(version: str, route: str, *statuses: int) -> Iterator[None]:
    """Explain the statuses with which a server that is too old refuses a route."""
    try:
        yield
    except ServiceError as error:
        if error.status not in statuses:
            raise
        raise ServiceError(f"{error} Caseline needs {version}, as older servers lack /{route}.", error.status) from None


def readable(rows: Iterable[Any], shape: type[T], lost: Slice) -> Iterator[T]:
    """The rows that have this shape. The others are counted in `lost`."""
    for row in rows:
        try:
            yield msgspec.convert(row, shape)
        except msgspec.ValidationError:
            lost.unreadable += 1


def grouped(rows: Iterable[Any], field: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if isinstance(row, dict) and isinstance(row.get(field), str):
            groups.setdefault(row[field], []).append(row)
    return groups


def batches(items: list[T], size: int = IDS_PER_REQUEST) -> Iterator[list[T]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def content(given: object, answer: object) -> Row:
    """The attributes of a span whose store has fields of its own for the input and the output."""
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in (("input.value", given), ("output.value", answer))
        if value not in (None, "", {})
    }


def dashed(trace_id: str) -> str | None:
    try:
        return str(UUID(trace_id))
    except ValueError:
        return None


def stamp(moment: datetime) -> str:
    return utc(moment).isoformat().replace("+00:00", "Z")
