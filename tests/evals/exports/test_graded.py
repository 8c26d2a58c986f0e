"""How graders, options, tools and passages are written for each tool. The real tools run them in tests/integration."""

import ast
import importlib
import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats import FORMATS, support
from caseline.evals.exports.formats.promptfoo_assertions import TEMPLATE
from tests.evals.exports.test_formats import CHAT, PLAIN, TOOLS, case, compact, frame, line, marks

CHOICE = Shape(("q", "choices"), choices="choices")
AGENT = Shape(("messages", "tools"), tools="tools")
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
FUNCTION = {"name": "find", "description": "Looks up.", "parameters": SCHEMA}
GEMINI_SCHEMA = {"type": "OBJECT", "properties": {"id": {"type": "INTEGER", "enum": None}}}
CALLS = [{"name": "find", "arguments": {"id": 1}}]


def prepared(name, *inputs, shape=PLAIN, grading=None, policy=None, **columns):
    row = case(*inputs, shape=shape, grading=grading and compact(grading), **columns)
    return FORMATS[name].prepare(frame([row]), shape, policy or Policy())


def graded(name, *inputs, shape=PLAIN, **options):
    return json.loads(FORMATS[name].lines(prepared(name, *inputs, shape=shape, **options), shape, bytes).item())


def warned(name, *inputs, shape=PLAIN, **options):
    return " ".join(FORMATS[name].warnings(prepared(name, *inputs, shape=shape, **options), shape))


@pytest.mark.parametrize("name", TOOLS)
@pytest.mark.parametrize("policy", [Policy(grade=("equals",)), Policy(answers="any"), Policy(tolerance=1)])
def test_settings_that_change_no_verdict_change_no_line(name, policy):
    assert graded(name, "Hi", policy=policy) == line(name, "Hi")


def test_options_are_listed_once_in_each_tools_own_place():
    lines = {name: graded(name, "Floats?", ["Brick", 7, ""], shape=CHOICE, expected="B") for name in TOOLS}
    listed = "A) Brick\nB) 7\nC) (blank)"
    assert lines["promptfoo"]["vars"] == {"q": "Floats?", "choices": listed}
    assert lines["deepeval"]["input"].startswith(f"Floats?\n\n{listed}\n\nChoose one option.")
    assert [lines["inspect"][key] for key in ("input", "choices", "target")] == [
        "Floats?",
        ["Brick", "7", "(blank)"],
        "B",
    ]


@pytest.mark.parametrize("empty", ["", None, []])
def test_a_case_without_options_is_a_plain_question(empty):
    assert "choices" not in graded("inspect", "Why?", empty, shape=CHOICE)
    assert graded("deepeval", "Why?", empty, shape=CHOICE)["input"] == "Why?"
    assert graded("promptfoo", "Why?", empty, shape=CHOICE)["assert"] == [{"type": "equals", "value": "yes"}]


def test_options_may_be_all_of_the_input():
    shape = Shape(("choices",), choices="choices")
    assert "A) x\nB) y" in graded("deepeval", ["x", "y"], shape=shape, expected="A")["input"]
    assert graded("inspect", ["x", "y"], shape=shape, expected="A")["choices"] == ["x", "y"]


@pytest.mark.parametrize(
    "definition",
    [
        FUNCTION,
        {"type": "function", "function": FUNCTION},
        {"type": "function", **FUNCTION},
        {"name": "find", "description": "Looks up.", "input_schema": SCHEMA},
        {"name": "find", "description": "Looks up.", "inputSchema": SCHEMA},
        {"functionDeclarations": [FUNCTION]},
        FUNCTION | {"parameters": {"type": "dict", "properties": {"id": {"type": "int"}}}},
        FUNCTION | {"parameters": {"id": {"type": "int"}}},
    ],
)
def test_tools_of_any_spelling_are_offered_alike_and_not_in_the_prompt(definition):
    lines = {name: graded(name, CHAT, [definition], shape=AGENT) for name in TOOLS}
    offered = [lines["promptfoo"]["options"]["tools"], *(marks(lines[name])["caseline_tools"] for name in TOOLS[1:])]
    assert offered == [[{"type": "function", "function": FUNCTION}]] * 3
    assert lines["inspect"]["input"] == CHAT and "Looks up" not in lines["deepeval"]["input"]


def test_deepeval_gets_passages_and_calls_in_its_own_fields():
    grading = {"context": ["a|b"], "retrieval_context": ["c"], "expected_tools": [*CALLS, {"name": "any"}]}
    golden = graded("deepeval", CHAT, grading=grading)
    assert (golden["context"], golden["retrieval_context"]) == (["a|b"], ["c"])
    assert golden["expected_tools"] == [{"name": "find", "input_parameters": {"id": 1}}, {"name": "any"}]
    assert marks(golden)["caseline_messages"] == CHAT


def test_deepeval_gets_a_scenario_back_as_a_conversation():
    shape, judged = Shape(("scenario",), "expected_outcome"), Policy(grade=("factuality",))
    golden = graded("deepeval", "A refund", shape=shape, policy=judged, metadata={"user_description": "Cross"})
    assert [golden[key] for key in ("scenario", "user_description", "expected_outcome")] == ["A refund", "Cross", "yes"]
    assert "scenario" not in graded("deepeval", "A refund", shape=shape)


