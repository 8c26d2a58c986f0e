import json
from datetime import timedelta
from pathlib import Path
from uuid import UUID

import pytest

from caseline.core.base import rest
from caseline.core.base.errors import CaselineError
from caseline.ingest.traces.messages import exchange, parts
from caseline.ingest.traces.model import Score, normal_id
from tests.ingest.traces import scenarios
from tests.integration.fake_lang import NOW, PROJECT, SECRET, TENANT, FakeLangSmith, ago, assert_no_secret, at

pytestmark = pytest.mark.integration
SAMPLES = Path(__file__).parents[1] / "ingest" / "traces" / "samples" / "langsmith"
LOW = {"score": {"name": "quality", "below": 0.5}}


@pytest.fixture
def fake():
    with FakeLangSmith().running() as running:
        yield running


def sizes(traces):
    return {int(id_, 16): len(trace.spans) for id_, trace in traces.items()}


def quality(**stats):
    return {"feedback_stats": {"quality": stats}}


def test_the_sdks_own_runs_give_the_expected_messages(fake):
    for run in json.loads((SAMPLES / "sdk_runs.json").read_text()):
        parent = run.pop("parent_run_id")
        run["run_type"] = run["run_type"].upper()
        status = "ERROR" if run["error"] else "SUCCESS"
        fake.rows.append(run | {"is_root": not parent, "parent_run_ids": [parent] if parent else [], "status": status})
    start = min(at(run["start_time"]) for run in fake.rows)
    traces, _ = fake.read(start, start + timedelta(hours=1))
    expected = json.loads((SAMPLES / "expected.json").read_text())
    assert set(traces) == set(map(normal_id, expected))
    for id_, entry in expected.items():
        trace = traces[normal_id(id_)]
        assert any(span.error for span in trace.spans) == entry["error"]
        calls = [{"name": "get_order", "arguments": {"id": 17}}] if "17" in (entry["final_answer"] or "") else None
        assert parts(trace, ["calls"]).get("calls") == calls
        for message in ("first", "last"):
            found = exchange(trace, message=message)
            assert (found.kind, found.input) == (entry["input_kind"], entry[f"{message}_user_message"])
            assert found.answer == entry["final_answer"]


def test_reads_wanted_traces_in_batches_through_empty_pages_and_a_429(fake, monkeypatch):
    monkeypatch.setattr(rest, "sleep", (waits := []).append)
    for n in range(120):
        fake.add(n, ago(days=3))
        fake.add(n, ago(days=3), child=True)
    fake.refusals += [(429, {}), (429, {"retry-after-ms": "250"})]
    traces, _ = fake.read(ago(days=500), wanted=lambda id_: int(id_, 16) != 7)
    assert sizes(traces) == {n: 2 for n in range(120) if n != 7}
    assert waits == [5, 0.25] and len(fake.requests) < 35 and str(UUID(int=7)) not in str(fake.requests)


def test_the_scenarios(fake, bench, cli, monkeypatch):
    def wrapped(content, key):
        return {key: content} if isinstance(content, str | list) else content or {}

    # LangSmith has no run type for a check or a reranker.
    types = {"GUARDRAIL": "TOOL", "EVALUATOR": "TOOL", "RERANKER": "RETRIEVER"}
    spans = scenarios.placed(ago(hours=2))
    ids = {span.id: str(UUID(span.id.zfill(32) if span.parent_id else span.trace_id)) for span in spans}
    for span in spans:
        call = span.call
        fields = {"id": ids[span.id], "parent_run_ids": [ids[span.parent_id]] if span.parent_id else []}
        fields |= {"run_type": types.get(call.kind, call.kind), "end_time": span.end.isoformat(), "name": call.name}
        fields |= {"inputs": wrapped(call.input, "input"), "outputs": wrapped(call.output, "output")}
        fields |= {"status": "ERROR" if call.error else "SUCCESS", "metadata": {"environment": span.environment}}
        fields |= {"thread_id": span.session, "error": scenarios.PROBLEM if call.error else None}
        fake.add(int(span.trace_id, 16), span.start, child=bool(span.parent_id), **fields)
    for name, value in fake.environment.items():
        monkeypatch.setenv(name, value)
    scenarios.check_scenarios(bench, cli, {"store": "langsmith", "url": fake.url}, guards_are_tools=True)


def test_finds_langchains_tools_beside_the_inputs(fake):
    fake.add(1, extra={"invocation_params": {"tools": [{"type": "function", "function": scenarios.TIDES}]}})
    (trace,) = fake.read(take=["tools"])[0].values()
    assert parts(trace, ["tools"]) == {"tools": [scenarios.TIDES]}


