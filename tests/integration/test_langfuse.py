from datetime import timedelta
from uuid import UUID

import pytest

from caseline.core.base import rest
from caseline.core.base.errors import CaselineError
from caseline.ingest.traces.model import Score
from tests.ingest.traces import scenarios
from tests.integration.fake_lang import NOW, SECRET, FakeLangfuse, ago, assert_no_secret

pytestmark = pytest.mark.integration
LOW = {"score": {"name": "quality", "below": 0.5}}


@pytest.fixture
def fake():
    with FakeLangfuse().running() as running:
        yield running


def test_reads_wanted_traces_in_batches_through_empty_pages_and_a_429(fake, monkeypatch):
    monkeypatch.setattr(rest, "sleep", (waits := []).append)
    for n in range(120):
        fake.add(f"t{n}", parent=fake.add(f"t{n}"))
    fake.add("old", ago(days=2))
    fake.refusals.append((429, {"Retry-After": "60"}))
    traces, _ = fake.read(wanted=lambda id_: id_ != "t7")
    assert {id_: len(trace.spans) for id_, trace in traces.items()} == {f"t{n}": 2 for n in range(120) if n != 7}
    assert waits == [60] and len(fake.requests) < 25 and '"t7"' not in str(fake.requests)


def test_the_scenarios(fake, bench, cli, monkeypatch):
    types = {"LLM": "GENERATION", "RERANKER": "RETRIEVER"}
    for span in scenarios.placed(ago(hours=2)):
        call = span.call
        fields = {"id": span.id, "type": types.get(call.kind, call.kind), "endTime": span.end.isoformat()}
        fields |= {"input": scenarios.as_text(call.input), "output": scenarios.as_text(call.output)}
        fields |= {"level": "ERROR" if call.error else "DEFAULT", "environment": span.environment, "name": call.name}
        fields |= {"sessionId": span.session, "statusMessage": scenarios.PROBLEM if call.error else None}
        fake.add(span.trace_id, span.start, span.parent_id, **fields)
    for name, value in fake.environment.items():
        monkeypatch.setenv(name, value)
    scenarios.check_scenarios(bench, cli, {"store": "langfuse", "url": fake.url})


def test_keeps_what_the_store_knows(fake):
    id_ = UUID(int=5)
    root = fake.add(str(id_), ago(days=90), "far", isRootObservation=True, output="plain", tags=["a"], release="1.2")
    fake.add(str(id_), ago(days=89), root, environment="prod", sessionId="s", promptName="help", promptVersion=3)
    fake.score(str(id_), False)
    with fake.connect(url=fake.url.replace("://", f"://pk:{SECRET}@"), project="shop") as store:
        trace = store.trace(id_.hex)
        assert store.trace("absent") is None
    assert (trace.id, trace.root.id, trace.root.attributes["output.value"]) == (id_.hex, root, "plain")
    assert (trace.tags, trace.release, trace.environment, trace.session) == (["a"], "1.2", "prod", "s")
    assert (trace.prompt, trace.scores) == ({"name": "help", "version": 3}, [Score("quality", 0, "false")])
    assert trace.link == f"{fake.url}/project/p1/traces/{id_}"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"errors": True}, {"failed"}),
        (LOW, {"low", "no", "span"}),
        ({"errors": True} | LOW, {"failed", "low", "no", "span"}),
        ({"score": {"name": "quality", "above": 0.5}}, {"high"}),
        ({"score": {"name": "quality", "label": "fail"}}, {"label"}),
        ({"score": {"name": "quality", "label": "False"}}, {"no"}),
    ],
)
def test_narrows_by_the_rule(fake, where, expected):
    fake.add("failed", parent=fake.add("failed"), level="ERROR")
    for id_, value in {"low": 0.1, "edge": 0.5, "high": 0.9, "no": False, "label": "FAIL"}.items():
        fake.add(id_)
        fake.score(id_, value)
    fake.score("span", 0, subject={"kind": "observation", "id": fake.add("span"), "traceId": "span"})
    fake.score("high", 0, name="other")
    fake.score("edge", 0, subject={"kind": "session", "id": "edge"})
    assert set(fake.read(where=where)[0]) == expected


def test_a_late_score_is_found_by_its_own_time_and_by_its_traces(fake):
    for id_, days in (("old", 30), ("older", 60)):
        fake.add(id_, ago(days=days))
        fake.score(id_, 0.1)
    assert set(fake.read(where=LOW)[0]) == {"old", "older"}
    assert set(fake.read(ago(days=31), ago(days=29), where=LOW)[0]) == {"old"}


