"""Langfuse and LangSmith on loopback. Each request and reply is checked against the vendor's own SDK."""

import inspect
import json
import re
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import get_args, get_type_hints
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from pydantic import TypeAdapter

from caseline.core.settings.traces import Traces
from caseline.ingest.traces.stores import connect
from tests.fake_http import serving
from tests.support import unavailable

SECRET = "hush-7c1e90"
PROJECT, TENANT = str(UUID(int=2**100)), str(UUID(int=2**101))
NOW = datetime.now(UTC)
at = datetime.fromisoformat


def ago(**delta):
    return NOW - timedelta(**delta)


def sdk(module):
    try:
        return import_module(module)
    except ImportError:
        return unavailable(f"{module} is not installed")


class Fake:
    """Every list starts with an empty page that has a cursor, and its pages are short."""

    page = 40

    def __init__(self):
        self.rows, self.requests, self.faults, self.refusals = [], [], [], []
        self.spoil = lambda row: row

    @contextmanager
    def running(self):
        with serving(self._answer) as self.url:
            yield self
        assert not self.faults

    def connect(self, environment=None, **settings):
        environment = self.environment if environment is None else environment
        return connect(None, Traces(store=self.store, **{"url": self.url} | settings), environment)

    def read(self, start=None, end=NOW, wanted=lambda _: True, **settings):
        """The traces by id, and the number of unreadable ones."""
        with self.connect(**settings) as store:
            slices = list(store.between(start or ago(days=1), end, wanted))
        return {trace.id: trace for part in slices for trace in part.traces}, sum(part.unreadable for part in slices)

    def cut(self, rows, cursor, limit):
        start = int(cursor or 0)
        stop = start + min(limit, self.page) if cursor else 0
        return rows[start:stop], str(stop) if stop < len(rows) else None

    def _answer(self, request):
        url = urlsplit(request.path)
        query = json.loads(request.body) if request.body else parse_qs(url.query)
        self.requests.append((url.path, query))
        if self.refusals:
            return *self.refusals.pop(0), b"{}"
        if request.headers.get(self.header[0]) != self.header[1]:
            return 401, {}, str(request.headers).encode()
        try:
            reply = self.route(url.path, query)
        except (AssertionError, ValueError, KeyError, TypeError) as fault:
            self.faults.append(fault)
            reply = 400
        if isinstance(reply, int):
            return reply, {}, b"{}"
        status, body = reply if isinstance(reply, tuple) else (200, reply)
        return status, {}, json.dumps(body).encode()