def test_keeps_what_the_store_knows(fake):
    id_ = UUID(int=1)
    fake.add(1, ago(days=500), tags=["a"], metadata={"env": "prod", "revision_id": "1.2", "thread_id": "s"})
    prompt = {"lc_hub_repo": "help", "lc_hub_commit_hash": "c3"}
    fake.add(1, ago(days=499), child=True, metadata=prompt, **quality(min=0, max=1, values={"fail": 1}))
    with fake.connect(url=fake.url.replace("://", f"://me:{SECRET}@") + "/api/v1/") as store:
        trace = store.trace(id_.hex)
        assert store.trace(UUID(int=2).hex) is None and store.trace("no uuid") is None
    assert [span.parent_id for span in trace.spans] == [None, id_.hex]
    assert (trace.tags, trace.release, trace.environment, trace.session) == (["a"], "1.2", "prod", "s")
    assert trace.prompt == {"name": "help", "version": "c3"}
    assert trace.scores == [Score("quality", 0), Score("quality", 1), Score("quality", label="fail")]
    assert trace.link == f"{fake.url}/o/{TENANT}/projects/p/{PROJECT}/r/{id_}"


@pytest.mark.parametrize("knows_filters", [True, False])
@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"errors": True}, {1: 2}),
        (LOW, {2: 2}),
        ({"errors": True} | LOW, {1: 2, 2: 2}),
        ({"score": {"name": "quality", "label": "fail"}}, {4: 2}),
    ],
)
def test_narrows_by_the_rule_and_reads_whole_traces(fake, knows_filters, where, expected):
    fake.knows_filters = knows_filters
    children = [{}, {"status": "ERROR"}, quality(min=0.1, max=1), quality(min=0.5), quality(values={"FAIL": 1})]
    for n, child in enumerate(children):
        fake.add(n)
        fake.add(n, child=True, **child)
    assert sizes(fake.read(where=where)[0]) == expected


def test_a_trace_of_many_hours_is_read_whole(fake):
    fake.add(1, ago(hours=20))
    fake.add(1, ago(hours=10), child=True, status="ERROR")
    fake.add(2, ago(hours=10), status="ERROR", end_time=NOW.isoformat())
    fake.add(2, ago(hours=1), child=True)
    assert sizes(fake.read(where={"errors": True})[0]) == {1: 2, 2: 2}


def test_a_pending_run_and_a_late_score_come_in_a_later_run(fake):
    fake.add(1, ago(minutes=20), status="PENDING", end_time=None, **quality(min=0))
    fake.add(2, ago(days=3))
    fake.add(3, ago(days=3), status="PENDING", end_time=None, **quality(min=0))
    with fake.connect(where=LOW) as store:
        first = list(store.since(None, NOW, bool))
        fake.rows[0]["status"] = "SUCCESS"
        fake.rows[1] |= quality(min=0)
        second = list(store.since(first[-1].position, NOW + timedelta(minutes=10), bool))
    assert {int(trace.id, 16) for part in first for trace in part.traces} == {3}
    assert {int(trace.id, 16) for part in second for trace in part.traces} == {1, 2, 3}


def test_a_listed_trace_whose_runs_do_not_come_is_deferred(fake):
    fake.add(1)
    with fake.connect() as store:
        slices = list(store.between(ago(days=1), NOW, lambda _: not fake.rows.clear()))
    assert [id_ for part in slices for id_ in part.deferred] == [str(UUID(int=1))]


def test_counts_a_malformed_trace_and_reads_the_rest(fake):
    fake.add(1, name="bad")
    fake.add(2)
    fake.spoil = lambda row: row | {"end_time": "noon"} if row.get("name") == "bad" else row
    traces, unreadable = fake.read()
    assert (sizes(traces), unreadable) == ({2: 1}, 1)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"environment": {}}, "Set the environment variable LANGSMITH_API_KEY"),
        ({"environment": {"LANGSMITH_API_KEY": SECRET + "x"}}, "401.*LANGSMITH_API_KEY"),
        ({"project": "other"}, "no project `other`"),
        ({}, "self-hosted 0.16"),
    ],
)
def test_names_the_cause(fake, settings, said):
    fake.has_v2 = False
    with pytest.raises(CaselineError, match=said) as caught:
        fake.read(**settings)
    assert SECRET not in str(caught.value)
    with pytest.raises(CaselineError, match=said), fake.connect(**settings) as store:
        store.trace(UUID(int=1).hex)


def test_a_run_adds_cases_and_logs_no_secret(fake, bench, cli, instance, monkeypatch):
    for name, value in (fake.environment | {"LANGSMITH_ENDPOINT": fake.url}).items():
        monkeypatch.setenv(name, value)
    fake.add(1, status="ERROR")
    fake.add(2)
    bench.configure(sources=[{"traces": {"store": "langsmith", "where": {"errors": True}}}])
    printed = [cli("run", "d")]
    (case,) = bench.cases().values()
    assert str(UUID(int=1)) in str(case["input"])
    printed.append(cli("trace", "add", "d", UUID(int=2)))
    assert len(bench.cases()) == 2
    monkeypatch.setenv("LANGSMITH_API_KEY", SECRET + "x")
    printed.append(cli("run", "d", status=1))
    assert "401" in str(printed[-1])
    assert_no_secret(bench, instance, printed)
