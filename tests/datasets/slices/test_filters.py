import json

import pytest

import caseline
from caseline.core.base.errors import SettingsError
from caseline.core.settings import files
from caseline.core.settings.dataset import DatasetSettings
from tests.workbench import WITH_ID, Workbench

VALUES = {
    "seven": 7,
    "float": 7.0,
    "digits": "7",
    "padded": "007",
    "huge": 9007199254740993,
    "yes": True,
    "word": "True",
    "zero": 0,
    "list": ["a", 7],
    "comma": "a,b",
    "formula": "=A1",
    "pattern": "^.*$",
    "quoted": 'say "é"\n',
    "empty": "",
}
ALL = {*VALUES, "absent"}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("filters"))
    rows = [{"id": name, "q": f"ask {name}", "a": "x", "v": value} for name, value in VALUES.items()]
    bench.upload([*rows, {"id": "absent", "q": "ask", "a": "y", "a=b": "c", "label": "mine"}], WITH_ID, "a.jsonl")
    bench.load()
    return caseline.open(bench.root).dataset("d")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("v=7", {"seven", "float", "digits", "list"}),
        ("v=7.0", {"seven", "float", "list"}),
        ("v=007", {"padded"}),
        ("v=9007199254740992", set()),
        ("v=9007199254740993", {"huge"}),
        ("v=True", {"yes", "word"}),
        ({"v": True}, {"yes"}),
        ({"v": 0}, {"zero"}),
        ({"v": False}, set()),
        ("v=a,b", {"comma"}),
        ("v==A1", {"formula"}),
        ("v=^.*$", {"pattern"}),
        ('v=say "é"\n', {"quoted"}),
        (["v=a", "v=007"], {"list", "padded"}),
        ({"v": ["a", "007"]}, {"list", "padded"}),
        ("v=", {"empty", "absent"}),
        ({"v": None}, {"empty", "absent"}),
        ("v!=", ALL - {"empty", "absent"}),
        (["v!=7", "v!=0"], ALL - {"seven", "float", "digits", "list", "zero"}),
        (["v > 0", "v<=7"], {"seven", "float", "digits", "list"}),
        ("v<7", {"zero"}),
        (["v>0", "v>7", "v>=1"], {"huge"}),
        (["v=", "label=x"], {"empty"}),
        ("metadata.label=mine", {"absent"}),
        ({"a=b": "c"}, {"absent"}),
        ("q=ask zero", {"zero"}),
        ("source=a.jsonl", ALL),
        ("failure_class=tone", set()),
    ],
)
def test_a_condition_keeps_exactly_its_cases(dataset, where, expected):
    assert {case.id for case in dataset.cases(where=where)} == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("v", "is no condition"),
        ("=7", "is no condition"),
        ("v>many", "compares numbers"),
        ("V=7", "The nearest is `v`"),
        (["v=nothing", "lable!=x"], "The nearest is `label`"),
        ("aa=x", "The nearest is `a`"),
        ({"v": []}, "give `v` a text"),
        ({"v": {"a": 1}}, "give `v` a text"),
        (7, "takes conditions"),
        (["v=1"] * 1001, "at most 1,000"),
    ],
)
def test_a_wrong_condition_is_refused(dataset, where, message):
    with pytest.raises(SettingsError, match=message):
        dataset.cases(where=where)


def read(slices):
    return files.parse(f"slices: {slices}".encode(), DatasetSettings, "d.yaml").slices


def test_a_file_keeps_text_and_a_blank_asks_for_no_value():
    found = read("{s: {where: {zip: 007, region: [no, 1.50], note: null, other: ''}}}")
    assert found["s"].where == ("zip=007", "region=no", "region=1.50", "note=", "other=")


@pytest.mark.parametrize(
    ("slices", "message"),
    [
        ({"s": {"exports": "inspect"}}, "slices.s: A slice needs"),
        ({"s": {"text": "a", "stratify": "label"}}, "need `sample`"),
        ({"s": {"sample": 0}}, "greater than 0"),
        ({"s": {"sampel": 5}}, "nearest valid key is `sample`"),
        ({"s": {"label": "spam"}}, "Write a filter like"),
        ({"s": {"where": "language"}}, "slices.s.where: `language` is no condition"),
        ({"../s": {"sample": 5}}, "cannot name a slice"),
        ({"a-b": {"sample": 5}, "A_b": {"sample": 5}}, "too much alike"),
    ],
)
def test_a_wrong_slice_is_refused(slices, message):
    with pytest.raises(SettingsError, match=message):
        read(json.dumps(slices))
