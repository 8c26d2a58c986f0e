import ast
import base64
import hashlib
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import FORMATS

TOOLS = ["promptfoo", "deepeval", "inspect"]
PLAIN = Shape()
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PNG_PATH = f"images/{hashlib.sha256(PNG).hexdigest()}.png"
PNG_URI = "data:image/png;base64," + base64.b64encode(PNG).decode()
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi {{ 7*7 }}\n"}]
TOOL_CHAT = [
    {"role": "developer", "content": "Use tools."},
    {"role": "user", "content": "Weather?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "t1", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}],
    },
    {"role": "tool", "tool_call_id": "t1", "content": "rain"},
]
_SCHEMA = {
    **dict.fromkeys(["id", "input", "expected", "grading", "metadata", "failure_class"], pl.String),
    **dict.fromkeys(["trace_id", "release", "source", "prompt"], pl.String),
    **dict.fromkeys(["holdout", "from_evidence", "ready"], pl.Boolean),
    "added": pl.Datetime("us", "UTC"),
    "version": pl.Int64,
}


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def case(*inputs, expected="yes", id="c1", metadata=None, shape=PLAIN, **columns):
    return {
        "id": id,
        "input": compact(dict(zip(shape.inputs, inputs, strict=True))),
        "expected": None if expected is None else compact({shape.output: expected}),
        "metadata": compact(metadata or {}),
        "added": datetime(2026, 1, 2, 3, 4, 5, 6, UTC),
        "holdout": False,
        "from_evidence": False,
        "ready": expected is not None,
        "version": 1,
        **columns,
    }


def frame(cases):
    return pl.DataFrame(cases, schema=_SCHEMA)


def text_lines(name, cases, shape=PLAIN):
    return FORMATS[name].lines(frame(cases), shape, {PNG_PATH: PNG}.__getitem__).to_list()


def lines(name, *cases, shape=PLAIN):
    return [json.loads(line) for line in text_lines(name, list(cases), shape)]


def line(name, *inputs, shape=PLAIN, **options):
    return lines(name, case(*inputs, shape=shape, **options), shape=shape)[0]


def marks(record):
    return record.get("metadata") or record["additional_metadata"]


def answer(record):
    if "assert" in record:
        return record["assert"][0]["value"]
    return record.get("target", record.get("expected_output"))


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        (
            "promptfoo",
            '{"description":"c1","vars":{"input":"Hi"},"options":{"disableVarExpansion":true},'
            '"assert":[{"type":"equals","value":"yes"}],"metadata":{"case_id":"c1","failure_class":"tone",'
            r'"case_metadata":"{\"tags\":[\"eu\"]}","tags":["eu"]}}',
        ),
        (
            "deepeval",
            '{"name":"c1","input":"Hi","expected_output":"yes","additional_metadata":{"case_id":"c1",'
            '"failure_class":"tone","input":{"input":"Hi"},"tags":["eu"]}}',
        ),
        (
            "inspect",
            '{"id":"c1","input":"Hi","target":"yes","metadata":{"case_id":"c1","failure_class":"tone","tags":["eu"]}}',
        ),
        (
            "risicare",
            '{"id":"c1","input":{"input":"Hi"},"expected":{"expected":"yes"},"metadata":{"tags":["eu"]},'
            '"failure_class":"tone","trace_id":null,"source":null,"release":null,"prompt":null,'
            '"added":"2026-01-02T03:04:05.000006Z","holdout":false,"version":1,"from_evidence":false}',
        ),
    ],
)
def test_a_plain_case_has_these_bytes(name, wanted):
    assert text_lines(name, [case("Hi", metadata={"tags": ["eu"]}, failure_class="tone")]) == [wanted]


@pytest.mark.parametrize("name", ["promptfoo", "deepeval", "inspect", "risicare"])
@pytest.mark.parametrize("shape", [PLAIN, Shape(("a", "b"), images=("b",)), Shape(("a", "b"))])
def test_no_cases_give_no_lines(name, shape):
    assert text_lines(name, [], shape) == []


