"""The graph as Dagster shows it."""

import runpy
from pathlib import Path

import dagster as dg
import pytest

from pipelines import location
from tests.workbench import WITH_ID, table


def test_the_checkout_loads_the_example(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    defs = runpy.run_module("pipelines.definitions")["defs"]

    dg.Definitions.validate_loadable(defs)
    assert dg.AssetKey(["support", "splits"]) in defs.resolve_all_asset_keys()


def test_each_dataset_is_a_group_and_a_broken_file_takes_none_down(bench):
    bench.upload(table(5), key="my-data", tags=["customer support"], description="Tickets")
    (bench.root / "datasets/bad.yaml").write_text("holdot: 5")
    definitions = location.build(bench.project)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert "`holdout`" in specs["broken_files/bad"].description
    splits = specs["my-data/splits"]
    assert (splits.group_name, splits.partitions_def.get_partition_keys()) == ("my_data", ["train", "val", "test"])
    assert "customer-support" in splits.tags and "Tickets" in splits.description
    (parent,) = splits.deps
    assert (parent.asset_key.path, parent.partition_mapping.partition_keys) == (["my-data", "holdout"], ["dev"])


@pytest.mark.integration
def test_partitions_have_their_own_figures_and_the_log_holds_no_case(bench, cli, instance, events):
    rows = [row | {"q": f"<question {row['id']}>"} for row in table(30)]
    bench.upload(rows, WITH_ID, holdout=30, exports=["inspect"])
    cli("run")
    found = {(record.asset_key.path[1], record.partition_key): record.asset_materialization for record in events()}
    sets = list(bench.sets().values())
    for step in ("splits", "exports"):
        counts = {name: found[step, name].metadata["dagster/partition_row_count"].value for name in set(sets)}
        assert counts == {name: sets.count(name) for name in set(sets)}
    assert all({"dagster/data_version", "dagster/code_version"} <= set(event.tags) for event in found.values())
    log = "".join(dg.serialize_value(entry) for run in instance.get_runs() for entry in instance.all_logs(run.run_id))
    assert "dagster/partition_row_count" in log
    assert [row["id"] for row in rows if row["q"] in log] == []


def test_a_manual_materialization_reports_what_is_there(bench, built, instance):
    before = bench.exported()
    job = location.build(bench.project).resolve_job_def("split")
    results = [job.execute_in_process(instance=instance, partition_key="val") for _ in range(2)]
    assert [len(result.get_asset_materialization_events()) for result in results] == [9, 3], "first, all sets are news"
    assert bench.exported() == before


@pytest.mark.integration
def test_a_manual_materialization_waits_for_cases_without_failing(bench, cli, instance):
    cli("init", "--dataset", "d")
    cli("case", "add", "d", "--input", "q=One", "--expected", "is too few")
    assert "too few ready cases to split" in cli("run").out
    job = location.build(bench.project).resolve_job_def("split")
    result = job.execute_in_process(instance=instance, partition_key="val")
    assert result.success and not result.get_asset_materialization_events()
    assert [event.asset_key.path for event in result.get_asset_observation_events()] == [["d", "splits"]]
