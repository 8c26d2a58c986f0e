"""Traces from LangSmith Cloud, or self-hosted 0.16 and later."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from caseline.core.base import hashing, rest
from caseline.core.base.errors import NotFoundError
from caseline.core.base.words import without_credentials
from caseline.core.settings.traces import ScoreRule
from caseline.ingest.platforms import langsmith as platform
from caseline.ingest.traces.model import Row, Score, Span, Trace, nanoseconds, normal_id, utc
from caseline.ingest.traces.rule import meets
from caseline.ingest.traces.stores import remote
from caseline.ingest.traces.stores.base import Slice, Wanted

_QUERY = "api/v2/runs/query"
_OUTLINE = ["ID", "TRACE_ID", "START_TIME"]
_WHOLE = [
    *_OUTLINE,
    *("NAME", "RUN_TYPE", "STATUS", "END_TIME", "ERROR", "INPUTS", "OUTPUTS", "IS_ROOT", "PARENT_RUN_IDS"),
    *("FEEDBACK_STATS", "TAGS", "METADATA", "THREAD_ID"),
]
_AT_ONCE = 100
_REACH = timedelta(hours=1)
"""How far around the picked runs the rest of their traces is looked for."""
_LONGEST_WINDOW = timedelta(days=400)  # With the reach, under the server's 401 days.


class _Project(msgspec.Struct):
    id: str
    tenant_id: str | None = None


class _Page(msgspec.Struct, rename={"rows": "items", "cursor": "next_cursor"}):
    rows: list[Any] | None = None
    cursor: str | None = None


class _Feedback(msgspec.Struct):
    min: float | None = None
    max: float | None = None
    avg: float | None = None
    values: dict[str, int] | None = None


class _Member(msgspec.Struct, kw_only=True):
    id: str
    trace_id: str


class _Outline(_Member, kw_only=True):
    start_time: datetime
    feedback_stats: dict[str, _Feedback] | None = None

    def scores(self) -> Iterator[Score]:
        """Single scores are not listed, but the extremes tell whether any of them passes a bound."""
        for name, stats in (self.feedback_stats or {}).items():
            values = (stats.avg,) if stats.min is None and stats.max is None else (stats.min, stats.max)
            yield from (Score(name, value) for value in values if value is not None)
            yield from (Score(name, label=label) for label in stats.values or ())


class _Run(_Outline, kw_only=True):
    name: str | None = None
    run_type: str | None = None
    status: str | None = None
    end_time: datetime | None = None
    error: str | None = None
    inputs: Any = None
    outputs: Any = None
    is_root: bool | None = None
    parent_run_ids: list[str] | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    thread_id: str | None = None
    extra: dict[str, Any] | None = None

    def span(self) -> Span:
        is_root = self.is_root or self.id == self.trace_id
        # The tracer wraps a result in an object, also the missing result of a call that failed.
        attributes = remote.content(self.inputs, None if self.outputs == {"output": None} else self.outputs)
        if parameters := (self.extra or {}).get("invocation_params"):  # LangChain keeps a model's tools there.
            attributes["llm.invocation_parameters"] = parameters
        return Span(
            id=normal_id(self.id),
            parent_id=None if is_root else normal_id((self.parent_run_ids or [self.trace_id])[-1]),
            name=self.name or "",
            start=nanoseconds(self.start_time),
            end=nanoseconds(self.end_time or self.start_time),
            # An interrupt also fills `error`, though it only waits for a person.
            error=self.status == "ERROR" if self.status else bool(self.error),
            attributes=attributes,
            kind=self.run_type,
            problem=self.error,
        )


class LangSmith(remote.RestServer):
    """One tracing project of LangSmith."""

    name, page = "LangSmith", _Page
    _filters_feedback = True

    @property
    def _whole(self) -> list[str]:
        return [*_WHOLE, "EXTRA"] if {"tools", "calls"}.intersection(self.settings.take) else _WHOLE

    def _configure(self) -> None:
        url, credentials, headers = platform.LangSmith.login(self.settings.url, self.environment)
        base, workspace = platform.host_of(url), headers.get("X-Tenant-Id")
        self._connect(base, credentials, headers)
        self._projects_path = f"{url.removeprefix(base)}/sessions"
        self._site = without_credentials(base).replace(platform.CLOUD_API, "smith.langchain.com")
        self._name = self._project_name("default", *platform.variables("PROJECT"), *platform.variables("SESSION"))
        self.place = hashing.of_values(self._site, workspace, self._name)

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        while start < end:
            stop, lost = min(end, start + _LONGEST_WINDOW), Slice()
            starts = {run.trace_id: utc(run.start_time) for run in self._picked(_window(start, stop), lost)}
            ids = [id_ for id_ in sorted(starts, key=starts.__getitem__) if wanted(normal_id(id_))]
            if ids:
                yield from self._read(ids, starts[ids[0]] - _REACH, starts[ids[-1]] + _REACH)
            if lost.unreadable:
                yield lost
            start = stop

    def in_sessions(self, sessions: list[str], start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        result = Slice()
        starts: dict[str, datetime] = {}
        for session in sessions:
            query = _window(start, end) | {"filter": f"eq(thread_id, {json.dumps(session, ensure_ascii=False)})"}
            runs = remote.readable(self._query(query, _OUTLINE), _Outline, result)
            starts |= {run.trace_id: utc(run.start_time) for run in runs if wanted(normal_id(run.trace_id))}
        ids = sorted(starts, key=starts.__getitem__)
        if len(ids) > _AT_ONCE:
            yield from self._read(ids, starts[ids[0]] - _REACH, starts[ids[-1]] + _REACH)
        else:  # To list all runs of several days would take more requests.
            for id_ in ids:
                try:
                    result.traces += [self._trace(whole)] if (whole := self._runs_of(id_)) else []
                except msgspec.ValidationError:
                    result.unreadable += 1
        yield result

    def trace(self, trace_id: str) -> Trace | None:
        id_ = remote.dashed(trace_id)
        try:
            runs = self._runs_of(id_) if id_ else []
        except msgspec.ValidationError:
            raise rest.ServiceError(f"LangSmith has the trace {trace_id}, but it is malformed.") from None
        return self._trace(runs) if runs else None

    @cached_property
    def _project(self) -> _Project:
        name = self._name
        projects = self._checked(self._client.get(self._projects_path, {"name": name, "limit": 1}), list[_Project])
        if not projects:
            raise NotFoundError(f"LangSmith has no project `{name}`. Check `project` and LANGSMITH_WORKSPACE_ID.")
        return projects[0]

    def _picked(self, window: Row, lost: Slice) -> Iterator[_Outline]:
        """Not only roots: a trace may have none, and a child may fail or get feedback under a good one."""
        where = self.settings.where
        if where.errors or not where.score:
            query = window | ({"has_error": True} if where.errors else {})
            yield from remote.readable(self._query(query, _OUTLINE), _Outline, lost)
        if rule := where.score:
            runs = remote.readable(self._with_feedback(rule, window), _Outline, lost)
            yield from (run for run in runs if any(meets(score, rule) for score in run.scores()))

    def _with_feedback(self, rule: ScoreRule, window: Row) -> Iterator[Any]:
        selects = [*_OUTLINE, "FEEDBACK_STATS"]
        if self._filters_feedback and re.fullmatch(r"\w+", rule.name, re.ASCII):
            with remote.ignoring(400, 422, 501):
                yield from self._query(window | {"filter": f"feedback.{rule.name}:*"}, selects)
                return
            self._filters_feedback = False  # The older backend does not know this filter language.
        yield from self._query(window, selects)

    def _read(self, ids: list[str], start: datetime, end: datetime) -> Iterator[Slice]:
        """A query takes many run ids but only one trace id, so the runs are listed before their content is read."""
        window = _window(start, end)
        run_ids: dict[str, list[str]] = {id_: [] for id_ in ids}
        for run in remote.readable(self._query(window, ["ID", "TRACE_ID"]), _Member, Slice()):
            if run.trace_id in run_ids:
                run_ids[run.trace_id].append(run.id)
        for batch in remote.batches(ids, _AT_ONCE):
            parts = remote.batches([run_id for id_ in batch for run_id in run_ids[id_]], _AT_ONCE)
            whole_rows = (row for part in parts for row in self._query(window | {"ids": part}, self._whole, _AT_ONCE))
            rows, result = remote.grouped(whole_rows, "trace_id"), Slice()
            for id_ in batch:
                try:
                    runs = msgspec.convert(rows.get(id_, []), list[_Run])
                    is_inside = any(run.id == id_ and utc(run.end_time or run.start_time) < end for run in runs)
                    if not is_inside or len(runs) < len(set(run_ids[id_])):
                        runs = self._runs_of(id_)
                except msgspec.ValidationError:
                    result.unreadable += 1
                    continue
                if not runs:
                    result.deferred.append(id_)
                    continue
                trace, is_open = self._trace(runs), any(run.status == "PENDING" for run in runs)
                if not (is_open and self._is_recent(trace.start)):
                    result.traces.append(trace)
            yield result

    def _runs_of(self, trace_id: str) -> list[_Run]:
        """This route needs no time window."""
        query = {"project_id": self._project.id, "selects": self._whole, "page_size": _AT_ONCE}
        rows = self._rows(self._client.get, f"api/v2/traces/{trace_id}/runs", query)
        try:
            return msgspec.convert(list(rows), list[_Run])
        except rest.ServiceError as error:
            if error.status not in (404, 501):
                raise
            # An old server lacks the route, and this query then says so.
            next(self._query({"trace_id": trace_id}, ["ID"], 1), None)
            if error.status == 501:
                raise
            return []

    def _query(self, query: Row, selects: list[str], page_size: int = 1000) -> Iterator[Any]:
        body = query | {"project_ids": [self._project.id], "selects": selects, "page_size": page_size}
        with remote.needing("LangSmith Cloud or self-hosted 0.16", _QUERY, 404, 405, 501):
            yield from self._rows(self._client.post, _QUERY, body)

    def _trace(self, runs: list[_Run]) -> Trace:
        runs = sorted({run.id: run for run in runs}.values(), key=lambda run: nanoseconds(run.start_time))

        def from_metadata(*names: str) -> str | None:
            values = ((run.metadata or {}).get(name) for name in names for run in runs)
            return next((str(value) for value in values if isinstance(value, str | int) and value != ""), None)

        id_, project, prompt = runs[0].trace_id, self._project, from_metadata("lc_hub_repo")
        return Trace(
            normal_id(id_),
            [run.span() for run in runs],
            scores=list(dict.fromkeys(score for run in runs for score in run.scores())),
            tags=list(dict.fromkeys(tag for run in runs for tag in run.tags or ())),
            environment=from_metadata("environment", "env"),
            release=from_metadata("release", "revision_id"),
            session=from_metadata("session_id", "thread_id", "conversation_id") or runs[0].thread_id,
            prompt={"name": prompt, "version": from_metadata("lc_hub_commit_hash")} if prompt else None,
            link=project.tenant_id and f"{self._site}/o/{project.tenant_id}/projects/p/{project.id}/r/{id_}",
        )


def _window(start: datetime, end: datetime) -> Row:
    return {"min_start_time": remote.stamp(start), "max_start_time": remote.stamp(end)}