def test_deepeval_lines_of_one_export_are_of_one_kind():
    cases = FORMATS["deepeval"].prepare(frame([case(CHAT), case("Hi")]), PLAIN, Policy())
    assert "input" in json.loads(FORMATS["deepeval"].lines(cases[:1], PLAIN, bytes).item())


def test_deepeval_leaves_out_a_passage_that_would_open_a_file():
    cases = prepared("deepeval", "Hi", grading={"context": ["[DEEPEVAL:IMAGE:a.txt]"]})
    assert FORMATS["deepeval"].unsupported(cases, PLAIN).all()


def test_accepted_answers_take_each_tools_form():
    policy = Policy(grade=("icontains",), answers="any")
    lines = {name: graded(name, "Hi", expected=["a", "b", "a"], policy=policy) for name in TOOLS}
    [assertion] = lines["promptfoo"]["assert"]
    assert json.loads(assertion["config"]["grader"]) == {"type": "icontains", "value": ["a", "b"], "any": True}
    assert (lines["inspect"]["target"], lines["deepeval"]["expected_output"]) == (["a", "b"], "a")
    assert marks(lines["deepeval"])["accepted_answers"] == ["a", "b"]


@pytest.mark.parametrize("name", TOOLS)
def test_a_case_is_pending_only_if_it_has_nothing_to_be_graded_by(name):
    assert "pending" not in marks(graded(name, "Hi", expected=None, grading={"rubric": "polite"}))
    assert "pending" not in marks(graded(name, "Hi", expected=None, policy=Policy(grade=("none",))))
    assert marks(graded(name, "Hi", policy=Policy(grade=("rubric",))))["pending"] is True
    assert warned(name, "Hi", expected=None, grading={"rubric": "polite"}) == ""
    assert "1 case has too little to be graded by" in warned(name, "Hi", policy=Policy(grade=("rubric",)))


def test_metadata_is_renamed_only_where_a_field_of_grading_takes_its_name():
    assert marks(graded("inspect", "Hi", metadata={"context": 1}))["context"] == 1
    found = marks(graded("inspect", "Hi", metadata={"context": 1}, grading={"context": ["p"]}))
    assert (found["context"], found["metadata_context"]) == (["p"], 1)


def test_promptfoo_keeps_what_no_assertion_holds():
    test = graded("promptfoo", "Hi", grading={"rubric": "polite"}, policy=Policy(grade=("none",)))
    assert "assert" not in test and test["vars"] == {"input": "Hi", "expected": "yes"}
    assert [marks(test)[key] for key in ("case_expected", "case_grading")] == [
        '{"expected":"yes"}',
        '{"rubric":"polite"}',
    ]
    assert graded("promptfoo", "Hi", expected=None, policy=Policy(grade=("none",)))["vars"] == {"input": "Hi"}


def test_promptfoo_keeps_its_own_assertions():
    own = [
        {"type": "llm-rubric", "value": "polite", "threshold": 0.9, "provider": "openai:gpt-4o"},
        {"type": "similar", "value": "x", "threshold": 0.8, "weight": 2, "metric": "m"},
        {"type": "not-contains-any", "value": ["a", "b"]},
        {"type": "is-json", "value": {"required": ["a"]}},
        {"type": "assert-set", "threshold": 0.5, "assert": [{"type": "latency", "threshold": 100}]},
    ]
    exported = graded("promptfoo", "Hi", grading={"assertions": own})["assert"]
    assert [{key: one[key] for key in given} for one, given in zip(exported, own, strict=True)] == own
    [escaped] = graded("promptfoo", "Hi", grading={"assertions": [{"type": "similar", "value": "{{x}}"}]})["assert"]
    assert escaped["value"] == '{{ "{" }}{{ "{" }}x}}'


@pytest.mark.parametrize("code", [{"type": "javascript", "value": "'{{x}}'"}, {"type": "equals", "value": "file://a"}])
def test_code_goes_only_to_promptfoo_and_only_where_it_is_allowed(code):
    grading = {"assertions": [code]}
    for allowed in (False, True):
        cases = prepared("promptfoo", "Hi", grading=grading, policy=Policy(allow_code=allowed))
        assert FORMATS["promptfoo"].unsupported(cases, PLAIN).to_list() == [not allowed]
    assert graded("promptfoo", "Hi", grading=grading, policy=Policy(allow_code=True))["assert"] == [code]
    for name in ("deepeval", "inspect"):
        assert code["value"] not in json.dumps(graded(name, "Hi", grading=grading))


def test_promptfoo_judges_faithfulness_by_the_passages_whatever_the_columns_are_called():
    options = {"grading": {"context": ["p"]}, "policy": Policy(grade=("faithfulness",))}
    test = graded("promptfoo", "Why {{x}}?", **options)
    assert (test["vars"]["context"], test["vars"]["query"]) == (["p"], "Why { {x}}?")
    assert test["assert"][0]["transform"].endswith("context.vars.context)")
    shape = Shape(("query", "context"))
    assert graded("promptfoo", "Why?", "other", shape=shape, **options)["assert"][0]["transform"].endswith('["p"])')


