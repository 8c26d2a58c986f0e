"""Files that hold their answer a second time, inside what would be the prompt."""

import pytest

from caseline.core.base.errors import UnreadableFileError

ASK = {"role": "user", "content": "What floats?"}
REPLY = {"role": "assistant", "content": "Cork"}
CHECK = {"vars": {"country": "Peru", "capital": "Lima"}, "assert": [{"type": "icontains", "value": "{{capital}}"}]}


def config(prompt, **more):
    return {"prompts": [prompt], "providers": ["echo"], "tests": [CHECK], **more}


@pytest.mark.parametrize("asked", ["question", "instruction"])
def test_a_text_of_question_and_answer_is_not_shown(typed, asked):
    found = typed([{asked: "What floats?", "answer": "Cork", "text": "<s>[INST] What floats? [/INST] Cork </s>"}])
    assert found.case["input"] == {asked: "What floats?"}


def test_a_passage_or_a_prompt_that_mentions_the_answer_is_shown(typed):
    assert "text" in typed([{"question": "What floats?", "answer": "Cork", "text": "It is Cork"}]).case["input"]
    rows = [{"text": "Fine", "prompt": "Is Fine good or bad", "label": label} for label in ("good", "bad")]
    assert "prompt" in typed(rows).case["input"]


@pytest.mark.parametrize(
    "row",
    [{"dialog": [ASK, REPLY]}, {"messages": [ASK, REPLY], "answer": "Cork"}, {"input": [ASK, REPLY], "ideal": "Cork"}],
)
def test_a_chat_loses_the_reply_that_is_its_answer(typed, row):
    found = typed([row])
    assert (list(found.case["input"].values()), found.answers) == ([[ASK]], ["Cork"])


def test_a_chat_that_is_to_be_judged_keeps_its_reply(typed):
    assert typed([{"messages": [ASK, REPLY], "label": "polite"}]).case["input"] == {"messages": [ASK, REPLY]}


def test_a_finished_chat_beside_expected_calls_is_asked_about(typed):
    found = typed([{"user_input": [ASK, REPLY], "reference_tool_calls": [{"name": "find", "args": {}}]}])
    assert "may show the expected calls" in found.questions["roles"]


def test_gemini_tuning(typed):
    contents = [{"role": "user", "parts": [{"text": "What floats?"}]}, {"role": "model", "parts": [{"text": "Cork"}]}]
    found = typed([{"systemInstruction": {"parts": [{"text": "Be brief"}]}, "contents": contents}])
    assert [message["role"] for message in found.case["input"]["contents"]] == ["system", "user"]
    assert found.answers == ["Cork"]


@pytest.mark.parametrize(
    "output", [[{"index": 0, "message": REPLY}], {"generations": [[{"text": "Cork"}]], "llm_output": {}}]
)
def test_a_models_whole_result_gives_its_text(typed, output):
    found = typed([{"inputs": {"question": "What floats?"}, "outputs": output}])
    assert (found.answers, found.dataset) == (["Cork"], {})


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}},
            {"role": "function", "content": "1"},
        ),
        ({"from": "function_call", "value": '{"name": "f"}'}, {"from": "observation", "value": "1"}),
        ({"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": {}}]}, {"type": "tool", "content": "1"}),
    ],
)
def test_each_result_in_a_chat_is_tied_to_its_call(typed, call, result):
    messages = typed([{"messages": [ASK, call, result, call, result, REPLY]}]).case["input"]["messages"]
    function = {"name": "f", "arguments": "{}"}
    assert [message["tool_calls"] for message in messages[1::2]] == [
        [{"id": f"call_{n}", "type": "function", "function": function}] for n in (1, 2)
    ]
    assert messages[2::2] == [{"role": "tool", "content": "1", "tool_call_id": f"call_{n}"} for n in (1, 2)]


def test_a_var_that_only_assertions_use_is_not_shown(typed):
    found = typed(config("The capital of {{ country | upper }}?"), "a.json")
    assert (found.case["input"], found.case["metadata"]) == ({"country": "Peru"}, {"capital": "Lima"})
    assert found.case["grading"] == {"assertions": [{"type": "icontains", "value": "Lima"}]}


def test_a_var_that_a_prompt_uses_or_may_use_is_shown(typed):
    used = typed(config("Write of {{capital}} in {{country}}"), "a.json")
    assert (used.case["input"], used.warnings) == (CHECK["vars"], "")
    unknown = typed(config("file://prompt.txt"), "a.json")
    assert unknown.case["input"] == CHECK["vars"]
    assert "an assertion uses the var `capital`" in unknown.warnings


def test_what_a_config_holds_beside_its_tests_is_named(typed):
    providers = [{"id": "echo", "config": {"tools": [{"name": "f"}]}}]
    found = typed(config("{{country}}", providers=providers, scenarios=[{"config": [], "tests": [CHECK]}]), "a.json")
    assert "`scenarios` are not imported" in found.warnings
    assert "tools are not imported" in found.warnings


@pytest.mark.parametrize("tests", [["file://a.csv"], [CHECK, "file://a.csv"]])
def test_a_config_whose_tests_name_files_says_so(typed, tests):
    with pytest.raises(UnreadableFileError, match="name other files"):
        typed(config("{{country}}", tests=tests), "a.json")


def test_a_rubric_among_the_vars_is_not_shown_and_is_named(typed):
    found = typed([{"topic": "Peru", "rubric": "Names Lima", "__expected": "llm-rubric: {{rubric}}"}], "a.csv")
    assert found.case["input"] == {"topic": "Peru"}
    assert found.case["grading"] == {"assertions": [{"type": "llm-rubric", "value": "Names Lima"}]}
    assert 'The model is not shown "rubric"' in found.notices


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_vars_fill_each_other_in_but_never_with_the_answer(typed, name):
    given = {"ask": "Of {{item}}: {{ x }} {{ask}} {{answer}}", "item": "ripe {{fruit}}", "fruit": "figs", "answer": "4"}
    found = typed([given | {"__expected": "4"} if name == "a.csv" else {"vars": given}], name)
    assert found.case["input"]["ask"] == "Of ripe figs: {{ x }} {{ask}} {{answer}}"


def test_vars_that_multiply_are_refused(typed):
    given = {f"v{n}": f"{{{{v{n + 1}}}}}" * 100 for n in range(5)}
    assert "over a million characters" in typed([{"vars": given}]).errors


def test_a_system_prompt_beside_the_messages_opens_them(typed):
    found = typed([{"system": "Be brief", "messages": [ASK, REPLY]}])
    assert found.case["input"] == {"messages": [{"role": "system", "content": "Be brief"}, ASK]}
