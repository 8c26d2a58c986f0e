"""From a trace source to pending cases."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import dagster as dg
import pytest

from caseline.core.base import rest
from caseline.core.settings.options import Options, Pull
from caseline.core.settings.traces import Traces, Where
from caseline.ingest.traces import rule
from caseline.ingest.traces.inbox import Inbox
from caseline.ingest.traces.model import Score, Span, Trace
from caseline.ingest.traces.stores.base import Server, Slice
from caseline.operations.steps.trace_cases import TraceCases
from pipelines import location
from tests.fake_http import serving
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.workbench import QA, table


def test_a_trace_becomes_a_pending_case_once(bench, cli):
    append(bench, otlp(0, "Hi", "Hello", **{"session.id": "s1"}), otlp(1, ""), "{broken")
    bench.configure(sources=[source(where={"failure_class": "tone"})])
    printed = cli("run")
    assert "2 seen, 2 added, 0 already there, 1 without content, 1 unreadable" in printed.out
    assert "Waiting for cases" in printed.err
    case, blank = bench.cases().values()
    assert (case["input"], case["expected"], case["evidence"]) == ({"input": "Hi"}, None, "Hello")
    assert case["metadata"].pop("time").endswith("Z")
    assert (case["release"], case["failure_class"], case["metadata"]) == ("1.4", "tone", {"session": "s1"})
    assert (blank["input"], blank["trace_id"]) == ({"input": ""}, trace_id(1))
    assert cli("run", "--json").json == {"materialized": []}
    bench.editor().remove([case["id"]])
    cli("run")
    append(bench, otlp(0))
    assert cli("run", "--json").json == {"materialized": ["d/trace_cases"]}
    assert list(bench.cases()) == [blank["id"]]


def test_a_preview_is_cut_after_redaction_and_uses_the_datasets_key(bench):
    append(bench, otlp(0, "", **{"input.value": json.dumps(["x " * 494 + "someone@example.com" + " y" * 500])}))
    bench.write(table(3))
    bench.configure(sources=[{"upload": "a.csv", "columns": QA}, source(redact=True)])
    bench.load()
    text = bench.cases()[f"t{trace_id(0)}"]["input"]["q"]
    assert len(text) == 1000 and "[email]" in text
    assert [path.name for path in bench.files_with("someone")] == ["traces.jsonl"]


@pytest.mark.integration
def test_a_cut_input_is_marked_and_warned_of_until_it_is_edited(bench, cli):
    text = "tide " * 250 + "When is high water?"
    given = (text, json.dumps({"notes": text}), json.dumps({"log": text}))
    append(bench, *(otlp(n, "", **{"input.value": value}) for n, value in enumerate(given)))
    bench.configure(sources=[source()], exports=["inspect"])
    assert "1 input is cut" in cli("trace", "add", "d", trace_id(2)).out
    assert "1 input is cut at 1,000 characters" in cli("run").err
    whole, cut, added = (bench.cases()[f"t{trace_id(n)}"] for n in range(3))
    assert (whole["input"], whole["metadata"]["input_kind"]) == ({"input": text}, "preview")
    del added["metadata"]["time"], cut["metadata"]["time"]
    assert cut["metadata"] == added["metadata"] == {"input_cut": True, "input_kind": "preview"}
    for case in (whole, cut, added):
        cli("case", "edit", "d", case["id"], "--expected", "At noon.")
    assert "2 cases have only the first 1,000 characters" in cli("run").err
    for case in (cut, added):
        cli("case", "edit", "d", case["id"], "--input", f"input=When is high water, {case['id']}?")
    assert "only the first" not in cli("run").err


def test_a_judges_trace_is_counted_and_taken_only_on_request(bench, cli):
    append(bench, otlp(0), otlp(1, **{"langfuse.environment": "sdk-experiment"}))
    append(bench, otlp(2, name="judge", **{"openinference.span.kind": "EVALUATOR"}))
    bench.configure(sources=[source()])
    assert "2 traces are left out" in cli("run").err and len(bench.cases()) == 1
    bench.configure(sources=[source(where={"environment": "sdk-experiment"}), source(where={"name": "judge"})])
    cli("run")
    assert len(bench.cases()) == 3


def test_a_cap_skips_nothing_and_two_ticks_lose_nothing(bench):
    append(bench, *(otlp(n) for n in range(5)))
    bench.configure(sources=[source(where={"limit": 2})])
    added = [TraceCases(bench.dataset()).update(Options(pull=Pull())).figures[""]["added"] for _ in range(3)]
    assert added == [2, 2, 1] and bench.version() == 0
    bench.load()
    assert bench.version() == 5


def test_a_dry_run_stores_nothing_and_a_backfill_takes_its_range(bench, cli):
    day = 86_400
    append(bench, otlp(0, age=10 * day), otlp(1, age=5 * day, error=True), otlp(2, age=5 * day), otlp(3, error=True))
    bench.configure(sources=[source(where={"errors": True})])
    printed = cli("trace", "pull", "d", "--dry-run").out
    assert "2 would be added" in printed and "Question 3" in printed and not (bench.root / "store/evidence").exists()
    since, until = ((datetime.now(UTC) - timedelta(days=n)).date() for n in (7, 2))
    cli("trace", "pull", "d", "--since", since, "--until", until)
    assert list(bench.cases()) == [f"t{trace_id(1)}"]
    assert "Write a time" in cli("trace", "pull", "d", "--since", "Monday", status=1).err


def test_one_trace_or_span_is_added_once(bench, cli, instance):
    append(bench, otlp(0), otlp(1))
    bench.configure(sources=[source(where={"errors": True})])
    assert cli("trace", "add", "d", trace_id(0), "--failure-class", "tone").out == "Added as version 1.\n"
    assert f"is case `t{trace_id(0)}` already" in cli("trace", "add", "d", f"tr-{trace_id(0)}", status=1).err
    assert "has no span" in cli("trace", "add", "d", trace_id(0), "--span", "ff", status=1).err
    assert "no trace" in cli("trace", "add", "d", trace_id(9), status=1).err
    config = {"dataset": "d", "trace_id": trace_id(0), "span_id": f"{1:016x}"}
    job = location.build(bench.project).resolve_job_def("add_trace_job")
    result = job.execute_in_process({"ops": {"add_trace": {"config": config}}}, instance=instance)
    assert result.output_for_node("add_trace") == "Added as version 2."
    bench.load()
    assert [case["failure_class"] for case in bench.cases().values()] == ["tone", None]


def test_a_store_that_is_down_fails_the_run_and_holds_up_nothing(bench, cli, monkeypatch):
    monkeypatch.setattr(rest, "sleep", lambda seconds: None)
    append(bench, otlp(0))
    bench.write(table(5))
    with serving(lambda request: (503, {}, b"")) as url:
        down = {"traces": {"store": "phoenix", "url": url, "project": "p"}}
        bench.configure(sources=[down, source(), {"upload": "a.csv", "columns": QA}], exports=["inspect"])
        assert "503" in cli("run", status=1).err
    assert bench.version() == 6 and bench.exported()


def test_each_source_has_its_schedule_and_a_bad_one_takes_nothing_down(bench):
    bench.configure(sources=[source("0 * * * *"), source("@daily")])
    bench.configure("bad", sources=[source("99 * * * *")])
    definitions = location.build(bench.project)
    dg.Definitions.validate_loadable(definitions)
    assert {"d__otlp", "d__otlp_2"} < {schedule.name for schedule in definitions.schedules}
    assert (
        "no cron expression" in definitions.resolve_asset_graph().get(dg.AssetKey(["broken_files", "bad"])).description
    )


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ([None, None, None], ["otlp", "otlp_2", "otlp_3"]),
        (["otlp_3", None, None], ["otlp_3", "otlp", "otlp_4"]),
        ([None, "otlp"], ["otlp_1", "otlp"]),
        ([None, None, "otlp-2"], ["otlp", "otlp_3", "otlp-2"]),
    ],
)
def test_a_source_keeps_its_name_and_none_is_lost(bench, given, names):
    bench.configure(sources=[source(path=f"{n}.jsonl") | {"name": name} for n, name in enumerate(given)])
    paths = {name: found.traces.path for name, found in bench.dataset().settings.trace_sources.items()}
    assert paths == {name: f"{n}.jsonl" for n, name in enumerate(names)}


def test_a_position_goes_by_place_and_rule_as_stored_projects_have_it(bench):
    append(bench, otlp(0, error=True))
    bench.configure(sources=[source(where={"errors": True}) | {"name": "any"}])
    TraceCases(bench.dataset()).update(Options(pull=Pull()))
    assert (
        Inbox(bench.dataset().folder).mark("047a0a9e1002f15020149f63ee691d7889d40a93c1c46ebe8a5974767fa9eaf2").position
    )


def made(number, start=0, parent=None, error=False, **facts):
    return Trace(trace_id(number), [Span("s", parent, "chat", start, start, error, {})], **facts)


@pytest.mark.parametrize(
    ("where", "taken"),
    [
        ({}, [0, 1, 2, 3]),
        ({"errors": True, "score": {"name": "q", "below": 0.5}}, [0, 1]),
        ({"score": {"name": "q", "label": "FAIL"}}, [2]),
        ({"score": {"name": "other", "above": 0}}, []),
        ({"tag": "beta", "environment": "prod", "name": "chat"}, [3]),
        ({"name": "other"}, []),
    ],
)
def test_rules(where, taken):
    traces = [
        made(0, error=True, tags=["beta"]),
        made(1, scores=[Score("q", 0.0)]),
        made(2, scores=[Score("q", 0.5, "fail")]),
        made(3, tags=["beta"], environment="prod"),
    ]
    assert [n for n, trace in enumerate(traces) if rule.takes(trace, Where(**where))] == taken


def test_a_sample_is_a_fixed_share_and_grows_by_inclusion():
    small, large = ({n for n in range(2000) if rule.is_sampled(trace_id(n), Where(sample=s))} for s in (0.1, 0.5))
    assert small < large and 160 < len(small) < 240


def test_a_server_is_read_from_the_lookback_to_the_settle_delay():
    now = datetime(2026, 3, 1, 12, tzinfo=UTC)
    young = int(now.timestamp() - 600) * 10**9
    windows = []

    class Fake(Server):
        trace = None

        def between(self, start, end, wanted):
            windows.append((start, end))
            yield Slice([made(0, young), made(1, young, "absent"), made(2, 0, "absent")])

    def read(position, **settings):
        windows.clear()
        return list(Fake(None, Traces(store="phoenix", **settings), {}).since(position, now, bool))

    end, mark = now - timedelta(minutes=5), now - timedelta(hours=2)
    slices = read(mark.isoformat())
    assert windows == [(mark - timedelta(hours=1), end)] and slices[-1].position == end.isoformat()
    assert [trace.id for trace in slices[0].traces] == [trace_id(0), trace_id(2)]
    read(mark.isoformat(), where={"score": {"name": "q", "below": 1}})
    assert windows == [(mark - timedelta(days=7), end)]
    assert read(None)[0].position == (end - timedelta(days=7)).isoformat()
    assert len(windows) == 7 and all(one[1] == two[0] for one, two in pairwise(windows))
