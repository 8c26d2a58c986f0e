import json

import pytest

ROWS = [{"q": "a", "n": 1}, {"q": "b", "late": None}]
LINES = [json.dumps(row) for row in ROWS]
CHAT = [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize("name", ["f.json", "f.jsonl", "F.NDJSON"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps({"tags": ["x"], "rows": ROWS}, indent=2),
        "\n\n".join(LINES),
        "\r".join(LINES),
    ],
)
def test_every_layout_is_read_under_every_suffix(read, records, text, name):
    assert records(read(text, name)) == ROWS


@pytest.mark.parametrize("row", [{"q": "a", "choices": ["x", "y"]}, {"input": CHAT, "ideal": "x"}, {"m": CHAT}])
def test_one_object_is_one_row(read, records, row):
    assert records(read(json.dumps(row), "f.json")) == [row]


def test_values_keep_their_spelling_and_escapes_get_one(read):
    table = read(r'{"n": [1.0, 1E5, -0, 1e999], "s": "\u00e9\/\ud83d\ude00", "o": {"\u00e9": "\\u1 "}}', "f.jsonl")
    assert table.frame.rows() == [("[1.0,1E5,-0,1e999]", '"é/😀"', r'{"é":"\\u1 "}')]


def test_a_key_may_first_appear_late_and_rows_count_lines(read):
    table = read('{"a":1}\n' * 6000 + '\n{"b":null}', "f.jsonl")
    assert (table.frame.row(0), table.frame.row(-1), table.rows[-1]) == (("1", None), (None, "null"), 6002)


def test_several_lists_need_records(read, refusal, records):
    text = json.dumps({"train": ROWS[:1], "test": ROWS, "more": {"dev": ROWS[1:]}})
    assert '"train", "test", "more.dev". Choose with `records:`' in refusal(text, "f.json")
    assert '"train", "test"' in refusal(text, "f.json", records="tests")
    assert records(read(text, "f.json", records="test")) == ROWS
    assert records(read(text, "f.json", records="more.dev")) == ROWS[1:]


@pytest.mark.parametrize(("text", "name"), [('[["a",1],["b",2]]', "f.json"), ('["a",1]\n["b",2]', "f.jsonl")])
def test_rows_that_are_lists_need_a_header(read, refusal, records, text, name):
    assert "`header:`" in refusal(text, name)
    assert "has 2 values" in refusal(text, name, header=["q"])
    assert records(read(text, name, header=["q", "n"])) == [{"q": "a", "n": 1}, {"q": "b", "n": 2}]


def test_an_object_of_lists_is_read_as_columns(read):
    table = read('{"contexts": [["c"], []], "q": ["a", null], "n": [1.0, 1E5]}', "f.json")
    assert table.frame.columns == ["contexts", "q", "n"]
    assert table.frame.rows() == [('["c"]', '"a"', "1.0"), ("[]", "null", "1E5")]
    assert table.notices == ["Read each list of the object as a column."]


def test_rows_beside_lists_of_the_same_length_are_still_the_rows(read, records):
    assert records(read(json.dumps({"tags": ["x", "y"], "rows": ROWS}), "f.json")) == ROWS
    assert records(read('{"tags": ["x"], "rows": [["a", 1]]}', "f.json", header=["q", "n"])) == ROWS[:1]


def test_a_row_that_is_a_chat_stays_whole(read, records):
    assert records(read(json.dumps([CHAT]), "f.json", header=["input"])) == [{"input": CHAT}]


@pytest.mark.parametrize(
    ("document", "ids"),
    [
        ({"17": {"q": "x", "a": ["1"]}, "4": {"q": "y", "a": ["2"]}}, ["17", "4"]),
        ({"0": {"q": "x", "a": ["1"]}, "1": {"q": "y", "a": ["2"]}}, [None, None]),
        ({"q": {"0": "x", "1": "y"}, "a": {"0": ["1"], "1": ["2"]}}, [None, None]),
        ({"q": {"t7": "x", "t3": "y"}, "a": {"t7": ["1"], "t3": ["2"]}}, ["t7", "t3"]),
    ],
)
def test_an_object_of_rows_or_of_columns_by_id(read, records, document, ids):
    rows = records(read(json.dumps(document), "f.json"))
    assert [row.pop("id", None) for row in rows] == ids
    assert rows == [{"q": "x", "a": ["1"]}, {"q": "y", "a": ["2"]}]


def test_rows_by_name_may_differ_and_hold_lists_of_rows(read, records):
    document = {"pears": {"text": "p", "asked": [{"q": "x"}, {"q": "y"}]}, "figs": {"text": "f", "asked": [], "n": 1}}
    assert [row["id"] for row in records(read(json.dumps(document), "f.json"))] == ["pears", "figs"]
    assert [row["q"] for row in records(read(json.dumps(document), "f.json", records="asked"))] == ["x", "y"]


@pytest.mark.parametrize("text", ["[]", '{"rows": []}'])
def test_an_empty_list_gives_no_rows(read, text):
    assert read(text, "f.json").frame.height == 0


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ('{"a":1}\n{"a":secret}', "f.jsonl", "line 2: this is not valid JSON"),
        ('[\n{"a":1},\n{"a":"secret",}]', "f.json", "line 3: this is not valid JSON"),
        ('{"a":1}\n{"a":"secret', "f.jsonl", "line 2: this is not valid JSON: it ends"),
        ('{"a":NaN}', "f.jsonl", "NaN"),
        ('{"a":"secret\\ud83d and more"}', "f.jsonl", "surrogate"),
        ('{"a":"secret","a":2}', "f.jsonl", 'the key "a" is repeated'),
        ('{"r":[{"a":1}],"r":[{"a":2}]}', "f.json", 'the key "r" is repeated'),
        ('{"q":{"x":"secret"},"a":{"x":"y"}}', "f.json", 'orient="records"'),
        ('{"k1":{"q":"secret"},"k1":{"q":"y"},"k2":{"q":"z"}}', "f.json", 'the key "k1" is repeated'),
        ('{"q":["secret"],"a":["y","z"]}', "f.json", 'columns, but their lengths differ: "q" has 1 and "a" has 2'),
        ('{"q":["secret"],"a":["y"],"q":["z"]}', "f.json", 'the key "q" is repeated'),
        ('{"train":["secret"],"test":["y"]}', "f.json", "`records:`"),
        ('{"columns":["q"],"index":[0],"data":[["secret"]]}', "f.json", "`header:`"),
        ('"secret"', "f.json", "single value"),
    ],
)
def test_faults_are_refused_without_their_values(refusal, text, name, reason):
    message = refusal(text, name)
    assert reason in message
    assert "secret" not in message
