"""YAML files, compressed files, and rows inside rows."""

import gzip
import json

import pytest

from caseline.core.base import cells
from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import read_table


def lines(data, name, limits=None, **options):
    data = data if isinstance(data, bytes) else data.encode()
    table = read_table(data, name, ReadOptions(**options), Limits(**limits or {}))
    line = cells.pack({column: table.cell(column) for column in table.frame.columns}, sort=False)
    return table.frame.select(line).to_series().to_list()


def test_only_what_json_spells_alike_is_no_text():
    text = "- {a: 007, b: no, c: 2024-01-02, d: 1.50, e: '17', f: True, g: ~, h: 0x1F, i: 12:30, j: !!str 5}"
    assert lines(text, "f.yaml") == [
        '{"a":"007","b":"no","c":"2024-01-02","d":1.50,"e":"17","f":true,"g":null,"h":"0x1F","i":"12:30","j":"5"}'
    ]


def test_anchors_merges_blocks_and_several_documents():
    text = "base: &base {lang: de, q: x}\nrows:\n  - <<: *base\n    q: |\n      two\n      lines\n  - *base\n"
    assert lines(text, "f.yml") == ['{"lang":"de","q":"two\\nlines\\n"}', '{"lang":"de","q":"x"}']
    assert lines("q: a\n---\nq: b\n---\n", "f.yaml") == ['{"q":"a"}', '{"q":"b"}']


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- q: a\n- q: [b\n", "line 3: this is not valid YAML"),
        ("- q: a\n  q: b\n", 'line 2: the key "q" is repeated'),
        ("- q: {{name}}\n", "in quotes"),
        ("- q: !important\n", "in quotes"),
        ("- q: *bold*\n", "line 1"),
        ("- &a [*a]\n", "no anchor"),
        ("- q: " + "[" * 100 + "]" * 100, "nested more than 64"),
        (LAUGHS, "over the limit"),
    ],
    ids=range(8),
)
def test_bad_yaml_is_refused_with_its_place(text, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        lines(text, "f.yaml", {"workbook_size": 100_000})


def test_no_tag_makes_an_object():
    assert lines("- q: !!python/object/apply:os.getcwd []", "f.yaml") == ['{"q":[]}']


@pytest.mark.parametrize(("name", "text"), [("f.jsonl", '{"q":"a"}'), ("F.CSV", "q\na\n"), ("f.yaml", "- q: a")])
def test_a_compressed_file_is_read_like_the_plain_one(name, text):
    assert lines(gzip.compress(text.encode()), f"{name}.gz") == ['{"q":"a"}']


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (gzip.compress(b" " * 20_000), "f.jsonl.gz", "the unpacked file is over the limit of 10,000 bytes"),
        (gzip.compress(b'{"q":1}')[:-5], "f.jsonl.gz", "no complete gzip file"),
        (b'{"q":1}', "f.jsonl.gz", "take .gz off"),
        (gzip.compress(b""), "f.jsonl.gz", "empty"),
        (gzip.compress(b"q\n1"), "f.gz", "no suffix"),
    ],
    ids=range(5),
)
def test_a_compressed_file_is_held_to_the_limits(data, name, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        lines(data, name, {"file_size": 10_000})


TOPICS = [{"id": "t", "title": "T", "qas": [{"id": 1, "q": "a"}, {"id": 2, "q": "b"}]}, {"id": "u", "qas": []}]


@pytest.mark.parametrize(
    ("name", "text", "path"),
    [
        ("f.json", json.dumps({"version": 1, "data": TOPICS}), "data.qas"),
        ("f.json", json.dumps(TOPICS), "qas"),
        ("f.jsonl", "\n".join(map(json.dumps, TOPICS)), "qas"),
    ],
)
def test_rows_inside_rows_have_their_parents_fields(name, text, path):
    assert lines(text, name, records=path) == [
        '{"id":1,"q":"a","parent.id":"t","title":"T"}',
        '{"id":2,"q":"b","parent.id":"t","title":"T"}',
    ]


def test_a_wrong_path_and_parents_that_multiply_are_refused():
    with pytest.raises(UnreadableFileError, match=r'In place of `qs` there is .*"qas"'):
        lines(json.dumps({"data": TOPICS}), "f.json", records="data.qs")
    with pytest.raises(UnreadableFileError, match="over the limit"):
        lines(
            json.dumps([{"text": "x" * 5000, "qas": [{"q": 1}] * 100}]),
            "f.json",
            {"workbook_size": 100_000},
            records="qas",
        )
