"""Arize Phoenix, over its REST API."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from caseline.base import hashing
from caseline.base.errors import NotFoundError, SettingsError
from caseline.base.rest import Client, ServiceError
from caseline.base.words import without_credentials
from caseline.dataset.context import ProjectContext
from caseline.settings.traces import Traces, Where
from caseline.traces.model import Event, Score, Span, Trace, normal_id
from caseline.traces.stores.base import Server, Slice, Wanted, default_project, variable

PAGE = 500
IDS_PER_REQUEST = 50
"""They go in the URL, whose length proxies limit."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError)
Row = dict[str, Any]


class Phoenix(Server):
    def __init__(self, project: ProjectContext, settings: Traces, environment: Mapping[str, str]) -> None:
        super().__init__(project, settings, environment)
        url = settings.url or variable(
            environment, "PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_BASE_URL"
        )
        if not url:
            raise SettingsError("Phoenix has no address. Give the source a `url`, or set PHOENIX_COLLECTOR_ENDPOINT.")
        # The application's exporter shares the variable, and may need the whole route in it.
        url = url.rstrip("/").removesuffix("/v1/traces")
        self._address = without_credentials(url)
        name = settings.project or variable(environment, "PHOENIX_PROJECT", "PHOENIX_PROJECT_NAME")
        self._name = name or "default"
        self.notice = None if name else default_project(self._name, "PHOENIX_PROJECT")
        self.place = hashing.of_values(self._address, self._name)
        self._open = ExitStack()
        credentials = "PHOENIX_API_KEY or PHOENIX_CLIENT_HEADERS"
        client = Client("Phoenix", url, credentials=credentials, headers=_headers(environment))
        self._client = self._open.enter_context(client)

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        for page in self._listing(start, end):
            ids = [row.get("trace_id") if isinstance(row, dict) else None for row in page]
            readable = [id_ for id_ in ids if isinstance(id_, str)]
            if len(readable) < len(ids):
                yield Slice(unreadable=len(ids) - len(readable))
            for batch in _batches([id_ for id_ in readable if wanted(normal_id(id_))]):
                yield self._assemble(batch, self._rows("spans", "trace_id", batch))

    def trace(self, trace_id: str) -> Trace | None:
        rows = self._rows("spans", "trace_id", [trace_id])
        if not rows:
            return None
        found = self._assemble([trace_id], rows)
        if not found.traces:
            raise ServiceError(f"Phoenix has the trace {trace_id}, but its spans cannot be read.")
        return found.traces[0]

    def close(self) -> None:
        self._open.close()

    @cached_property
    def _route(self) -> str:
        # Phoenix cannot route a name with one of these characters, even when it is escaped.
        if set(self._name) & set("/?#"):
            for page in self._pages("v1/projects", {}):
                for project in page:
                    if project["name"] == self._name:
                        return f"v1/projects/{quote(project['id'], safe='')}"
        else:
            route = f"v1/projects/{quote(self._name, safe='')}"
            try:
                self._client.get(route)
            except ServiceError as error:
                if error.status != 404:
                    raise
            else:
                return route
        raise NotFoundError(f"Phoenix at {self._address} has no project `{self._name}`. Check `project` and `url`.")

    def _listing(self, start: datetime, end: datetime) -> Iterator[list[Row]]:
        route = f"{self._route}/traces"
        window = {"start_time": start.isoformat(), "end_time": end.isoformat(), "order": "asc", "limit": PAGE}
        narrowing = _filter(self.settings.where)
        try:
            yield from self._pages(route, window | ({"filter": narrowing} if narrowing else {}))
        except ServiceError as error:
            if error.status == 404:
                message = f"Phoenix at {self._address} cannot list traces. Caseline needs version 13.15 or later."
                raise ServiceError(message, error.status) from None
            if not narrowing or error.status not in (400, 422):
                raise
            # The filter only saves work, and its language differs between versions.
            yield from self._pages(route, window)

    def _pages(self, route: str, params: Mapping[str, Any]) -> Iterator[list[Row]]:
        while True:
            reply = self._client.get(route, params)
            if not isinstance(reply, dict) or not isinstance(reply.get("data"), list):
                raise ServiceError(f"The server at {self._address} does not answer as Phoenix does. Check the address.")
            yield reply["data"]
            if not reply.get("next_cursor"):
                return
            params = {**params, "cursor": reply["next_cursor"]}

    def _rows(self, kind: str, parameter: str, ids: Sequence[str]) -> list[Row]:
        return [
            row
            for batch in _batches(ids)
            for page in self._pages(f"{self._route}/{kind}", {parameter: batch, "limit": PAGE})
            for row in page
        ]

    def _assemble(self, ids: Sequence[str], rows: list[Row]) -> Slice:
        grouped = defaultdict(list)
        for row in rows:
            with suppress(*_MALFORMED):
                grouped[row["context"]["trace_id"]].append(row)
        traces = {}
        for id_ in filter(grouped.__contains__, ids):
            with suppress(*_MALFORMED):
                traces[id_] = _trace(id_, grouped[id_], f"{self._address}/redirects/traces/{id_}")
        self._annotate("trace", traces)
        self._annotate("span", {span.id: trace for trace in traces.values() for span in trace.spans})
        deferred = [id_ for id_ in ids if id_ not in grouped]
        return Slice(list(traces.values()), len(ids) - len(traces) - len(deferred), deferred=deferred)

    def _annotate(self, kind: str, owners: Mapping[str, Trace]) -> None:
        try:
            rows = self._rows(f"{kind}_annotations", f"{kind}_ids", list(owners))
        except ServiceError as error:
            # An older server lacks the route. That matters only to a rule that needs scores.
            if error.status != 404 or self.settings.where.score:
                raise
            return
        for row in rows:
            with suppress(*_MALFORMED):
                result = row["result"]
                value = None if result.get("score") is None else float(result["score"])
                owners[row[f"{kind}_id"]].scores.append(Score(row["name"], value, result.get("label")))


