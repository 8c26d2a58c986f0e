"""Each known layout, in the forms that its maker writes."""

import json

import pytest

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.sources import LayoutName
from caseline.ingest.rows.layouts.known import LAYOUTS


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


ANCHOR = "Where is the anchor?"
FIND = [{"type": "function", "function": {"name": "find"}}]
GET_ORDER = {"name": "get_order", "description": "look up"} | {
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}
}
SUPPORT = [{"role": "system", "content": "You are support"}, user("hi"), assistant("Hello"), user("where is order 0?")]
SUM = {"question": "What is 0+0?", "choices": ["0", "1", "2", "3"]}
PASSAGE = "The anchor is at pier 2."
REFUNDS = ["Product 0 can be refunded within 10 days.", "Shipping for product 0 is free."]
# The layout, how many cases are ready, and the first one's input, answer and grading.
FILES = {
    "accepted.jsonl": ("qa", 6, {"question": "Capital number 0?"}, ["City0", "City 0 Town"], {}),
    "agent.jsonl": (
        "agent",
        7,
        {"messages": SUPPORT, "tools": [{"type": "function", "function": GET_ORDER}]},
        "Order 0 shipped",
        {"expected_tools": [{"name": "get_order", "arguments": {"id": 0}}]},
    ),
    "alpaca.json": ("alpaca", 6, {"instruction": "Describe a anchor.", "input": ""}, "A thing at the port.", {}),
    "chats.jsonl": ("qa", 3, {"input": [user("Where is the dock?")]}, "a", {}),
    "finetune.jsonl": ("openai-chat", 6, {"messages": [user(ANCHOR)]}, "Pier 0.", {}),
    "goldens.json": (
        "deepeval",
        6,
        {"input": ANCHOR},
        "Pier 1",
        {"context": ["Map"], "retrieval_context": ["Leaflet"], "expected_tools": [{"name": "find"}]},
    ),
    "ideal.jsonl": ("openai-evals", 6, {"input": "anchor"}, ["anchor"], {}),
    "inspect_choices.jsonl": (
        "inspect",
        6,
        {"input": "Which of these floats by the anchor?", "choices": ["Brick", "Cork", "Coin"]},
        "B",
        {},
    ),
    "langfuse.csv": ("langfuse", 6, {"input": ANCHOR}, "Pier 0", {}),
    "langfuse.jsonl": ("langfuse", 5, {"question": "q1"}, "a1", {}),
    "langsmith.jsonl": ("langsmith", 6, {"question": "q0"}, "a0", {}),
    "mmlu.csv": ("mmlu", 6, SUM, "A", {}),
    "mmlu_hf.jsonl": ("mmlu", 7, SUM, "A", {}),
    "promptfoo.csv": (
        "promptfoo",
        6,
        {"body": "the anchor is here"},
        None,
        {"assertions": [{"type": "icontains", "value": "anchor"}]},
    ),
    "promptfoo.yaml": (
        "promptfoo",
        1,
        {"question": "Colour of the buoy?"},
        None,
        {"assertions": [{"type": "contains", "value": "red"}]},
    ),
    "promptfoo_several.csv": (
        "promptfoo",
        6,
        {"body": "q 0"},
        None,
        {"assertions": [{"type": "contains", "value": "secret0"}, {"type": "llm-rubric", "value": "polite"}]},
    ),
    "rag.jsonl": (
        "rag",
        7,
        {"question": "What is the refund window for product 0?", "contexts": REFUNDS},
        "10 days",
        {"context": REFUNDS},
    ),
    "ragas.csv": ("ragas", 6, {"user_input": ANCHOR}, "By pier 0.", {"context": ["A note."]}),
    "rows.jsonl.gz": ("qa", 6, {"input": "anchor"}, "anchor", {}),
    "rubric.jsonl": (
        "rubric",
        7,
        {"prompt": "Write a poem about topic 0"},
        None,
        {"rubric": "Mentions topic 0; is under 50 words"},
    ),
    "squad.json": (
        "squad",
        4,
        {"context": PASSAGE, "question": "Where is the anchor, take 0?"},
        ["pier 2"],
        {"context": [PASSAGE]},
    ),
    "tools.jsonl": (
        "openai-chat",
        6,
        {"messages": [user("Find the anchor")], "tools": FIND},
        None,
        {"expected_tools": [{"name": "find", "arguments": {}}]},
    ),
}