def assert_no_secret(bench, instance, printed, *secrets):
    events = [str(entry) for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    assert events
    for secret in (SECRET, *secrets):
        assert secret not in str(printed) + "".join(events) and not bench.files_with(secret)


class FakeLangfuse(Fake):
    store = "langfuse"
    header = ("Authorization", "Basic " + b64encode(f"pk:{SECRET}".encode()).decode())

    def __init__(self):
        super().__init__()
        self.environment = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": SECRET}
        self.scores, self.largest_reply = [], 5_000_000
        self.too_large = 422, {"error": "PayloadTooLargeError"}
        self.times_out = lambda query: False
        self.observations_sdk = sdk("langfuse.api.observations.raw_client")
        self.scores_sdk = sdk("langfuse.api.scores.raw_client")
        self.projects_sdk = sdk("langfuse.api.projects.raw_client")
        self.parse = sdk("langfuse.api.core.pydantic_utilities").parse_obj_as
        self.observations_source = inspect.getsource(self.observations_sdk.RawObservationsClient.get_many)
        self.scores_source = inspect.getsource(self.scores_sdk.RawScoresClient.get_many)

    def add(self, trace, start=None, parent=None, **fields):
        time = (start or ago(hours=2)).isoformat()
        row = {"id": f"{len(self.rows) + 1:016x}", "traceId": trace, "projectId": "p1", "type": "GENERATION"}
        row |= {"startTime": time, "endTime": time, "parentObservationId": parent, "isRootObservation": not parent}
        row |= {"level": "DEFAULT", "input": json.dumps([{"role": "user", "content": f"question {trace}"}])}
        self.rows.append(row | fields)
        return row["id"]

    def score(self, trace, value, time=None, name="quality", subject=None):
        kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(value), "NUMERIC")
        row = dict.fromkeys(("timestamp", "createdAt", "updatedAt"), (time or ago(hours=1)).isoformat())
        row |= {"id": "s", "projectId": "p1", "source": "API", "environment": "default", "name": name}
        self.scores.append(
            row | {"value": value, "dataType": kind, "subject": subject or {"kind": "trace", "id": trace}}
        )

    def route(self, path, query):
        query = {name: value for name, (value,) in query.items()}
        if path == "/api/public/projects":
            reply = {"data": [{"id": "p1", "name": "shop", "metadata": {}, "organization": {"id": "o", "name": "o"}}]}
            self.parse(self.projects_sdk.Projects, reply)
            return reply
        source, select, model, most = {
            "/api/public/v2/observations": (
                self.observations_source,
                self._observations,
                self.observations_sdk.ObservationsV2Response,
                1000,
            ),
            "/api/public/v3/scores": (self.scores_source, self._scores, self.scores_sdk.GetScoresV3Response, 100),
        }[path]
        assert f'"{path[1:]}"' in source
        assert set(query) <= set(re.findall(r'"(\w+)":', source.split("params={")[1].split("},")[0]))
        if self.times_out(query):
            return 422, {"error": "Request timed out"}
        limit = int(query["limit"])
        assert limit <= most
        rows, cursor = self.cut(list(select(query)), query.get("cursor"), limit)
        reply = {"data": rows, "meta": {"limit": limit} | ({"cursor": cursor} if cursor else {})}
        self.parse(model, reply)
        if len(json.dumps(reply)) > self.largest_reply:
            return self.too_large
        return reply | {"data": [self.spoil(row) for row in rows]}

    def _observations(self, query):
        groups = dict(re.findall(r"- `(\w+)` - (?:Always included: )?(.*)", self.observations_source))
        fields = {field for group in query["fields"].split(",") for field in groups[group].split(", ")}
        rows = sorted(self.rows, key=lambda row: at(row["startTime"]), reverse=True)
        for condition in json.loads(query.get("filter", "[]")):
            ids, column = condition.pop("value"), condition.pop("column")
            assert ids and condition == {"type": "stringOptions", "operator": "any of"}
            assert f"`{column}`" in self.observations_source
            rows = [row for row in rows if row.get(column) in ids]
        for row in rows:
            inside = _inside(row["startTime"], query.get("fromStartTime"), query.get("toStartTime"))
            if inside and query.get("level", row["level"]) == row["level"]:
                yield {name: value for name, value in row.items() if name in fields}

    def _scores(self, query):
        assert query["fields"] == "subject"
        assert not {"valueMin", "valueMax"} & set(query) or query["dataType"] == "NUMERIC"
        assert "value" not in query or query["dataType"] in ("NUMERIC", "BOOLEAN", "CATEGORICAL")
        for row in self.scores:
            subject = row["subject"]
            own = row | {"traceId": subject.get("traceId", subject["id"]), "value": str(row["value"]).lower()}
            if (
                all(own[k] in query[k].split(",") for k in ("name", "dataType", "traceId", "value") if k in query)
                and _inside(row["timestamp"], query.get("fromTimestamp"), query.get("toTimestamp"))
                and ("valueMin" not in query or row["value"] >= float(query["valueMin"]))
                and ("valueMax" not in query or row["value"] <= float(query["valueMax"]))
            ):
                yield row


