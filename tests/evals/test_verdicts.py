"""Verdicts that come from a case's own graders, and those that a user's judge gives to cases with no answer."""

import json

import pytest

import caseline
from tests.workbench import WITH_ID, table


def test_a_trial_without_a_verdict_is_graded_as_the_run_pinned_it(bench):
    bench.upload(table(6), WITH_ID, holdout=0, grade="icontains")
    bench.load()
    with caseline.run("d", "dev", project=bench.root) as run:
        bench.configure(grade="equals")
        for case in run.cases[:4]:
            run.record(case.id, "It is ANSWER 0.")
        run.record(run.cases[4], "wrong", passed=True)
        run.record(run.cases[5], "wrong", passed=caseline.grade(run.cases[5], "wrong"))
    assert (run.scores["passed"], run.scores["failed"]) == (3, 3)


def test_a_trial_that_needs_a_judge_needs_its_verdict(bench):
    bench.upload(table(3), WITH_ID, holdout=0, grade="factuality")
    bench.load()
    with caseline.run("d", "dev", project=bench.root) as run, pytest.raises(caseline.CaselineError, match="`passed`"):
        run.record(run.cases[0], "answer 0")
    assert run.scores["no_result"] == 3


@pytest.mark.parametrize("settings", [{}, {"answers": "any"}])
def test_an_answer_is_compared_as_it_is_spelled_in_an_export(bench, settings):
    (bench.root / "a.jsonl").write_text('{"q":"a","a":1.50}\n{"q":"b","a":"x"}\n{"q":"c"}\n')
    bench.configure(sources=[{"upload": "a.jsonl", "columns": {"q": "input", "a": "output"}}], holdout=0, **settings)
    bench.load()
    found = {case["input"]["q"]: case["graders"] for case in bench.cases().values()}
    assert {question: [grader["value"] for grader in found[question]] for question in found} == {
        "a": ["1.50"],
        "b": ["x"],
        "c": [],
    }


def _promptfoo(verdicts):
    graded = {"gradingResult": {"componentResults": [{"assertion": {"type": "llm-rubric"}}]}}
    rows = [{"success": passed, "metadata": marks, **graded} for marks, passed in verdicts]
    return {"evalId": "e", "config": {}, "results": {"results": rows}}


def _deepeval(verdicts):
    rows = [{"metadata": marks, "metricsData": [{"name": "GEval", "success": passed}]} for marks, passed in verdicts]
    return {"testCases": rows, "conversationalTestCases": []}


def _inspect(verdicts):
    rows = [
        {"metadata": marks, "scores": {"model_graded_qa": {"value": "IC"[passed]}, "exact": {"value": "I"}}}
        for marks, passed in verdicts
    ]
    return {"plan": {}, "eval": {"created": "2100-01-01T00:00:00+00:00"}, "samples": rows}


@pytest.mark.parametrize("write", [_promptfoo, _deepeval, _inspect])
def test_a_judges_verdicts_on_cases_with_no_answer_come_in(bench, cli, write):
    bench.upload(table(5), {"id": "id", "q": "input"}, holdout=0)
    bench.load()
    cli("export", "d", "--format", "promptfoo", "--split", "dev", "--cases", "all", "--out", "x.jsonl")
    verdicts = [({"case_id": f"r{n}", "pending": True}, n > 0) for n in range(4)]
    (bench.root / "results.json").write_text(json.dumps(write(verdicts)))
    run = cli("eval", "import", "d", bench.root / "results.json", "--json").json
    assert [run[key] for key in ("cases", "passed", "failed", "no_result")] == [5, 3, 1, 1]
    assert "3 of 4 cases passed" in cli("eval", "show", run["id"]).out
