"""An MLflow tracking server, over its REST API."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

from caseline.base import hashing
from caseline.base.errors import NotFoundError, SettingsError
from caseline.base.rest import Client, ServiceError
from caseline.base.words import without_credentials
from caseline.dataset.context import ProjectContext
from caseline.settings.traces import ScoreRule, Traces
from caseline.traces.model import Score, Trace, normal_id
from caseline.traces.stores.base import Server, Slice, Wanted, default_project, variable
from caseline.traces.stores.mlflow_replies import MALFORMED, Row, scores, to_trace

PAGE = 500
IDS_PER_REQUEST = 50
"""They go in the URL, whose length proxies limit."""
_TRACES = "api/3.0/mlflow/traces"
_ARTIFACT = "ajax-api/2.0/mlflow/get-trace-artifact"
"""Servers before 3.9 lack it under 3.0."""
_LOCATION = "mlflow.trace.spansLocation"
# A trace's status is its root's, and the server cannot search the spans that it keeps as artifacts.
_MAY_HAVE_FAILED = (
    "trace.status = 'ERROR'",
    "span.status = 'ERROR'",
    f"tags.`{_LOCATION}` != 'TRACKING_STORE'",
    f"tags.`{_LOCATION}` IS NULL",
)
_CREDENTIALS = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


class Mlflow(Server):
    def __init__(self, project: ProjectContext, settings: Traces, environment: Mapping[str, str]) -> None:
        super().__init__(project, settings, environment)
        url = settings.url or environment.get("MLFLOW_TRACKING_URI") or ""
        if not url.lower().startswith(("http://", "https://")):
            raise SettingsError(
                "MLflow has no address of a server. Give the source a `url`, or set MLFLOW_TRACKING_URI. "
                "It must start with http:// or https://."
            )
        self._address = without_credentials(url).rstrip("/")
        self._name = settings.project or variable(environment, "MLFLOW_EXPERIMENT_NAME")
        self._id = variable(environment, "MLFLOW_EXPERIMENT_ID")
        self.notice = None if self._name or self._id else default_project("Default", "MLFLOW_EXPERIMENT_NAME")
        self.place = hashing.of_values(self._address, variable(environment, "MLFLOW_WORKSPACE"), self._name or self._id)
        self._open = ExitStack()
        client = Client("MLflow", url, credentials=_CREDENTIALS, headers=_headers(environment))
        self._client = self._open.enter_context(client)

    def between(self, start: datetime, end: datetime, wanted: Wanted) -> Iterator[Slice]:
        # The searches overlap, and a late trace shifts the pages of one.
        seen: set[str] = set()
        for page in self._candidates(start, end):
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
            for at in range(0, len(fresh), IDS_PER_REQUEST):
                yield self._fetch(fresh[at : at + IDS_PER_REQUEST])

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

    def close(self) -> None:
        self._open.close()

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
        window = f"trace.timestamp_ms >= {_milliseconds(start)} AND trace.timestamp_ms < {_milliseconds(end)}"
        if not where.errors and not where.score:
            yield from self._search(window)
            return
        try:
            for condition in _MAY_HAVE_FAILED if where.errors else ():
                yield from self._search(f"{window} AND {condition}")
            if rule := where.score:
                # Rows carry their feedback. Comparing here is safe for every type of value and letter case.
                for page in self._search(f"{window} AND feedback.`{rule.name}` IS NOT NULL"):
                    yield [info for info in page if any(_may_match(rule, score) for score in scores(info))]
        except ServiceError as error:
            if error.status != 400:
                raise
            # The conditions only save work, and an older server lacks some.
            yield from self._search(window)

    def _search(self, condition: str) -> Iterator[list[Row]]:
        body: dict[str, Any] = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": self._experiment}}],
            "filter": condition,
            "order_by": ["timestamp_ms ASC"],
            "max_results": PAGE,
        }
        while True:
            reply = self._checked(self._client.post(f"{_TRACES}/search", body))
            yield reply.get("traces", [])
            if not reply.get("next_page_token"):
                return
            body["page_token"] = reply["next_page_token"]

    def _fetch(self, infos: list[Row]) -> Slice:
        # A single trace from the artifact store would fail the whole batch.
        stored = [
            i["trace_id"] for i in infos if i.get("tags", {}).get(_LOCATION) in ("TRACKING_STORE", "ARCHIVE_REPO")
        ]
        spans = self._stored_spans(stored) if stored else {}
        result = Slice()
        for info in infos:
            id_ = info["trace_id"]
            # The batch leaves out a trace that lacks spans. They may come yet, but a crash must not hold it for ever.
            is_awaited = id_ in stored and self._is_young(info)
            found = spans.get(id_) or (None if is_awaited else self._artifact_spans(id_))
            if found is None:
                result.deferred.append(normal_id(id_))
                continue
            link = f"{self._address}/#/experiments/{self._experiment}/traces?selectedEvaluationId={id_}"
            try:
                result.traces.append(to_trace(info, found, link))
            except MALFORMED:
                result.unreadable += 1
        return result

    def _is_young(self, info: Row) -> bool:
        with suppress(*MALFORMED):
            return datetime.fromisoformat(info["request_time"]) > datetime.now(UTC) - self.settings.lookback
        return False

    def _artifact_spans(self, trace_id: str) -> list[Row] | None:
        """Empty for data that is corrupt, and None where a retry may help."""
        try:
            reply = self._checked(self._client.get(_ARTIFACT, {"request_id": trace_id}))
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
            return self._checked(self._client.get(route, params))
        except ServiceError as error:
            if error.status not in missing:
                raise
            if error.status == 500:
                self._check_up()
            return {}

    def _checked(self, reply: Any) -> Row:
        if not isinstance(reply, dict):
            raise ServiceError(f"The server at {self._address} does not answer as MLflow does. Check the address.")
        return reply


def _headers(environment: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    user, password = environment.get("MLFLOW_TRACKING_USERNAME"), environment.get("MLFLOW_TRACKING_PASSWORD")
    if user and password:
        headers["Authorization"] = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    elif token := environment.get("MLFLOW_TRACKING_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    if workspace := environment.get("MLFLOW_WORKSPACE"):
        headers["X-MLFLOW-WORKSPACE"] = workspace
    return headers


def _has_spans(info: Row) -> bool:
    return _LOCATION in info.get("tags", {}) or info.get("state") != "IN_PROGRESS"


def _may_match(rule: ScoreRule, score: Score) -> bool:
    low = score.value is not None and rule.below is not None and score.value < rule.below
    high = score.value is not None and rule.above is not None and score.value > rule.above
    labelled = score.label is not None and rule.label is not None and score.label.casefold() == rule.label.casefold()
    return score.name == rule.name and (low or high or labelled)


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)
