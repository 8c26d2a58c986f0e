"""Pulling and pushing datasets: on real Phoenix and MLflow servers, and on fakes of Langfuse and LangSmith."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import caseline
from caseline.core.base import rest
from caseline.operations import builds
from caseline.operations.caller import Caller
from tests.integration import trace_servers
from tests.integration.fake_datasets import FakeLangfuse, FakeLangSmith
from tests.workbench import WITH_ID, Workbench, table

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore::caseline.CaselineWarning")]
SMALL = {"exports": [], "near_duplicates": False, "split": {"seed": 1}}
FAKES = {"langfuse": FakeLangfuse, "langsmith": FakeLangSmith}


class RealPhoenix:
    store = "phoenix"

    def __init__(self, server):
        self.server, self.http, self.environment = server, server.http, server.environment

    def seed(self, name, rows):
        body = dict(zip(("inputs", "outputs", "metadata", "splits"), zip(*rows, strict=True), strict=True))
        body |= {"name": name, "action": "append"}
        self.http.post("v1/datasets/upload", params={"sync": True}, json=body).raise_for_status()

    def items(self, name):
        [dataset] = self.http.get("v1/datasets", params={"name": name}).json()["data"]
        examples = self.http.get(f"v1/datasets/{dataset['id']}/examples").json()["data"]["examples"]
        return {one["id"]: (one["input"], one["output"], one["metadata"]) for one in examples}


class RealMlflow:
    store, routes = "mlflow", "api/3.0/mlflow/datasets"

    def __init__(self, server):
        self.http, self.environment = server.http, server.environment

    def _records(self, name):
        listed = self.http.post(f"{self.routes}/search", json={"max_results": 1000}).json().get("datasets", [])
        dataset = next((one for one in listed if one["name"] == name), None)
        dataset = dataset or self.http.post(f"{self.routes}/create", json={"name": name}).json()["dataset"]
        return f"{self.routes}/{dataset['dataset_id']}/records"

    def seed(self, name, rows):
        records = [
            {"inputs": given, "expectations": answer, "tags": tags | ({"split": split} if split else {})}
            for given, answer, tags, split in rows
        ]
        self.http.post(self._records(name), json={"records": json.dumps(records)}).raise_for_status()

    def items(self, name):
        records = json.loads(self.http.get(self._records(name)).json()["records"])
        return {one["dataset_record_id"]: (one["inputs"], one["expectations"], one.get("tags", {})) for one in records}


@contextmanager
def started(store, folder):
    if store in FAKES:
        with FAKES[store]().running() as fake:
            yield fake
    else:
        with getattr(trace_servers, store)(folder) as server:
            yield {"phoenix": RealPhoenix, "mlflow": RealMlflow}[store](server)


@pytest.fixture
def writes(monkeypatch):
    """The requests with which Caseline has changed a platform."""
    sent, send = [], rest.Client.send
    monkeypatch.setattr(rest.Client, "send", lambda *given, **more: sent.append(given[1:]) or send(*given, **more))
    monkeypatch.setattr(rest, "sleep", lambda seconds: None)
    return sent


def seeded(count):
    return [
        ({"question": f"question {n}"}, {"answer": f"answer {n}"}, {"n": n}, "test" if n < 3 else None)
        for n in range(count)
    ]


def answers(platform, name):
    return sorted(value for _, answer, _ in platform.items(name).values() for value in answer.values())


def counts(dataset):
    [pushed] = dataset.push()
    return pushed.added, pushed.updated, pushed.removed


def round_trip(platform, bench, writes):
    """One dataset is both the source and the destination."""
    platform.seed("both ways/1", seeded(120))
    there = {"store": platform.store, "dataset": "both ways/1"}
    bench.configure(sources=[{"platform": there}], destinations=[there], **SMALL)
    bench.build()
    dataset, before = caseline.open(bench.root).dataset("d"), platform.items("both ways/1")
    by_number = {case["metadata"]["n"]: case for case in bench.cases().values()}
    assert bench.cases().keys() == before.keys()
    assert (by_number[7]["input"], by_number[7]["expected"]) == ({"question": "question 7"}, {"answer": "answer 7"})
    assert [bench.sets()[by_number[n]["id"]] for n in range(3)] == ["test"] * 3
    assert writes == []

    edited = by_number[1]["id"]
    dataset.edit(edited, expected="corrected")
    dataset.add({"question": "a new one"}, "new", id="by-hand")
    assert counts(dataset) == (1, 1, 0)
    after = platform.items("both ways/1")
    assert after[edited] == (before[edited][0], {"answer": "corrected"}, before[edited][2])
    assert [id_ for id_ in before if after[id_] != before[id_]] == [edited]

    writes.clear()
    assert bench.build().errors == []
    assert bench.version() == 122
    assert counts(dataset) == (0, 0, 0)
    assert writes == []

    dataset.erase(edited)
    assert platform.items("both ways/1").keys() == after.keys() - {edited}
    assert bench.build().errors == []


def kept_equal(platform, bench, writes):
    """A file is the source, and the destination has someone else's item too."""
    platform.seed("kept", [({"q": "not ours"}, {"a": "theirs"}, {}, None)])
    foreign, rows = platform.items("kept"), [row | {"a": f"answer to {row['id']}"} for row in table(40)]
    destination = {"store": platform.store, "dataset": "kept", "split": "test"}
    bench.upload(
        rows, WITH_ID, holdout=30, destinations=[destination, destination | {"dataset": "all", "split": "dev"}]
    )
    bench.configure(**SMALL)
    bench.build()
    dataset = caseline.open(bench.root).dataset("d")

    def assert_equal():
        cases, sets = bench.cases(), bench.sets()
        in_test = [cases[id_]["expected"]["a"] for id_ in sets if sets[id_] == "test"]
        assert answers(platform, "kept") == sorted([*in_test, "theirs"])
        assert sorted(item[2]["case_id"] for item in platform.items("all").values()) == sorted(sets)
        assert foreign.items() <= platform.items("kept").items()

    assert_equal()
    assert any(bench.sides().values())
    first, second, third, *_ = sorted(id_ for id_, name in bench.sets().items() if name == "test")
    dataset.edit(first, input={"q": "asked otherwise"}, expected="corrected")
    dataset.remove(second)
    assert [(one.added, one.updated, one.removed) for one in dataset.push()] == [(0, 1, 1)] * 2
    assert_equal()
    dataset.restore(40)
    dataset.push()
    assert_equal()
    dataset.remove(second)  # For the second time.
    dataset.push()
    assert_equal()

    erasure = dataset.erase(third)
    assert f"answer to {third}" not in answers(platform, "kept") + answers(platform, "all")
    assert any(line.startswith(f"{platform.store}:kept has lost 1 item.") for line in erasure.beyond_reach)
    dataset.push()
    writes.clear()
    dataset.push()
    assert writes == []
    assert_equal()

    bench.configure("copy", sources=[{"platform": {"store": platform.store, "dataset": "all"}}], **SMALL)
    bench.build("copy")
    assert bench.sets("copy") == bench.sets()
    assert bench.cases("copy")[first]["input"] == bench.cases()[first]["input"]