def test_waits_for_settling_and_open_spans_but_not_for_ever(fake):
    fake.add("fresh", ago(minutes=10))
    fake.add("open", ago(minutes=20), endTime=None)
    fake.add("event", ago(minutes=20), endTime=None, type="EVENT")
    fake.add("crashed", endTime=None)
    with fake.connect() as store:
        first = list(store.since(None, NOW, bool))
        fake.rows[1]["endTime"] = NOW.isoformat()
        second = list(store.since(first[-1].position, NOW + timedelta(minutes=10), bool))
    assert {trace.id for part in first for trace in part.traces} == {"event", "crashed"}
    assert {trace.id for part in second for trace in part.traces} == {"event", "open", "fresh"}


def test_a_trace_that_times_out_comes_in_a_later_run(fake):
    fake.add("slow", ago(days=3))
    fake.add("quick", ago(days=3))
    fake.times_out = lambda query: "slow" in query.get("filter", "")
    with fake.connect() as store:
        first = list(store.since(None, NOW, bool))
        with pytest.raises(CaselineError, match="in time"):
            store.trace("slow")
        fake.times_out = lambda query: True
        with pytest.raises(CaselineError, match="could not finish a query"):
            list(store.since(first[-1].position, NOW, bool))
        fake.times_out = lambda query: False
        second = list(store.since(first[-1].position, NOW, bool))
    assert [trace.id for part in first for trace in part.traces] == ["quick"]
    assert [id_ for part in first for id_ in part.deferred] == ["slow"] and not any(part.unreadable for part in first)
    assert "slow" in {trace.id for part in second for trace in part.traces}


def test_a_listed_trace_is_waited_for_but_not_one_that_only_a_score_names(fake):
    fake.add("lagging", level="ERROR")
    fake.score("never", 0)
    fake.spoil = lambda row: {} if "input" in row else row
    with fake.connect(where=LOW | {"errors": True}) as store:
        assert [id_ for part in store.between(ago(days=1), NOW, bool) for id_ in part.deferred] == ["lagging"]


@pytest.mark.parametrize("refusal", [413, (422, {"error": "PayloadTooLargeError"})])
def test_counts_malformed_and_oversized_traces_and_reads_the_rest(fake, refusal):
    fake.too_large = refusal
    for id_, size in {"good": 1, "bad": 1, "huge": 9000, "large": 3000}.items():
        fake.add(id_, parent=fake.add(id_, output="x" * size), output="x" * size)
    fake.largest_reply = 5000
    fake.spoil = lambda row: row | {"startTime": "noon"} if row.get("traceId") == "bad" else row
    traces, unreadable = fake.read()
    assert (set(traces), unreadable) == ({"good", "large"}, 2)


@pytest.mark.parametrize(
    ("settings", "refusals", "said"),
    [
        ({"environment": {"LANGFUSE_PUBLIC_KEY": "pk"}}, [], "Set the environment variable LANGFUSE_SECRET_KEY"),
        ({"environment": {"LANGFUSE_PUBLIC_KEY": "no", "LANGFUSE_SECRET_KEY": SECRET}}, [], "401.*LANGFUSE_SECRET"),
        ({"project": "other"}, [], "not those of the project `other`"),
        ({}, [(404, {})], "v4 or Cloud"),
        ({}, [(200, {})], "unknown shape"),
    ],
)
def test_names_the_cause(fake, settings, refusals, said):
    fake.refusals += refusals
    with pytest.raises(CaselineError, match=said) as caught:
        fake.read(**settings)
    assert SECRET not in str(caught.value)


def test_a_run_adds_cases_and_logs_no_secret(fake, bench, cli, instance, monkeypatch):
    for name, value in (fake.environment | {"LANGFUSE_BASE_URL": fake.url}).items():
        monkeypatch.setenv(name, value)
    fake.add("failed", level="ERROR")
    fake.add("fine")
    bench.configure(sources=[{"traces": {"store": "langfuse", "where": {"errors": True}}}])
    printed = [cli("run", "d")]
    (case,) = bench.cases().values()
    assert "question failed" in str(case["input"])
    printed.append(cli("trace", "add", "d", "fine"))
    assert len(bench.cases()) == 2
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "wrong")
    printed.append(cli("run", "d", status=1))
    assert "401" in str(printed[-1])
    assert_no_secret(bench, instance, printed, fake.header[1].split()[1])
