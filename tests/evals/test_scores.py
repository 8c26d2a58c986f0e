"""Scores agree with scikit-learn and SciPy."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, spearmanr
from sklearn import metrics

import caseline
from caseline.evals import scores
from tests.workbench import WITH_ID


@given(st.integers(0, 500), st.integers(1, 500))
def test_the_interval_is_wilsons(passed, failed):
    wanted = binomtest(passed, passed + failed).proportion_ci(method="wilson")
    assert scores.pass_rate(2000, passed, failed).interval == pytest.approx(list(wanted), abs=1e-9)


@pytest.mark.parametrize("labels", ["boolean", ["ham", "spam"], ["a", "b", "c", "never"]])
def test_a_labelled_run_matches_scikit_learn(bench, cli, labels):
    chance, names = random.Random(7), ["false", "true"] if labels == "boolean" else labels
    truth = {f"r{n:03}": chance.choice(names[:3]) for n in range(200)}
    bench.upload([{"id": id_, "q": id_, "a": label} for id_, label in truth.items()], WITH_ID, labels=labels)
    bench.load()
    predicted = [label if chance.random() < 0.7 else chance.choice(names) for label in truth.values()]
    scored = [round(chance.random() / 2 + 0.3 * (label == names[1]), 1) for label in truth.values()]
    with caseline.run("d", "dev", project=bench.root) as run:
        for case, label, score in zip(run.cases, predicted, scored, strict=True):
            run.record(case, f" {label.title()}", passed=label == truth[case.id], score=score)
    found, wanted = cli("eval", "show", run.id, "--json").json["classification"], list(truth.values())
    macro = metrics.precision_recall_fscore_support(wanted, predicted, average="macro", zero_division=0)
    assert [found["precision"], found["recall"], found["f1"]] == pytest.approx(macro[:3])
    each = metrics.f1_score(wanted, predicted, average=None)
    assert [row["f1"] for row in found["by_label"].values()] == pytest.approx(each)
    matrix = [list(row.values()) for row in found["confusion"].values()]
    assert matrix == metrics.confusion_matrix(wanted, predicted).tolist()
    assert found["auc_roc"] == (pytest.approx(metrics.roc_auc_score(wanted, scored)) if len(names) == 2 else None)
    assert found["kappa"] == pytest.approx(metrics.cohen_kappa_score(wanted, predicted))
    assert found["weighted_kappa"] is found["rank_correlation"] is None
    assert f"{found['f1']:.3f}" in cli("eval", "show", run.id).out


def test_a_case_passes_only_if_all_its_trials_do(bench, held, cli):
    first, second, third = held["dev"][:3]
    caseline.open(bench.root).dataset("d").edit(first, failure_class="tone")
    with caseline.run("d", "dev", project=bench.root) as run:
        for case_id, passed in ((first, True), (first, False), (second, True), (second, True), (third, True)):
            run.record(case_id, "free text", passed=passed)
    found = cli("eval", "show", run.id, "--json").json
    assert (found["passed"], found["failed"], found["classification"]) == (2, 1, None)
    assert [(row["failure_class"], row["pass_rate"]) for row in found["by_failure_class"]] == [("tone", 0), (None, 1)]
    assert "2 of 3 cases passed: 66.7% (95% interval 20.8% to 93.9%)." in cli("eval", "show", run.id).out


@pytest.mark.parametrize(
    ("scale", "settings"),
    [(["1", "2", "5", "10"], {}), (["poor", "fair", "good", "best"], {"labels": ["poor", "fair", "good", "best"]})],
)
def test_ordered_labels_match_scikit_learn(bench, cli, scale, settings):
    chance = random.Random(8)
    truth = [chance.randrange(4) for _ in range(80)]
    judged = [min(3, max(0, place + chance.choice([-2, -1, 0, 0, 0, 1]))) for place in truth]
    rows = [{"id": f"r{n:02}", "q": f"q{n}", "a": scale[place]} for n, place in enumerate(truth)]
    bench.upload(rows, WITH_ID, ordered=bool(settings), **settings)
    bench.load()
    answers = ["no idea", *(scale[place] for place in judged[1:])]
    with caseline.run("d", "dev", project=bench.root) as run:
        for case, answer in zip(run.cases, answers, strict=True):
            run.record(case, answer, passed=answer == case.answer)
    found = run.scores["classification"]
    assert found["kappa"] == pytest.approx(metrics.cohen_kappa_score([row["a"] for row in rows], answers))
    weighted = metrics.cohen_kappa_score(truth[1:], judged[1:], weights="quadratic")
    assert found["weighted_kappa"] == pytest.approx(weighted)
    assert found["rank_correlation"] == pytest.approx(spearmanr(truth[1:], judged[1:]).statistic)
    assert f"Weighted kappa {weighted:.3f}." in cli("eval", "show", run.id).out


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=6), min_size=1, max_size=5), st.integers(1, 3))
def test_pass_at_k_is_the_share_of_the_draws_that_hold_a_pass(cases, k):
    draws = [[any(draw) for draw in itertools.combinations(trials, k)] for trials in cases]
    wanted = sum(sum(found) / len(found) for found in draws) / len(cases)
    assert scores.pass_at_k([(len(trials), sum(trials)) for trials in cases], k) == pytest.approx(wanted)


@pytest.mark.integration
def test_repeats_give_a_mean_and_flaky_cases_beside_the_pass_rate(bench, held, cli):
    with caseline.run("d", "dev", project=bench.root, name="five") as run:
        for number, case in enumerate(run.cases[:10]):
            for repeat in range(5):
                passed = repeat > 0 or number >= 5
                run.record(case, "x", passed=passed, scores={"tone": repeat / 4}, latency_ms=10 * repeat, cost=0.01)
    found = cli("eval", "show", "five", "--json").json
    assert (found["pass_rate"], found["mean_pass_rate"], found["trials"]) == (0.5, pytest.approx(0.9), 50)
    assert found["pass_at_k"] == pytest.approx({"1": 0.9, "2": 1, "3": 1, "5": 1})
    assert found["flaky"] == held["dev"][:5]
    assert (found["by_metric"], found["median_latency_ms"], found["cost"]) == ({"tone": 0.5}, 20, pytest.approx(0.5))
    told = cli("eval", "show", "five").out
    assert "The mean over 50 trials is 90.0%." in told and "5 cases are flaky" in told and "pass@5 100.0%" in told
    query = """SELECT name, pass_rate, count(*) AS n, avg((scores->>'tone')::DOUBLE) AS tone
        FROM runs JOIN trials ON run = id GROUP BY ALL"""
    (bench.root / "datasets/d.yaml").write_text("broken: [")
    assert cli("sql", query, "--json").lines == [{"name": "five", "pass_rate": 0.5, "n": 50, "tone": 0.5}]
