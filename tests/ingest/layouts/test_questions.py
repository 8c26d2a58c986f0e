"""What a file leaves open is asked, and nothing is imported on a guess."""

import json
import shlex

import pytest

IMPORT = ("import", "a.jsonl", "--dataset", "d")
METALS = ["Iron", "Cork", "Tin", "Wax"]
FILES = {
    "notes": [
        {"id": f"a{n}", "ticket": f"When is pool {n} open?", "expected": "answer", "facts": ["7 am"], "reason": "Hours"}
        for n in range(3)
    ],
    "unnamed": [{"it's": f"word {n}", "-x $y": f"mot {n}", "created_at": "2025-01-01"} for n in range(3)],
    "prompts": [{"type": "homonyms", "prompt": f"How do I {verb} it?", "focus": verb} for verb in ("beat", "cut")],
    "passages": [{"question": f"q{n}", "contexts": ["One.", "Two."], "reference": "a"} for n in range(3)],
    "several": [{"input": f"q{n}", "choices": "Iron,Cork,Tin", "target": ["A", "C"][: n + 1]} for n in range(2)],
}


@pytest.fixture(autouse=True)
def no_exports(bench):
    for key in ("d", "e"):
        bench.configure(key, exports=[], near_duplicates=False)


def first_case(bench, key="d"):
    return min(bench.cases(key).values(), key=lambda case: case["source"]["row"])


def proposed(message):
    return shlex.split(next(line for line in message.splitlines() if line.startswith("  caseline import")))[1:]


@pytest.mark.integration
@pytest.mark.parametrize("name", FILES)
def test_nothing_changes_and_the_printed_command_does_what_yes_does(bench, cli, name):
    bench.write(FILES[name], "a.jsonl")
    before = bench.contents()
    command = proposed(cli(*IMPORT, "--seed", 7, status=1).err)
    assert bench.contents() == before
    assert set(FILES[name][0]) <= set(command)

    cli(*command)
    cli("import", "a.jsonl", "--dataset", "e", "--seed", 7, "--yes")
    for field in ("id", "input", "expected", "grading", "metadata", "graders"):
        assert first_case(bench)[field] == first_case(bench, "e")[field]
    assert bench.snapshot().policy == bench.snapshot("e").policy
    assert bench.dataset().settings.split.seed == 7
    assert "guess" not in cli("run", "d").err


def test_notes_are_not_proposed_for_the_prompt(typed):
    assert typed(FILES["notes"]).roles == {"ticket": "input", "expected": "output", "id": "id"}


def test_a_word_of_the_prompt_is_not_proposed_as_the_answer(typed):
    found = typed(FILES["prompts"])
    assert found.roles == {"prompt": "input"}
    assert found.dataset == {"grade": "none"}


def test_a_terminal_is_asked_about_a_guess(bench, cli, terminal):
    bench.write(FILES["unnamed"], "a.jsonl")
    terminal("n", "y")
    before = bench.contents()
    assert "Nothing was changed" in cli(*IMPORT, status=1).err
    assert bench.contents() == before
    assert "valid with warnings" not in cli(*IMPORT).out
    assert first_case(bench)["expected"] == {"-x $y": "mot 0"}


def test_confirming_a_holdout_accepts_no_guess(bench, cli):
    bench.write(FILES["unnamed"], "a.jsonl")
    assert "--confirm-holdout" in proposed(cli(*IMPORT, "--holdout", 20, "--confirm-holdout", status=1).err)


def test_preview_and_import_say_how_the_cases_are_graded(bench, cli):
    bench.write([{"question": f"Half of {2 * n}?", "answer": n} for n in range(20, 26)], "a.jsonl")
    assert "Graded by `number`" in cli("preview", "a.jsonl").out
    assert "Graded by `number`" in cli(*IMPORT).err


def test_a_grader_that_cannot_fit_changes_nothing(bench, cli):
    bench.write([{"question": f"q{n}", "choices": METALS, "answer": "A"} for n in range(3)], "a.jsonl")
    before = bench.contents()
    assert "cannot grade multiple choice" in cli(*IMPORT, "--grade", "icontains", status=1).err
    assert bench.contents() == before


def test_a_preview_tells_what_will_be_asked(bench, cli):
    bench.write(FILES["passages"], "a.jsonl")
    printed = cli("preview", "a.jsonl")
    assert "needs an answer" in printed.out
    assert "retrieve for itself?" in printed.err