class FakeLangSmith(Fake):
    store = "langsmith"
    header = ("X-API-Key", SECRET)

    def __init__(self):
        super().__init__()
        self.environment = {"LANGSMITH_API_KEY": SECRET, "LANGSMITH_PROJECT": "shop"}
        self.knows_filters = self.has_v2 = True
        self.run = sdk("langsmith.types.run").Run
        self.session = sdk("langsmith.schemas").TracerSession
        self.query_types = get_type_hints(sdk("langsmith.types.run_query_v2_params").RunQueryV2Params)
        self.trace_types = get_type_hints(sdk("langsmith.types.trace_list_runs_params").TraceListRunsParams)
        self.selects = set(get_args(sdk("langsmith.types.run_select_field").RunSelectField))

    def add(self, trace, start=None, child=False, **fields):
        trace, time = str(UUID(int=trace)), (start or ago(hours=2)).isoformat()
        row = {"id": str(UUID(int=2**64 + len(self.rows))) if child else trace, "trace_id": trace, "name": "chat"}
        row |= {"is_root": not child, "parent_run_ids": [trace] if child else [], "status": "SUCCESS"}
        row |= {"start_time": time, "end_time": time, "inputs": {"messages": [{"role": "user", "content": trace}]}}
        self.rows.append(row | fields)

    def route(self, path, query):
        if path in ("/sessions", "/api/v1/sessions"):
            project = {"id": PROJECT, "tenant_id": TENANT, "name": "shop", "reference_dataset_id": None}
            self.session(**project)
            return [project] if query["name"] == ["shop"] else []
        if not self.has_v2:
            return 404
        if path == "/api/v2/runs/query":
            return self._query(query)
        trace = re.fullmatch(r"/api/v2/traces/([-\w]{36})/runs", path)[1]
        query = {name: values if name == "selects" else values[0] for name, values in query.items()}
        assert set(query) <= set(self.trace_types) and query["project_id"] == PROJECT
        TypeAdapter(self.trace_types["selects"]).validate_python(query["selects"])
        rows = [row for row in self.rows if row["trace_id"] == trace]
        return self._page(rows, query, 100) if rows else 404

    def _query(self, query):
        assert set(query) <= set(self.query_types) and query["project_ids"] == [PROJECT]
        start = query.get("min_start_time", ago(days=1).isoformat())
        end = query.get("max_start_time", NOW.isoformat())
        assert at(end) - at(start) <= timedelta(days=401)
        rows = [row for row in reversed(self.rows) if _inside(row["start_time"], start, end)]
        if thread := re.fullmatch(r"eq\(thread_id, (.*)\)", query.get("filter", "")):
            assert "eq(thread_id, " in inspect.getsource(sdk("langsmith.client").Client.read_thread)
            rows = [row for row in rows if row.get("thread_id") == json.loads(thread[1])]
        elif "filter" in query:
            if not self.knows_filters:
                return 501
            name = re.fullmatch(r"feedback\.(\w+):\*", query["filter"])[1]
            rows = [row for row in rows if name in row.get("feedback_stats", {})]
        rows = [
            row
            for row in rows
            if row["id"] in query.get("ids", [row["id"]])
            and row["trace_id"] == query.get("trace_id", row["trace_id"])
            and (row["status"] == "ERROR" or not query.get("has_error"))
        ]
        return self._page(rows, query, 1000)

    def _page(self, rows, query, most):
        assert set(query["selects"]) <= self.selects and 1 <= int(query["page_size"]) <= most
        rows, cursor = self.cut(rows, query.get("cursor"), int(query["page_size"]))
        items = [{name: value for name, value in row.items() if name.upper() in query["selects"]} for row in rows]
        for item in items:
            assert set(item) <= set(self.run.model_fields)
            self.run.model_validate(item)
        return {"items": [self.spoil(item) for item in items], "next_cursor": cursor}


def _inside(time, start, end):
    return (not start or at(start) <= at(time)) and (not end or at(time) < at(end))
