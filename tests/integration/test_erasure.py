"""The marker, beside a real Dagster instance and in a bucket."""

import pytest

from caseline.steps.runner import InProcess
from pipelines import location
from tests.erasure.planting import MARKER, OWN_FILES, Planting, marked
from tests.erasure.searching import found_in, found_in_bucket
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


def test_dagsters_records_lose_the_marker_and_keep_their_runs(bench, cli, instance):
    def launch(name, **config):
        job = location.build(bench.project).resolve_job_def(f"{name}_job")
        settings = {"ops": {name: {"config": {"dataset": "d", **config}}}}
        return job.execute_in_process(settings, instance=instance, raise_on_error=False).success

    rows = table(4)
    rows[3] |= {"q": marked("a preview"), "a": marked("a label")}
    bench.upload(rows, WITH_ID, exports=["inspect"], near_duplicates=False)
    cli("run")
    assert launch("add_case", input={"q": marked("a job")}, expected="answer 0")
    assert not launch("add_case", input={marked("a refused job"): "x"})
    assert launch("export_dataset")
    planted, runs = found_in(bench.root, MARKER), len(instance.get_runs())
    assert all(any(name.startswith(place) for name in planted) for place in (".caseline/dagster/", "downloads/"))

    ids = [id_ for id_, case in bench.cases().items() if MARKER in str(case)]
    assert launch("erase_cases", ids=ids, confirm=True)
    assert found_in(bench.root, MARKER) == ["a.csv"]
    assert len(instance.get_runs()) == runs + 1 and all(instance.all_logs(run.run_id) for run in instance.get_runs())
    cli("run")
    assert found_in(bench.root, MARKER) == ["a.csv"] and len(bench.cases()) == 3


def test_no_object_of_a_bucket_keeps_the_marker(bench, bucket, storage, cli, monkeypatch):
    monkeypatch.setattr("pipelines.executor.Dagster.execute", InProcess.execute)
    with Planting.beside_a_server(bench, cli) as planting:
        planting.files_and_traces()
        planting.data.edit("r5", expected=marked("an edit"))
        planted = found_in_bucket(bucket, storage, MARKER)
        told = cli("erase", "d", "--text", MARKER, "--yes").err
    for place in ("datasets/d/cases/", "datasets/d/inbox/", "datasets/d/uploads/", "evidence/", "exports/d/"):
        assert any(name.startswith(place) for name in planted), place
    assert found_in_bucket(bucket, storage, MARKER) == [] and set(found_in(bench.root, MARKER)) <= OWN_FILES
    assert "object versions" in told
    cli("verify")
