"""Roles in files of no known layout, and what each role makes of a cell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caseline.core.base.errors import SettingsError
from caseline.ingest.rows import literals

OPTIONS = ["Brick", "Cork", "Coin"]
CHOICE = {"q": "input", "options": "choices", "a": "output"}


@pytest.mark.parametrize(
    ("header", "inputs", "output", "is_guess"),
    [
        ("User Query,Expected-Answer,Created At", "User Query", "Expected-Answer", False),
        ("userInput,groundTruth,actualOutput,ID", "userInput", "groundTruth", False),
        ("id,question,answer,category,source,comment", "question", "answer", False),
        ("passage,question,answer", "passage,question", "answer", False),
        ("source,target", "source", "target", False),
        ("ticket,queue", "ticket", "queue", False),
        ("name,question", "question", None, False),
        ("Test Name,user_text", "user_text", None, False),
        ("question,name", "question", None, True),
        ("category,question", "question", None, True),
        ("text,category", "text", "category", False),
        ("name,country", "name", "country", True),
        ("question,truth", "question", "truth", False),
        ("premise,hypothesis,label", "premise,hypothesis", "label", False),
        ("Body,Question,Equation,Answer,Type", "Body,Question", "Answer", False),
        ("problem,level,type,solution", "problem", "solution", False),
        ("task_id,prompt,entry_point,canonical_solution,test", "prompt", "canonical_solution", False),
        ("prompt,response,label", "prompt,response", "label", True),
        ("tweet,target,stance", "tweet", "target", True),
        ("question,facts,answer", "question", "answer", True),
        ("question,source", "question", None, False),
        ("prompt,date_added,reviewer notes", "prompt", None, False),
        ("key,prompt,instruction_id_list,kwargs", "prompt", None, False),
        ("ticket,queue,created_at,comment", "ticket", "queue", False),
        ("gold_sql,schema,ask", "schema,ask", "gold_sql", True),
        ("customer_message,correct_intent,answer_date", "customer_message", "correct_intent", False),
        ("question,model_answer,answer_source,verdict", "question,model_answer", "verdict", True),
        ("question,answer,label", "question", "answer", True),
        ("question,background,answer", "question,background", "answer", True),
        ("x,y,z", "x,y", "z", True),
        ("comment,sentiment", "comment", "sentiment", False),
        ("comments,toxic", "comments", "toxic", False),
        ("source,translation", "source", "translation", False),
        ("comment,product,label", "comment,product", "label", True),
        ("source,question,answer", "question", "answer", False),
        ("text,author", "text", "author", True),
        ("question,author,created_at", "question", None, False),
        ("text,label,target", "text", "label", True),
        ("sentence,aspect,label", "sentence,aspect", "label", True),
        ("task,code,expected,wrong_answer,category", "task,code", "expected", True),
        ("source_text,target_language,translation", "source_text,target_language", "translation", True),
    ],
)
def test_the_usual_names_else_the_place(typed, header, inputs, output, is_guess):
    found = typed([{name: f"some {name} here" for name in header.split(",")}], "a.csv")
    assert [name for name, role in found.roles.items() if role == "input"] == inputs.split(",")
    assert found.case["expected"] == (output and {output: f"some {output} here"})
    assert ("roles" in found.questions) == is_guess


@settings(max_examples=15)
@given(st.permutations(["ticket", "Ideal Reply", "wrong_answer", "source_url", "Date", "comments", "shop"]))
def test_in_no_order_is_an_answer_shown_or_bookkeeping_the_answer(typed, header):
    found = typed([dict.fromkeys(header, "some text")], "a.csv")
    assert set(found.case["input"]) - {"shop"} == {"ticket"}
    assert list(found.case["expected"]) == ["Ideal Reply"]
    assert "shop" in found.questions["roles"]


@pytest.mark.parametrize("last", ["2025-01-31", "31.01.2025", "https://example.com/faq"])
def test_dates_and_links_are_no_answer_under_any_name(typed, last):
    assert typed([{"ticket": "t", "queue": "billing", "seen": last}], "a.csv").answers == ["billing"]


def test_answers_that_are_calls_are_the_expected_tools(typed):
    calls = [{"name": "f", "arguments": {"x": 1}}]
    case = typed([{"query": "q", "answers": calls, "tools": [{"name": "f"}]}]).case
    assert (case["expected"], case["grading"]) == (None, {"expected_tools": calls})


@pytest.mark.parametrize(("context", "asked"), [("c", []), (["c"], ["retrieves"])])
def test_a_lone_passage_is_shown_and_a_list_of_them_is_asked_about(typed, context, asked):
    found = typed([{"question": "q", "context": context, "answer": "a"}])
    assert found.roles["context"] == "input+context"
    assert list(found.questions) == asked


@pytest.mark.parametrize(
    ("column", "name", "cell", "answer", "settings"),
    [
        ("answer", "a.jsonl", ["x", "y"], ["x", "y"], {"answers": "any"}),
        ("answers", "a.csv", "['x', 'y']", ["x", "y"], {"answers": "any"}),
        ("labels", "a.jsonl", ["x", "y"], ["x", "y"], {}),
        ("answer", "a.jsonl", [3, 1], [3, 1], {}),
        ("expected", "a.csv", "['x', 'y']", "['x', 'y']", {}),
    ],
)
def test_which_lists_are_accepted_answers(typed, column, name, cell, answer, settings):
    found = typed([{"question": "q", column: cell}], name)
    assert (found.answers, found.dataset) == ([answer], settings)


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        (["B", "(c)", "A."], "letter"),
        (["B) Cork", "C", "a"], "letter"),
        (["Cork", "coin ", "Brick"], "text"),
        ([1, 2, 0], "counted from 0"),
        (["2", "3.0", "1"], "counted from 1"),
    ],
)
def test_an_answer_to_choices_becomes_a_letter(typed, answers, said):
    found = typed([{"q": n, "options": OPTIONS, "a": answer} for n, answer in enumerate(answers)], columns=CHOICE)
    assert found.answers == ["B", "C", "A"]
    assert said in found.notices


@pytest.mark.parametrize(
    ("options", "forms"), [(OPTIONS, {"from-0": "B", "from-1": "A"}), (["3", "2", "1"], {"text": "C", "from-1": "A"})]
)
def test_a_number_that_may_name_two_options_is_not_guessed(typed, options, forms):
    rows = [{"question": "q", "choices": options, "answer": 1}]
    for form, letter in forms.items():
        assert f"`--answer-form {form}`" in typed(rows).errors
        assert typed(rows, answer_form=form).answers == [letter]


def test_several_right_options_a_pending_one_and_a_case_without_options(typed):
    rows = [{"q": 1, "options": OPTIONS, "a": ["C", "A"]}, {"q": 2, "options": OPTIONS}, {"q": 3, "a": "free text"}]
    found = typed(rows, columns=CHOICE)
    assert (found.answers, found.cases[2]["input"]["options"]) == ([["A", "C"], None, "free text"], "")


def test_options_give_one_case_however_they_are_spelled(typed):
    spellings = [OPTIONS, [*OPTIONS, ""], ["A) Brick", "B) Cork", "C) Coin"], dict(zip("ABC", OPTIONS, strict=True))]
    stems = {typed([{"question": "q", "choices": one, "answer": "B"}]).case["stem"] for one in spellings}
    columns = {"Question": "q", "Option 1": "Brick", "Option 2": "Cork", "Option 3": "Coin", "Answer": "Cork"}
    given = {"Question": {"role": "input", "as": "question"}, "Answer": "output"}
    assert typed([columns], "a.csv").case["input"] == {"Question": "q", "choices": OPTIONS}
    assert stems == {typed([columns], "a.csv", columns=given | {f"Option {n}": "choices" for n in "123"}).case["stem"]}


def test_an_empty_option_moves_no_letter(typed):
    found = typed([{"q": "q", "options": ["x", None, "z"], "a": "z"}], columns=CHOICE)
    assert (found.case["input"]["options"], found.answers) == (["x", "", "z"], ["C"])
    assert "row 1: an option is empty" in found.warnings


def test_the_terms_of_a_sum_are_no_options(typed):
    assert "choices" not in typed([{"question": "Add them", "a": "1", "b": "2", "answer": "3"}], "a.csv").roles.values()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"options": OPTIONS, "a": "SECRET"}, "names none of the options"),
        ({"options": OPTIONS, "a": "D"}, "names none of the options"),
        ({"options": "SECRET", "a": "A"}, "not a list"),
        ({"options": list(range(27)), "a": "A"}, "26 letters"),
        ({"options": OPTIONS, "a": "A", "tools": ["SECRET"]}, "not a list of definitions"),
        ({"options": OPTIONS, "a": "A", "calls": [{"SECRET": 1}]}, "an expected call is"),
    ],
)
def test_a_bad_cell_is_named_by_its_row_and_never_quoted(typed, row, cause):
    good = {"q": "q", "options": OPTIONS, "a": "A", "tools": [], "calls": None}
    errors = typed([good, {"q": "r", **row}], columns=CHOICE | {"tools": "tools", "calls": "expected_tools"}).errors
    assert cause in errors and "row 2" in errors and "SECRET" not in errors


def test_each_grading_role(typed):
    row = {
        "q": "q",
        "c1": "one",
        "c2": ["two"],
        "found": [{"page_content": "three"}],
        "calls": [],
        "criteria": [{"criterion": "Is kind", "points": 5}, {"criterion": "Lies", "points": -9}],
        "checks": ["number: 5", {"type": "is-json"}],
    }
    columns = {"q": "input", "c1": ["context", "input"], "c2": "context", "found": "retrieval_context"}
    case = typed(
        [row], columns=columns | {"calls": "expected_tools", "criteria": "rubric", "checks": "assertions"}
    ).case
    assert (case["input"], case["metadata"]) == ({"q": "q", "c1": "one"}, {})
    assert case["grading"] == {
        "context": ["one", "two"],
        "retrieval_context": ["three"],
        "expected_tools": [],
        "rubric": "- Is kind (+5 points)\n- Lies (-9 points)",
        "assertions": [{"type": "number", "value": "5"}, {"type": "is-json"}],
    }


@pytest.mark.parametrize("roles", [["output", "context"], ["input", "id"], ["input", "context", "rubric"], []])
def test_only_an_input_has_a_second_role(typed, roles):
    with pytest.raises(SettingsError, match=r"columns\.q"):
        typed([{"q": "q"}], columns={"q": roles})


def test_paths_keep_the_spelling_of_values_and_what_they_do_not_name(typed):
    line = '{"a": {"b": {"q": 1.50, "lang": "de"}, "id": 12345678901234567890123}, "id": 7, "turns": ["x", "y"]}'
    found = typed(line, columns={"a.b.q": "input", "turns.1": "output"})
    assert found.case["stem"] == typed("q\n1.50\n", "a.csv", columns={"q": "input"}).case["stem"]
    assert found.answers == ["y"]
    assert found.case["metadata"] == {"lang": "de", "a.id": 12345678901234567890123, "id": 7, "turns.0": "x"}


def test_a_column_with_a_dot_goes_before_a_path_and_a_wrong_path_is_missing(typed):
    rows = [{"a.b": "column", "a": {"b": "member"}}]
    assert typed(rows, columns={"a.b": "input"}).case["input"] == {"a.b": "column"}
    assert "There is no column `a.c`" in typed(rows, columns={"a.c": "input"}).errors


def test_a_test_set_keeps_to_input_and_label(typed):
    row = {"input": "q", "answer": "a", "context": "c", "label": "yes"}
    assert typed([row], dataset={"purpose": "test"}).roles == {"input": "input", "label": "output"}
    assert "no column `label`" in typed([{"input": "q", "verdict": "yes"}], dataset={"purpose": "test"}).errors


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"])), max_size=4))
def test_a_list_that_python_printed_is_read_back(texts):
    assert literals.parsed(repr(texts)) == texts
    assert literals.parsed("[" + "\n ".join(map(repr, texts)) + "]") == texts


@pytest.mark.parametrize("text", ["[open('x')]", "[1j]", "{1, 2}", "[" * 5000 + "]" * 5000, "[\0]"], ids=range(5))
def test_any_other_text_stays_text(text):
    assert literals.parsed(text) == text
