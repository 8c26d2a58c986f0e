"""An erasure in a real Dagster instance that also holds other people's assets and runs."""

import shutil

import dagster as dg
import pytest

from assets import reporting, run_tags
from caseline.operations.steps import planner
from pipelines import location
from tests.operations.erasure.planting import MARKER, marked
from tests.operations.erasure.searching import found_in
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dg.asset(key=["d", "report"])
def report(context):
    context.log.info("A log line of the team's.")
    return dg.MaterializeResult(metadata={"rows": dg.MetadataValue.table([dg.TableRecord({"tickets": 7})])})


@dg.asset(key=["d", "cases"])
def namesake(context):
    context.log.info("An asset that has the key of one of Caseline's.")


@dg.op(name="add_case", config_schema=dg.Permissive())
def teams_op(context):
    context.log.info("Another log line.")


@dg.job(name="add_case_job")
def teams_job():
    teams_op()


@pytest.fixture
def team(bench, blank_instance, tmp_path, monkeypatch):
    """The instance in DAGSTER_HOME, and a dataset whose labels and first cases hold the marker."""
    monkeypatch.setenv("DAGSTER_HOME", str(shutil.copytree(blank_instance, tmp_path / "home")))
    rows = table(8)
    rows[7] |= {"q": marked("an input"), "a": marked("a label")}
    bench.upload([*rows, rows[7] | {"id": "twin"}], WITH_ID, exports=["inspect"], near_duplicates=False)
    with dg.DagsterInstance.get() as instance:
        yield instance


def launch(bench, instance, name, **config):
    job = location.build(bench.project).resolve_job_def(f"{name}_job")
    settings = QUIET | {"ops": {name: {"config": {"dataset": "d", **config}}}}
    return job.execute_in_process(settings, instance=instance, raise_on_error=False)


def history(instance):
    return {run.run_id: (run, instance.all_logs(run.run_id)) for run in instance.get_runs()}


def test_only_its_own_runs_with_typed_text_are_deleted(bench, cli, team, tmp_path):
    dg.materialize([report, namesake], instance=team, run_config=QUIET)
    config = {"ops": {"add_case": {"config": {"dataset": "d", "input": "theirs", "note": "theirs"}}}}
    teams_job.execute_in_process(QUIET | config, instance=team)
    cli("run")
    launch(bench, team, "export_dataset")
    (bench.root / "a.csv").write_text(f"r9,{marked('a lost header')},x\nr10,another,y\n")
    cli("run", status=1)
    assert found_in(tmp_path / "home", MARKER) == []
    kept = history(team)

    assert launch(bench, team, "add_case", input={"q": marked("a job")}, expected="answer 0").success
    assert not launch(bench, team, "add_case", input={marked("a refused job"): "x"}).success
    assert found_in(tmp_path / "home", MARKER) != []
    assert "Dagster" not in cli("erase", "d", "--text", MARKER, "--yes").err
    assert found_in(tmp_path / "home", MARKER) == []
    assert found_in(bench.root, MARKER) == ["a.csv"]
    assert history(team) == kept


def test_the_previews_of_an_earlier_release_go_with_their_runs(bench, cli, team, tmp_path, monkeypatch):
    dg.materialize([report], instance=team, run_config=QUIET)
    theirs = history(team)
    with monkeypatch.context() as earlier:
        earlier.setattr(run_tags, "STORE", "unrelated")
        preview = {"preview": [{"input": marked("a preview")}]}
        earlier.setattr(reporting, "figures", lambda given: reporting.metadata(given | preview))
        cli("run")
        ours = location.build(bench.project)
        both = dg.define_asset_job("both", ["d/raw_upload", "d/report"], executor_def=dg.in_process_executor)
        shared = dg.Definitions.merge(ours, dg.Definitions([report], jobs=[both])).resolve_job_def("both")
        earlier.setattr(reporting, "figures", reporting.metadata)
        mixed = shared.execute_in_process(QUIET, instance=team).run_id
    assert found_in(tmp_path / "home", MARKER) != []
    theirs[mixed] = history(team)[mixed]

    job = launch(bench, team, "erase_cases", ids=["r7", "twin"], confirm=True)
    assert job.success
    assert f"run {mixed} may show cases" in str(team.all_logs(job.run_id))
    assert found_in(tmp_path / "home", MARKER) == []
    assert {run_id: run for run_id, run in history(team).items() if run_id != job.run_id} == theirs
    assert team.get_latest_materialization_event(report.key).asset_materialization.metadata["rows"].records
    cli("run")
    assert not any(step.outcome is None for step in planner.graph(bench.dataset()).values())
