"""Dagster shows the store's records. tests/integration/test_truth.py does this beside the real daemon."""

import dagster as dg
import pytest

import caseline
from assets import reporting
from caseline.ingest.traces import stores
from pipelines import component, location
from tests.workbench import WITH_ID, table


def last(instance, name):
    return instance.get_latest_materialization_event(dg.AssetKey(name.split("/"))).asset_materialization.metadata


@pytest.mark.integration
def test_a_build_at_the_command_line_is_shown_once_and_an_edit_takes_one_run(bench, built, sensor, events, instance):
    sensor.settle()
    assert instance.get_run_records() == []
    assert len(events()) == 3 + 2 + 3 * 3
    caseline.open(bench.root).dataset("d").edit(min(bench.sets()), expected="by hand")
    assert [sensor.tick(), sensor.tick()] == [1, 0] and b"by hand" in b"".join(bench.exported().values())
    assert [last(instance, "d/cases")[name].value for name in ("added", "edited")] == [0, 1]
    sides = last(instance, "d/holdout")
    assert (sides["ready"].value, sides["partition_ready"].value) == (30, sum(bench.sides().values()))

    instance.wipe_assets([dg.AssetKey(["d", "splits"])])
    sensor.cursor = None
    events()
    sensor.settle()
    assert {record.asset_key.path[1] for record in events()} == {"splits"}


@pytest.mark.integration
def test_a_failure_that_was_undone_does_not_stay(bench, built, sensor, instance):
    bench.configure(split={"seed": 1, "group_by": "nothing"})
    assert (
        not location.build(bench.project)
        .resolve_job_def("split")
        .execute_in_process(instance=instance, partition_key="val", raise_on_error=False)
        .success
    )
    bench.configure(split={"seed": 1})
    sensor.settle()
    sets = dg.StaticPartitionsDefinition(["train", "val", "test"])
    for key in (["d", "splits"], ["d", "exports", "inspect"]):
        statuses = instance.get_status_by_partition(dg.AssetKey(key), sets.get_partition_keys(), sets)
        assert {status.value for status in statuses.values()} == {"MATERIALIZED"}


@pytest.mark.integration
def test_a_lifted_block_leaves_no_export_failed(bench, built, sensor, instance):
    bench.configure(checks={"duplicates": "block"})
    sensor.settle()
    dataset = caseline.open(bench.root).dataset("d")
    dataset.add(bench.cases()[min(bench.sets())]["input"], "other", id="twin")
    assert sensor.tick() and not sensor.last.success
    dataset.remove("twin")
    assert [sensor.tick(), sensor.tick()] == [1, 0]
    sets = dg.StaticPartitionsDefinition(["train", "val", "test"])
    statuses = instance.get_status_by_partition(dg.AssetKey(["d", "exports", "inspect"]), ["test"], sets)
    assert statuses["test"].value == "MATERIALIZED"


@pytest.mark.integration
def test_a_refusal_names_the_launchpad_and_no_flag(bench, built, sensor, instance):
    bench.write(table(3))
    sensor.settle()
    result = instance.get_latest_asset_check_evaluation_record(
        dg.AssetCheckKey(dg.AssetKey(["d", "cases"]), "no_errors")
    )
    [row] = result.evaluation.metadata["errors"].records
    assert "run with the launchpad's `allow_removal: true`" in row.data["problem"]
    assert reporting.for_the_ui("Remove them with `caseline run --rekey`.").count("--") == 0


@pytest.mark.needs_store("A server builds without Dagster.")
def test_the_commands_use_dagster_only_if_asked(bench, cli, monkeypatch, tmp_path):
    used = []
    monkeypatch.setattr("pipelines.executor.Dagster.execute", lambda *_: used.append(True))
    bench.upload(table(5), WITH_ID)
    cli("run")
    assert not used and bench.exported()
    bench.configure(split={"seed": 3})
    cli("run", "--dagster")
    assert used
    used.clear()
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    cli("run")
    assert used


@pytest.mark.parametrize(("own", "wanted"), [(False, "usual"), (True, "of the team")])
def test_a_trace_stores_secret_comes_from_its_resource(bench, instance, monkeypatch, own, wanted):
    monkeypatch.setenv("PHOENIX_API_KEY", "usual")
    monkeypatch.setenv("TEAM_KEY", "of the team")
    bench.configure(sources=[{"traces": {"store": "phoenix", "url": "http://127.0.0.1:1"}}])
    given = {"caseline_phoenix": component.Phoenix(phoenix_api_key=dg.EnvVar("TEAM_KEY"))} if own else None
    definitions, seen = component.definitions(bench.root, given), []
    assert isinstance(definitions.resources["caseline_phoenix"].phoenix_api_key, dg.EnvVar)

    def connect(project, settings, environment):
        seen.append(environment["PHOENIX_API_KEY"])
        raise caseline.CaselineError("The store is down.")

    monkeypatch.setattr(stores, "connect", connect)
    adding = {"ops": {"add_trace": {"config": {"dataset": "d", "trace_id": "abc"}}}}
    for job, config in (("read_traces", {}), ("add_trace_job", adding)):
        definitions.resolve_job_def(job).execute_in_process(config, instance=instance, raise_on_error=False)
    assert seen == [wanted] * 2