@pytest.mark.parametrize(("reply", "shown"), [("y", {"question"}), ("n", {"question", "contexts"})])
def test_passages_are_shown_unless_the_system_retrieves(bench, cli, terminal, reply, shown):
    bench.write(FILES["passages"], "a.jsonl")
    terminal(reply)
    cli(*IMPORT)
    assert set(first_case(bench)["input"]) == shown
    assert first_case(bench)["grading"] == {"context": ["One.", "Two."]}


@pytest.mark.parametrize("reply", ["all", "any"])
def test_several_options_are_all_needed_or_any_does(bench, cli, terminal, reply):
    bench.write(FILES["several"], "a.jsonl")
    terminal(reply)
    cli(*IMPORT)
    assert bench.snapshot().policy.answers == reply


@pytest.mark.parametrize("answer", ["A,C", "C; A", "A and C", "AC", "['A', 'C']", "Iron, Tin"])
def test_several_options_in_one_cell(typed, answer):
    found = typed(
        [{"question": "Which are metals?", **dict(zip("ABCD", METALS, strict=True)), "answer": answer}], "a.csv"
    )
    assert found.case["input"]["choices"] == METALS
    assert found.answers == [["A", "C"]]
    assert list(found.questions) == ["answers"]


def test_a_later_answer_of_several_options_is_not_graded_on_a_guess(bench):
    rows = [{"q": f"q{n}", "o": METALS, "a": "A"} for n in range(3)]
    bench.upload(rows, {"q": "input", "o": "choices", "a": "output"}, "a.jsonl")
    bench.load()
    bench.write([*rows, {"q": "new", "o": METALS, "a": ["A", "C"]}], "a.jsonl")
    assert "row 4: the answer lists several options" in bench.load().errors[0]
    assert bench.version() == 3


@pytest.mark.parametrize("settle", ["command", "yes"])
def test_a_source_that_is_written_by_hand_loads_no_guess(bench, cli, settle):
    bench.upload(FILES["unnamed"], {}, "a.jsonl")
    command = proposed(cli("run", "d", status=1).err.replace("Error: ", ""))
    assert bench.version() == 0
    cli(*(command if settle == "command" else ("run", "d", "--yes")))
    [source] = bench.dataset().settings.tables
    assert source.columns["it's"].role == "input"
    assert bench.version() == 3


def test_more_options_than_letters_are_shown_as_a_list(typed):
    desks = [f"desk {n}" for n in range(40)]
    found = typed([{"question": "Route it", "choices": desks, "answer": "desk 35"}])
    assert found.case["input"] == {"question": "Route it", "choices": desks}
    assert found.answers == ["desk 35"]
    assert not found.questions


@pytest.mark.parametrize(
    ("extra", "is_asked"),
    [
        (lambda n: n * 7, False),
        (lambda n: f"algebra {n % 3}", False),
        (lambda n: f"The crate number {n} holds pears.", True),
        (lambda n: f"plot{n}.png", True),
        (lambda n: ["one", "two"], True),
    ],
)
def test_a_column_of_an_unknown_name_is_asked_about_if_the_model_may_need_it(typed, extra, is_asked):
    found = typed([{"question": f"What is {n} squared?", "answer": n * n, "xyz": extra(n)} for n in range(20)])
    assert ("roles" in found.questions) == is_asked


def test_a_column_that_tells_equal_questions_apart_is_asked_about(typed):
    assert "roles" in typed([{"question": "Its square?", "xyz": n, "answer": n * n} for n in range(20)]).questions


def test_prose_before_the_answer_is_proposed_for_the_prompt_and_prose_after_it_is_not(typed):
    row = {"clause": "Either side may end it in writing.", "question": "Can I end it?", "answer": "Yes"}
    found = typed([row | {"why": "The clause lets either side end it."}])
    assert set(found.case["input"]) == {"clause", "question"}
    assert "roles" in found.questions


def test_options_may_be_lettered_lines_of_one_text(typed):
    found = typed([{"question": "What floats?", "options": "\nA. Brick\nB. Cork", "answer": "B. Cork"}])
    assert found.case["input"]["options"] == ["Brick", "Cork"]
    assert found.answers == ["B"]


def test_a_reply_that_is_to_be_judged_is_proposed_for_the_prompt(typed):
    found = typed([{"input": "Capital of Peru?", "output": "It is Lima.", "expected": "pass"}])
    assert set(found.case["input"]) == {"input", "output"}
    assert "roles" in found.questions


