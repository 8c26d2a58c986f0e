"""Arize Phoenix, over its REST API."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

import msgspec

from caseline.core.base import hashing
from caseline.core.base.errors import NotFoundError
from caseline.core.base.rest import ServiceError
from caseline.core.settings.traces import Where
from caseline.ingest.platforms import phoenix as platform
from caseline.ingest.traces.messages.conventions import is_invented_output
from caseline.ingest.traces.messages.payloads import parsed
from caseline.ingest.traces.model import MALFORMED, Event, Row, Score, Span, Trace, nanoseconds, normal_id
from caseline.ingest.traces.stores import remote
from caseline.ingest.traces.stores.base import Slice, Wanted

PAGE = 500


class _Page(msgspec.Struct, rename={"rows": "data", "cursor": "next_cursor"}):
    rows: list[Any]
    cursor: str | None = None


class Phoenix(remote.RestServer):
    """One project of a Phoenix server."""

    name, page = "Phoenix", _Page

    def _configure(self) -> None:
        self._connect(*platform.Phoenix.login(self.settings.url, self.environment))
        self._name = self._project_name("default", "PHOENIX_PROJECT", "PHOENIX_PROJECT_NAME")
        self.place = hashing.of_values(self._address, self._name)

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        for page in self._listing(start, end):
            ids = [row.get("trace_id") if isinstance(row, dict) else None for row in page]
            readable = [id_ for id_ in ids if isinstance(id_, str)]
            if len(readable) < len(ids):
                yield Slice(unreadable=len(ids) - len(readable))
            for batch in remote.batches([id_ for id_ in readable if wanted(normal_id(id_))]):
                yield self._assemble(batch, self._by_ids("spans", "trace_id", batch))

    def in_sessions(self, sessions: list[str], start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        window = {"start_time": start.isoformat(), "end_time": end.isoformat(), "order": "asc", "limit": PAGE}
        for some in remote.batches(sessions):
            rows = self._rows(self._client.get, f"{self._route}/traces", window | {"session_identifier": some})
            for batch in remote.batches([id_ for id_ in remote.grouped(rows, "trace_id") if wanted(normal_id(id_))]):
                yield self._assemble(batch, self._by_ids("spans", "trace_id", batch))

    def trace(self, trace_id: str) -> Trace | None:
        rows = self._by_ids("spans", "trace_id", [trace_id])
        if not rows:
            return None
        traces = self._assemble([trace_id], rows)
        if not traces.traces:
            raise ServiceError(f"Phoenix has the trace {trace_id}, but its spans cannot be read.")
        return traces.traces[0]

    @cached_property
    def _route(self) -> str:
        # Phoenix cannot route a name with one of these characters, even when it is escaped.
        if set(self._name) & set("/?#"):
            for project in self._rows(self._client.get, "v1/projects", {}):
                if project["name"] == self._name:
                    return f"v1/projects/{quote(project['id'], safe='')}"
        else:
            route = f"v1/projects/{quote(self._name, safe='')}"
            with remote.ignoring(404):
                self._client.get(route)
                return route
        raise NotFoundError(f"Phoenix at {self._address} has no project `{self._name}`. Check `project` and `url`.")

    def _listing(self, start: datetime, end: datetime) -> Iterator[list[Row]]:
        route = f"{self._route}/traces"
        window = {"start_time": start.isoformat(), "end_time": end.isoformat(), "order": "asc", "limit": PAGE}
        with remote.needing("version 13.15 or later", route, 404):
            # The filter only saves work, and its language differs between versions.
            if narrowing := _filter(self.settings.where):
                with remote.ignoring(400, 422):
                    yield from self._pages(self._client.get, route, window | {"filter": narrowing})
                    return
            yield from self._pages(self._client.get, route, window)

    def _by_ids(self, kind: str, parameter: str, ids: list[str]) -> list[Row]:
        queries = ({parameter: batch, "limit": PAGE} for batch in remote.batches(ids))
        return [row for query in queries for row in self._rows(self._client.get, f"{self._route}/{kind}", query)]

    def _assemble(self, ids: Sequence[str], rows: list[Row]) -> Slice:
        grouped = defaultdict(list)
        for row in rows:
            with suppress(*MALFORMED):
                grouped[row["context"]["trace_id"]].append(row)
        traces = {}
        for id_ in filter(grouped.__contains__, ids):
            with suppress(*MALFORMED):
                traces[id_] = _trace(id_, grouped[id_], f"{self._address}/redirects/traces/{id_}")
        self._annotate("trace", traces)
        self._annotate("span", {span.id: trace for trace in traces.values() for span in trace.spans})
        deferred = [id_ for id_ in ids if id_ not in grouped]
        return Slice(list(traces.values()), len(ids) - len(traces) - len(deferred), deferred=deferred)

    def _annotate(self, kind: str, owners: Mapping[str, Trace]) -> None:
        try:
            rows = self._by_ids(f"{kind}_annotations", f"{kind}_ids", list(owners))
        except ServiceError as error:
            # An older server lacks the route. That matters only to a rule that needs scores.
            if error.status != 404 or self.settings.where.score:
                raise
            return
        for row in rows:
            with suppress(*MALFORMED):
                result = row["result"]
                value = None if result.get("score") is None else float(result["score"])
                owners[row[f"{kind}_id"]].scores.append(Score(row["name"], value, result.get("label")))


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
    value = parsed(value)  # The JavaScript instrumentation sends the list as JSON.
    if isinstance(value, list):
        return [str(tag) for tag in value]
    return [str(value)] if value else []


def _span(row: Row) -> Span:
    attributes = {**(row.get("attributes") or {})}
    if is_invented_output(parsed(attributes.get("output.value")), attributes):
        del attributes["output.value"]
    return Span(
        id=normal_id(row["context"]["span_id"]),
        parent_id=normal_id(row["parent_id"]) if row.get("parent_id") else None,
        name=row["name"],
        start=nanoseconds(datetime.fromisoformat(row["start_time"])),
        end=nanoseconds(datetime.fromisoformat(row["end_time"])),
        error=row.get("status_code") == "ERROR",
        attributes=attributes,
        events=[Event(event["name"], event.get("attributes") or {}) for event in row.get("events") or ()],
        kind=row.get("span_kind"),
        problem=row.get("status_message"),
    )