@pytest.mark.parametrize("name", ["promptfoo", "deepeval", "inspect", "risicare"])
def test_no_line_can_be_split(name):
    text = "a\u2028b\u2029c\u0085d\r\n\x0b\x1c"
    written = text_lines(name, [case("x"), case(text, expected=text, id=text, metadata={text: text})])
    assert "\n".join(written).splitlines() == written


@pytest.mark.parametrize("name", ["promptfoo", "deepeval", "inspect", "risicare"])
def test_evidence_is_never_written(name):
    cases = frame([case("Hi")]).with_columns(evidence=pl.lit("what the system said"))
    assert "system said" not in FORMATS[name].lines(cases, PLAIN, bytes).item()


@pytest.mark.parametrize("name", TOOLS)
def test_the_tools_need_only_five_columns(name):
    cases = [case("Hi"), case(CHAT)]
    few = frame(cases).select("id", "input", "expected", "metadata", "failure_class")
    assert FORMATS[name].lines(few, PLAIN, bytes).to_list() == text_lines(name, cases)


@pytest.mark.parametrize("name", TOOLS)
def test_a_pending_case_is_marked_and_has_no_answer(name):
    record = line(name, "Hi", expected=None)
    assert (answer(record), marks(record)["pending"]) == (None, True)
    assert "failure_class" not in marks(record)


@pytest.mark.parametrize("name", TOOLS)
def test_answers_are_strings_spelled_as_given(name):
    spellings = ["0", "false", "1.0", "12345678901234567890", '["a","b"]', '{"a":1}']
    cases = [case("Hi") | {"expected": f'{{"expected":{cell}}}'} for cell in spellings]
    assert [answer(record) for record in lines(name, *cases)] == spellings


@pytest.mark.integration
@settings(max_examples=40)
@given(st.lists(st.tuples(st.text(min_size=1), st.text(), st.text(min_size=1)), min_size=1), st.text())
def test_any_text_survives(rows, column):
    shape = Shape((column,), column)
    cases = [case(text, expected=expected, id=id, shape=shape) for text, expected, id in rows]
    for name in ("deepeval", "inspect"):
        found = [(r["input"], answer(r), marks(r)["case_id"]) for r in lines(name, *cases, shape=shape)]
        assert found == rows
    records = lines("risicare", *cases, shape=shape)
    assert [(r["input"][column], r["expected"][column], r["id"]) for r in records] == rows
    tests = lines("promptfoo", *cases, shape=shape)
    assert [("".join(*t["vars"].values()), marks(t)["case_id"]) for t in tests] == [r[::2] for r in rows]


@pytest.mark.parametrize("name", ["deepeval", "inspect"])
def test_metadata_cannot_replace_the_marks(name):
    found = marks(line(name, "Hi", metadata={"case_id": 1, "metadata_case_id": 2, "pending": 3}))
    found.pop("input", None)
    assert found == {
        "case_id": "c1",
        "metadata_metadata_case_id": 1,
        "metadata_case_id": 2,
        "metadata_pending": 3,
    }


@pytest.mark.parametrize("name", ["deepeval", "inspect"])
def test_several_columns_are_joined_in_order_and_copied(name):
    record = line(name, "Why?", [1], None, shape=Shape(("the question", "context", "note")))
    assert record["input"] == "the question: Why?\n\ncontext: [1]\n\nnote: "
    assert marks(record)["input"] == {"the question": "Why?", "context": [1], "note": None}


_WORDS = st.text('ab,:"\\é', max_size=3)
_VALUES = st.recursive(_WORDS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner))


@pytest.mark.integration
@settings(max_examples=50)
@given(st.dictionaries(_WORDS, _VALUES, min_size=2, max_size=4))
@example({"a": {"a": 1, "b": 2}, "b": {"a": 3, "b": 4}})
def test_columns_are_told_apart_whatever_they_hold(columns):
    record = line("promptfoo", *columns.values(), shape=Shape(tuple(columns)))
    assert list(record["vars"].values()) == [v if isinstance(v, str) else compact(v) for v in columns.values()]


