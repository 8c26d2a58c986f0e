"""Files that are easy to misread give the right eval with no options, or a question."""

import pytest

import caseline
from caseline.operations.steps.runner import InProcess
from pipelines.executor import Dagster

pytestmark = pytest.mark.integration


@pytest.fixture
def load(shared, bench, cli, monkeypatch):
    monkeypatch.setattr(Dagster, "execute", InProcess.execute)
    bench.configure(exports=[])

    def run(name, *options, status=0):
        return cli("import", shared / "faults/grading" / name, "--dataset", "d", *options, status=status)

    return run


def cases_of(bench):
    return caseline.open(bench.root).dataset("d").cases()


@pytest.mark.parametrize(
    ("name", "answer", "right", "wrong"),
    [
        ("boxed_math.jsonl", "9500", r"\boxed{9{,}500}", r"\boxed{950}"),
        ("forty_options.jsonl", "desk 35x", "It goes to desk 35x.", "desk 36x"),
        ("german_numbers.csv", "12", "Sie kosten 12,00 Euro.", "Sie kosten 1200 Euro."),
        ("label_studio.json", "delivery", "Delivery.", "billing"),
        ("whitespace.csv", "Gato", "Gato\n", "Perro"),
        ("word_problems.json", "28", "28 pears are left.", "40"),
        ("yes_no.jsonl", "true", "Yes, it is.", "No"),
    ],
)
def test_a_right_answer_passes_and_a_wrong_one_fails(load, bench, name, answer, right, wrong):
    load(name)
    case = next(case for case in cases_of(bench) if answer in str(case.answer).replace("True", "true"))
    assert caseline.grade(case, right)
    assert not caseline.grade(case, wrong)


@pytest.mark.parametrize(
    ("name", "graders"),
    [
        ("bedrock_tools.jsonl", {"tools"}),
        ("free_text.jsonl", {"factuality"}),
        ("tool_name_input.json", {"factuality", "tools"}),
    ],
)
def test_calls_and_paragraphs_get_their_graders(load, bench, name, graders):
    load(name)
    assert {grader["type"] for case in cases_of(bench) for grader in case.graders} == graders


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("keyed_by_id.json", {"QUESTION", "CONTEXTS"}),
        ("no_answers.csv", {"prompt"}),
        ("notes_leak.jsonl", {"ticket"}),
        ("select_all.csv", {"question", "choices"}),
        ("select_all.jsonl", {"question", "choices"}),
    ],
)
def test_an_open_file_is_asked_about_and_the_proposal_shows_no_answer(load, bench, name, inputs):
    assert "Nothing was changed" in load(name, status=1).err
    load(name, "--yes")
    assert set(cases_of(bench)[0].input) == inputs
