"""What reruns, by Dagster's own events, from the command line and from the sensor."""

import shutil
import sys
from contextlib import contextmanager

import pytest

from caseline.curation.editor import Edit
from caseline.operations.steps import exports
from caseline.operations.steps.splits import Splits
from tests.workbench import WITH_ID, table

SPLIT = {"splits", "exports/inspect", "exports/promptfoo"}
EVERYTHING = {"raw_upload", "typed_cases", "cases", "holdout", *SPLIT}


@pytest.fixture(params=["command", pytest.param("sensor", marks=pytest.mark.integration)])
def run(request, built, cli, sensor, events):
    """Brings the project up to date, and returns the steps that materialized."""
    sensor.settle()
    events()

    def materialized(status=0):
        reported = cli("run", "--json", status=status).json if request.param == "command" else sensor.settle()
        keys = {record.asset_key.to_user_string() for record in events()}
        assert reported is None or set(reported["materialized"]) == keys
        return {key.removeprefix("d/") for key in keys}

    return materialized


def corrected(bench):
    dev = min(bench.sets())
    return [row | {"a": "corrected"} if row["id"] == dev else row for row in table(30)]


def test_nothing_runs_for_no_change_a_description_or_a_touched_file(bench, run):
    assert run() == set()
    bench.configure(description="New words", tags=["x"], name="Other")
    bench.write(table(30))
    assert run() == set()


def test_a_new_seed_runs_the_splits_and_exports(bench, run):
    bench.configure(split={"seed": 2})
    assert run() == SPLIT
    assert run() == set()


def test_other_line_ends_and_order_stop_at_typed_cases(bench, run):
    bench.write(table(30)[::-1], lineterminator="\n")
    assert run() == {"raw_upload", "typed_cases"}


def test_one_corrected_label_is_one_version(bench, run):
    bench.write(corrected(bench))
    assert run() == EVERYTHING
    assert bench.version() == 31


def test_an_edit_in_the_holdout_stops_there(bench, run):
    bench.editor().edit([Edit(next(id_ for id_, held in bench.sides().items() if held), expected="x")])
    assert run() == {"cases", "holdout"}


def test_a_deleted_or_damaged_export_is_the_only_one_to_run(bench, run):
    before = bench.exported()
    shutil.rmtree(bench.root / "exports/d/inspect")
    assert run() == {"exports/inspect"}
    (bench.root / "exports/d/promptfoo/val.jsonl").write_bytes(before["promptfoo/val.jsonl"].swapcase())
    assert run() == {"exports/promptfoo"}
    assert bench.exported() == before


@pytest.mark.integration
def test_a_change_during_a_run_is_picked_up(bench, run, monkeypatch):
    build = Splits.build

    def interrupted(step, options):
        monkeypatch.setattr(Splits, "build", build)
        bench.write(corrected(bench))
        return build(step, options)

    monkeypatch.setattr(Splits, "build", interrupted)
    bench.configure(split={"seed": 2})
    assert run() == EVERYTHING
    assert b"corrected" in b"".join(bench.exported().values())


@pytest.mark.integration
def test_a_failed_run_is_picked_up(bench, run, monkeypatch):
    def unwritable(*_):
        raise OSError("the disk is away")

    bench.configure(split={"seed": 2})
    with monkeypatch.context() as patch:
        patch.setattr(exports, "publish", unwritable)
        assert run(status=1) == {"splits"}
    monkeypatch.setattr("pipelines.sensors._LONGEST_WAIT", 0)
    assert run() == SPLIT - {"splits"}


@pytest.mark.integration
def test_a_new_upload_runs_everything(bench, run):
    bench.upload(table(9), WITH_ID, "e.csv", "e", exports=["risicare"])
    assert run() == {f"e/{name}" for name in (*EVERYTHING - SPLIT, "splits", "exports/risicare")}


@pytest.mark.integration
def test_the_sensor_backs_off_after_a_failure(bench, sensor):
    bench.upload(table(1))
    assert [sensor.tick() for _ in range(6)] == [1, 1, 1, 0, 0, 0]
    bench.write(table(5))
    sensor.settle()
    assert bench.exported()


@pytest.mark.integration
def test_the_sensor_leaves_a_file_alone_that_is_being_written(bench, built, sensor):
    bench.settings(settle="1h")
    bench.write(table(20))
    bench.editor().edit([Edit("r29", expected="x")])
    sensor.settle()
    assert len(bench.cases()) == 30 and not bench.build(settled_only=True).errors
    bench.settings(settle=0)
    sensor.settle()
    assert len(bench.cases()) == 20


@pytest.mark.integration
def test_a_dry_run_names_the_steps_and_runs_none(bench, built, cli, events):
    bench.configure(split={"seed": 2})
    assert set(cli("run", "--dry-run", "--json").json["materialized"]) == {f"d/{name}" for name in SPLIT}
    assert not events()


@pytest.mark.integration
def test_an_idle_tick_reads_no_upload(bench, built, sensor):
    sensor.settle()
    opened = []
    with listening(opened):
        assert sensor.tick() == 0
    assert opened and not [path for path in opened if path.endswith(".csv") or "/uploads/" in path]
    bench.write(table(30))
    with listening(opened):
        assert sensor.tick() == 0
    assert str(bench.root / "a.csv") in opened, "a file that was written again is compared by its content"


@contextmanager
def listening(opened):
    """Notes each file that Python opens. An audit hook cannot be removed, so it is switched off."""
    on = True
    sys.addaudithook(lambda event, arguments: on and event == "open" and opened.append(str(arguments[0])))
    yield
    on = False