def test_the_tables_are_whole(files):
    assert set(FILES) == {path.name for path in files.iterdir()}
    assert {layout.name for layout in LAYOUTS} == set(LayoutName.__args__) - {"none"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_eval_with_no_option(bench, cli, files, name):
    layout, ready, case_input, answer, grading = FILES[name]
    (bench.root / name).write_bytes((files / name).read_bytes())
    assert f"Layout: {layout}\n" in cli("preview", name).out
    bench.configure(exports=[], near_duplicates=False)
    printed = cli("import", name, "--dataset", "d", *["--yes"] * (name == "rag.jsonl"))  # It may be retrieved.
    assert f"`{layout}`" in printed.err and "guess" not in printed.err

    snapshot = bench.snapshot()
    first = min(bench.cases().values(), key=lambda case: case["source"]["row"])
    assert (first["input"], first["grading"]) == (case_input, grading)
    assert (first["expected"] and first["expected"][snapshot.shape.output]) == answer
    assert (snapshot.mode, snapshot.index["ready"].sum()) == ("pairs", ready)
    assert (snapshot.shape.choices, snapshot.shape.tools) == tuple(
        key if key in case_input else None for key in ("choices", "tools")
    )
    assert snapshot.policy.answers == ("any" if isinstance(answer, list) else "one")


def test_each_spelling_of_a_chat_is_a_chat(typed, files):
    assert typed((files / "chats.jsonl").read_bytes()).all("input") == [
        {"input": [user("Where is the dock?")]},
        {"input": [user("Where is the ferry?")]},
        {"input": [user([{"type": "text", "text": "Where is the gull?"}])]},
    ]


def test_archived_items_are_counted(typed, files):
    assert "Left out 1 row whose `status` is ARCHIVED" in typed((files / "langfuse.jsonl").read_bytes()).notices


@pytest.mark.parametrize(
    "cell",
    [
        """["It's one.", 'Two,\\nlines']""",  # Python
        """["It's one."\n 'Two,\\nlines']""",  # NumPy
        """["It's one.", "Two,\\nlines"]""",  # JSON
    ],
)
def test_passages_may_be_a_list_as_text(typed, cell):
    row = {"user_input": "q", "retrieved_contexts": cell, "response": "what it said", "reference": "a"}
    found = typed([row], "a.csv")
    assert (found.case["input"], found.answers) == ({"user_input": "q"}, ["a"])
    assert found.case["grading"] == {"retrieval_context": ["It's one.", "Two,\nlines"]}


def test_a_list_that_was_cut_short_is_an_error_and_a_citation_is_a_passage(typed):
    rows = [{"user_input": "q", "reference_contexts": cell, "reference": "a"} for cell in ("[1] See [2]", "['a', 'b")]
    assert "row 3: this begins as a list" in typed(rows, "a.csv").errors
    assert typed(rows[:1], "a.csv").case["grading"] == {"context": ["[1] See [2]"]}


def test_ragas_of_2024_has_the_systems_answer_beside_the_truth(typed):
    found = typed([{"question": "q", "answer": "said", "contexts": ["c"], "ground_truths": ["t1", "t2"]}])
    assert (found.case["input"], found.answers, found.dataset) == (
        {"question": "q"},
        [["t1", "t2"]],
        {"answers": "any"},
    )
    assert found.case["grading"] == {"retrieval_context": ["c"]}


def test_ragas_saved_as_columns(typed):
    columns = {"question": ["q", "r"], "answer": ["x", "y"], "contexts": [["c"], ["d"]], "ground_truth": ["t", "u"]}
    found = typed(columns, "a.json")
    assert (found.layout, found.answers) == ("ragas", ["t", "u"])
    assert not found.questions


def test_an_answer_that_may_be_the_systems_is_asked_about(typed):
    rows = [{"question": "q", "answer": "said", "contexts": ["c"]}]
    assert typed(rows).answers == ["said"]
    assert "Ragas" in typed(rows).questions["roles"]
    followed = typed(rows, columns={"answer": "skip"})
    assert followed.answers == [None] and "roles" not in followed.questions
    assert "roles" not in typed(rows, columns={"answer": "output"}).questions


def test_ragas_conversations(typed):
    row = {
        "user_input": [{"content": "Book it", "metadata": None, "type": "human"}],
        "reference_tool_calls": [{"name": "book", "args": {"n": 2}}],
        "rubrics": {"score1": "Rude", "score5": "Kind"},
    }
    case = typed([row]).case
    assert case["input"] == {"user_input": [user("Book it")]}
    assert case["grading"] == {
        "expected_tools": [{"name": "book", "arguments": {"n": 2}}],
        "rubric": "- score1: Rude\n- score5: Kind",
    }


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_deepeval_joins_passages_with_a_bar(typed, name):
    row = {
        "input": "q",
        "actual_output": "said",
        "expected_output": "a",
        "context": "c, 1|c2",
        "expected_tools": '[{"name": "f", "type": "FUNCTION", "inputParameters": {"x": 1}}]',
        "additional_metadata": '{"lang": "de"}',
        "expectations": '{"must": [], "must_not": ["swear"]}',
    }
    case = typed([row], name).case
    assert (case["input"], case["metadata"]) == ({"input": "q"}, {"actual_output": "said", "lang": "de"})
    assert case["grading"] == {
        "context": ["c, 1", "c2"],
        "expected_tools": [{"name": "f", "arguments": {"x": 1}}],
        "rubric": "Must not:\n- swear",
    }


def test_goldens_without_answers_are_left_to_the_users_metrics(typed):
    found = typed([{"input": "q", "actual_output": None, "expected_output": None, "context": ["c"]}], "a.json")
    assert (found.dataset, found.case["grading"]) == ({"grade": "none"}, {"context": ["c"]})


@pytest.mark.parametrize("turns", [[user("Hi") | {"user_id": None}], None])
def test_conversational_goldens_are_judged_by_their_outcome(typed, turns):
    found = typed([{"scenario": "Wants a refund", "turns": turns, "expected_outcome": "Refunded", "context": ["c"]}])
    assert found.case["input"] == ({"turns": [user("Hi")]} if turns else {"scenario": "Wants a refund"})
    assert (found.answers, found.dataset) == (["Refunded"], {"grade": "factuality"})
    assert found.case["grading"] == {"context": ["c"]}


def test_inspect_lists_choices_between_commas_and_has_its_metadata_as_json(typed):
    case = typed([{"input": "q", "choices": "Brick, Cork", "target": "B", "metadata": '{"lang": "de"}'}], "a.csv").case
    assert (case["input"]["choices"], case["metadata"]) == (["Brick", "Cork"], {"lang": "de"})


@pytest.mark.parametrize("first", ["Which?,w,x,y,z,C", "Which?,A,same,same,z,A"])
def test_the_original_mmlu_files_have_no_header(typed, first):
    found = typed(f"{first}\nAnd now?,1,2,3,4,B\nOr this?,1,2,3,4,D\n", "a.csv")
    assert (found.layout, found.answers) == ("mmlu", [first[-1], "B", "D"])
    assert found.case["input"] == {"question": "Which?", "choices": first.split(",")[1:5]}


@pytest.mark.parametrize(
    ("layout", "row", "shown"),
    [
        ("mmlu", {"question": "q", "subject": "s", "choices": ["x", "y", "z"], "answer": 1}, {"question": "q"}),
        ("mmlu", {"question": "q", "options": ["x", "y", "z"], "answer": "B", "answer_index": 1}, {"question": "q"}),
        (
            "arc",
            {"question": "q", "choices": {"text": ["x", "y", "z"], "label": ["1", "2", "3"]}, "answerKey": "2"},
            {"question": "q"},
        ),
        (
            "arc",
            {
                "question": {"stem": "q", "choices": [{"text": t, "label": n} for t, n in ("xA", "yB")]},
                "answerKey": "B",
            },
            {"question": "q"},
        ),
        ("hellaswag", {"ind": 4, "ctx": "q", "ctx_a": "q", "endings": ["x", "y", "z"], "label": "1"}, {"ctx": "q"}),
        ("winogrande", {"sentence": "q", "option1": "x", "option2": "y", "answer": "2"}, {"sentence": "q"}),
        ("piqa", {"goal": "q", "sol1": "x", "sol2": "y", "label": 1}, {"goal": "q"}),
        (
            "siqa",
            {"context": "c", "question": "q", "answerA": "x", "answerB": "y", "answerC": "z", "label": "2"},
            {"context": "c", "question": "q"},
        ),
        (
            "copa",
            {"premise": "p", "choice1": "x", "choice2": "y", "question": "cause", "label": 1},
            {"premise": "p", "question": "cause"},
        ),
    ],
)
def test_multiple_choice_sets_count_as_their_makers_do(typed, layout, row, shown):
    found = typed([row])
    *_, options = (value for value in found.case["input"].values() if isinstance(value, list))
    assert (found.layout, found.answers, options[1], found.warnings) == (layout, ["B"], "y", "")
    assert {key: value for key, value in found.case["input"].items() if value is not options} == shown


def test_arc_as_pandas_saves_it(typed):
    options = "{'text': array(['x', 'y'], dtype=object), 'label': array(['A', 'B'], dtype=object)}"
    assert typed([{"question": "q", "choices": options, "answerKey": "B"}], "a.csv").case["input"]["choices"] == [
        "x",
        "y",
    ]


def test_squad_questions_that_have_no_answer_are_pending(typed):
    rows = [
        {
            "id": "1",
            "title": "t",
            "context": "c",
            "question": "q1",
            "answers": {"text": ["a", "b"], "answer_start": [0, 1]},
        },
        {"id": "2", "title": "t", "context": "c", "question": "q2", "answers": {"text": [], "answer_start": []}},
    ]
    found = typed(rows)
    assert (found.layout, found.answers, found.all("id")) == ("squad", [["a", "b"], None], ["1", "2"])


def test_sharegpt_with_a_system_column_calls_and_tools_as_text(typed):
    call = {"from": "function_call", "value": '{"name": "find", "arguments": {"x": 1}}'}
    tools = json.dumps([{"name": "find"}])
    asked = {"from": "human", "value": "q"}
    rows = [
        {"conversations": [asked, {"from": "gpt", "value": "a"}], "system": "Be brief.", "tools": "[]"},
        {"conversations": [asked, call], "system": "", "tools": tools},
        {"conversations": [asked, {"from": "gpt", "value": "b"}, asked], "system": "", "tools": ""},
    ]
    found = typed(rows)
    assert found.all("input")[:2] == [
        {"conversations": [{"role": "system", "content": "Be brief."}, user("q")], "tools": ""},
        {"conversations": [user("q")], "tools": [{"name": "find"}]},
    ]
    assert found.answers == ["a", None, "b"]
    assert found.all("grading") == [None, {"expected_tools": [{"name": "find", "arguments": {"x": 1}}]}, None]
    assert "row 3: the last assistant message is the answer" in found.warnings


def test_fine_tuning_keeps_the_earlier_turns_and_takes_the_older_function_calls(typed):
    before = [user("q"), assistant("first"), user("again")]
    called = {"role": "assistant", "function_call": {"name": "f", "arguments": '{"x": 1}'}}
    found = typed([{"messages": [*before, last], "functions": [{"name": "f"}]} for last in (assistant("a"), called)])
    assert found.all("input") == [{"messages": before, "functions": [{"name": "f"}]}] * 2
    assert (found.answers, found.cases[1]["grading"]["expected_tools"][0]["arguments"]) == (["a", None], {"x": 1})


def test_alpacas_text_column_holds_the_answer_and_is_not_shown(typed):
    case = typed([{"instruction": "i", "input": "", "output": "o", "text": "i ### Response: o"}]).case
    assert case["input"] == {"instruction": "i", "input": ""}


def test_mt_bench_asks_the_first_turn(typed):
    found = typed(
        [{"question_id": 81, "turns": ["a", "b"]}, {"question_id": 82, "turns": ["c", "d"], "reference": ["r", "s"]}]
    )
    assert (found.case["input"], found.answers, found.dataset) == ({"question": "a"}, [None, "r"], {"grade": "none"})


QUESTION, ANSWER, GERMAN = {"question": "q, too"}, {"answer": "a"}, {"lang": "de"}


@pytest.mark.parametrize(
    ("layout", "name", "row"),
    [
        (
            "langsmith",
            "a.jsonl",
            {"id": "7", "inputs": QUESTION, "outputs": ANSWER | {"source": "s"}, "metadata": GERMAN},
        ),
        ("langsmith", "a.csv", {"id": "7", "input_question": "q, too", "output_answer": "a", "metadata_lang": "de"}),
        ("phoenix", "a.jsonl", {"id": "7", "node_id": "n", "input": QUESTION, "output": ANSWER, "metadata": GERMAN}),
        (
            "phoenix",
            "a.csv",
            {"id": "7", "node_id": "n", "input.question": "q, too", "output.answer": "a", "metadata.lang": "de"},
        ),
        (
            "phoenix",
            "a.csv",
            {"example_id": "7", "input_question": "q, too", "output_answer": "a", "metadata_lang": "de"},
        ),
        ("braintrust", "a.json", {"id": "7", "_xact_id": "1", "input": QUESTION, "expected": "a", "metadata": GERMAN}),
        ("braintrust", "a.jsonl", {"id": "7", "input": QUESTION, "expected": ANSWER, "metadata": GERMAN, "tags": []}),
        (
            "langfuse",
            "a.csv",
            {"id": "7", "status": "ACTIVE", "input": json.dumps(QUESTION), "expectedOutput": "a"}
            | {"metadata": json.dumps(GERMAN)},
        ),
        (
            "langfuse",
            "a.csv",
            {"id": '"7"', "status": '"ACTIVE"', "input": json.dumps(QUESTION), "expectedOutput": '"a"'}
            | {"metadata": json.dumps(GERMAN), "createdAt": '"2025-01-01"'},
        ),
        (
            "mlflow",
            "a.csv",  # As pandas saves `to_df()`.
            {"inputs": QUESTION, "expectations": {"expected_response": "a"}, "lang": "de", "dataset_record_id": "7"},
        ),
    ],
)
def test_the_platforms_exports_give_the_same_case(typed, layout, name, row):
    found = typed([row], name)
    assert (found.layout, found.case["id"], found.case["input"], found.answers) == (layout, "7", QUESTION, ["a"])
    assert (found.case["metadata"]["lang"], found.warnings) == ("de", "")


def test_mlflows_expectations_are_a_rubric_and_passages(typed):
    expectations = {
        "expected_facts": ["It is red."],
        "guidelines": "Be brief.",
        "expected_retrieved_context": [{"doc_uri": "u", "content": "c"}],
    }
    found = typed([{"inputs": QUESTION, "outputs": "what it said", "expectations": expectations}])
    assert found.answers == [None]
    assert found.case["grading"] == {
        "context": ["c"],
        "rubric": "Guidelines:\nBe brief.\n\nExpected facts:\n- It is red.",
    }


@pytest.mark.parametrize(
    "reply",
    [
        {"messages": [assistant("a")]},
        {"output": {"type": "ai", "data": {"content": "a"}}},
        {"choices": [{"message": assistant("a")}]},
        assistant("a"),
    ],
)
def test_a_platforms_chat_examples_have_a_message_as_their_output(typed, reply):
    asked = {"messages": [{"type": "human", "data": {"content": "q"}}], "tools": FIND, "model": "m"}
    found = typed([{"inputs": asked, "outputs": reply}])
    assert (found.case["input"], found.answers) == ({"messages": [user("q")], "tools": FIND}, ["a"])


def test_an_output_of_several_fields_is_one_answer(typed):
    found = typed([{"inputs": QUESTION, "outputs": {"city": "Oslo", "days": 3}}])
    assert found.answers == [{"city": "Oslo", "days": 3}]


def test_an_answer_among_a_platforms_inputs_is_not_shown(typed):
    found = typed([{"inputs": QUESTION | {"ground_truth": "t"}, "outputs": ANSWER}])
    assert (found.case["input"], found.answers) == (QUESTION, ["a"])


def test_a_layout_can_be_forced_or_turned_off(typed):
    row = {"input": "q", "target": "B", "choices": "Brick,Cork", "sandbox": "local"}
    assert typed([row], "a.csv").layout is None
    assert typed([row], "a.csv", layout="inspect").case["input"] == {"input": "q", "choices": ["Brick", "Cork"]}
    assert typed([{"body": "q", "__expected": "contains: x"}], "a.csv", layout="none").answers == ["contains: x"]
    with pytest.raises(UnreadableFileError, match=r"not in the layout `alpaca`.*`instruction`"):
        typed([{"x": "1", "y": "2"}], layout="alpaca")


def test_a_given_role_goes_before_the_layouts(typed):
    row = {"user_input": "q", "reference_contexts": ["c"], "response": "said", "reference": "a"}
    found = typed([row], columns={"response": "output"})
    assert (found.answers, found.case["grading"], found.case["metadata"]) == (
        ["said"],
        {"context": ["c"]},
        {"reference": "a"},
    )


def test_nothing_of_a_skipped_column_comes_back_through_a_path(typed):
    row = {"inputs": QUESTION | {"email": "PRIVATE"}, "outputs": ANSWER, "metadata": {"email": "PRIVATE"}}
    columns = {"inputs": "skip", "inputs.question": "input", "metadata": "skip"}
    assert "PRIVATE" not in str(typed([row], columns=columns, layout="langsmith").case)
