"""An erasure takes its cases, and changes nothing else."""

import json
import random

import pytest

import caseline
from caseline.evals.exports.formats import FORMATS
from tests.operations.erasure.conftest import SECRET, people
from tests.operations.erasure.searching import found_in
from tests.workbench import WITH_ID, table


def without(found, *ids):
    return {key: value for key, value in found.items() if key not in ids}


def content(cases):
    """The graders list the labels, and an erased case takes its own along."""
    return {id_: without(case, "graders") for id_, case in cases.items()}


@pytest.mark.integration
def test_versions_tags_hashes_and_sides_stay(bench, cli):
    bench.upload(people(), WITH_ID, holdout=30)
    bench.build()
    data = caseline.open(bench.root).dataset("d")
    data.tag("first")
    data.edit("r3", expected="edited")
    data.edit("r4", expected="edited")
    versions, shown = data.versions(), cli("show", "d", "--json").json
    before = {version: bench.cases(version=version) for version in (10, "first", 31, 32)}

    cli("erase", "d", "r3", "--yes", "--author", "ada", "--note", "asked by mail")

    *old, erasure = data.versions()
    assert old == versions
    assert (erasure.change, erasure.case_id, erasure.author, erasure.note) == ("erase", "r3", "ada", "asked by mail")
    assert erasure.time > old[-1].time
    after = cli("show", "d", "--json").json
    assert [after[name] for name in ("version", "hash", "version_tags")] == [32, shown["hash"], {"first": 30}]
    for version, cases in before.items():
        assert content(bench.cases(version=version)) == content(without(cases, "r3"))
    assert "was erased" in cli("case", "show", "d", "r3", status=1).err
    assert [difference.case_id for difference in data.diff("first")] == ["r4"]
    assert data.add("One more", "yes").version == 33
    cli("verify")


@pytest.mark.parametrize(
    "split",
    [
        {},
        {"stable": True},
        {"stratify": "label"},
        {"group_by": "team"},
        {"group_by": "near_duplicates", "stratify": "team"},
    ],
)
@pytest.mark.integration
def test_no_other_case_changes_its_set(bench, split):
    rows = people(45)
    for n in range(3, 9):  # A chain of near-duplicates, which an erasure could break in two.
        rows[n]["q"] = " ".join(f"word{word}" for word in range(n, n + 30))
    bench.upload(rows, WITH_ID, split=split, exports=["inspect"])
    bench.build()
    data = caseline.open(bench.root).dataset("d")
    data.tag("first")
    data.edit("r44", expected="answer 0")
    bench.build()
    before = {version: bench.sets(version=version) for version in (None, "first", 40)}
    gone = []
    for ids in (["r5"], ["r3", "r4"], random.Random(1).sample([f"r{n}" for n in range(9, 45)], 8)):
        data.erase(*ids)
        gone += ids
        bench.build()
        for version, sets in before.items():
            assert bench.sets(version=version) == without(sets, *gone)


def test_a_runs_totals_stay(bench, data, cli):
    with caseline.run("d", "dev", project=bench.root, name="run") as run:
        for case in run.cases:
            run.record(case, f"To: {case.input['q']}", passed=case.id not in ("r3", "r4"))
    figures = ("cases", "passed", "failed", "no_result", "pass_rate", "interval", "trials")
    before = cli("eval", "show", "run", "--json").json
    data.erase("r3")
    after = cli("eval", "show", "run", "--json").json
    assert [after[name] for name in figures] == [before[name] for name in figures] and after["failed"] == 2
    assert SECRET not in cli("eval", "trials", "run", "--json").out
    assert "1 case copied" in cli("eval", "copy", "run", "--to", "failures").out
    assert [case["source"]["case_id"] for case in bench.cases("failures").values()] == ["r4"]
    assert found_in(bench.root, SECRET) == ["a.csv"]


@pytest.mark.parametrize("form", sorted(set(FORMATS) - {"risicare"}))
@pytest.mark.filterwarnings("ignore::caseline.CaselineWarning")
def test_an_old_export_loses_the_case_and_says_so(bench, data, tmp_path, form):
    path = tmp_path / f"outside{FORMATS[form].suffix}"
    split, cases = (bench.sets()["r3"], None) if form == "openai" else ("dev", 30)  # That takes one set at a time.
    cases = cases or list(bench.sets().values()).count(split)
    data.export(path, form, split=split)
    before = path.read_bytes()
    data.erase("r3")
    manifest = json.loads(path.with_name("outside.manifest.json").read_text())
    assert manifest["erased"] == 1
    assert manifest["files"][path.name]["cases"] == sum(manifest["counts"].values()) == cases - 1
    assert found_in(tmp_path, SECRET) == ["project/a.csv"]
    if form != "parquet":
        assert path.read_bytes().splitlines() == [line for line in before.splitlines() if SECRET.encode() not in line]


@pytest.mark.integration
@pytest.mark.needs_store("It proves an export.")
def test_a_new_export_of_an_old_version_says_so(bench, data, cli):
    data.tag("first")
    data.erase("r3", "r4")
    printed = cli("export", "d", "--format", "inspect", "--version", "first", "--out", "first.jsonl")
    assert "2 cases of this version were erased" in printed.out + printed.err
    assert json.loads((bench.root / "first.manifest.json").read_text())["erased"] == 2
    cli("run")
    cli("verify", "d", "--export", "first.jsonl")
    cli("verify", "d", "--export", "exports/d")


def test_an_export_that_someone_changed_is_named_and_left(bench, data):
    data.export(bench.root / "mine.jsonl", "inspect")
    with (bench.root / "mine.jsonl").open("a") as file:
        file.write('{"input": "my own line"}\n')
    assert any("mine.jsonl was changed" in line for line in data.erase("r3").beyond_reach)
    assert "my own line" in (bench.root / "mine.jsonl").read_text()


@pytest.mark.integration
def test_a_twin_of_an_erased_holdout_case_stays_out_of_train(bench):
    bench.upload(table(30), WITH_ID, holdout=50)
    bench.build()
    data = caseline.open(bench.root).dataset("d")
    held = min(id_ for id_, is_held in bench.sides().items() if is_held)
    dev = min(bench.sets())
    data.edit(dev, input=data.case(held).input)
    sets, sides = bench.sets(), bench.sides()
    assert any(dev in line for line in data.erase(held).beyond_reach)
    assert (bench.sets(), bench.sides()) == (sets, without(sides, held))


@pytest.mark.integration
def test_clearing_a_copys_evidence_takes_that_answer_out_of_its_run(bench, data, cli):
    with caseline.run("d", "dev", project=bench.root, name="run") as run:
        case = next(case for case in run.cases if case.id == "r5")
        run.record(case, "a right answer", passed=True)
        run.record(case, "a private answer", passed=False)
    cli("eval", "copy", "run", "--to", "failures")
    [copy] = bench.cases("failures")
    cli("case", "clear-evidence", "failures", copy, "absent", status=1)
    assert len(found_in(bench.root, "a private answer")) == 2

    cli("case", "clear-evidence", "failures", copy)
    assert found_in(bench.root, "a private answer") == []
    trials = cli("eval", "trials", "run", "--json").lines
    assert {trial["passed"]: trial["answer"] for trial in trials} == {True: "a right answer", False: None}
