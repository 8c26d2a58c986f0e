"""The suspects. tests/integration/test_meaning.py measures them on Banking77."""

import random

import pytest

import caseline
from caseline.evals.suspects import similar
from tests import toy_model
from tests.workbench import WITH_ID, table

TOPICS = {
    "billing": "invoice charged refund payment fee card",
    "delivery": "parcel courier late tracking address door",
    "account": "password login email locked profile name",
}


def tickets(number=60):
    chance, labels = random.Random(1), list(TOPICS)
    texts = (f"{' '.join(chance.sample(TOPICS[labels[n % 3]].split(), 3))} ticket{n}" for n in range(number))
    return [{"id": f"r{n}", "q": text, "a": labels[n % 3]} for n, text in enumerate(texts)]


@pytest.mark.parametrize("embeddings", [None, "model"])
@pytest.mark.parametrize("is_large", [False, True])
def test_flipped_labels_come_first_and_nothing_changes(bench, cli, monkeypatch, embeddings, is_large):
    toy_model.install(bench, monkeypatch)
    monkeypatch.setattr(similar, "_MOST_COMPARED", 10 if is_large else 100)
    monkeypatch.setattr(similar, "_BLOCK", 35)
    rows = tickets()
    rows[0]["a"], rows[4]["a"] = "account", "billing"
    bench.upload(rows, WITH_ID, embeddings=embeddings)
    bench.load()
    before = bench.contents()
    found = cli("suspects", "d", "--limit", 2, "--json").lines
    assert {(one["id"], one["label"], one["suggested"]) for one in found} == {
        ("r0", "account", "billing"),
        ("r4", "billing", "delivery"),
    }
    assert "Similar cases" in cli("suspects", "d").out and bench.contents() == before


def test_labels_that_the_text_does_not_predict_make_no_suspects(bench, cli):
    chance = random.Random(2)
    bench.upload([row | {"a": chance.choice("xy")} for row in tickets(120)], WITH_ID)
    bench.load()
    printed = cli("suspects", "d", "--json")
    assert printed.out == "" and "do not tend to share a label" in printed.err


def test_twins_that_disagree(bench, cli):
    given = [("same", "4"), ("Same", "4"), ("same ", "5"), ("tie", "a"), ("tie", "b"), ("alone", "c")]
    bench.upload([{"id": f"r{n}", "q": q, "a": a} for n, (q, a) in enumerate(given)], WITH_ID)
    bench.load()
    found = cli("suspects", "d", "--json").lines
    assert [(one["id"], one["suggested"]) for one in found] == [("r2", "4"), ("r3", "b"), ("r4", "a")]


def test_cases_that_every_run_fails_with_the_same_other_answer(bench, cli):
    bench.upload([row | {"a": f"answer {n}"} for n, row in enumerate(table(5))], WITH_ID)
    bench.load()
    data = caseline.open(bench.root).dataset("d")
    for replies in ({"r0": "Paris", "r1": "x", "r2": "x", "r3": "x"}, {"r0": "paris.", "r1": "y", "r3": "x"}):
        assert cli("suspects", "d", "--json").lines == []
        with caseline.run("d", "dev", project=bench.root) as run:
            for case in run.cases:
                run.record(case, replies.get(case.id, case.answer), passed=case.id not in replies)
    data.edit("r3", input="Another question")
    data.edit("r0", metadata={"team": "a"})
    [found] = cli("suspects", "d", "--json").lines
    assert (found["id"], found["suggested"]) == ("r0", "Paris") and "All 2 runs" in found["reason"]

    assert data.queue.add(suspects=5).queued == 1
    data.queue.vote("r0", "answer 0")
    with pytest.warns(caseline.CaselineWarning) as told:
        assert data.suspects() == []
    assert "reviewers settled" in str(told[-1].message)


@pytest.mark.integration
def test_the_holdout_is_left_out_unless_asked_for(bench, cli):
    rows = tickets(90)
    bench.upload(rows, WITH_ID, holdout=30)
    bench.load()
    hidden = min(
        id_ for id_, is_held in bench.sides().items() if is_held and bench.cases()[id_]["expected"]["a"] != "billing"
    )
    caseline.open(bench.root).dataset("d").edit(hidden, expected="billing")
    assert hidden not in [one["id"] for one in cli("suspects", "d", "--json").lines]
    assert cli("suspects", "d", "--json", "--include-holdout").lines[0]["id"] == hidden


@pytest.mark.parametrize("texts", [[], ["a"], ["?", "!", "…", "😀"], ["a b", "a b c", "c d", "d e"]])
def test_odd_and_tiny_datasets(bench, cli, texts):
    bench.configure(labels=["x", "y"])
    for number, text in enumerate(texts):
        caseline.open(bench.root).dataset("d").add(text, "xy"[number % 2])
    assert all(0 < one["score"] <= 1 for one in cli("suspects", "d", "--json").lines)


def test_answers_and_outputs_agree_as_the_grader_reads_them(bench, cli):
    given = [("same", "So 4.\n#### 4"), ("same", "4.0"), ("sum", "#### 17"), ("other", "3")]
    bench.upload([{"id": f"r{n}", "q": q, "a": a} for n, (q, a) in enumerate(given)], WITH_ID)
    bench.load()
    for wrong in ("So 18", "Total: 18"):
        with caseline.run("d", "dev", project=bench.root) as run:
            for case in run.cases:
                run.record(case, wrong if case.id == "r2" else case.answer)
    assert [(one["id"], one["suggested"]) for one in cli("suspects", "d", "--json").lines] == [("r2", "18")]
