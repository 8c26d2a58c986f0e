"""Traces from LangSmith Cloud, or self-hosted 0.16 and later."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from caseline.base import hashing, rest
from caseline.base.errors import NotFoundError
from caseline.base.words import without_credentials
from caseline.dataset.context import ProjectContext
from caseline.settings.traces import ScoreRule, Traces
from caseline.traces.model import Score, Span, Trace, normal_id
from caseline.traces.rule import meets
from caseline.traces.stores import langfuse_langsmith as flat
from caseline.traces.stores.base import Server, Slice, Wanted, default_project, variable

_NAME = "LangSmith"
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


class _Page(msgspec.Struct):
    items: list[Any] | None = None
    next_cursor: str | None = None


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

    def span(self) -> Span:
        is_root = self.is_root or self.id == self.trace_id
        return Span(
            id=normal_id(self.id),
            parent_id=None if is_root else normal_id((self.parent_run_ids or [self.trace_id])[-1]),
            name=self.name or "",
            start=flat.nanoseconds(self.start_time),
            end=flat.nanoseconds(self.end_time or self.start_time),
            # An interrupt also fills `error`, though it only waits for a person.
            error=self.status == "ERROR" if self.status else bool(self.error),
            # The tracer wraps a result in an object, also the missing result of a call that failed.
            attributes=flat.content(self.inputs, None if self.outputs == {"output": None} else self.outputs),
            kind=self.run_type,
        )


class LangSmith(Server):
    def __init__(self, project: ProjectContext, settings: Traces, environment: Mapping[str, str]) -> None:
        super().__init__(project, settings, environment)
        headers = {"X-API-Key": flat.key(_NAME, environment, "LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")}
        if workspace := self._variable("WORKSPACE_ID"):
            headers["X-Tenant-Id"] = workspace
        url = (settings.url or self._variable("ENDPOINT") or "https://api.smith.langchain.com").rstrip("/")
        # A self-hosted endpoint ends in /api or /api/v1, which only the older routes are under.
        base = re.sub(r"/api(/v1)?$", "", url)
        self._projects_path = f"{url.removeprefix(base)}/sessions"
        self._site = without_credentials(base).replace("api.smith.langchain.com", "smith.langchain.com")
        credentials = "LANGSMITH_API_KEY and LANGSMITH_WORKSPACE_ID"
        self._client = rest.Client(_NAME, base, credentials=credentials, headers=headers)
        self._filters_feedback = True
        name = settings.project or self._variable("PROJECT") or self._variable("SESSION")
        self._name = name or "default"
        self.notice = None if name else default_project(self._name, "LANGSMITH_PROJECT")
        self.place = hashing.of_values(self._site, workspace, self._name)

    def close(self) -> None:
        self._client.close()

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        while start < end:
            stop, lost = min(end, start + _LONGEST_WINDOW), Slice()
            starts = {run.trace_id: flat.utc(run.start_time) for run in self._picked(_window(start, stop), lost)}
            ids = [id_ for id_ in sorted(starts, key=starts.__getitem__) if wanted(normal_id(id_))]
            if ids:
                yield from self._read(ids, starts[ids[0]] - _REACH, starts[ids[-1]] + _REACH)
            if lost.unreadable:
                yield lost
            start = stop

    def trace(self, trace_id: str) -> Trace | None:
        id_ = flat.dashed(trace_id)
        try:
            runs = self._runs_of(id_) if id_ else []
        except msgspec.ValidationError:
            raise rest.ServiceError(f"LangSmith has the trace {trace_id}, but it is malformed.") from None
        return self._trace(runs) if runs else None

    def _variable(self, suffix: str) -> str | None:
        return variable(self.environment, f"LANGSMITH_{suffix}", f"LANGCHAIN_{suffix}")

    @cached_property
    def _project(self) -> _Project:
        name = self._name
        found = flat.reply(_NAME, self._client.get(self._projects_path, {"name": name, "limit": 1}), list[_Project])
        if not found:
            raise NotFoundError(f"LangSmith has no project `{name}`. Check `project` and LANGSMITH_WORKSPACE_ID.")
        return found[0]

    def _picked(self, window: flat.Row, lost: Slice) -> Iterator[_Outline]:
        """Not only roots: a trace may have none, and a child may fail or get feedback under a good one."""
        where = self.settings.where
        if where.errors or not where.score:
            query = window | ({"has_error": True} if where.errors else {})
            yield from flat.readable(self._query(query, _OUTLINE), _Outline, lost)
        if rule := where.score:
            runs = flat.readable(self._with_feedback(rule, window), _Outline, lost)
            yield from (run for run in runs if any(meets(score, rule) for score in run.scores()))

    def _with_feedback(self, rule: ScoreRule, window: flat.Row) -> Iterator[Any]:
        selects = [*_OUTLINE, "FEEDBACK_STATS"]
        if self._filters_feedback and re.fullmatch(r"\w+", rule.name, re.ASCII):
            try:
                yield from self._query(window | {"filter": f"feedback.{rule.name}:*"}, selects)
                return
            except rest.ServiceError as error:
                if error.status not in (400, 422, 501):
                    raise
                self._filters_feedback = False  # The older backend does not know this filter language.
        yield from self._query(window, selects)

    def _read(self, ids: list[str], start: datetime, end: datetime) -> Iterator[Slice]:
        """A query takes many run ids but only one trace id, so the runs are listed before their content is read."""
        window = _window(start, end)
        run_ids: dict[str, list[str]] = {id_: [] for id_ in ids}
        for run in flat.readable(self._query(window, ["ID", "TRACE_ID"]), _Member, Slice()):
            if run.trace_id in run_ids:
                run_ids[run.trace_id].append(run.id)
        for batch in flat.batches(ids, _AT_ONCE):
            parts = flat.batches([run_id for id_ in batch for run_id in run_ids[id_]], _AT_ONCE)
            found = (row for part in parts for row in self._query(window | {"ids": part}, _WHOLE, _AT_ONCE))
            rows, result = flat.grouped(found, "trace_id"), Slice()
            for id_ in batch:
                try:
                    runs = msgspec.convert(rows.get(id_, []), list[_Run])
                    is_inside = any(run.id == id_ and flat.utc(run.end_time or run.start_time) < end for run in runs)
                    if not is_inside or len(runs) < len(set(run_ids[id_])):
                        runs = self._runs_of(id_)
                except msgspec.ValidationError:
                    result.unreadable += 1
                    continue
                if not runs:
                    result.deferred.append(id_)
                    continue
                trace, is_open = self._trace(runs), any(run.status == "PENDING" for run in runs)
                if not (is_open and flat.may_still_finish(trace, self.settings.lookback)):
                    result.traces.append(trace)
            yield result

    def _runs_of(self, trace_id: str) -> list[_Run]:
        """This route needs no time window."""
        query = {"project_id": self._project.id, "selects": _WHOLE, "page_size": _AT_ONCE}

        def fetch(cursor: flat.Row) -> tuple[list[Any], str | None]:
            return _page(self._client.get(f"api/v2/traces/{trace_id}/runs", query | cursor))

        try:
            return msgspec.convert(list(flat.paged(_NAME, fetch)), list[_Run])
        except rest.ServiceError as error:
            if error.status not in (404, 501):
                raise
            # An old server lacks the route, and this query then says so.
            next(self._query({"trace_id": trace_id}, ["ID"], 1), None)
            if error.status == 501:
                raise
            return []

    def _query(self, query: flat.Row, selects: list[str], page_size: int = 1000) -> Iterator[Any]:
        body = query | {"project_ids": [self._project.id], "selects": selects, "page_size": page_size}
        try:
            yield from flat.paged(_NAME, lambda cursor: _page(self._client.post("api/v2/runs/query", body | cursor)))
        except rest.ServiceError as error:
            if error.status in (404, 405, 501):
                needs = "Caseline needs LangSmith Cloud or self-hosted 0.16, as older servers lack /api/v2/runs/query."
                raise rest.ServiceError(f"{error} {needs}", error.status) from None
            raise

    def _trace(self, runs: list[_Run]) -> Trace:
        runs = sorted({run.id: run for run in runs}.values(), key=lambda run: flat.nanoseconds(run.start_time))

        def noted(*names: str) -> str | None:
            values = ((run.metadata or {}).get(name) for name in names for run in runs)
            return next((str(value) for value in values if isinstance(value, str | int) and value != ""), None)

        id_, project, prompt = runs[0].trace_id, self._project, noted("lc_hub_repo")
        return Trace(
            normal_id(id_),
            [run.span() for run in runs],
            scores=list(dict.fromkeys(score for run in runs for score in run.scores())),
            tags=list(dict.fromkeys(tag for run in runs for tag in run.tags or ())),
            environment=noted("environment", "env"),
            release=noted("release", "revision_id"),
            session=noted("session_id", "thread_id", "conversation_id") or runs[0].thread_id,
            prompt={"name": prompt, "version": noted("lc_hub_commit_hash")} if prompt else None,
            link=project.tenant_id and f"{self._site}/o/{project.tenant_id}/projects/p/{project.id}/r/{id_}",
        )


def _page(given: Any) -> tuple[list[Any], str | None]:
    page = flat.reply(_NAME, given, _Page)
    return page.items or [], page.next_cursor


def _window(start: datetime, end: datetime) -> flat.Row:
    return {"min_start_time": flat.stamp(start), "max_start_time": flat.stamp(end)}
