import copy
import dataclasses
from datetime import UTC, datetime

import numpy as np
import pydantic
import pytest

import caseline
from caseline.core.model.case import Case
from caseline.core.model.graders import graders_of
from caseline.core.settings.grading import Policy
from tests.conformance import STATED, openai_call

CALLS = [{"name": "find"}]
CONTAINS = {"type": "contains", "value": "x"}


def case_with(graders):
    blank = dict.fromkeys(field.name for field in dataclasses.fields(Case))
    return Case(**blank | {"id": "c1", "added": datetime.now(UTC), "graders": graders})


def grade(output, answer=None, choices=None, policy=None, **grading):
    return caseline.grade(case_with(graders_of(answer, grading, choices, policy or Policy())), output)


def test_every_stated_pair_has_its_verdict():
    assert [pair for pair in STATED if caseline.grade(case_with(pair.graders), pair.output) != pair.passes] == []


@pytest.mark.parametrize(
    ("names", "answer", "choices", "grading", "types"),
    [
        ((), "x", None, {}, ["equals"]),
        ((), "x", [], {"context": ["p"]}, ["equals"]),
        ((), None, None, {"context": ["p"]}, []),
        ((), "B", ["a", "b"], {}, ["choice"]),
        ((), None, ["a", "b"], {}, []),
        ((), "a reference", None, {"rubric": "r"}, ["rubric"]),
        ((), "x", None, {"expected_tools": CALLS}, ["equals", "tools"]),
        ((), "a reference", None, {"assertions": [CONTAINS]}, ["contains"]),
        (("number", "not-contains"), "1", None, {"rubric": "r"}, ["number", "not-contains"]),
        (("iequals",), "x", None, {"assertions": [CONTAINS]}, ["iequals", "contains"]),
        (("iequals", "tools"), "x", None, {"assertions": [CONTAINS]}, []),
        (("faithfulness",), None, None, {"retrieval_context": ["p"]}, ["faithfulness"]),
        (("faithfulness",), "x", None, {}, []),
        (("none",), None, None, {}, ["none"]),
    ],
)
def test_what_a_case_holds_and_the_settings_decide_its_graders(names, answer, choices, grading, types):
    assert [grader["type"] for grader in graders_of(answer, grading, choices, Policy(grade=names))] == types


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "similar", "value": "x", "threshold": 0.8},
        {"type": "javascript", "value": "true"},
        {"type": "equals", "value": "x", "transform": "output.trim()"},
        {"type": "is-json", "value": {"required": ["a"]}},
        {"type": "assert-set", "assert": [CONTAINS, {"type": "llm-rubric", "value": "polite"}]},
    ],
)
def test_an_assertion_that_only_promptfoo_knows_gives_no_verdict(assertion):
    with pytest.raises(caseline.CaselineError, match=f"only Promptfoo can apply this `{assertion['type']}`"):
        grade("x", assertions=[CONTAINS, assertion])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"rubric": "polite"}, "`rubric` needs a model"),
        ({"assertions": [{"type": "llm-rubric", "value": "polite"}]}, "`llm-rubric` needs a model"),
        ({"answer": "y", "policy": Policy(grade=("equals", "factuality"))}, "`factuality` needs a model"),
        ({"context": ["p"], "policy": Policy(grade=("faithfulness",))}, "`faithfulness` needs a model"),
        ({"policy": Policy(grade=("none",))}, "its grader is `none`"),
        ({}, "lacks what its graders need"),
    ],
)
def test_a_case_that_needs_a_judge_or_has_no_grader_is_refused(given, cause):
    with pytest.raises(caseline.CaselineError, match=f"Case `c1` gets no verdict here: .*{cause}"):
        grade("x", **given)


@pytest.mark.parametrize(
    ("pattern", "output"),
    [("^(a|a)*$", "a" * 60 + "!"), ("((a{999}){999}){999}", "a"), ("(" * 5000 + ")" * 5000, "a")],
    ids=["backtracking", "counted repeats", "nesting"],
)
def test_a_pattern_cannot_hang_grade(pattern, output):
    with pytest.raises(caseline.CaselineError, match="the pattern is too large, or took over 1 s"):
        grade(output, pattern, policy=Policy(grade=("not-regex",)))


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "number", "value": 1, "tolerance": "wide"},
        {"type": "equals", "value": "x", "any": True},
        {"type": "equals", "value": "x", "normalizeUnicode": "NFX"},
        {"type": "tools", "value": [7]},
        {"type": "choice", "value": "A"},
        {"type": "assert-set", "assert": [None, {"value": 1}]},
        {"type": "contains-any", "value": 3},
    ],
)
def test_a_malformed_assertion_gives_no_verdict(assertion):
    with pytest.raises(caseline.CaselineError, match="gets no verdict"):
        grade("x", assertions=[assertion])


def test_an_assertion_may_list_its_values_as_promptfoo_allows():
    listed = [{"type": "contains-all", "value": "a, b"}, {"type": "tools", "value": "find"}]
    assert [bool(grade({"output": text, "tool_calls": CALLS}, assertions=listed)) for text in ("ba", "a")] == [
        True,
        False,
    ]


def test_a_verdict_is_true_or_false_and_says_why():
    passed, failed = grade("x", "x"), grade("It is 17", "#### 18", policy=Policy(grade=("number",)))
    assert (bool(passed), bool(failed), passed + failed, failed.passed) == (True, False, 1, False)
    assert failed.reason == """`number` fails: the output's final answer is "It is 17", against "#### 18"."""
    assert copy.deepcopy(failed).reason == failed.reason


def test_an_output_may_be_an_sdk_object_or_a_python_value():
    class Message(pydantic.BaseModel):
        role: str = "assistant"
        content: str | None = None
        tool_calls: list | None = None
        function_call: None = None

    assert grade(Message(content="x"), "x")
    assert grade([Message(tool_calls=[openai_call("find", {})]), Message(content="x")], "x", expected_tools=CALLS)
    assert grade(np.int64(7), 7)
    assert grade(True, True)
    as_json = Policy(grade=("json",))
    assert grade({"content": "x", "role": "assistant"}, {"role": "assistant", "content": "x"}, policy=as_json)


@pytest.mark.parametrize(
    "output",
    [
        None,
        {},
        {"data": {"reply": "x"}},
        {"output": "x", "error": "timed out"},
        {"role": "assistant", "content": [{"type": "hologram"}, {"type": "text", "text": "x"}]},
        {"candidates": [{"finishReason": "SAFETY"}]},
        TimeoutError("x"),
        object(),
    ],
)
def test_an_output_of_an_unknown_shape_gets_no_verdict(output):
    with pytest.raises(caseline.CaselineError, match="Caseline gives no verdict on this reply"):
        grade(output, "x", policy=Policy(grade=("icontains",)))


def test_calls_under_an_unknown_key_are_not_taken_for_no_calls():
    with pytest.raises(caseline.CaselineError, match="Caseline gives no verdict on this reply"):
        grade({"output": "Done", "steps": [{"used": "find"}]}, expected_tools=[])


def test_json_is_a_call_only_where_calls_are_expected():
    assert grade('{"name":"find"}', '{"name":"find"}') and grade({"name": "find"}, '{"name":"find"}')


def test_the_arguments_of_grade_cannot_be_swapped():
    with pytest.raises(caseline.CaselineError, match="takes a case and then an output"):
        caseline.grade("x", case_with([CONTAINS]))