@pytest.mark.parametrize(
    ("value", "variable"),
    [
        *[(text, [text]) for text in ("{{a}}", "{%", "{#", "#}", "package:x:y", "end\n", "\\\n", "\n")],
        *[(text, text) for text in ("", "{a}", "a file://b", "\\n", "a\nb", "007")],
        ("file://a", ["file", "://a"]),
        (["a", "b"], '["a","b"]'),
        ({"$ref": "a"}, '{"$ref":"a"}'),
        (None, ""),
        (CHAT, CHAT),
    ],
)
def test_promptfoo_vars(value, variable):
    assert line("promptfoo", value)["vars"] == {"input": variable}


@pytest.mark.parametrize(
    ("expected", "value"),
    [
        ("{{b}}", '{{ "{" }}{{ "{" }}b}}'),
        ("{#}", '{{ "{" }}{{ "#" }}}'),
        ("file://a", '{{ "" }}file://a'),
        ("package:a", '{{ "" }}package:a'),
        ("{a}\n", "{a}\n"),
    ],
)
def test_promptfoo_assertions(expected, value):
    assert answer(line("promptfoo", "Hi", expected=expected)) == value


def test_promptfoo_sees_through_json_escapes():
    [record] = lines("promptfoo", case("") | {"input": r'{"input":"\u0066ile:\/\/a\\/"}'})
    assert record["vars"] == {"input": ["file", "://a\\/"]}


def test_promptfoo_keeps_an_id_that_names_a_file_as_json_text():
    record = line("promptfoo", "Hi", id="file://a", failure_class="file://b")
    assert record["description"] == "id file://a"
    assert record["metadata"] == {"case_id_json": '"file://a"', "failure_class_json": '"file://b"'}


def test_promptfoo_vars_are_distinct_identifiers():
    record = line("promptfoo", *"12345", shape=Shape(("a b", "a_b", "env", "1", "名")))
    assert record["vars"] == {"a_b_2": "1", "a_b": "2", "env_2": "3", "column_1": "4", "column": "5"}


def test_promptfoo_has_one_config_for_each_shard():
    files = ["dev-1.jsonl", "dev-2.jsonl"]
    configs = FORMATS["promptfoo"].runners(files, frame([case("Hi")]), PLAIN)
    assert FORMATS["promptfoo"].shard_size == 100_000
    assert [YAML().load(text)["tests"] for text in configs.values()] == [f"file://{file}" for file in files]


@pytest.mark.integration
@given(st.text().filter(lambda name: name != "b"), st.sampled_from(["Hi", CHAT]))
def test_a_column_name_cannot_add_to_a_promptfoo_config(name, value):
    shape = Shape((name, "b"))
    [text] = FORMATS["promptfoo"].runners(["a.jsonl"], frame([case("x", value, shape=shape)]), shape).values()
    config = YAML(typ="safe", pure=True).load(text)
    assert (list(config), list(config["prompts"][0])) == (
        ["prompts", "providers", "tests", "defaultTest"],
        ["label", "raw"],
    )


@pytest.mark.parametrize("name", ["deepeval", "inspect"])
def test_file_names_stay_text_in_python_runners(name):
    files = ['it\'s "{a}"\n.jsonl', "class.jsonl", "1.jsonl"]
    source, _ = FORMATS[name].runners(files, frame([case("Hi")]), PLAIN).values()
    assert set(files) <= {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}


def test_images_take_each_tools_form():
    shape = Shape(("q", "photo"), images=("photo",))
    url = "https://example.com/a.png"
    cases = [case("What?", image, shape=shape) for image in (PNG_PATH, url, "")]
    text = {"type": "text", "text": "What?"}
    assert [r["vars"]["photo"] for r in lines("promptfoo", *cases, shape=shape)] == [PNG_URI, url, ""]
    assert [r["input"] for r in lines("deepeval", *cases, shape=shape)] == [
        f"What?\n[DEEPEVAL:IMAGE:{PNG_PATH}]",
        f"What?\n[DEEPEVAL:IMAGE:{url}]",
        "What?",
    ]
    assert [r["input"] for r in lines("inspect", *cases, shape=shape)] == [
        [{"role": "user", "content": [text, {"type": "image", "image": PNG_PATH}]}],
        [{"role": "user", "content": [text, {"type": "image", "image": url}]}],
        "What?",
    ]
    assert [name for name in FORMATS if not FORMATS[name].image_files] == ["promptfoo", "openai"]


