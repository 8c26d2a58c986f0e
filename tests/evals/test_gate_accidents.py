"""Ordinary accidents that must not let a regression through the gate."""

import json

import numpy as np
import polars as pl
import pytest

import caseline
from caseline.evals.gate.comparing import compare
from caseline.evals.gate.result import Criteria
from tests.workbench import WITH_ID

COLUMNS = WITH_ID | {"user": "metadata"}
LABELS = ("billing", "refund", "login")


def rows(count, user=lambda n: "u"):
    return [{"id": f"c{n:03}", "q": f"question {n}", "a": LABELS[n % 3], "user": user(n)} for n in range(count)]


@pytest.fixture
def dataset(bench):
    bench.upload(rows(105), COLUMNS, near_duplicates=False)
    bench.load()
    return caseline.open(bench.root).dataset("d")


def verdict(before, after, **options):
    gate = caseline.gate(before, after, project=before._caller.project.root, **options)
    return gate.verdict, gate.cause


@pytest.mark.integration
@pytest.mark.parametrize(("cases", "split"), [(4, {}), (150, {"group_by": "user"})])
def test_a_fall_that_no_test_could_show_is_incomplete(bench, make_run, cases, split):
    bench.upload(rows(cases, lambda n: f"u{n % 3}"), COLUMNS, near_duplicates=False, split=split)
    bench.load()
    good, bad = make_run("good"), make_run("bad", lambda n: [False])
    assert verdict(good, bad) == ("incomplete", "too_few")
    assert verdict(good, make_run("same")) == ("no_difference", None)
    assert verdict(good, bad, tolerance=100) == ("no_difference", None)


@pytest.mark.integration
def test_a_baseline_with_too_few_passes_shows_no_fall_but_still_a_rise(dataset, make_run):
    weak = make_run("weak", lambda n: [n < 4])
    assert verdict(weak, make_run("nothing", lambda n: [False])) == ("incomplete", "too_few")
    assert verdict(weak, make_run("strong", lambda n: [n > 0])) == ("better", None)


@pytest.mark.integration
def test_new_metadata_and_a_renamed_label_hide_no_regression(bench, dataset, make_run, cli):
    before = make_run("before")
    bench.write(rows(105, lambda n: "someone else"))
    bench.load()
    cli("label", "rename", "d", "billing", "payments")
    gate = caseline.gate(before, make_run("after", lambda n: [n % 3 > 0 or n >= 66]), min_coverage=1)
    assert (gate.verdict, gate.regressed, gate.changed) == ("worse", 22, 0)
    assert cli("eval", "diff", "before", "after", "--json").json["edited"] == []


@pytest.mark.integration
def test_merged_labels_are_graded_otherwise_and_not_covered(dataset, make_run, cli):
    before = make_run("before")
    cli("label", "rename", "d", "billing", "refund")
    gate = caseline.gate(before, make_run("after"))
    assert (gate.verdict, gate.changed, gate.coverage) == ("incomplete", 35, pytest.approx(70 / 105))


@pytest.mark.integration
def test_an_edited_case_is_not_covered_and_may_not_hide_a_failure(dataset, make_run):
    before = make_run("before")
    for number in range(5):
        dataset.edit(f"c{number:03}", input=f"a corrected question {number}")
    passing = make_run("passing")
    assert verdict(before, passing) == ("no_difference", None)
    assert verdict(before, passing, min_coverage=1) == ("incomplete", "coverage")
    assert verdict(before, make_run("failing", lambda n: [n >= 5])) == ("incomplete", "missing")


def test_a_fall_of_the_verdicts_or_of_the_scores_fails(dataset, make_run):
    strict = make_run("strict", lambda n: [{"passed": n % 2 == 0, "score": 0.6 if n % 2 == 0 else 0.1}])
    generous = make_run("generous", lambda n: [{"passed": False, "score": 0.55}])
    fewer_passes, lower_scores = caseline.gate(strict, generous), caseline.gate(generous, strict)
    assert (fewer_passes.verdict, fewer_passes.metric) == ("worse", "passed")
    assert (lower_scores.verdict, lower_scores.metric) == ("worse", "score")
    assert {change.name: change.regressed for change in fewer_passes.metrics} == {"score": 53, "passed": 53}
    assert verdict(strict, generous, metric="score") == ("better", None)