@pytest.mark.parametrize(
    ("names", "options", "warning"),
    [
        (TOOLS[1:], {"grading": {"assertions": [{"type": "similar", "value": "x"}]}}, "can apply (`similar`)"),
        (["promptfoo"], {"policy": Policy(grade=("none",))}, "no verdict until"),
        (["promptfoo"], {"grading": {"expected_tools": CALLS}}, "asks a provider only once"),
        (["inspect"], {"grading": {"expected_tools": CALLS}}, "offers no tools"),
    ],
)
def test_what_a_tool_cannot_do_is_named(names, options, warning):
    assert [name for name in TOOLS if warning in warned(name, "Hi", **options)] == names


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_that_cannot_be_offered_is_named(name):
    assert "not offered to the model" in warned(name, CHAT, [{"type": "web_search"}, FUNCTION], shape=AGENT)
    assert warned(name, CHAT, [FUNCTION], shape=AGENT) == ""


_KEYS = st.sampled_from(["lang", "a,b", '"', "case_id", "pending", "$ref", "conversationId"])
_SCALARS = st.sampled_from(["de", '"x":1,', "}", "file://a", "{{x}}", 1.5, True, None])
_NESTING = st.recursive(_SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2))


@pytest.mark.integration
@settings(max_examples=50)
@given(st.dictionaries(_KEYS, _NESTING))
def test_promptfoo_can_filter_on_each_plain_value_of_the_metadata(metadata):
    def is_plain(value):
        items = value if isinstance(value, list) else [value]
        return items and all(item in ("de", '"x":1,', "}", 1.5, True) for item in items)

    found = marks(line("promptfoo", "Hi", metadata=metadata))
    assert json.loads(found.pop("case_metadata", "{}")) == metadata
    wanted = {key: value for key, value in metadata.items() if key in ("lang", "a,b", '"') and is_plain(value)}
    assert found == {"case_id": "c1", **wanted}


@pytest.mark.parametrize("adapter", ["for_inspect", "for_deepeval"])
def test_a_support_file_needs_no_caseline_and_defines_no_name_twice(adapter):
    module = ast.parse(support.for_python(adapter, ["a"]))
    sources = [node.module for node in ast.walk(module) if isinstance(node, ast.ImportFrom)]
    defined = [node.name for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    defined += [node.targets[0].id for node in module.body if isinstance(node, ast.Assign)]
    assert not any(source.startswith("caseline") for source in sources)
    assert max(Counter(defined).values()) == 1


def test_no_script_holds_a_template():
    assert not re.search(TEMPLATE, support.for_config({"key": ["{{ env.A }}"]}, {"": "{{{% #}"}))


def test_the_shared_patterns_mean_the_same_in_javascript():
    modules = [importlib.import_module(f"caseline.core.model.checks.{name}") for name in support._TWINS]
    patterns = [value for module in modules for value in vars(module).values() if isinstance(value, re.Pattern)]
    assert len(patterns) > 50
    assert [one for one in patterns if re.search(r"\(\?P|(?<!\\)\\s(?!qrt)", one.pattern)] == []
    assert [one for one in patterns if re.search(r"(?<!\\)\\[bdw]", one.pattern) and not one.flags & re.ASCII] == []


@pytest.mark.parametrize("name", TOOLS)
@pytest.mark.parametrize(
    "definition",
    [
        {"functionDeclarations": [{"name": "find", "description": "Looks up.", "parameters": GEMINI_SCHEMA}]},
        {"name": "find", "description": "Looks up.", "parameters_json_schema": SCHEMA},
        {"toolSpec": {"name": "find", "description": "Looks up.", "inputSchema": {"json": SCHEMA}}},
    ],
)
def test_geminis_and_bedrocks_tools_are_offered_as_json_schemas(name, definition):
    found = graded(name, CHAT, [definition], shape=AGENT)
    offered = found["options"]["tools"] if name == "promptfoo" else marks(found)["caseline_tools"]
    assert offered == [{"type": "function", "function": FUNCTION}]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {"id": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "none"}]},
        ),
        (
            {"role": "model", "parts": [{"functionCall": {"id": "t", "name": "find", "args": {"id": 1}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "none"}}]},
        ),
        (
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "t", "name": "find", "input": {"id": 1}}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "t", "content": [{"text": "none"}]}}]},
        ),
        (
            {"role": "ai", "content": "", "tool_calls": [{"id": "t", "name": "find", "args": {"id": 1}}]},
            {"role": "tool", "tool_call_id": "t", "content": "none"},
        ),
    ],
)
def test_a_chats_earlier_calls_reach_promptfoo_in_one_form(call, result):
    usual = {"id": "t", "type": "function", "function": {"name": "find", "arguments": '{"id":1}'}}
    assert graded("promptfoo", [call, result])["vars"]["input"] == [
        {"role": "assistant", "content": "", "tool_calls": [usual]},
        {"role": "tool", "content": "none", "tool_call_id": "t"},
    ]
