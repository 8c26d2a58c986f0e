"""Every store format that has been released opens whole, and can be worked on."""

import json
import shutil
from pathlib import Path

import pytest

import caseline
from caseline.operations.steps import planner
from caseline.store import keys


@pytest.fixture(params=[1, 2])
def expected(request, bench):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.tar.gz"), bench.root)
    return json.loads((bench.root / "expected.json").read_text())


GRADING = ("graders", "assert", "options")


def without_added_keys(new, old):
    """A later release may add fields to an answer, to the scores of its labels, and to a test's metadata."""
    kept = {key: new[key] for key in old}
    for key in ("classification", *(["metadata"] if "vars" in old else [])):
        if old.get(key):
            kept[key] = without_added_keys(new[key], old[key])
    return kept


@pytest.mark.integration
def test_it_answers_as_it_did_also_after_a_run_and_upkeep(bench, cli, expected):
    def check():
        for line, before in expected["answers"].items():
            now = cli(*line.split()).lines
            if "--version first" not in line:  # Only a tag keeps `equals` as its default grader.
                before = [{key: value for key, value in old.items() if key not in GRADING} for old in before]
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


@pytest.mark.integration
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


@pytest.fixture
def second(bench):
    """The store of format 2, which has datasets that were split by the defaults of that time."""
    shutil.unpack_archive(Path(__file__).with_name("format-2.tar.gz"), bench.root)
    return json.loads((bench.root / "expected.json").read_text())["answers"]


def sets_in(answer):
    return {id_: name for name in ("train", "val", "test") for id_ in answer[0][name]}


@pytest.mark.integration
def test_a_split_that_was_not_stable_is_so_from_the_upgrade_on(bench, second):
    before = sets_in(second["split grown  --json"])
    with (bench.root / "grown.csv").open("a") as file:
        file.writelines(f"new{number},new question {number},answer 0\n" for number in range(60))
    bench.build("grown")
    assert before.items() < bench.sets("grown").items()


@pytest.mark.integration
def test_fractions_that_change_with_the_upgrade_put_no_test_case_into_train(bench, second):
    tested = {id_ for id_, name in sets_in(second["split grown --version 60 --json"]).items() if name == "test"}
    bench.configure("grown", split={"train": 1})
    bench.build("grown")
    assert {id_ for id_, name in bench.sets("grown").items() if name != "train"} == tested - {"r5", "r6", "r7"}


def test_copies_that_an_old_split_parted_stay_in_their_sets_but_for_those_in_train(bench, second):
    before = sets_in(second["split copied --version first --json"])
    other = {id_: id_[:-1] + {"a": "b", "b": "a"}[id_[-1]] for id_ in before}
    leaking = {id_ for id_, name in before.items() if name == "train" and before.get(other[id_]) != "train"}
    wanted = {id_: name for id_, name in before.items() if id_ not in leaking}
    assert leaking
    assert bench.sets("copied") == wanted
    assert any(f"{len(leaking)} cases are withheld" in warning for warning in bench.build("copied").warnings)
    assert bench.sets("copied") == wanted