@pytest.mark.integration
def test_each_of_two_metrics_gets_half_of_the_five_percent(dataset, make_run):
    def scored(failures):
        return lambda n: [{"passed": n >= failures, "score": 0.9 if n >= failures else 0.2}]

    before, after = make_run("before", scored(0)), make_run("after", scored(5))
    assert caseline.gate(before, after).metrics[1].p == pytest.approx(2 * 0.5**5)
    assert verdict(before, after) == ("no_difference", None)
    assert verdict(before, after, metric="passed") == ("worse", None)


@pytest.mark.integration
def test_one_trial_without_a_score_hides_no_fall_of_the_others(dataset, make_run):
    before = make_run("before", lambda n: [{"passed": True, "score": 0.9}])
    after = make_run("after", lambda n: [{"passed": True, "score": 0.6 if n else None}])
    assert verdict(before, after) == ("worse", None)


@pytest.mark.integration
def test_scores_of_which_lower_is_better_fail_no_improvement(dataset, make_run):
    before = make_run("before", lambda n: [{"passed": n >= 30, "score": 0.1 if n >= 30 else 0.9}])
    assert verdict(before, make_run("after", lambda n: [{"passed": True, "score": 0.1}])) == ("better", None)


@pytest.mark.integration
def test_missing_results_that_could_make_it_worse_are_incomplete(dataset, make_run):
    whole, five_missing = make_run("whole"), make_run("five missing", lambda n: [True] * (n >= 5))
    assert verdict(whole, five_missing) == ("incomplete", "missing")
    assert verdict(whole, five_missing, min_coverage=0) == ("incomplete", "missing")
    assert verdict(whole, make_run("four missing", lambda n: [True] * (n >= 4))) == ("no_difference", None)
    five_failed = make_run("five failed", lambda n: [n >= 5])
    assert verdict(five_failed, five_missing) == ("no_difference", None)
    assert verdict(five_missing, five_failed) == ("incomplete", "missing")
    assert verdict(five_missing, whole) == ("no_difference", None)


@pytest.mark.integration
def test_missing_repeats_that_could_make_it_worse_are_incomplete(dataset, make_run):
    before = make_run("before", lambda n: [True] * 3)
    assert verdict(before, make_run("ten lost", lambda n: [True] * (2 if n < 10 else 3))) == ("incomplete", "missing")
    assert verdict(before, make_run("no repeats")) == ("no_difference", None)


@pytest.mark.integration
def test_runs_with_other_graders_are_incomplete_either_way(bench, dataset):
    def answering(answer):
        with caseline.run("d", "dev", project=bench.root) as run:
            for number, case in enumerate(run.cases):
                run.record(case, answer(number, case))
        return run

    bench.configure(grade="iequals")
    strict = answering(lambda n, case: case.answer if n % 2 else "wrong")
    bench.configure(grade="icontains")
    loose = answering(lambda n, case: " ".join(LABELS))
    assert verdict(strict, loose) == ("incomplete", "graders")
    assert verdict(loose, strict) == ("incomplete", "graders")
    assert caseline.gate(strict, loose).candidate.graders == ["icontains"]
    bench.configure(grade="iequals", allow_code=True)
    assert verdict(strict, answering(lambda n, case: case.answer)) == ("better", None)


@pytest.mark.integration
def test_runs_with_another_judge_or_metric_are_incomplete(dataset, make_run, cli):
    before = make_run("before", judge="large", metrics=["tone"])
    assert verdict(before, make_run("judge", judge="small", metrics=["tone"])) == ("incomplete", "judge")
    assert verdict(before, make_run("metric", judge="large", metrics=["length"])) == ("incomplete", "graders")
    assert verdict(before, make_run("alike", judge="large", metrics=["tone"])) == ("no_difference", None)
    assert cli("eval", "show", "before", "--json").json["judges"] == ["large"]


