"""An MLflow tracking server, over its REST API."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

import msgspec

from caseline.core.base import hashing
from caseline.core.base.errors import NotFoundError
from caseline.core.base.rest import ServiceError
from caseline.ingest.platforms import mlflow as platform
from caseline.ingest.traces.model import MALFORMED, Row, Trace, nanoseconds, normal_id
from caseline.ingest.traces.rule import meets
from caseline.ingest.traces.stores import remote
from caseline.ingest.traces.stores.base import Slice, Wanted
from caseline.ingest.traces.stores.mlflow_replies import scores, to_trace

PAGE = 500
_TRACES = "api/3.0/mlflow/traces"
_ARTIFACT = "ajax-api/2.0/mlflow/get-trace-artifact"
"""Servers before 3.9 lack it under 3.0."""
_LOCATION = "mlflow.trace.spansLocation"
_FETCHED_IN_BATCHES = ("TRACKING_STORE", "ARCHIVE_REPO")
# A trace's status is its root's, and the server cannot search the spans that it keeps as artifacts.
_MAY_HAVE_FAILED = (
    "trace.status = 'ERROR'",
    "span.status = 'ERROR'",
    f"tags.`{_LOCATION}` != 'TRACKING_STORE'",
    f"tags.`{_LOCATION}` IS NULL",
)


class _Page(msgspec.Struct, rename={"rows": "traces", "cursor": "next_page_token"}):
    rows: list[Any] | None = None
    cursor: str | None = None


class Mlflow(remote.RestServer):
    """One experiment of a tracking server."""

    name, page, cursor_parameter = "MLflow", _Page, "page_token"

    def _configure(self) -> None:
        self._connect(*platform.Mlflow.login(self.settings.url, self.environment))
        self._name = self.settings.project or self._variable("MLFLOW_EXPERIMENT_NAME")
        self._id = self._variable("MLFLOW_EXPERIMENT_ID")
        if not (self._name or self._id):
            self._announce_default("Default", "MLFLOW_EXPERIMENT_NAME")
        self.place = hashing.of_values(self._address, self._variable("MLFLOW_WORKSPACE"), self._name or self._id)

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        return self._read(self._candidates(start, end), wanted)

    def in_sessions(self, sessions: list[str], start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        searches = (self._search(f"{_window(start, end)} AND {_in_session(session)}") for session in sessions)
        rows = [info for pages in searches for page in pages for info in page]
        return self._read([rows], wanted)

    def _read(self, pages: Iterable[list[Row]], wanted: Wanted) -> Iterator[Slice]:
        # The searches overlap, and a late trace shifts the pages of one.
        seen: set[str] = set()
        for page in pages:
            fresh, unreadable = [], 0
            for info in page:
                try:
                    id_, has_spans = normal_id(info["trace_id"]), _has_spans(info)
                except MALFORMED:
                    unreadable += 1
                    continue
                if has_spans and id_ not in seen and wanted(id_):
                    fresh.append(info)
                seen.add(id_)
            if unreadable:
                yield Slice(unreadable=unreadable)
            yield from map(self._fetch, remote.batches(fresh))

    def trace(self, trace_id: str) -> Trace | None:
        experiment = self._experiment
        # The ids that MLflow 2 made have no prefix.
        for id_ in (f"tr-{trace_id}", trace_id):
            reply = self._get(f"{_TRACES}/{quote(id_, safe='')}", None, missing=(404,))
            info = reply.get("trace", {}).get("trace_info", {})
            if info.get("trace_location", {}).get("mlflow_experiment", {}).get("experiment_id") == experiment:
                if traces := self._fetch([info]).traces:
                    return traces[0]
                raise ServiceError(f"MLflow has the trace {trace_id}, but its spans are incomplete or cannot be read.")
        return None

    @cached_property
    def _experiment(self) -> str:
        """Its id, which must be checked: a search in an unknown experiment succeeds and finds nothing."""
        name, id_ = self._name, self._id or "0"
        route, params = ("get-by-name", {"experiment_name": name}) if name else ("get", {"experiment_id": id_})
        experiment = self._get(f"api/2.0/mlflow/experiments/{route}", params, missing=(404,)).get("experiment", {})
        if "experiment_id" not in experiment or experiment.get("lifecycle_stage") == "deleted":
            raise NotFoundError(
                f"MLflow at {self._address} has no experiment `{name or id_}`. Check `project` and `url`."
            )
        return str(experiment["experiment_id"])

    def _candidates(self, start: datetime, end: datetime) -> Iterator[list[Row]]:
        """Pages of at least the traces that the rule takes. The filter language has no OR."""
        where = self.settings.where
        window = _window(start, end)
        # The conditions only save work, and an older server lacks some.
        if where.errors or where.score:
            with remote.ignoring(400):
                for condition in _MAY_HAVE_FAILED if where.errors else ():
                    yield from self._search(f"{window} AND {condition}")
                if rule := where.score:
                    # Rows carry their feedback. Comparing here is safe for every type of value and letter case.
                    for page in self._search(f"{window} AND feedback.`{rule.name}` IS NOT NULL"):
                        yield [info for info in page if any(meets(score, rule) for score in scores(info))]
                return
        yield from self._search(window)

    def _search(self, condition: str) -> Iterator[list[Row]]:
        body = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": self._experiment}}],
            "filter": condition,
            "order_by": ["timestamp_ms ASC"],
            "max_results": PAGE,
        }
        return self._pages(self._client.post, f"{_TRACES}/search", body)

    def _fetch(self, infos: list[Row]) -> Slice:
        # A single trace from the artifact store would fail the whole batch.
        stored = [info["trace_id"] for info in infos if info.get("tags", {}).get(_LOCATION) in _FETCHED_IN_BATCHES]
        spans = self._stored_spans(stored) if stored else {}
        result = Slice()
        for info in infos:
            id_ = info["trace_id"]
            # The batch leaves out a trace that lacks spans. They may come yet, but a crash must not hold it for ever.
            is_awaited = id_ in stored and self._is_young(info)
            own_spans = spans.get(id_) or (None if is_awaited else self._artifact_spans(id_))
            if own_spans is None:
                result.deferred.append(normal_id(id_))
                continue
            link = f"{self._address}/#/experiments/{self._experiment}/traces?selectedEvaluationId={id_}"
            try:
                result.traces.append(to_trace(info, own_spans, link))
            except MALFORMED:
                result.unreadable += 1
        return result

    def _is_young(self, info: Row) -> bool:
        with suppress(*MALFORMED):
            return self._is_recent(nanoseconds(datetime.fromisoformat(info["request_time"])))
        return False

    def _artifact_spans(self, trace_id: str) -> list[Row] | None:
        """Empty for data that is corrupt, and None where a retry may help."""
        try:
            reply = self._checked(self._client.get(_ARTIFACT, {"request_id": trace_id}), Row)
        except ServiceError as error:
            if error.field("error_code") == "INVALID_STATE":
                return []
            # MLflow answers 404 for any failure of its artifact store, an outage too.
            if error.status not in (404, 500):
                raise
            self._check_up()
            return None
        return list(reply.get("spans") or ())

    def _check_up(self) -> None:
        """Raises if the whole server is at fault, so that an outage fails the run."""
        self._client.get("api/2.0/mlflow/experiments/get", {"experiment_id": self._experiment})

    def _stored_spans(self, ids: list[str]) -> dict[str, list[Row]]:
        """The server leaves out a trace that is deleted or incomplete."""
        reply = self._get(f"{_TRACES}/batchGet", {"trace_ids": ids}, missing=(500,))
        spans: dict[str, list[Row]] = {}
        if not reply and len(ids) > 1:
            # One damaged trace fails the batch. Halving finds it.
            return self._stored_spans(ids[: len(ids) // 2]) | self._stored_spans(ids[len(ids) // 2 :])
        for trace in reply.get("traces", []):
            with suppress(*MALFORMED):
                spans[trace["trace_info"]["trace_id"]] = trace["spans"]
        return spans

    def _get(self, route: str, params: Row | None, *, missing: tuple[int, ...]) -> Row:
        """Empty if the server answers with one of the `missing` statuses."""
        try:
            return self._checked(self._client.get(route, params), Row)
        except ServiceError as error:
            if error.status not in missing:
                raise
            if error.status == 500:
                self._check_up()
            return {}


def _has_spans(info: Row) -> bool:
    return _LOCATION in info.get("tags", {}) or info.get("state") != "IN_PROGRESS"


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def _window(start: datetime, end: datetime) -> str:
    return f"trace.timestamp_ms >= {_milliseconds(start)} AND trace.timestamp_ms < {_milliseconds(end)}"


def _in_session(session: str) -> str:
    """The filter language cannot quote every character, so a wildcard stands for each that is in doubt."""
    pattern = re.sub(r"[^\w .:@/+=-]", "_", session)
    return f"metadata.`mlflow.trace.session` {'=' if pattern == session else 'LIKE'} '{pattern}'"
