"""Rules 32 and 33."""

import pytest

import caseline
from tests.workbench import WITH_ID, table


@pytest.mark.integration
def test_copies_are_linked_follow_the_holdout_and_are_never_repeated(bench, held, evaluate, cli):
    bench.upload(table(12, start=100), WITH_ID, "b.csv", "my-dataset", holdout=30)
    bench.load("my-dataset")
    cli("eval", "copy", evaluate(held["dev"][:2]).id, "--to", "my-dataset")
    run = evaluate(held["dev"][:17])
    printed = cli("eval", "copy", run.id, "--to", "my-dataset").out
    copies = [case for case in bench.cases("my-dataset").values() if case["source"].get("run") == run.id]
    hidden = sum(case["holdout"] for case in copies)
    assert (
        printed == f"15 cases copied to my-dataset (version 14 → 29). 2 already there. {hidden} went to the holdout.\n"
    )
    originals = bench.cases()
    for copy in copies:
        original = originals[copy["source"]["case_id"]]
        assert (copy["input"], copy["expected"]) == (original["input"], original["expected"])
        assert copy["evidence"] == f"said {original['id']}" and copy["source"]["dataset"] == "d"
    target = caseline.open(bench.root).dataset("my-dataset")
    target.remove(copies[0]["id"]), target.edit(copies[1]["id"], expected="edited")
    assert cli("eval", "copy", run.id, "--to", "my-dataset").out == "0 cases copied to my-dataset. 17 already there.\n"
    assert bench.version("my-dataset") == 31


def test_evidence_is_the_first_failed_answer_for_the_first_cases(bench, held, cli):
    bench.settings(copy_evidence=2)
    a, b, c = held["dev"][:3]
    with caseline.run("d", "dev", project=bench.root) as run:
        for case_id, answer, passed in (
            (a, "1", True),
            (a, "2", False),
            (a, "3", False),
            (b, "4", True),
            (b, "5", True),
        ):
            run.record(case_id, answer, passed=passed)
        run.record(c, "6", passed=False, trace_id="t6")
    cli("eval", "copy", run.id, "--to", "new", "--cases", "all", "--limit", 3)
    copies = {case["source"]["case_id"]: (case["evidence"], case["trace_id"]) for case in bench.cases("new").values()}
    assert copies == {a: ("2", None), b: ("4", None), c: (None, "t6")}


def test_copies_go_by_filter_and_take_the_targets_keys(bench, held, evaluate, cli):
    a, b = held["dev"][:2]
    caseline.open(bench.root).dataset("d").edit(a, failure_class="tone")
    bench.configure("traced")
    caseline.open(bench.root).dataset("traced").add("typed", "by hand")
    cli("eval", "copy", evaluate([a, b]).id, "--to", "traced", "--failure-class", "tone")
    _, copy = bench.cases("traced").values()
    original = bench.cases()[a]
    assert (copy["input"], copy["failure_class"]) == ({"input": original["input"]["q"]}, "tone")
    assert copy["expected"] == {"expected": original["expected"]["a"]}


def test_refused_copies_change_nothing(bench, held, evaluate, cli):
    bench.configure("wide"), bench.configure("labelled", labels="boolean")
    caseline.open(bench.root).dataset("wide").add({"x": "1", "y": "2"})
    run = evaluate(held["dev"])
    for run_id, target, told in (
        (run.id, "d", "Choose another dataset"),
        (run.id, "wide", "same inputs"),
        (run.id, "labelled", "must be true, false"),
        (run.id, "../up", "cannot be a dataset's key"),
        (run.id, "D", "cannot tell"),
        (evaluate(held["holdout"], "holdout").id, "new", "holdout run cannot be copied"),
        ("nothing", "new", "no run `nothing`"),
    ):
        assert told in cli("eval", "copy", run_id, "--to", target, status=1).err
    assert {key: bench.version(key) for key in bench.project.files()} == {"d": 60, "wide": 1, "labelled": 0}


def test_one_copy_takes_at_most_a_thousand(bench, evaluate, cli):
    bench.upload(table(1001), WITH_ID)
    bench.load()
    copy = ("eval", "copy", evaluate().id, "--to", "new", "--cases", "passed")
    assert "at most 1,000" in cli(*copy, status=1).err and "new" not in bench.project.files()
    assert "1,000 cases copied" in cli(*copy, "--limit", 1000).out
    assert cli(*copy).out == "1 case copied to new (version 1000 → 1001). 1,000 already there.\n"