def test_a_labels_name_goes_before_its_number(typed):
    found = typed([{"text": f"t{n}", "label": n % 2, "label_text": ["bad", "good"][n % 2]} for n in range(4)])
    assert found.answers == ["bad", "good"] * 2
    assert not found.questions


def test_label_studio_gives_what_its_annotators_agree_on(typed):
    def vote(label, **more):
        return {"result": [{"from_name": "topic", "type": "choices", "value": {"choices": [label]}}], **more}

    votes = [
        [vote("late"), vote("late"), vote("bill", was_cancelled=True)],
        [vote("late"), vote("bill", ground_truth=True)],
        [vote("late"), vote("bill")],
        [],
    ]
    found = typed(
        [{"id": n, "annotations": one, "data": {"text": f"t{n}"}, "project": 1} for n, one in enumerate(votes)]
    )
    assert found.case["input"] == {"text": "t0"}
    assert found.answers == ["late", "bill", None, None]
    assert "disagree in row 3" in found.warnings
    assert not found.questions


def test_expected_calls_may_be_spelled_with_tool_name_and_tool_input(typed):
    calls = [{"tool_name": "book", "tool_input": {"lane": 3}}]
    found = typed([{"query": "Book lane 3", "expected_tool_use": calls, "reference": "It is booked."}])
    assert found.case["grading"] == {"expected_tools": [{"name": "book", "arguments": {"lane": 3}}]}
    assert not found.questions


@pytest.mark.integration
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_a_files_own_split_pins_its_rows(bench, cli, name):
    splits = [["base", "test"]] * 12 + [["train"]] * 5 + [["validation"]] * 3

    def cell(value):
        return json.dumps(value) if name == "a.csv" else value

    rows = [
        {"id": f"r{n}", "inputs": cell({"question": f"q{n}"}), "outputs": cell({"answer": "a"})}
        | {"metadata": cell({"dataset_split": split})}
        for n, split in enumerate(splits)
    ]
    bench.write(rows, name)
    assert "Split: 5 train, 3 val, 12 test" in cli("preview", name).out
    assert "5 to train, 3 to val, 12 to test" in cli("import", name, "--dataset", "d").err
    assert [bench.sets()[row["id"]] for row in rows] == ["test"] * 12 + ["train"] * 5 + ["val"] * 3


@pytest.mark.parametrize(
    ("value", "source", "found"),
    [
        ("dev", {}, "split"),
        ("hard", {}, None),
        ("dev", {"split_column": False}, None),
        ("dev", {"split": "test"}, None),
    ],
)
def test_which_column_is_a_split(typed, value, source, found):
    assert typed([{"question": "q", "answer": "a", "split": value}], **source).source.get("split_column") == found


@pytest.mark.parametrize(
    ("answers", "settings", "asked"),
    [
        (["45.000", "12,50"], {"decimal_comma": True}, []),
        (["45.000", "12"], {}, ["decimal_comma"]),
        (["45.000", "0.125"], {}, []),
        (["3.142", "12"], {}, []),
    ],
)
def test_a_point_that_may_mark_thousands_is_settled_by_the_other_answers_or_asked(typed, answers, settings, asked):
    found = typed([{"question": f"How much is {n}?", "answer": answer} for n, answer in enumerate(answers)], "a.csv")
    assert found.dataset == settings
    assert list(found.questions) == asked


@pytest.mark.parametrize(
    "row",
    [
        {"country": "France", "capital": "Paris", "__expected": "{{capital}}"},
        {"body": "file://letter.txt", "__expected": "yes"},
        {"body": "Hello", "__prefix": "In French: ", "__expected": "Bonjour"},
    ],
)
def test_promptfoo_tests_that_would_run_otherwise_are_asked_about(bench, cli, row):
    bench.write([row], "a.csv")
    refusal = cli("import", "a.csv", "--dataset", "d", status=1).err
    assert "would differ" in refusal
    cli(*proposed(refusal))
    assert len(bench.cases()) == 1


def test_a_pair_of_a_right_and_a_wrong_text_is_asked_about_unless_there_is_a_question(typed):
    pair = {"correct_sent": "It rained.", "incorrect_sent": "It snowed."}
    assert "roles" in typed([{"article_sent": "Rain fell all day."} | pair]).questions
    assert not typed([{"question": "What was the weather?"} | pair]).questions


def test_a_header_that_is_repeated_is_no_case(typed):
    assert typed("question,answer\nOne?,1\nquestion,answer\nTwo?,2\n", "a.csv").answers == ["1", "2"]