def after_a_crash(platform, bench, writes):
    """The process dies after each of a push's requests in turn."""
    bench.upload(table(4), WITH_ID, destinations=[{"store": platform.store, "dataset": "crash"}], **SMALL)
    send = rest.Client.send

    def send_and_die(*given, **more):
        send(*given, **more)
        raise KeyboardInterrupt

    for _ in range(8):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rest.Client, "send", send_and_die)
            try:
                bench.build()
            except KeyboardInterrupt:
                continue
        break
    assert sorted(item[2]["case_id"] for item in platform.items("crash").values()) == ["r0", "r1", "r2", "r3"]


def not_ours(platform, bench, writes):
    """Another store with the same key and the same cases has pushed there."""
    bench.upload(table(3), WITH_ID, destinations=[{"store": platform.store, "dataset": "crash"}], **SMALL)
    before = platform.items("crash")
    bench.build()
    assert before.items() <= platform.items("crash").items()


def experiment(platform, bench, writes):
    """The guide's script, with Phoenix's own client."""
    if platform.store != "phoenix":
        return
    bench.write([{"id": f"r{n}", "message": f"message {n}", "label": "billing"} for n in range(20)])
    bench.configure(sources=[{"upload": "a.csv", "columns": {"id": "id", "message": "input", "label": "output"}}])
    bench.configure(destinations=[{"store": "phoenix", "dataset": "support-test", "split": "test"}], **SMALL)
    bench.build()
    guide = (Path(__file__).parents[2] / "docs/guides/platforms.md").read_text()
    (bench.root / "experiment.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    (bench.root / "bot.py").write_text("def classify(message):\n    return 'billing'\n")
    subprocess.run([platform.server.python, "experiment.py"], cwd=bench.root, check=True)
    [run] = caseline.open(bench.root).dataset("d").import_results(bench.root / "results.jsonl")
    assert (run.split, run.cases, run.passed) == ("test", 3, 3)


@pytest.mark.parametrize("store", ["phoenix", "mlflow", *FAKES])
def test_each_scenario(store, tmp_path, monkeypatch, writes):
    """They share one server, which is slow to start."""
    with started(store, tmp_path) as platform:
        for name, value in platform.environment.items():
            monkeypatch.setenv(name, value)
        for scenario in (round_trip, kept_equal, after_a_crash, not_ours, experiment):
            writes.clear()
            scenario(platform, Workbench(tmp_path / scenario.__name__), writes)


@pytest.fixture(params=FAKES)
def fake(request, monkeypatch, writes):
    with FAKES[request.param]().running() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


def test_a_lost_page_an_empty_reply_or_an_outage_removes_no_case(fake, bench):
    fake.seed("x", seeded(230))
    bench.configure(sources=[{"platform": {"store": fake.store, "dataset": "x"}}])
    bench.load()

    def emptied(is_lost):
        def spoil(method, route, reply):
            status, content = reply
            rows = content.get("data") if isinstance(content, dict) else content
            if not (route.endswith(("examples", "items")) and is_lost(rows)):
                return reply
            return status, content | {"data": []} if isinstance(content, dict) else []

        return spoil

    for fake.spoil in (
        emptied(lambda rows: len(rows) == 30),
        emptied(bool),
        lambda *_: (503, {}),
        lambda *_: (404, {}),
    ):
        assert len(bench.load(allow_removal=True).errors) == 1
        assert bench.version() == 230


def test_rate_limits_and_lost_replies_are_tried_again(fake, bench):
    bench.upload(table(5), WITH_ID, destinations=[{"store": fake.store, "dataset": "x"}], **SMALL)
    failed = set()

    def first_of_each_fails(method, route, reply):
        is_first = (method, route) not in failed
        failed.add((method, route))
        return (429 if method == "GET" else 502, {}) if is_first else reply

    fake.spoil = first_of_each_fails
    bench.build()
    assert len(fake.items("x")) == 5


def test_an_erasure_during_an_outage_is_finished_by_the_next_build(fake, bench):
    bench.upload(table(6), WITH_ID, destinations=[{"store": fake.store, "dataset": "x"}], **SMALL)
    bench.build()
    working, fake.spoil = fake.spoil, lambda *_: (503, {})
    erasure = caseline.open(bench.root).dataset("d").erase("r2")
    assert any("may still have the cases" in line for line in erasure.beyond_reach)
    fake.spoil = working
    bench.build()
    assert "question 2" not in json.dumps(fake.rows)


def test_a_newer_value_on_the_platform_is_not_overwritten_unseen(fake, bench):
    fake.seed("x", seeded(5))
    there = {"store": fake.store, "dataset": "x"}
    bench.configure(sources=[{"platform": there}], destinations=[there], **SMALL)
    bench.build()
    case_id, (_, answer, _) = next(iter(fake.items("x").items()))
    answer["answer"] = "changed there"
    dataset = caseline.open(bench.root).dataset("d")
    dataset.edit(case_id, expected="changed here")
    assert "The edits of 1 case are not sent" in builds.catch_up(Caller.local(bench.root), "d").warnings[-1]
    assert fake.items("x")[case_id][1] == {"answer": "changed there"}


def test_an_edit_that_was_sent_and_is_undone_does_not_come_back(fake, bench, cli):
    fake.seed("x", seeded(5))
    there = {"store": fake.store, "dataset": "x"}
    bench.configure(sources=[{"platform": there}], destinations=[there], **SMALL)
    assert f"{fake.store}:x has dev of version 5: 0 added, 0 updated, 0 removed, 5 unchanged." in cli("push", "d").out
    before, dataset = fake.items("x"), caseline.open(bench.root).dataset("d")
    case_id, (_, answer, _) = next(iter(before.items()))
    for expected in ("a slip", answer["answer"]):
        dataset.edit(case_id, expected=expected)
        builds.catch_up(Caller.local(bench.root), "d")
        assert fake.items("x")[case_id][1] == {"answer": expected}
    bench.build()
    assert bench.version() == 7
    cli("verify")


def test_in_dagster_a_schedule_pulls_and_the_asset_below_pushes(fake, bench, own_instance):
    import dagster as dg

    from pipelines import component
    from tests.pipeline.conftest import Sensor

    fake.seed("in", seeded(8))
    source = {"platform": {"store": fake.store, "dataset": "in"}, "schedule": "5 * * * *"}
    bench.configure(sources=[source], destinations=[{"store": fake.store, "dataset": "out"}], **SMALL)
    sensor = Sensor(bench, own_instance)
    sensor.settle()
    assert len(fake.items("out")) == 8

    fake.seed("in", seeded(9)[8:])
    definitions = component.definitions(bench.root)
    destination = definitions.resolve_asset_graph().get(dg.AssetKey(["d", "destinations", f"{fake.store}_out"]))
    assert destination.parent_keys == {dg.AssetKey(["d", "splits"])}
    schedule = next(one for one in definitions.schedules if one.cron_schedule == "5 * * * *")
    context = dg.build_schedule_context(instance=own_instance, repository_def=definitions.get_repository_def())
    [request] = schedule.evaluate_tick(context).run_requests
    job = definitions.resolve_job_def(schedule.job_name)
    job.execute_in_process(instance=own_instance, asset_selection=request.asset_selection, tags=request.tags)
    sensor.settle()
    assert len(fake.items("out")) == 9
