"""Results as a plain table."""

import polars as pl
import pytest

import caseline
from caseline.store.ledger import Ledger


def ids_in(bench, *names):
    return sorted(case_id for case_id, name in bench.sets().items() if name in names)


def right(case_id):
    return f"answer {int(case_id[1:]) % 3}"


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl", "r.parquet"])
def test_outputs_without_a_verdict_are_graded(bench, held, cli, name):
    first, second, third, fourth, *_ = ids = ids_in(bench, "test")
    rows = [
        {"case_id": first, "output": right(first), "passed": None, "score": 0.5},
        {"case_id": second, "output": "something else", "passed": None, "score": None},
        {"case_id": third, "output": right(third), "passed": False, "score": None},
        {"case_id": fourth, "output": None, "passed": None, "score": None},
    ]
    pl.DataFrame(rows).write_parquet(bench.root / name) if name == "r.parquet" else bench.write(rows, name)
    run = cli("eval", "import", "d", name, "--json").json
    trials = {trial["case_id"]: trial for trial in cli("eval", "trials", run["id"], "--json").lines}
    assert (run["split"], run["cases"], run["errors"]) == ("test", len(ids), 1)
    assert {case_id: trial["passed"] for case_id, trial in trials.items()} == {first: True, second: False, third: False}
    assert trials[first]["score"] == 0.5


@pytest.mark.integration
def test_the_run_takes_the_smallest_split_that_holds_its_cases(bench, held):
    dataset, [train, *_], [val, *_] = (
        caseline.open(bench.root).dataset("d"),
        ids_in(bench, "train"),
        ids_in(bench, "val"),
    )

    def imported(*ids):
        [run] = dataset.import_results(bench.write([{"case_id": id_, "passed": "PASS"} for id_ in ids], "r.csv"))
        return run.split, run.cases

    assert imported(val) == ("val", len(ids_in(bench, "val")))
    assert imported(train, val) == ("dev", len(held["dev"]))
    assert Ledger(bench.project.store).looks("d").height == 0
    assert imported(held["holdout"][0]) == ("holdout", len(held["holdout"]))
    assert imported(train, held["holdout"][0]) == ("all", 60)
    assert Ledger(bench.project.store).looks("d").height == 2


@pytest.mark.integration
def test_it_is_pinned_to_the_given_version_else_the_locked_else_the_newest(bench, held, cli):
    case_id = held["dev"][0]
    bench.write([{"case_id": case_id, "output": "changed"}], "r.csv")
    cli("lock")
    cli("case", "edit", "d", case_id, "--expected", "changed")

    def imported(*flags):
        run = cli("eval", "import", "d", "r.csv", "--json", *flags).json
        return run["version"], run["passed"]

    assert imported() == (60, 0)
    assert imported("--version", "newest") == (61, 1)


def test_providers_are_runs_that_can_be_gated_and_an_error_is_no_wrong_answer(bench, held, cli):
    outputs = {"good": right, "bad": lambda _: "no idea", "down": lambda _: "Error 503"}
    rows = [
        {"Case ID": id_, "Output": output(id_), "provider": name, "error": "timeout" if name == "down" else ""}
        for name, output in outputs.items()
        for id_ in held["dev"]
    ]
    runs = cli("eval", "import", "d", bench.write(rows, "r.csv"), "--name", "x", "--json").lines
    assert [run["version"] for run in runs] == [60] * 3
    cli("eval", "gate", "x/good", "x/bad", status=3)
    cli("eval", "gate", "x/good", "x/down", status=4)


def test_the_same_outputs_are_one_run_until_the_graders_change(bench, held):
    path = bench.write([{"case_id": held["dev"][0], "output": f"xx{right(held['dev'][0])}xx"}], "r.csv")

    def imported(grader):
        bench.configure(grade=grader)
        return caseline.open(bench.root).dataset("d").import_results(path)[0]

    strict, again, lenient = imported("equals"), imported("equals"), imported("contains")
    assert again.id == strict.id
    assert (strict.passed, lenient.passed) == (0, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("case_id,passed\nr1,true\nr2,0.7\n", "row 3, column `passed`: the value is not true or false"),
        ("case_id,passed,score\nr1,true,high\n", "row 2, column `score`: the value is not a number"),
        ("case_id,answer\nr1,x\n", "needs the column `passed` or `output`"),
        ("id,passed\nr1,true\n", "with the columns `case_id`"),
        ("case_id,output\nnobody,x\n", "no case of version 60 has the id"),
    ],
)
def test_a_wrong_table_names_the_cause_and_stores_nothing(bench, held, content, cause):
    (bench.root / "r.csv").write_text(content)
    before = bench.contents()
    with pytest.raises(caseline.CaselineError, match=cause):
        caseline.open(bench.root).dataset("d").import_results(bench.root / "r.csv")
    assert bench.contents() == before


def test_an_output_that_needs_a_judge_gets_no_verdict(bench, held):
    bench.configure(grade="factuality")
    path = bench.write([{"case_id": held["dev"][0], "output": "x"}], "r.csv")
    with pytest.raises(caseline.CaselineError, match="1 output cannot be graded here, for want of a judge"):
        caseline.open(bench.root).dataset("d").import_results(path)
