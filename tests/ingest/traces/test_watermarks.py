"""No trace is lost to a failure that a retry could cure."""

import json
import random
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from caseline.core.base.errors import CaselineError
from caseline.core.settings.traces import Traces
from caseline.ingest.traces.model import Span, Trace
from caseline.ingest.traces.stores import connect
from caseline.ingest.traces.stores.base import Server, Slice
from tests.fake_http import serving

NOW = datetime.now(UTC)


class Flaky(Server):
    """Defers traces and breaks off at random."""

    trace = None

    def __init__(self, starts, chance):
        super().__init__(None, Traces(store="phoenix"), {})
        self.starts, self.chance, self.is_well = starts, chance, False

    def between(self, start, end, wanted):
        for id_ in (id_ for id_, time in self.starts.items() if start <= time < end and wanted(id_)):
            luck = 1 if self.is_well else self.chance.random()
            if luck < 0.03:
                raise CaselineError("Down.")
            trace = Trace(id_, [Span("s", None, "chat", 0, 0, False, {})])
            yield Slice(deferred=[id_]) if luck < 0.2 else Slice([trace])


@pytest.mark.parametrize("seed", range(20))
def test_every_trace_arrives_once_the_store_is_well(seed):
    chance = random.Random(seed)
    store = Flaky({str(n): NOW + timedelta(hours=chance.uniform(-160, 100)) for n in range(60)}, chance)
    position, arrived = None, set()
    for day in range(7):
        store.is_well = day == 6
        try:
            for part in store.since(position, NOW + timedelta(days=day), lambda id_: id_ not in arrived):
                arrived.update(trace.id for trace in part.traces)
                position = part.position or position
        except CaselineError:
            assert not store.is_well
    assert arrived == set(store.starts)
    assert datetime.fromisoformat(position) == NOW + timedelta(days=6) - store.settle


def phoenix(projects, lagging=()):
    """`projects` gives each trace's age in days."""

    def answer(request):
        url = urlsplit(request.path)
        query, (project, _, kind) = parse_qs(url.query), url.path.removeprefix("/v1/projects/").partition("/")
        starts = {id_: (NOW - timedelta(days=age)).isoformat() for id_, age in projects[project].items()}
        rows = []
        if kind == "traces":
            low, high = query["start_time"][0], query["end_time"][0]
            rows = [{"trace_id": id_} for id_, start in starts.items() if low <= start < high]
        elif kind == "spans":
            rows = [
                {"context": {"trace_id": id_, "span_id": id_}, "name": "chat"}
                | dict.fromkeys(["start_time", "end_time"], starts[id_])
                for id_ in query["trace_id"]
                if id_ not in lagging
            ]
        return 200, {}, json.dumps({"data": rows}).encode()

    return serving(answer)


def pull(bench):
    report = bench.load()
    return report, sorted(bench.cases())


def test_a_deferred_trace_is_named_holds_up_no_other_and_comes_later(bench):
    lagging = ["a1"]
    with phoenix({"shop": {"a1": 5, "b2": 2}}, lagging) as url:
        bench.configure(sources=[{"traces": {"store": "phoenix", "url": url, "project": "shop"}}])
        report, ids = pull(bench)
        assert ids == ["tb2"] and "such as a1. The watermark waits" in report.warnings[0]
        lagging.clear()
        report, ids = pull(bench)
        assert ids == ["ta1", "tb2"] and "watermark" not in str(report.warnings)


def test_a_project_that_a_variable_changes_does_not_inherit_the_watermark(bench, monkeypatch):
    bench.configure(sources=[{"traces": {"store": "phoenix"}}])
    with phoenix({"default": {"a1": 1}, "shop": {"b2": 3}}) as url:
        monkeypatch.setenv("PHOENIX_ENDPOINT", url)
        report, ids = pull(bench)
        assert ids == ["ta1"] and "No project is named, so `default` is read" in report.notices[0]
        monkeypatch.setenv("PHOENIX_PROJECT", "shop")
        report, ids = pull(bench)
        assert ids == ["ta1", "tb2"] and "No project" not in str(report.notices)


def test_a_watermark_from_before_the_first_window_survives_a_new_address():
    old = (NOW - timedelta(days=30)).isoformat()
    assert Flaky({}, None).rewound(old, NOW) == old


@pytest.mark.parametrize(
    ("store", "name"),
    [("mlflow", "MLFLOW_EXPERIMENT_ID"), ("langsmith", "LANGSMITH_PROJECT"), ("langsmith", "LANGCHAIN_SESSION")],
)
def test_a_default_project_is_announced_and_is_a_place_of_its_own(store, name):
    settings, key = Traces(store=store, url="http://127.0.0.1:1"), {"LANGSMITH_API_KEY": "dummy"}
    with connect(None, settings, key) as default, connect(None, settings, key | {name: "7"}) as named:
        assert "No project is named" in default.notice and named.notice is None
        assert default.place != named.place
