"""Each case's record over the runs, and the filters that go by it."""

import csv
import json

import pytest

import caseline
from caseline import operations
from caseline.core.base.access import Actor
from caseline.datasets.query import Query
from caseline.operations.caller import Caller
from tests.interfaces.service.conftest import serving
from tests.interfaces.web.browsing import Person
from tests.workbench import WITH_ID, table

STATES = {"r0": "always_passes", "r1": "always_fails", "r2": "flaky", "r3": "mixed", "r4": "untried"}


def bring_in(bench, name, verdicts, provider=None):
    rows = [{"case_id": id_, "passed": passed, "provider": provider} for id_, passed in verdicts.items()]
    rows[0]["score"] = len(list(bench.root.glob("*.jsonl")))  # The same file again would be the same run.
    path = bench.write(rows, f"{name}-{rows[0]['score']}.jsonl")
    return caseline.open(bench.root).dataset("d").import_results(path, name=name)


def states(data, **options):
    return {record.id: record.state for record in data.case_records(**options)}


@pytest.fixture
def data(bench):
    bench.upload(table(5), WITH_ID, near_duplicates=False)
    bench.load()
    bring_in(bench, "one", {"r0": True, "r1": False, "r2": True, "r3": True}, "large")
    bring_in(bench, "two", {"r0": True, "r1": False, "r2": False, "r3": True}, "large")
    bring_in(bench, "three", {"r0": True, "r1": False, "r2": False, "r3": False}, "small")
    return caseline.open(bench.root).dataset("d")


@pytest.mark.integration
def test_the_command_gives_a_line_for_each_case_and_the_list_names_providers(data, cli):
    records = {row["id"]: row for row in map(json.loads, cli("eval", "cases", "d", "--json").out.splitlines())}
    assert {id_: row["state"] for id_, row in records.items()} == STATES
    counts = {"runs": 3, "passed": 1, "failed": 2, "trials": 3, "passes": 1, "recent": [True, False, False]}
    assert records["r2"] == {"id": "r2", "state": "flaky", "since": 3, "holdout": False, **counts}
    told = cli("eval", "cases", "d", "--state", "mixed").out
    assert "1 always_passes, 1 always_fails, 1 flaky, 1 mixed, 1 untried" in told
    assert told.splitlines()[-1].split() == ["r3", "mixed", "2", "of", "3", "++-", "question", "3"]
    assert "small" in cli("eval", "list", "d").out


@pytest.mark.integration
def test_only_a_change_that_decides_results_starts_a_new_record(bench, data):
    before = data.version
    data.edit("r0", failure_class="tone", metadata={"team": "a"})
    data.edit("r1", expected="corrected")
    assert states(data) == STATES | {"r1": "untried"}
    bring_in(bench, "four", {"r1": True}, "large")
    assert states(data)["r1"] == "always_passes"
    assert states(data, version=before)["r1"] == "always_fails"


@pytest.mark.integration
def test_without_a_provider_runs_of_one_name_count_as_one(bench, data):
    bring_in(bench, "nightly", {"r4": True})
    bring_in(bench, "other", {"r4": False})
    assert states(data)["r4"] == "mixed"
    bring_in(bench, "nightly", {"r4": False})
    assert states(data)["r4"] == "flaky"


@pytest.mark.integration
def test_repeats_in_one_run_are_flaky_once_it_has_ended(bench, data):
    with caseline.run("d", "dev", project=bench.root) as run:
        for passed in (True, False):
            run.record(run.cases[4], "answer", passed=passed, provider="large")
        assert states(data)["r4"] == "untried"
    assert states(data)["r4"] == "flaky"
    assert data.runs()[0].provider == "large"


@pytest.mark.integration
def test_states_and_ids_are_filters_for_slices_and_the_queue(bench, data):
    bench.configure(slices={"hard": {"where": {"state": ["flaky", "mixed"]}}, "picked": {"ids": ["r0", "r4"]}})
    data = caseline.open(bench.root).dataset("d")
    assert {case.id for case in data.cases(slice="hard")} == {"r2", "r3"}
    assert {case.id for case in data.cases(slice="picked")} == {"r0", "r4"}
    assert {case.id for case in data.cases(where={"id": ["r1", "r4"]})} == {"r1", "r4"}
    data.queue.add(where="state=always_fails")
    assert data.queue.next().id == "r1"


@pytest.mark.integration
def test_a_column_named_state_keeps_its_meaning(data):
    data.edit("r0", metadata={"state": "Ohio"})
    assert [case.id for case in data.cases(where="state!=")] == ["r0"]
    assert [case.id for case in data.cases(where="case.state=flaky")] == ["r2"]


@pytest.mark.integration
def test_a_slices_export_follows_new_runs_and_a_tag_does_not(bench, data):
    bench.configure(slices={"hard": {"where": {"state": "always_fails"}, "exports": ["inspect"]}})
    bench.build()
    data = caseline.open(bench.root).dataset("d")
    data.tag("before")
    bring_in(bench, "four", {"r1": True, "r4": False}, "new")
    bench.build()
    assert [json.loads(line)["id"] for line in bench.exported()["slices/hard/inspect/dev.jsonl"].splitlines()] == ["r4"]
    assert [case.id for case in data.cases(slice="hard", version="before")] == ["r1"]


@pytest.mark.integration
def test_a_key_learns_nothing_from_a_holdout_run(bench, held):
    bring_in(bench, "all", dict.fromkeys([*held["dev"], *held["holdout"]], False))
    key = Caller(bench.project, Actor("ci", "member", is_key=True))
    records, _, counts = operations.case_records.every(key, "d", Query())
    assert sorted(records["id"]) == held["dev"]
    assert counts["untried"] == len(held["dev"])
    assert operations.case_records.every(key, "d", Query(where=("state=always_fails",)))[1] == 0
    assert set(states(caseline.open(bench.root).dataset("d")).values()) == {"always_fails"}


@pytest.mark.integration
def test_the_pages_have_a_line_for_each_provider_and_the_records(bench, data):
    with serving(bench) as service:
        token = service.token("ann", "member")
        runs = Person(service.url, token).get("/app/datasets/d/runs")
        lines = runs.soup.select("svg[role=img] polyline")
        assert [len(line["points"].split()) for line in lines] == [2, 1]
        assert [item.get_text() for item in runs.soup.select(".legend li")] == ["large", "small"]
        flaky = runs.follow("Results by case").follow("Flaky")
        assert flaky.rows("Results by case") == [["flaky", "question 2", "1 of 3", "✓✗✗", "3"]]
        assert "Queued 1 case." in flaky.press("Queue these").text
        [item] = service.call(token, "GET", "/datasets/d/records?state=mixed").json()["items"]
        assert item["recent"] == [True, True, False]


@pytest.mark.integration
def test_swe_bench_has_240_tasks_that_no_model_solved(bench, shared):
    with (shared / "data/swe-bench/results.csv").open() as file:
        tasks = list(csv.DictReader(file))
    bench.upload([{"id": task["id"], "q": task["id"], "a": "solved"} for task in tasks], WITH_ID, near_duplicates=False)
    bench.load()
    rows = [
        {"case_id": task["id"], "provider": name, "passed": task[name]} for task in tasks for name in list(task)[1:]
    ]
    data = caseline.open(bench.root).dataset("d")
    with pytest.warns(caseline.CaselineWarning, match="no verdict"):
        runs = data.import_results(bench.write(rows, "results.csv"))
    assert len(runs) == 16
    assert len(data.case_records(where="state=always_fails")) == 240
    assert data.case_records(where="state=flaky") == []
