"""With no options, real models' outputs get the verdicts and the scores that their authors published."""

import gzip
import json
import random

import pytest

import caseline
from tests.evals.exports.test_formats import TOOLS
from tests.integration import eval_tools

pytestmark = pytest.mark.integration

TASKS = [
    *("boolean_expressions", "causal_judgement", "date_understanding"),
    *("dyck_languages", "object_counting", "word_sorting"),
]


def bbh(shared, task):
    return json.loads(gzip.decompress((shared / f"data/model-outputs/bbh-{task}.json.gz").read_bytes()))


def gsm8k(shared):
    """Each output with its question and its published verdict."""
    rows = [json.loads(line) for line in (shared / "data/gsm8k/test.jsonl").read_text().splitlines()]
    lines = gzip.decompress((shared / "data/model-outputs/gsm8k.jsonl.gz").read_bytes()).splitlines()
    return [rows[output["row"] - 1] | output for output in map(json.loads, lines)]


@pytest.fixture
def imported(bench, cli):
    def load(key, rows):
        cli("import", bench.write(rows, f"{key}.jsonl"), "--dataset", key)
        cases = caseline.open(bench.root).dataset(key).cases()
        return {(*case.input.values(), case.answer): case for case in cases}

    return load


def test_gsm8k_gets_its_published_verdicts(shared, bench, cli):
    assert "Graded by `number`" in "".join(cli("import", shared / "data/gsm8k/test.jsonl", "--dataset", "d"))
    cases = {case.input["question"]: case for case in caseline.open(bench.root).dataset("d").cases()}
    outputs = gsm8k(shared)
    assert len(outputs) == 2638
    assert [one for one in outputs if caseline.grade(cases[one["question"]], one["output"]) != one["correct"]] == []


@pytest.mark.parametrize("task", TASKS)
def test_bbh_gets_its_published_scores(shared, imported, task):
    published = bbh(shared, task)
    examples = published["examples"]
    cases = imported("d", [{"input": one["input"], "target": one["target"]} for one in examples])
    for style, accuracy in published["accuracy"].items():
        passed = sum(caseline.grade(cases[one["input"], one["target"]], one[style]) for one in examples)
        assert 100 * passed / len(examples) == pytest.approx(accuracy, abs=0.01)


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_gives_a_sample_the_same_verdicts(shared, imported, cli, tmp_path, tool):
    chance = random.Random(1)
    solved = {one["question"]: one for one in chance.sample(gsm8k(shared), 60)}.values()
    reasoned = [one for task in TASKS for one in chance.sample(bbh(shared, task)["examples"], 20)]
    samples = {
        "gsm8k": [(one["question"], one["answer"], one["output"]) for one in solved],
        "bbh": [(one["input"], one["target"], one["cot"]) for one in reasoned],
    }
    for key, sample in samples.items():
        sample = [(f"{number:03}. {question}", *rest) for number, (question, *rest) in enumerate(sample)]
        cases = imported(key, [{"input": question, "target": answer} for question, answer, _ in sample])
        graded = {
            cases[question, answer].id: caseline.grade(cases[question, answer], text)
            for question, answer, text in sample
        }
        assert 10 < sum(graded.values()) < len(graded) - 10
        cli("export", key, "--format", tool, "--out", tmp_path / key / "cases.jsonl")
        replies = [{"when": question, "text": text} for question, _, text in sample]
        file, _ = eval_tools.run_with_stand_ins(tool, tmp_path / key, replies, tmp_path / f"{key} results")
        run = cli("eval", "import", key, file, "--json").json
        assert {
            trial["case_id"]: trial["passed"] for trial in cli("eval", "trials", run["id"], "--json").lines
        } == graded
