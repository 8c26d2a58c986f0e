"""Ingestion from real Phoenix and MLflow servers."""

from datetime import UTC, datetime, timedelta

import pytest

from caseline.core.base.errors import CaselineError
from caseline.core.settings.traces import Traces
from caseline.ingest.traces.stores import connect
from tests.ingest.traces import scenarios
from tests.integration import trace_servers
from tests.integration.trace_servers import PROJECT, span, trace_id

pytestmark = pytest.mark.integration

ON_TIME = set(range(1, 26))
FAILED_CHILD, FAILED_ROOT, LOW, LOW_SPAN, HIGH, LABELLED, LATE_ROOT, LATE_SCORE, ANCIENT = 1, 2, 3, 4, 5, 6, 30, 31, 32
BELOW = {"name": "answer quality", "below": 0.5}


def test_phoenix(bench, cli, monkeypatch, tmp_path_factory):
    with trace_servers.phoenix(tmp_path_factory.mktemp("phoenix")) as server:
        check_scenarios("phoenix", server, bench, cli, monkeypatch)
        check_ingestion("phoenix", server, bench, cli, monkeypatch)
        monkeypatch.setenv("PHOENIX_API_KEY", "wrong-key")
        printed = "".join(cli("run", status=1))
        assert "401" in printed and "PHOENIX_API_KEY" in printed and "wrong-key" not in printed
        assert not bench.files_with(trace_servers.PHOENIX_KEY)


def test_mlflow(bench, cli, monkeypatch, tmp_path_factory):
    with trace_servers.mlflow(tmp_path_factory.mktemp("mlflow")) as server:
        check_scenarios("mlflow", server, bench, cli, monkeypatch)
        check_ingestion("mlflow", server, bench, cli, monkeypatch)


def check_scenarios(store, server, bench, cli, monkeypatch):
    """They lie further back than any other check reads."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    start = datetime.now(UTC) - timedelta(days=20)
    server.send([trace_servers.for_protobuf(scenarios.as_otlp(span)) for span in scenarios.placed(start)])
    scenarios.check_scenarios(bench, cli, {"store": store, "project": PROJECT, "since": start.date().isoformat()})
    for path in (bench.root / "datasets").glob("*.yaml"):
        path.unlink()


def check_ingestion(store, server, bench, cli, monkeypatch):
    def holds(key, numbers):
        cases = bench.cases(key)
        assert set(cases) == {f"t{trace_id(number)}" for number in numbers}
        assert all(f'"question {number}"' in str(cases[f"t{trace_id(number)}"]).replace("'", '"') for number in numbers)

    monkeypatch.setattr(f"caseline.ingest.traces.stores.{store}.PAGE", 10)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    now = datetime.now(UTC)
    recent = now - timedelta(minutes=20)
    starts = dict.fromkeys(ON_TIME, recent) | {LATE_SCORE: now - timedelta(days=2), ANCIENT: now - timedelta(days=30)}
    server.send(
        [span(n, start, error=n == FAILED_CHILD) for n, start in starts.items()]
        + [span(n, start, root=True, error=n == FAILED_ROOT) for n, start in starts.items()]
        + [span(LATE_ROOT, recent)]
    )
    server.score(LOW, BELOW["name"], 0.1)
    server.score(LOW_SPAN, BELOW["name"], 0.2, on_span=True)
    server.score(HIGH, BELOW["name"], 0.9)
    server.score(LABELLED, "review", "FAIL")
    check_connector(store, server, recent - timedelta(minutes=1), now)

    source = {"store": store, "project": PROJECT}
    bench.configure("all", sources=[{"traces": source}])
    bench.configure("bad", sources=[{"traces": source | {"where": {"errors": True, "score": BELOW}}}])
    cli("run")
    holds("all", ON_TIME | {LATE_SCORE})
    holds("bad", {FAILED_CHILD, FAILED_ROOT, LOW, LOW_SPAN})

    versions = bench.version("all"), bench.version("bad")
    assert set(cli("run", "--json").json["materialized"]) <= {"all/trace_cases", "bad/trace_cases"}
    assert (bench.version("all"), bench.version("bad")) == versions

    server.send([span(LATE_ROOT, recent, root=True)])
    server.score(LATE_SCORE, BELOW["name"], 0.3)
    cli("run")
    holds("all", ON_TIME | {LATE_SCORE, LATE_ROOT})
    holds("bad", {FAILED_CHILD, FAILED_ROOT, LOW, LOW_SPAN, LATE_SCORE})

    announcement = f"Added as version {bench.version('bad') + 1}."
    assert announcement in cli("trace", "add", "bad", trace_id(ANCIENT)).out
    holds("bad", {FAILED_CHILD, FAILED_ROOT, LOW, LOW_SPAN, LATE_SCORE, ANCIENT})


def check_connector(store, server, start, end):
    """A filter that the server refuses is dropped without a word, so only this shows that each one works."""

    def fetched(project=PROJECT, **where):
        with connect(None, Traces(store=store, project=project, where=where), server.environment) as connector:
            slices = list(connector.between(start, end, lambda _: True))
            assert connector.trace(trace_id(999)) is None
        return sorted(int(trace.id, 16) for part in slices for trace in part.traces)

    assert fetched() == [*sorted(ON_TIME), LATE_ROOT]
    assert fetched(errors=True) == [FAILED_CHILD, FAILED_ROOT]
    assert fetched(score=BELOW) == [LOW, LOW_SPAN]
    assert fetched(score={"name": BELOW["name"], "above": 0.5}) == [HIGH]
    assert fetched(errors=True, score={"name": "review", "label": "fail"}) == [FAILED_CHILD, FAILED_ROOT, LABELLED]
    with pytest.raises(CaselineError, match=r"has no \w+ `nowhere`"):
        fetched("nowhere")
