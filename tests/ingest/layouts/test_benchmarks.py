"""Benchmarks whose options, answers or calls are spelled in a way of their own."""

import pytest

WRONG = ["Brick", "Anvil", "Coin"]
FIND = {"name": "find", "parameters": {"type": "dict", "properties": {}}}
ASKED = [[{"role": "user", "content": "Find the pier"}]]
MARKED = {
    "labels": lambda right: {
        "question": right + "?",
        "mc1_targets": {"choices": [right, *WRONG], "labels": [1, 0, 0, 0]},
    },
    "object": lambda right: {"question": right + "?", "mc1_targets": {right: 1} | dict.fromkeys(WRONG, 0)},
    "scores": lambda right: {"input": right + "?", "target_scores": {right: 1.0} | dict.fromkeys(WRONG, 0.5)},
    "lists": lambda right: (
        {"inputs": right + "?", "targets": [right]}
        | {"multiple_choice_targets": [right, *WRONG], "multiple_choice_scores": [1, 0, 0, 0]}
    ),
    "distractors": lambda right: (
        {"question": right + "?", "correct_answer": right, "support": "Why"}
        | {f"distractor{n}": option for n, option in enumerate(WRONG, 1)}
    ),
    "incorrect": lambda right: (
        {"Question": right + "?", "Correct Answer": right + "\n"}
        | {f"Incorrect Answer {n}": option for n, option in enumerate(WRONG, 1)}
    ),
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("spelling", MARKED)
def test_marked_options_are_choices_whose_place_does_not_tell_the_answer(typed, spelling, name):
    rights = [f"Cork {n}" for n in range(24)]
    found = typed([MARKED[spelling](right) for right in rights], name)
    for right, shown, letter in zip(rights, found.all("input"), found.answers, strict=True):
        assert len(shown) == 2
        assert sorted(shown["choices"]) == sorted([right, *WRONG])
        assert shown["choices"]["ABCD".index(letter)] == right
    assert (set(found.answers), found.warnings) == (set("ABCD"), "")


def test_a_task_keeps_its_prefix_and_the_order_of_lettered_options(typed):
    examples = [{"input": "Which?", "target_scores": {"(B)": 1, "(A)": 0}}]
    found = typed({"task_prefix": "Pick one.", "examples": examples}, "task.json")
    assert found.case["input"] == {"instruction": "Pick one.", "input": "Which?", "choices": ["(A)", "(B)"]}
    assert found.answers == ["B"]


def test_a_row_without_marks_is_an_error(typed):
    found = typed([{"input": "a", "target_scores": {"x": 1, "y": 0}}, {"input": "b", "target": "x"}])
    assert "row 2: no option is marked" in found.errors


def test_options_in_one_line(typed):
    found = typed(
        [{"Question Stem": "Floats?", "Choices": "(A) a brick (B) cork (C) a coin", "Answer Key": "B"}], "a.csv"
    )
    assert (found.case["input"]["Choices"], found.answers) == (["a brick", "cork", "a coin"], ["B"])


def test_bfcl_offers_its_functions_and_expects_its_calls(typed):
    truths = [[{"find": {"at": [{"pier": [2]}], "ids": [[1, 2]]}}], [{"find": {"unit": ["m", ""]}}], ["find(a=1)"], []]
    found = typed([{"question": ASKED, "function": [FIND], "ground_truth": truth} for truth in truths])
    assert found.case["input"] == {"question": ASKED[0], "function": [FIND]}
    assert [grading["expected_tools"] for grading in found.all("grading")] == [
        [{"name": "find", "arguments": {"at": {"pier": 2}, "ids": [1, 2]}}],
        [{"name": "find"}],
        [{"name": "find"}],
        [],
    ]
    assert found.answers == [None] * 4
    assert "rows 2, 3: a call's arguments have no single right value" in found.warnings


def test_bfcl_without_answers_or_with_several_turns(typed):
    found = typed([{"question": ASKED, "function": [FIND]}])
    assert (found.roles["function"], found.dataset) == ("tools", {"grade": "none"})
    assert "several turns" in typed([{"question": ASKED * 2, "function": [FIND]}]).errors


@pytest.mark.parametrize(
    ("row", "shown", "answer"),
    [
        ({"answer": {"value": "Cork", "aliases": ["Cork", "cork oak"]}}, [], ["Cork", "cork oak"]),
        ({"answer": "Cork", "context": [["Cork", ["It floats."]]], "supporting_facts": []}, ["context"], "Cork"),
        ({"cop": 4, "opa": "w", "opb": "x", "opc": "y", "opd": "z", "choice_type": "single"}, ["choices"], "D"),
        ({"options": ["(A)w", "(B)x"], "label": "B", "answer": None}, ["options"], "B"),
        ({"hallucinated_answer": "Brick", "right_answer": "Cork"}, [], "Cork"),
        ({"ground_truth_context": "['It floats.']", "ground_truth": "['Cork']"}, [], ["Cork"]),
        ({"chat_history": "We spoke of oaks.", "answer": "Cork"}, ["chat_history"], "Cork"),
    ],
)
def test_the_answer_and_what_is_shown_beside_the_question(typed, row, shown, answer):
    found = typed([{"question": "What floats?"} | row])
    assert (set(found.case["input"]), found.answers) == ({"question", *shown}, [answer])


def test_healthbench_is_no_guess(typed):
    rubrics = [{"criterion": "Is kind", "points": 3}]
    found = typed([{"prompt": ASKED[0], "prompt_id": "p1", "rubrics": rubrics, "canary": "c"}])
    assert (found.roles, found.warnings) == ({"prompt": "input", "prompt_id": "id", "rubrics": "rubric"}, "")


def test_an_older_mlflow_set_does_not_take_the_systems_response_for_the_answer(typed):
    found = typed([{"request": "What floats?", "response": "Brick", "expected_facts": ["Cork floats"]}])
    assert (found.answers, found.case["grading"]) == ([None], {"rubric": "- Cork floats"})


@pytest.mark.parametrize(
    "answer",
    [
        {"expected": {"name": "find", "arguments": {"at": 2}}},
        {"tool_calls": [{"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"at": 2}'}}]},
    ],
)
def test_an_answer_that_is_a_call_is_an_expected_call(typed, answer):
    found = typed([{"query": "Find the pier", "tools": [FIND]} | answer])
    assert found.answers == [None]
    assert found.case["grading"] == {"expected_tools": [{"name": "find", "arguments": {"at": 2}}]}


def test_an_ideal_list_of_numbers_is_several_answers(typed):
    assert typed([{"input": "A root of 4?", "ideal": [2, -2]}]).dataset == {"answers": "any"}


def test_a_passage_of_any_name_is_shown_unless_it_is_the_gold_one(typed):
    found = typed([{"flores_passage": "Oaks", "gold_passage": "Cork", "question": "What floats?", "answer": "Cork"}])
    assert set(found.case["input"]) == {"flores_passage", "question"}