def _headers(environment: Mapping[str, str]) -> dict[str, str]:
    """As in Phoenix's own client, an `authorization` among the headers comes before the key."""
    key = variable(environment, "PHOENIX_API_KEY")
    headers = {"authorization": f"Bearer {key}"} if key else {}
    for pair in filter(str.strip, environment.get("PHOENIX_CLIENT_HEADERS", "").split(",")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise SettingsError("PHOENIX_CLIENT_HEADERS has a part with no `=`. Write it as `name=value,name=value`.")
        headers[unquote(name).strip().lower()] = unquote(value).strip()
    return headers


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[at : at + IDS_PER_REQUEST] for at in range(0, len(ids), IDS_PER_REQUEST))


def _filter(where: Where) -> str:
    """Matches at least the traces that the rule takes."""
    branches = ["error_count > 0"] if where.errors else []
    if rule := where.score:
        tests = [f"score {sign} {n!r}" for sign, n in (("<", rule.below), (">", rule.above)) if n is not None]
        # The rule ignores a label's letter case, and the server does not.
        for test in tests + (["label is not None"] if rule.label is not None else []):
            branches.append(f"trace_annotations[{rule.name!r}].{test}")
            branches.append(f"any(a.name == {rule.name!r} and a.{test} for a in span_annotations)")
    return " or ".join(branches)


def _trace(id_: str, rows: list[Row], link: str) -> Trace:
    spans = sorted(map(_span, rows), key=lambda span: span.start)

    def first(*keys: str) -> str | None:
        return next((str(span.attributes[key]) for span in spans for key in keys if span.attributes.get(key)), None)

    prompt = {"name": first("metadata.prompt_name"), "version": first("llm.prompt_template.version")}
    return Trace(
        normal_id(id_),
        spans,
        tags=list(dict.fromkeys(tag for span in spans for tag in _tags(span.attributes.get("tag.tags")))),
        environment=first("metadata.environment"),
        release=first("metadata.release"),
        session=first("session.id"),
        prompt=prompt if any(prompt.values()) else None,
        link=link,
    )


def _tags(value: Any) -> list[str]:
    # The JavaScript instrumentation sends the list as JSON.
    with suppress(TypeError, ValueError):
        value = json.loads(value)
    return [str(tag) for tag in value] if isinstance(value, list) else [str(value)] if value else []


def _span(row: Row) -> Span:
    attributes = {**(row.get("attributes") or {})}
    if _has_invented_output(attributes):
        del attributes["output.value"]
    return Span(
        id=normal_id(row["context"]["span_id"]),
        parent_id=normal_id(row["parent_id"]) if row.get("parent_id") else None,
        name=row["name"],
        start=_nanoseconds(row["start_time"]),
        end=_nanoseconds(row["end_time"]),
        error=row.get("status_code") == "ERROR",
        attributes=attributes,
        events=[Event(event["name"], event.get("attributes") or {}) for event in row.get("events") or ()],
        kind=row.get("span_kind"),
    )


def _has_invented_output(attributes: Row) -> bool:
    """Phoenix gives a GenAI span an output of its own making, with only the response's id and model."""
    with suppress(*_MALFORMED, RecursionError):
        is_genai = any(key.startswith("gen_ai.") for key in attributes)
        return is_genai and bool(json.loads(attributes["output.value"]).keys() <= {"id", "model"})
    return False


def _nanoseconds(time: str) -> int:
    return (datetime.fromisoformat(time) - _EPOCH) // timedelta(microseconds=1) * 1000
