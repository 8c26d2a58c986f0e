"""Rules 18, 23, 28 and 31: runs, looks and the contract check."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import caseline
from caseline.core.base.access import Actor
from caseline.datasets.query import Query
from caseline.evals.runs import EvalRun, RunCases, open_run
from caseline.evals.trial import Trial
from caseline.store.ledger import Ledger
from tests.workbench import WITH_ID, table

KEY = Actor("ci", "member", True, "token")


def looks(bench):
    return Ledger(bench.project.store).looks("d").height


def test_a_run_pins_its_version_and_split(bench, held):
    sets = bench.sets()
    run = open_run(RunCases.of(bench.snapshot(), Query(), KEY), KEY)
    wanted = sorted(id_ for id_ in sets if sets[id_] == "test")
    caseline.open(bench.root).dataset("d").edit(wanted[0], expected="later")
    bench.configure(split={"seed": 2})
    served = EvalRun(bench.project, run.id, KEY).serve()
    assert (run.version, run.split, run.settings["seed"]) == (60, "test", 1)
    assert served["id"].to_list() == wanted and "later" not in served["expected"][0]
    assert looks(bench) == 0


@pytest.mark.integration
def test_a_run_takes_ready_cases_up_to_the_limit(bench, held, evaluate):
    caseline.open(bench.root).dataset("d").edit(held["dev"][0], expected=None)
    assert [case.id for case in evaluate().cases] == held["dev"][1:]
    bench.settings(limits={"run_cases": 5})
    with pytest.raises(caseline.ConflictError, match="at most 5"):
        evaluate(split="holdout")
    assert looks(bench) == 0


@pytest.mark.parametrize("state", ["closed", "expired"])
def test_a_holdout_run_serves_its_cases_only_while_open(bench, held, state):
    bench.settings(run_expiry=0 if state == "expired" else "1h")
    run = open_run(RunCases.of(bench.snapshot(), Query(split="holdout"), KEY), KEY)
    if state == "closed":
        opened = EvalRun(bench.project, run.id, KEY)
        assert opened.serve()["id"].to_list() == held["holdout"]
        opened.serve()
        opened.close()
    for actor in (KEY, Actor("owner")):
        ended = EvalRun(bench.project, run.id, actor)
        ended.close()
        with pytest.raises(caseline.ConflictError, match=state):
            ended.serve()
        with pytest.raises(caseline.ConflictError, match=state):
            ended.add([Trial(held["holdout"][0], "x", True)])
    assert looks(bench) == 1


def test_runs_that_open_at_once_share_the_last_look(bench, held, evaluate):
    bench.configure(looks=2)
    evaluate(split="holdout")
    plan = RunCases.of(bench.snapshot(), Query(split="holdout"), KEY)
    with ThreadPoolExecutor(6) as pool:
        errors = [attempt.exception() for attempt in [pool.submit(open_run, plan, KEY) for _ in range(6)]]
    assert errors.count(None) == 1 and looks(bench) == 2
    assert all("has had its 2 looks" in str(error) for error in errors if error)


def test_opening_the_same_id_again_spends_no_look(bench, held):
    bench.configure(looks=1)
    plan = RunCases.of(bench.snapshot(), Query(split="holdout"), KEY)
    assert open_run(plan, KEY, run_id="nightly-1") == open_run(plan, KEY, run_id="nightly-1")
    with pytest.raises(caseline.ConflictError, match="is taken"):
        open_run(plan, Actor("ci", "member", True, "another"), run_id="nightly-1")
    assert looks(bench) == 1


def test_a_holdout_run_with_no_ready_case_spends_no_look(bench, evaluate):
    bench.upload(table(5), WITH_ID)
    bench.load()
    with pytest.raises(caseline.ConflictError, match="no ready case in `holdout`"):
        evaluate(split="holdout")
    assert looks(bench) == 0


@pytest.mark.integration
def test_an_export_with_holdout_cases_is_a_look(bench, held, cli):
    bench.configure(looks=2)
    export = ("export", "d", "--format", "inspect", "--split")
    cli(*export, "dev")
    cli(*export, "all", "--dry-run")
    cli(*export, "all", "--out", "exports/all.jsonl", status=1)
    assert looks(bench) == 0
    cli(*export, "holdout")
    cli(*export, "all", "--out", "all.jsonl")
    refused = cli(*export, "holdout", status=1)
    assert "has had its 2 looks" in refused.err and not refused.out
    assert "2 of 2" in cli("show", "d").out and cli("eval", "looks", "d").out.count("(an export)") == 2


@pytest.mark.integration
def test_a_dataset_shows_its_runs_and_what_uses_it(bench, held, evaluate, cli):
    ids = [evaluate(held["dev"][:n], metrics=["exact"]).id for n in range(6)][::-1]
    shown = cli("show", "d", "--json").json
    assert [(run["id"], run["failed"]) for run in shown["runs"]] == list(zip(ids, range(5, 0, -1), strict=False))
    assert shown["used_in"] == ["6 runs", "exact (metric)"]
    assert [run["id"] for run in cli("eval", "list", "d", "--json").lines] == ids
    assert ids[0] in cli("show", "d").out
    assert "used in 6 runs" in cli("delete", "d", "--yes", status=1).err
    evaluate(split="holdout")
    cli("delete", "d", "--yes", "--force")
    bench.upload(table(5), WITH_ID)
    assert not cli("eval", "list", "d", "--json").lines and looks(bench) == 0


@pytest.mark.integration
def test_the_helper_keeps_its_trials_and_closes_when_the_block_fails(bench, held, cli):
    with pytest.raises(ZeroDivisionError), caseline.run("d", "holdout", project=bench.root) as run:
        run.record(run.cases[0], np.array([1, 2]), passed=np.True_, score=np.float32(0.5))
        with pytest.raises(caseline.NotFoundError):
            run.record(held["dev"][0], "x", passed=True)
        raise ZeroDivisionError
    assert (run.scores["state"], run.scores["passed"], run.scores["no_result"]) == ("closed", 1, len(run.cases) - 1)
    (trial,) = cli("eval", "trials", run.id, "--json").lines
    assert (trial["answer"], trial["score"]) == ([1, 2], 0.5)


@pytest.mark.integration
def test_diff_lists_fixed_and_regressed_cases(bench, held, evaluate, cli):
    a, b, c, gone = held["dev"][:4]
    before = evaluate([a, b])
    dataset = caseline.open(bench.root).dataset("d")
    dataset.edit(a, expected="corrected"), dataset.remove(gone)
    after = evaluate([b, c])
    found = cli("eval", "diff", before.id, after.id, "--json").json
    assert (found["fixed"], found["regressed"], found["edited"], found["only_before"]) == ([a], [c], [a], 1)
    assert "1 fixed, 1 regressed" in cli("eval", "diff", before.id, after.id).out


@pytest.mark.integration
def test_results_are_pinned_to_the_export_that_they_name(bench, held, results_file, cli):
    bench.build()
    stamp = re.search(r"v60-\w+", bench.exported()["promptfoo/stamp.json"].decode())[0]
    test = sorted(id_ for id_, name in bench.sets().items() if name == "test")
    caseline.open(bench.root).dataset("d").edit(test[0], expected="later")
    bench.build()
    path = results_file({test[0]: True, test[1]: False, "stranger": True}, stamp)
    printed = cli("eval", "import", "d", path, "--json")
    wanted = {"version": 60, "split": "test", "passed": 1, "failed": 1, "no_result": len(test) - 2, "holdout": False}
    assert wanted.items() <= printed.json.items() and "1 result is left out" in printed.err
    assert cli("eval", "import", "d", path, "--json").json == printed.json
    assert len(cli("eval", "trials", printed.json["id"], "--json").lines) == 2
    assert cli("eval", "import", "d", results_file({test[0]: True}), "--json").json["version"] == 61
    assert cli("eval", "import", "d", results_file({test[0]: True}), "--version", 60, "--json").json["version"] == 60
    assert "never made" in cli("eval", "import", "d", results_file({test[0]: True}, "v3-" + "0" * 16), status=1).err
    assert "no result for a case" in cli("eval", "import", "d", results_file({"stranger": True}), status=1).err


@pytest.mark.integration
def test_results_with_a_holdout_case_are_a_holdout_run(bench, held, results_file, cli):
    bench.build()
    path = results_file({held["dev"][0]: False, held["holdout"][0]: False})
    run = cli("eval", "import", "d", path, "--json").json
    cli("eval", "import", "d", path)
    assert run["holdout"] and looks(bench) == 1
    assert "holdout run cannot be copied" in cli("eval", "copy", run["id"], "--to", "other", status=1).err


@pytest.mark.integration
def test_the_contract_check_uses_three_tuning_cases_and_says_what_broke(bench, held, cli):
    dataset, seen = caseline.open(bench.root).dataset("d"), []
    assert dataset.check_contract(lambda given: "x", lambda case, answer: seen.append(case.id) or True) == []
    assert len(seen) == 3 and {bench.sets()[id_] for id_ in seen} == {"train"}
    for function, metric, told in (
        (lambda given: given["prompt"], None, "raised KeyError: 'prompt'. It is called with the input: q."),
        (lambda given: None, None, "returned None"),
        (lambda given: object(), None, "must return text or other JSON"),
        (lambda given: "x", lambda answer: 1, "metric raised TypeError"),
        (lambda given: "x", lambda case, answer: "good", "metric returned 'good'"),
        (lambda given: "x", lambda case, answer: float("nan"), "metric returned nan"),
    ):
        assert [told in problem for problem in dataset.check_contract(function, metric)] == [True] * 3
    (bench.root / "my_bot.py").write_text("def reply(given):\n    return given['q']\n")
    assert cli("eval", "contract", "d", "my_bot:reply").out.count(" ok") == 3
    assert "metric raised" in cli("eval", "contract", "d", "my_bot:reply", "--metric", "my_bot:reply", status=1).out
    assert "cannot be imported" in cli("eval", "contract", "d", "my_bot:nothing", status=1).err


def test_a_word_is_no_verdict(bench, held):
    with caseline.run("d", split="dev", project=bench.root) as run:
        with pytest.raises(caseline.CaselineError, match="True or False"):
            run.record(run.cases[0], "x", passed="false")
        run.record(run.cases[0], "x", passed=np.False_)


def test_an_address_without_its_scheme_is_no_folder():
    with pytest.raises(caseline.CaselineError, match="http://"), caseline.run("d", project="127.0.0.1:8000"):
        pass