def promptfoo(ids, serial, judge="large", threshold=0.5, marks=None, asked=None):
    grading = {"componentResults": [{"score": 1, "assertion": {"type": "llm-rubric", "threshold": threshold}}]}
    results = [
        {
            "id": f"{serial}-{case_id}",
            "testIdx": number,
            "success": True,
            "vars": {"q": asked or f"question {number}"},
            "metadata": {"case_id": case_id, **(marks or {})},
            "gradingResult": grading,
            "testCase": {"options": {"provider": {"id": judge}}},
        }
        for number, case_id in enumerate(ids)
    ]
    return {"evalId": serial, "config": {}, "results": {"results": results}}


def inspect(ids, serial, judge="large", threshold=0.5):
    scorers = [{"name": "qa", "options": {"threshold": threshold}}]
    about = {"created": "2100-01-01T00:00:00+00:00", "model_roles": {"grader": {"model": judge}}, "scorers": scorers}
    samples = [{"uuid": serial + id_, "metadata": {"case_id": id_}, "scores": {"qa": {"value": "C"}}} for id_ in ids]
    return {"plan": {}, "eval": about, "samples": samples}


def deepeval(ids, serial, judge="large", threshold=0.5):
    metrics = [{"name": "qa", "success": True, "score": 1, "threshold": threshold, "evaluationModel": judge}]
    cases = [{"name": id_, "success": True, "metricsData": metrics, "runDuration": len(serial)} for id_ in ids]
    return {"testCases": cases, "conversationalTestCases": []}


IDS = [row["id"] for row in rows(105)]


@pytest.fixture
def bring(bench, cli):
    """Imports results under a name."""

    def run(results, name, *options, key="d", status=0):
        (bench.root / "results.json").write_text(json.dumps(results))
        return cli(
            "eval", "import", key, bench.root / "results.json", "--name", name, "--json", *options, status=status
        )

    return run


@pytest.mark.parametrize("tool", [promptfoo, inspect, deepeval])
def test_a_tools_judge_and_threshold_are_read_from_its_results(dataset, bring, cli, tool):
    assert bring(tool(IDS, "a"), "main").json["judges"] == ["large"]
    bring(tool(IDS, "bb"), "alike")
    bring(tool(IDS, "ccc", judge="small"), "judge")
    bring(tool(IDS, "dddd", threshold=0.1), "bar")
    cli("eval", "gate", "main", "alike")
    assert cli("eval", "gate", "main", "judge", "--json", status=4).json["cause"] == "judge"
    assert cli("eval", "gate", "main", "bar", "--json", status=4).json["cause"] == "graders"


@pytest.mark.integration
def test_a_results_file_that_a_failed_eval_left_passes_no_gate(dataset, bring, cli):
    bring(promptfoo(IDS, "a"), "main")
    old = bring(promptfoo(IDS, "b"), "pr").json
    cli("eval", "gate", "main", "pr@latest")
    for stale in ("b", "a"):
        bring(promptfoo(IDS, stale), "pr")
        assert cli("eval", "gate", "main", "pr@latest", "--json", status=4).json["cause"] == "stale"
        cli("eval", "gate", "main", old["id"])
        bring(promptfoo(IDS, f"after {stale}"), "pr")
        cli("eval", "gate", "main", "pr@latest")


def test_one_eval_in_two_formats_is_one_run(bench, dataset, bring, cli):
    results = promptfoo(IDS, "a")
    first = bring(results, "pr").json
    lines = bench.write(results["results"]["results"][::-1], "results.jsonl")
    assert cli("eval", "import", "d", lines, "--name", "pr", "--json").json == first
    assert bring(promptfoo(IDS, "b"), "main").json["id"] != first["id"]
    cli("eval", "gate", "main", "pr@latest")


