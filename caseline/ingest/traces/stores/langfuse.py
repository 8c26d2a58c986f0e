"""Traces from Langfuse v4 or Cloud, which lists observations and scores but no traces."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote

import msgspec

from caseline.core.base import hashing, rest
from caseline.core.base.errors import NotFoundError
from caseline.core.settings.traces import ScoreRule
from caseline.ingest.platforms import langfuse as platform
from caseline.ingest.traces.model import Row, Score, Span, Trace, nanoseconds, normal_id, utc
from caseline.ingest.traces.rule import meets
from caseline.ingest.traces.stores import remote
from caseline.ingest.traces.stores.base import Slice, Wanted

_OBSERVATIONS, _SCORES = "api/public/v2/observations", "api/public/v3/scores"
_ROWS_WITH_CONTENT = 100  # A reply is limited to 5 MB.
_LONGEST_TRACE = timedelta(days=1)


class _Meta(msgspec.Struct):
    cursor: str | None = None


class _Page(msgspec.Struct, rename={"rows": "data"}):
    rows: list[Any]
    meta: _Meta = msgspec.field(default_factory=_Meta)

    @property
    def cursor(self) -> str | None:
        return self.meta.cursor


class _Outline(msgspec.Struct, rename="camel"):
    trace_id: str


class _Observation(msgspec.Struct, rename="camel"):
    id: str
    start_time: datetime
    end_time: datetime | None = None
    project_id: str = ""
    type: str = ""
    parent_observation_id: str | None = None
    is_root_observation: bool | None = None
    name: str | None = None
    level: str | None = None
    status_message: str | None = None
    input: Any = None
    output: Any = None
    environment: str | None = None
    session_id: str | None = None
    release: str | None = None
    tags: list[str] | None = None
    prompt_name: str | None = None
    prompt_version: int | None = None

    def span(self) -> Span:
        parent = None if self.is_root_observation else self.parent_observation_id
        return Span(
            id=normal_id(self.id),
            parent_id=normal_id(parent) if parent else None,
            name=self.name or "",
            start=nanoseconds(self.start_time),
            end=nanoseconds(self.end_time or self.start_time),
            error=self.level == "ERROR",
            attributes=remote.content(self.input, self.output),
            kind=self.type,
            problem=self.status_message,
        )


class _Subject(msgspec.Struct, rename="camel"):
    kind: str
    id: str
    trace_id: str | None = None


class _Score(msgspec.Struct):
    name: str
    value: bool | float | str
    timestamp: datetime
    subject: _Subject | None = None

    @property
    def trace_id(self) -> str | None:
        """None for the score of a session or an experiment."""
        if self.subject is None:
            return None
        return self.subject.id if self.subject.kind == "trace" else self.subject.trace_id


class Langfuse(remote.RestServer):
    """The project that a pair of Langfuse keys belongs to."""

    name, page = "Langfuse", _Page
    settle = timedelta(minutes=15)  # Data from older SDKs shows up this late.

    def _configure(self) -> None:
        self._connect(*platform.Langfuse.login(self.settings.url, self.environment))
        self.place = hashing.of_values(self._address, self._variable("LANGFUSE_PUBLIC_KEY"))

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        self._check_project()
        where, lost = self.settings.where, Slice()
        window = {"fromStartTime": remote.stamp(start), "toStartTime": remote.stamp(end)}
        ids: list[str] = []
        if where.errors or not where.score:
            # Not only roots: a trace may have none, and a child may fail under a good one.
            ids += self._trace_ids(window | ({"level": "ERROR"} if where.errors else {}), lost)
        listed = set(ids)
        if where.score:
            ids += self._scored(where.score, utc(end), window, lost)
        # A score can be about a trace of any age.
        bounds = {} if where.score else {"fromStartTime": remote.stamp(start - _LONGEST_TRACE)}
        for batch in remote.batches([id_ for id_ in dict.fromkeys(ids) if wanted(normal_id(id_))]):
            yield self._read(batch, bounds, listed, wait=True)
        if lost.unreadable:
            yield lost

    def traces(self, trace_ids: list[str]) -> list[Trace]:
        """In batches, as Langfuse Cloud allows few requests a minute."""
        spellings = [spelled for id_ in trace_ids for spelled in (id_, remote.dashed(id_)) if spelled]
        slices = (self._read(batch, {}, set(), wait=False) for batch in remote.batches(spellings))
        by_id = {trace.id: trace for part in slices for trace in part.traces}
        return [by_id[id_] for id_ in trace_ids if id_ in by_id]

    def in_sessions(self, sessions: list[str], start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        window, lost = {"fromStartTime": remote.stamp(start), "toStartTime": remote.stamp(end)}, Slice()
        ids = [
            id_
            for some in remote.batches(sessions)
            for id_ in self._trace_ids(window | _any_of(some, "sessionId"), lost)
        ]
        bounds = {"fromStartTime": remote.stamp(start - _LONGEST_TRACE)}
        for batch in remote.batches([id_ for id_ in dict.fromkeys(ids) if wanted(normal_id(id_))]):
            yield self._read(batch, bounds, set(batch), wait=False)
        yield lost

    def trace(self, trace_id: str) -> Trace | None:
        self._check_project()
        traces = self._read(list(filter(None, (trace_id, remote.dashed(trace_id)))), {}, set(), wait=False)
        if traces.deferred and not traces.traces:
            raise rest.ServiceError(f"Langfuse could not look up the trace {trace_id} in time. Try again later.")
        if traces.unreadable and not traces.traces:
            raise rest.ServiceError(f"Langfuse has the trace {trace_id}, but it is malformed or too large to be read.")
        return next(iter(traces.traces), None)

    def _check_project(self) -> None:
        if self.settings.project and self.settings.project not in self._own_project:
            raise NotFoundError(
                f"The Langfuse keys are not those of the project `{self.settings.project}`. "
                "A key picks its own project, so use that project's keys or remove `project`."
            )

    @cached_property
    def _own_project(self) -> list[Any]:
        rows = self._list("api/public/projects", {})
        return [row.get(field) for row in rows if isinstance(row, dict) for field in ("id", "name")]

    def _trace_ids(self, query: Row, lost: Slice) -> list[str]:
        """Oldest first, although the server lists newest first."""
        rows = self._list(_OBSERVATIONS, query | {"fields": "core", "limit": 1000})
        return list(dict.fromkeys(row.trace_id for row in remote.readable(rows, _Outline, lost)))[::-1]

    def _scored(self, rule: ScoreRule, end: datetime, window: Row, lost: Slice) -> list[str]:
        """The traces that were scored in the range, and those that started in it and were scored afterwards."""
        # A comma would be read as a list of names.
        named = {"fromTimestamp": window["fromStartTime"]} | ({} if "," in rule.name else {"name": rule.name})
        within: dict[str, None] = {}
        later: dict[str, None] = {}
        for query in _score_queries(rule):
            for row in self._scores(named | query, lost):
                if row.trace_id and meets(Score.of(row.name, row.value), rule):
                    (within if utc(row.timestamp) < end else later)[row.trace_id] = None
        ids = list(within)[::-1]
        for batch in remote.batches([id_ for id_ in later if id_ not in within]):
            ids += self._trace_ids(window | _any_of(batch), lost)
        return ids

    def _read(self, ids: list[str], bounds: Row, listed: set[str], *, wait: bool) -> Slice:
        """`listed` are the traces known to have observations. A score may name one that was never recorded."""
        result = Slice()
        rows = self._observations(ids, bounds, _ROWS_WITH_CONTENT, result.deferred)
        result.deferred += [id_ for id_ in ids if id_ in listed and id_ not in rows and id_ not in result.deferred]
        scores: dict[str | None, list[Score]] = {}
        for row in self._scores({"traceId": ",".join(ids)}, Slice()) if rows else ():
            scores.setdefault(row.trace_id, []).append(Score.of(row.name, row.value))
        for id_ in (id_ for id_ in ids if id_ in rows):
            try:
                observations = msgspec.convert(rows[id_], list[_Observation])
            except msgspec.ValidationError:
                result.unreadable += 1
                continue
            trace = self._trace(id_, observations, scores.get(id_, []))
            is_open = any(row.end_time is None and row.type != "EVENT" for row in observations)
            if not (wait and is_open and self._is_recent(trace.start)):
                result.traces.append(trace)
        return result

    def _observations(
        self, ids: list[str], bounds: Row, limit: int, deferred: list[str]
    ) -> Mapping[str, list[Row] | None]:
        """By trace. None stands for one that is too large even row by row. One that times out goes to `deferred`."""
        query = bounds | _any_of(ids) | {"fields": "core,basic,io,prompt,trace_context", "limit": limit}
        try:
            return remote.grouped(self._list(_OBSERVATIONS, query), "traceId")
        except rest.ServiceError as error:
            if error.status not in (413, 422):
                raise
            if len(ids) == 1 and not _is_too_large(error):
                deferred += ids
                return {}
        if len(ids) == limit == 1:
            return {ids[0]: None}
        by_trace: dict[str, list[Row] | None] = {}
        for half in remote.batches(ids, (len(ids) + 1) // 2):
            by_trace.update(self._observations(half, bounds, max(1, limit // 2), deferred))
        return by_trace

    def _trace(self, id_: str, rows: list[_Observation], scores: list[Score]) -> Trace:
        rows = sorted({row.id: row for row in rows}.values(), key=lambda row: nanoseconds(row.start_time))
        prompts = ({"name": row.prompt_name, "version": row.prompt_version} for row in rows if row.prompt_name)
        return Trace(
            normal_id(id_),
            [row.span() for row in rows],
            scores=scores,
            tags=list(dict.fromkeys(tag for row in rows for tag in row.tags or ())),
            environment=_first(row.environment for row in rows),
            release=_first(row.release for row in rows),
            session=_first(row.session_id for row in rows),
            prompt=next(prompts, None),
            link=f"{self._address}/project/{quote(rows[0].project_id, safe='')}/traces/{quote(id_, safe='')}",
        )

    def _scores(self, query: Row, lost: Slice) -> Iterator[_Score]:
        return remote.readable(self._list(_SCORES, query | {"fields": "subject", "limit": 100}), _Score, lost)

    def _list(self, route: str, query: Row) -> Iterator[Any]:
        try:
            with remote.needing("Langfuse v4 or Cloud", route, 404, 501):
                yield from self._rows(self._client.get, route, query)
        except rest.ServiceError as error:
            if error.status != 422 or _is_too_large(error):
                raise
            message = f"Langfuse at {self._address} could not finish a query. Try again later."
            raise rest.ServiceError(message, error.status) from None


def _is_too_large(error: rest.ServiceError) -> bool:
    """Langfuse also answers 422 when its database times out, which a retry can cure."""
    return error.status == 413 or error.field("error") == "PayloadTooLargeError"


def _score_queries(rule: ScoreRule) -> Iterator[Row]:
    """The server compares values of one type at a time, and labels only in their exact letter case."""
    for bound, value in (("valueMax", rule.below), ("valueMin", rule.above)):
        if value is not None:
            yield {"dataType": "NUMERIC", bound: value}
    truths = [Score.of(rule.name, False), Score.of(rule.name, True)]
    passing = [str(truth.label) for truth in truths if meets(truth, rule)]
    if passing:
        yield {"dataType": "BOOLEAN", "value": ",".join(passing)}
    if rule.label is not None:
        yield {"dataType": "CATEGORICAL,TEXT"}


def _any_of(ids: list[str], column: str = "traceId") -> Row:
    return {"filter": json.dumps([{"type": "stringOptions", "column": column, "operator": "any of", "value": ids}])}


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)
