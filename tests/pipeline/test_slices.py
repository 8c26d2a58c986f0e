"""The exports of slices that the pipeline keeps up to date."""

import json

import pytest

from caseline.core.base.errors import SettingsError
from caseline.core.settings.options import Options
from caseline.curation.editor import Edit
from caseline.operations.steps import runner
from tests.workbench import WITH_ID, table

SMOKE = {"sample": 6, "stratify": "label", "exports": ["inspect"]}


@pytest.fixture
def folder(bench):
    bench.upload(table(30), WITH_ID, holdout=20, exports=[], near_duplicates=False, slices={"smoke": SMOKE})
    return bench.root / "exports/d/slices/smoke/inspect"


def ids(folder):
    return [json.loads(line)["id"] for line in (folder / "dev.jsonl").read_text().splitlines()]


def ran(bench):
    return [label for label in runner.run([bench.dataset()], Options(), runner.InProcess()).ran if "slices" in label]


@pytest.mark.integration
def test_the_export_is_rewritten_only_when_its_cases_change(bench, folder, cli):
    assert ran(bench) == ["d/slices/smoke", "d/slices/smoke/inspect"]
    first, members = bench.exported(), ids(folder)
    assert (folder / "dev.jsonl").read_text() == cli("export", "d", "--format", "inspect", "--slice", "smoke").out
    assert len(members) == 6 and json.loads((folder / "manifest.json").read_text())["slice"] == "smoke"
    assert ran(bench) == []
    bench.write(table(90))
    assert ran(bench) == ["d/slices/smoke"] and bench.exported() == first
    bench.editor().edit([Edit(members[0], expected="corrected")])
    assert ran(bench) == ["d/slices/smoke", "d/slices/smoke/inspect"]
    assert ids(folder) == members and "corrected" in (folder / "dev.jsonl").read_text()
    (folder / "dev.jsonl").unlink()
    assert ran(bench) == ["d/slices/smoke/inspect"] and ids(folder) == members


def test_a_filter_exports_no_holdout_case_and_nothing_once_it_is_empty(bench, folder):
    bench.configure(slices={"smoke": {"where": {"label": "answer 1"}, "exports": "inspect"}})
    bench.build()
    matching = {id_: case["holdout"] for id_, case in bench.cases().items() if case["expected"]["a"] == "answer 1"}
    assert any(matching.values()) and set(ids(folder)) == {id_ for id_, held in matching.items() if not held}
    bench.editor().remove(ids(folder))
    assert "The slice `smoke` has no ready dev case, and so no export." in bench.build().warnings
    assert not folder.exists() and ran(bench) == []


def test_a_key_that_no_case_has_fails_the_slice(bench, folder):
    bench.configure(slices={"smoke": {"where": "lable!=x", "exports": "inspect"}})
    with pytest.raises(SettingsError, match="Slice `smoke`: No case of `d` has the key `lable`"):
        bench.build()
    assert not folder.exists()


@pytest.mark.integration
def test_a_blocking_check_holds_up_the_export(bench, folder):
    bench.configure(checks={"test_size": "block"})
    assert bench.build().errors and not folder.exists()
    bench.configure(checks=None)
    assert not bench.build().errors and len(ids(folder)) == 6


@pytest.mark.integration
def test_delete_removes_the_exports_of_present_and_former_slices_and_no_other_file(bench, folder, cli):
    bench.build()
    (folder / "notes.txt").write_text("mine")
    (folder.parents[1] / "README").write_text("mine")
    bench.configure(slices={"other": SMOKE})
    bench.build()
    cli("delete", "d", "--yes")
    assert bench.exported() == {"slices/README": b"mine", "slices/smoke/inspect/notes.txt": b"mine"}
    assert not (folder.parents[1] / "other").exists()


@pytest.mark.integration
def test_the_sensor_builds_the_assets_of_a_slice(bench, folder, sensor, events):
    bench.build(until="checks")
    sensor.settle()
    built = {record.asset_key.to_user_string() for record in events()}
    assert built >= {"d/slices/smoke", "d/slices/smoke/inspect"} and len(ids(folder)) == 6