def export_stamp(bench, key="d"):
    bench.configure(key, exports=["promptfoo"])
    bench.build(key)
    return json.loads(bench.exported(key)["promptfoo/stamp.json"])["metadata"]


@pytest.mark.integration
def test_results_of_another_dataset_with_the_same_ids_are_refused(bench, dataset, bring):
    others = [row | {"q": "something else"} for row in rows(3)]
    bench.upload(others, COLUMNS, name="b.csv", key="other")
    stamp = export_stamp(bench, "other")
    for marks in (stamp, None):
        results = promptfoo(IDS[:3], "a", marks=marks, asked="Answer this: something else")
        assert "are of `other`" in bring(results, "pr", "--version", 105, status=1).err


def test_results_of_an_unknown_export_need_the_version_and_its_inputs(dataset, bring):
    unknown = {"caseline_export": "v105-" + "0" * 16}
    foreign = promptfoo(IDS, "a", marks=unknown, asked="something else")
    assert "do not hold the inputs" in bring(foreign, "pr", "--version", 105, status=1).err
    assert bring(promptfoo(IDS, "a", marks=unknown), "pr", "--version", 105).json["passed"] == 105


def test_a_version_that_contradicts_the_results_is_refused(bench, dataset, bring):
    results = promptfoo(IDS, "a", marks=export_stamp(bench))
    dataset.edit(IDS[0], expected="login")
    assert "are of version 105" in bring(results, "pr", "--version", 106, status=1).err


@pytest.mark.integration
def test_results_keep_the_graders_of_their_export(bench, dataset, bring):
    bench.configure(grade="iequals")
    strict = export_stamp(bench)
    bench.configure(grade="icontains")
    loose = export_stamp(bench)
    assert bring(promptfoo(IDS, "a", marks=strict), "main").json["graders"] == ["iequals"]
    assert bring(promptfoo(IDS, "b", marks=loose), "pr").json["graders"] == ["icontains"]


def test_the_stamp_of_another_dataset_with_the_same_ids_and_sets_is_refused(bench, dataset, bring):
    bench.configure(split={"seed": 1})
    others = [row | {"q": f"Another {row['q']}"} for row in rows(105)]
    bench.upload(others, COLUMNS, name="b.csv", key="other", split={"seed": 1}, near_duplicates=False)
    export_stamp(bench)
    assert "are of `other`" in bring(promptfoo(IDS, "a", marks=export_stamp(bench, "other")), "pr", status=1).err


def test_a_label_is_read_from_the_end_of_an_answer(bench, dataset):
    with caseline.run("d", "dev", project=bench.root) as run:
        for case in run.cases:
            run.record(case, "It is no refund.\nANSWER: **Billing**.")
    assert run.scores["classification"]["confusion"]["login"]["billing"] == 35


@pytest.mark.filterwarnings("ignore::caseline.CaselineWarning")
def test_an_outage_or_an_unread_reply_in_a_python_run_is_no_result(bench, dataset):
    with caseline.run("d", "dev", project=bench.root) as run:
        run.record(run.cases[0], TimeoutError("no reply"))
        run.record(run.cases[1], None)
        run.record(run.cases[2], {"unheard_of": [{"shape": run.cases[2].answer}]})
        run.record(run.cases[3], "wrong")
    assert [run.scores[key] for key in ("passed", "failed", "errors")] == [0, 1, 3]


@pytest.mark.integration
def test_two_runs_of_one_model_are_seldom_worse_by_either_metric():
    random, cases, simulations, alarms = np.random.default_rng(6), 12, 200, 0
    same = {"changed": False, "cluster": range(cases), "trials_before": 1, "trials_after": 1}
    frame = pl.DataFrame(same | {"errors_before": 0, "errors_after": 0})
    for _ in range(simulations):
        verdicts = [
            compare(frame.with_columns(before=before, after=after), Criteria(), among=2).verdict
            for before, after in (random.random((2, cases)), random.integers(0, 2, (2, cases)).astype(float))
        ]
        alarms += "worse" in verdicts
    assert 0 < alarms / simulations <= 0.05
