"""Scores agree with scikit-learn and SciPy."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

import caseline
from caseline.evals import scores
from tests.workbench import WITH_ID


@given(st.integers(0, 500), st.integers(1, 500))
def test_the_interval_is_wilsons(passed, failed):
    wanted = binomtest(passed, passed + failed).proportion_ci(method="wilson")
    assert scores.pass_rate(2000, passed, failed)["interval"] == pytest.approx(list(wanted), abs=1e-9)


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
