"""Every store format that has been released opens whole, and can be worked on."""

import json
import shutil
from pathlib import Path

import pytest

import caseline
from caseline.steps import planner
from caseline.store import keys


@pytest.fixture(params=[1, 2])
def expected(request, bench):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.tar.gz"), bench.root)
    return json.loads((bench.root / "expected.json").read_text())


def without_added_keys(new, old):
    """A later release may add fields to an answer, and to the scores of its labels."""
    kept = {key: new[key] for key in old}
    if old.get("classification"):
        kept["classification"] = without_added_keys(new["classification"], old["classification"])
    return kept


def test_it_answers_as_it_did_also_after_a_run_and_upkeep(bench, cli, expected):
    def check():
        for line, before in expected["answers"].items():
            now = cli(*line.split()).lines
            assert [without_added_keys(new, old) for old, new in zip(before, now, strict=True)] == before, line

    check()
    cli("run")
    cli("upkeep")
    check()
    assert keys.holder(bench.project.store, expected["token"]).name == "ci"


def test_the_steps_records_still_read(bench, expected):
    steps = planner.graph(bench.dataset())
    assert all(step.outcome for step in steps.values())
    assert steps["splits"].read_moves() == (steps["splits"].outcome.figures[""]["moved"], [])
    good = steps["typed_cases"].sources[0].good
    assert good.rows and "input" in {column["role"] for column in good.columns.values()}


def test_the_next_upload_merges_with_the_manual_work(bench, cli, expected):
    before, version = bench.cases(), bench.version()
    upload = bench.root / "a.csv"
    upload.write_bytes(upload.read_bytes().replace(b"answer 1", b"renamed"))
    cli("run", "d")
    after = bench.cases()
    changed = {case_id for case_id, case in before.items() if case["expected"] == {"a": "answer 1"}}
    assert {case_id for case_id in after if after[case_id] != before[case_id]} == changed
    assert (after.keys(), bench.version()) == (before.keys(), version + len(changed))
    assert after["r1"]["expected"] == {"a": "by hand"} and len(changed) == 5


def test_an_old_run_is_a_baseline_for_trials_with_more_columns(bench, cli, expected):
    [old] = [run for run in cli("eval", "list", "d", "--json").lines if run["split"] == "train"]
    cli("eval", "baseline", "d", old["id"])
    with caseline.run("d", "dev", version=old["version"], project=bench.root) as run:
        for case in run.cases:
            run.record(case, "x", passed=True, scores={"tone": 0.5}, cost=2)
    found = cli("eval", "gate", run.id, "--json").json
    assert (found["cases"], found["fixed"]) == (old["cases"], old["failed"])
    cli("upkeep")
    costs = cli("sql", "SELECT DISTINCT cost, scores FROM trials ORDER BY cost", "--json").lines
    assert costs == [{"cost": 2, "scores": '{"tone":0.5}'}, {"cost": None, "scores": None}]