def test_deepeval_chats_are_conversations_with_other_roles_as_context():
    record = line("deepeval", CHAT)
    assert (record["turns"], record["context"]) == (CHAT[1:], ["system: Be brief."])
    assert record["expected_outcome"] == "yes"


def test_deepeval_chats_among_plain_cases_are_transcripts():
    records = lines("deepeval", case(CHAT), case("Hi"))
    assert [record["input"] for record in records] == ["system: Be brief.\n\nuser: Hi {{ 7*7 }}\n", "Hi"]


def test_deepeval_leaves_out_text_that_would_open_a_file():
    marker = "[DEEPEVAL:IMAGE:a.txt]"
    cases = [
        case(marker),
        case("Hi", expected="[DEEPEVAL:PDF:a]"),
        case([{"role": "user", "content": marker}]),
        case("") | {"input": r'{"input":"\u005bDEEPEVAL:IMAGE:a]"}'},
        case("Hi", expected=None, metadata={"note": marker}),
    ]
    assert FORMATS["deepeval"].unsupported(frame(cases), PLAIN).to_list() == [True] * 4 + [False]
    assert not FORMATS["inspect"].unsupported(frame(cases), PLAIN).any()


def test_deepeval_leaves_out_a_marker_that_a_column_name_begins():
    shape = Shape(("[DEEPEVAL:IMAGE", "b"))
    assert FORMATS["deepeval"].unsupported(frame([case("a]", "b", shape=shape)]), shape).all()


def test_inspect_takes_chats_text_and_empty_inputs_in_one_file():
    records = lines("inspect", case(CHAT), case("Hi"), case(""), case(7), case([{"a": 1}]))
    empty = [{"role": "user", "content": ""}]
    assert [record["input"] for record in records] == [CHAT, "Hi", empty, "7", '[{"a":1}]']


def test_inspect_keeps_tool_calls_and_their_results():
    call = {"id": "t1", "function": "weather", "arguments": {"city": "Oslo"}}
    assert line("inspect", TOOL_CHAT)["input"] == [
        {"role": "system", "content": "Use tools."},
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "rain", "tool_call_id": "t1", "function": "weather"},
    ]


def test_inspect_writes_other_calls_and_roles_as_text():
    calls = [{"function": {"arguments": "{", "name": "f"}, "id": "t1"}]
    called, result = line("inspect", [{"role": "assistant", "tool_calls": calls}, TOOL_CHAT[-1]])["input"]
    assert json.loads(called["content"]) == {"tool_calls": calls}
    assert (result["role"], [part["text"] for part in result["content"]]) == ("user", ["tool:", "rain"])


def test_a_local_image_in_a_chat_stays_text():
    part = {"image": "note.txt", "type": "image"}
    assert line("inspect", [{"role": "user", "content": [part]}])["input"][0]["content"] == compact(part)


def test_inspect_ids_are_distinct_ascii_that_starts_with_a_letter():
    records = lines("inspect", *[case("Hi", id=id) for id in ("a", "7", "007", "²", "id~7")])
    assert [r["id"] for r in records] == ["a", "id~7", "id~007", "hex~c2b2", "hex~69647e37"]


def test_the_full_record_keeps_the_origin_of_a_pending_case():
    origin = {"trace_id": "t", "release": "1.0", "holdout": True, "version": 9}
    record = line("risicare", CHAT, expected=None, source='{"span":"s"}', prompt='{"v":2}', **origin)
    wanted = origin | {
        "input": {"input": CHAT},
        "expected": None,
        "source": {"span": "s"},
        "prompt": {"v": 2},
    }
    assert {key: record[key] for key in wanted} == wanted
