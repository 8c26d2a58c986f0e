"""The jobs of the launchpad."""

import json

import dagster as dg
import pytest

import caseline
from pipelines import location
from tests.ingest.traces.test_confirming import CALL, FIRST, agent, pulled
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


@pytest.fixture
def launch(bench, instance):
    def run(name, **config):
        job = location.build(bench.project).resolve_job_def(f"{name}_job")
        result = job.execute_in_process({"ops": {name: {"config": config}}}, instance=instance, raise_on_error=False)
        failures = [event.step_failure_data.user_failure_data for event in result.get_step_failure_events()]
        return failures[0].description if failures else result.output_for_node(name)

    return run


def test_upload_edit_and_export(bench, launch, sensor, instance):
    bench.write(table(20))
    assert "no column `z`" in launch("upload_file", dataset="d", file="a.csv", inputs=["z"])
    assert not bench.project.files()
    assert "20 cases, version 20" in launch(
        "upload_file", dataset="d", file="a.csv", inputs=["q"], output="a", id_column="id", holdout=30
    )
    dev = min(bench.sets())
    assert "as version 21" in launch("add_case", dataset="d", input={"q": "typed"}, author="ada")
    assert "as version 22" in launch("edit_case", dataset="d", id=dev, expected="from the UI")
    assert "no case `x`" in launch("remove_cases", dataset="d", ids=["x"])
    assert "as version 23" in launch("remove_cases", dataset="d", ids=[max(bench.sets())])
    sensor.settle()
    assert b"from the UI" in b"".join(bench.exported().values())
    held = sum(case["holdout"] for case in bench.cases(version=20).values())
    assert len(instance.get_runs(dg.RunsFilter(tags={"caseline/planned_by": "command"}))) == 0, "no nested run"
    for version in ("20", 20):
        told = launch("export_dataset", dataset="d", version=version, split="all")
        assert f"includes {held} holdout cases" in told and "spent a look" in told
    assert "look" not in launch("export_dataset", dataset="d", version=20)
    assert (bench.root / "downloads/d-v20-inspect/dev.jsonl").read_text().count("\n") == 20 - held
    assert "in quotes" in launch("export_dataset", dataset="d", version=1.1)
    assert (bench.root / "downloads/d-v20-inspect/all.jsonl").read_text().count("\n") == 20
    assert "Tidied" in launch("upkeep")


def test_an_upload_takes_roles_and_graders(bench, launch):
    bench.write([{"q": f"question {n}", "a": f"It is {n}.", "notes": f"passage {n}"} for n in range(4)])
    columns = {"dataset": "d", "file": "a.csv", "inputs": ["q"], "output": "a"}
    assert "role" in launch("upload_file", **columns, roles={"notes": "passages"})
    assert not bench.project.files()
    assert "4 cases" in launch("upload_file", **columns, roles={"notes": "context"}, grade=["number"])
    case = caseline.open(bench.root).dataset("d").cases(text="question 2")[0]
    assert case.grading == {"context": ["passage 2"]}
    assert caseline.grade(case, "2.0") and not caseline.grade(case, "It is 3.")


def test_confirm_parts_of_the_evidence(bench, launch):
    pulled(bench, agent(0))
    launch("edit_case", dataset="d", id=FIRST, evidence_was_correct=True, evidence_parts=["calls"])
    case = bench.cases()[FIRST]
    assert (case["version"], case["expected"]) == (2, {"expected": "An answer"})
    assert case["grading"] == {"expected_tools": [CALL]}


def test_every_setting_of_a_job_is_described(bench):
    jobs = [job for job in location.build(bench.project).resolve_all_job_defs() if job.name.endswith("_job")]
    fields = [field for job in jobs for field in job.nodes[0].definition.config_schema.config_type.fields.values()]
    assert len(fields) > 20 and all(field.description for field in fields) and all(job.description for job in jobs)


def test_materializations_show_the_schema_and_link_to_the_cases(bench, cli, events):
    bench.settings(pages={"url": "https://evals.test"})
    bench.upload(table(30), exports=["inspect"])
    cli("run")
    shown = {(r.asset_key.path[1], r.partition_key): r.asset_materialization.metadata for r in events()}
    for key in (("cases", None), ("holdout", "dev"), ("splits", "train"), ("exports", "train")):
        assert {"dagster/row_count", "dagster/column_schema", "version", "page"} <= set(shown[key])
    assert "question 1" not in str(shown)
    assert "answer 1" not in str(shown)


def test_import_results_and_copy_the_failures(bench, launch):
    bench.upload(table(20), WITH_ID)
    bench.load()
    samples = [{"id": "r1", "metadata": {"case_id": "r1"}, "scores": {"match": {"value": "I"}}}]
    log = {"version": 2, "plan": {}, "eval": {"created": "2026-01-01T00:00:00Z"}, "samples": samples}
    (bench.root / "log.json").write_text(json.dumps(log))
    told = launch("import_results", dataset="d", file="log.json")
    assert "version 20" in told and "0 of 1 case passed" in told
    assert launch("copy_cases", dataset="new", run=told[4:17]) == "1 case copied to new (version 0 → 1)."


def test_the_export_job_takes_a_slice(bench, launch):
    bench.upload(table(30), WITH_ID, slices={"ones": {"where": {"label": "answer 1"}}})
    bench.load()
    assert "9 cases are ready" in launch("export_dataset", dataset="d", slice="ones", where=["q!=question 1"])
    (manifest,) = bench.root.glob("downloads/d-v30-inspect-ones-*/dev.manifest.json")
    assert json.loads(manifest.read_text())["where"] == ["q!=question 1"]


def test_the_gate_job_fails_on_a_regression(bench, launch, instance):
    bench.upload(table(20), WITH_ID)
    bench.load()
    for name in ("good", "same", "bad"):
        with caseline.run("d", "dev", name=name, project=bench.root) as run:
            for case in run.cases:
                run.record(case, "x", passed=name != "bad")
    assert "is the baseline of `d`" in launch("mark_baseline", dataset="d", run="good")
    assert launch("gate", dataset="d", candidate="same", tolerance=2).startswith("No difference:")
    assert launch("gate", dataset="d", candidate="bad").startswith("Worse:")
    failed, passed, _ = instance.get_runs()
    assert failed.is_failure and passed.is_success
    for run in (failed, passed):
        logged = str(instance.all_logs(run.run_id))
        assert "### Eval gate" in logged and "question" not in logged
