"""A case as the fields of a form, and what was typed into them as values."""

import json

import pytest

from caseline.core.model.shape import Shape
from caseline.interfaces.web import case_form, case_values
from caseline.interfaces.web.visit import FieldError
from caseline.operations.details import Usage

PARAMETERS = {"order": {"type": "integer"}, "how": {"enum": ["card", "cash"]}}
REFUND = {"name": "refund", "parameters": {"type": "object", "properties": PARAMETERS, "required": ["order"]}}
CHAT = [{"role": "user", "content": "Hello"}]
PLAIN = Shape(inputs=("q",), output="a")
QUIZ = Shape(inputs=("q", "options"), output="a", choices="options")
AGENT = Shape(inputs=("q", "tools"), output="a", tools="tools")


def case(answer=None, grading=None, **inputs):
    parts = {"input": inputs, "expected": answer and {"a": answer}, "grading": grading}
    return case_form.NO_CONTENT | {name: json.dumps(part, separators=",:") for name, part in parts.items() if part}


def usage(*samples, grading=(), has_answers=True, answers="one"):
    return Usage(list(samples), list(grading), has_answers, answers, [])


def typed(stored, shape, name, rows, **more):
    fields, layout = case_form.for_page(stored, shape, usage(stored, **more))
    return case_values.arguments(fields, {name: json.dumps(rows)}, layout)


def options(*texts, right=""):
    return [{"option": text, "right": text in right.split()} for text in texts]


def test_only_what_the_dataset_uses_is_shown():
    fields, _ = case_form.for_page(case(q="Hi"), AGENT, usage(grading=["expected_tools"], has_answers=False))
    assert [name for name, one in fields.items() if one.is_used and one.part != "input"] == [
        "expected_tools",
        "failure_class",
    ]


def test_a_new_case_has_the_editors_of_the_others():
    other = case("x", {"context": ["One"]}, q=CHAT, passages=["One"])
    fields, layout = case_form.for_page(case_form.NO_CONTENT, Shape(inputs=("q", "passages")), usage(other))
    assert [fields[name].kind for name in ("input.q", "input.passages")] == ["chat", "list"]
    assert layout.mirrors == {"context": "passages"}


def test_a_text_among_chats_stays_a_text_while_it_has_one_turn():
    fields, layout = case_form.for_page(case("x", q="Hi"), PLAIN, usage(case("x", q=CHAT)))
    assert case_values.arguments(fields, {"input.q": json.dumps(CHAT)}, layout) == {"input": {"q": "Hello"}}


def test_the_ticks_make_the_answer():
    stored = case("A", q="?", options=["x", "y", "z"])
    assert typed(stored, QUIZ, "input.options", options("y", "", "x", right="x"))["expected"] == "B"
    several = typed(stored, QUIZ, "input.options", options("x", "y", "z", right="x z"), answers="all")
    assert several["expected"] == ["A", "C"]


@pytest.mark.parametrize(
    ("name", "rows", "place", "problem"),
    [
        ("input.options", options("x", "y"), "input.options", "No option is ticked"),
        ("input.options", options("x", "x", right="x"), "input.options/1", "the same"),
        ("input.options", options("x", "y", right="x y"), "input.options", "Tick one option"),
        ("input.options", {"option": "x"}, "input.options", "a list"),
        ("assertions", [{"type": "contains", "value": ""}], "assertions/0", "nothing to look for"),
        ("assertions", [{"type": "regex", "value": "("}], "assertions/0", "no valid pattern"),
        ("expected_tools", ["refund(order=7)"], "expected_tools/0", "only the tool's name"),
    ],
)
def test_what_does_not_fit_is_refused_at_its_row(name, rows, place, problem):
    with pytest.raises(FieldError, match=problem) as refused:
        typed(case("A", q="?", options=["x", "z"]), QUIZ, name, rows)
    assert refused.value.field == place


@pytest.mark.parametrize(
    ("call", "place"),
    [
        ({"name": ""}, "expected_tools/0"),
        ({"name": "other"}, "expected_tools/0"),
        ({"name": "refund", "arguments": {}}, "expected_tools/0/order"),
        ({"name": "refund", "arguments": {"order": 1.5}}, "expected_tools/0/order"),
        ({"name": "refund", "arguments": {"order": 1, "how": "gold"}}, "expected_tools/0/how"),
    ],
)
def test_a_call_that_no_model_could_make_is_refused(call, place):
    with pytest.raises(FieldError) as refused:
        typed(case(q="?", tools=[REFUND]), AGENT, "expected_tools", [call])
    assert refused.value.field == place


def test_a_tool_that_a_call_needs_cannot_be_taken_away():
    stored = case(grading={"expected_tools": [{"name": "refund"}]}, q="?", tools=[REFUND, {"name": "track"}])
    with pytest.raises(FieldError, match="not among the tools"):
        typed(stored, AGENT, "input.tools", [{"name": "track"}])


def test_an_oddity_of_the_source_blocks_no_other_edit():
    calls = [{"name": "gone"}, {"name": "refund"}]
    stored = case(grading={"expected_tools": calls[:1]}, q="?", tools=[REFUND])
    assert typed(stored, AGENT, "expected_tools", calls) == {"grading": {"expected_tools": calls}}


@pytest.mark.parametrize("stored", [case_form.NO_CONTENT, case("x", {"context": ["One"]}, q="One")])
def test_passages_that_are_one_text_for_the_model_are_edited_as_a_list_for_both(stored):
    fields, layout = case_form.for_page(stored, PLAIN, usage(case("x", {"context": ["A", "B"]}, q="A | B")))
    assert case_values.arguments(fields, {"input.q": '["C", "D"]'}, layout) == {
        "input": {"q": "C|D"},
        "grading": {"context": ["C", "D"]},
    }
