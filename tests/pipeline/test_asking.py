"""Planning makes no request. Asking a remote source whether it changed is a step's work."""

from types import SimpleNamespace
from unittest.mock import Mock

import dagster as dg
import pytest

from caseline.core.settings.options import Options, Pull
from caseline.operations.steps import planner, runner
from caseline.store import records
from caseline.store.records import Outcome
from pipelines import sensors
from tests.fake_http import serving
from tests.workbench import QA


@pytest.fixture
def site(bench):
    """Serves the dataset's two sources, whose URLs differ only in their query."""
    site = SimpleNamespace(requests=[], rows=3)

    def answer(request):
        site.requests.append(request.path)
        if not request.path.startswith("/a.csv"):
            return 403, {}, b""
        return 200, {}, ("q,a\n" + "".join(f"{request.path[-1]}{n},x\n" for n in range(site.rows))).encode()

    with serving(answer) as site.url:
        sources = [{"upload": f"{site.url}/a.csv?{name}", "name": name, "columns": QA} for name in "xy"]
        bench.configure(sources=sources, exports=["inspect"], near_duplicates=False)
        assert not bench.build().errors
        site.requests.clear()
        yield site


@pytest.mark.integration
def test_the_planner_a_dry_run_and_a_tick_make_no_request(bench, site, cli, sensor, monkeypatch):
    for name in ("GALILEO_API_KEY", "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY", "LANGSMITH_API_KEY"):
        monkeypatch.setenv(name, "dummy")
    bench.configure("g", sources=[{"galileo": "qa", "url": site.url}])
    assert bench.load("g").errors and site.requests
    stores = ("phoenix", "mlflow", "langfuse", "langsmith")
    bench.configure("t", sources=[{"traces": {"store": store, "url": site.url, "project": "p"}} for store in stores])
    records.write(bench.dataset("t").folder, "trace_cases", Outcome(versions={"": "1"}, summary="An earlier pull"))
    bench.configure("new", sources=[{"upload": f"{site.url}/new.csv"}])
    site.requests.clear()
    site.rows = 4
    assert not planner.plan(bench.dataset(), Options(pull=Pull()))
    assert "Remote sources were not asked" in cli("run", "d", "new", "t", "--dry-run").err
    assert {key.path[0] for request in sensor.requests() for key in request.asset_selection} >= {"d", "g", "new"}
    assert not site.requests


@pytest.mark.integration
def test_a_run_asks_first_and_executes_only_after_a_change(bench, site):
    executor = Mock()
    assert not runner.run([bench.dataset()], Options(), executor).ran
    assert len(site.requests) == 2 and not executor.execute.called
    site.rows = 4
    assert "d/exports/inspect" in runner.run([bench.dataset()], Options(), runner.InProcess()).ran
    assert len(bench.cases()) == 8


@pytest.mark.integration
def test_the_sensor_has_the_step_ask_once_a_minute(bench, site, sensor, events, monkeypatch):
    assert len(sensor.requests()) == 1
    assert events(), "the first tick tells what is built"
    sensor.cursor = None
    assert [sensor.tick(), sensor.tick()] == [1, 0]
    assert sensor.job.asset_layer.selected_asset_keys == {dg.AssetKey(["d", "raw_upload"])}
    assert sensor.last.success and len(site.requests) == 2 and not events()
    site.rows = 4
    assert sensor.tick() == 0
    with monkeypatch.context() as later:
        later.setattr(sensors, "_ASK_EVERY", 0)
        assert sensor.tick() == 1
    sensor.settle()
    assert len(bench.cases()) == 8 and b"y3" in b"".join(bench.exported().values())


@pytest.mark.integration
def test_the_sensor_goes_on_asking_while_a_failed_step_waits(bench, site, sensor, monkeypatch):
    monkeypatch.setattr(sensors, "_ASK_EVERY", 0)
    sensor.tick()
    bench.configure(split={"seed": 2})
    assert [sensor.requests()[0].asset_selection[0].path[1] for _ in range(3)] == ["splits", "splits", "raw_upload"]
