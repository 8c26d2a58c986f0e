"""Other people's files read as independent parsers read them."""

import csv
import json

import pytest

from caseline.core.base import cells
from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.ingest.readers import read_table

pytestmark = pytest.mark.integration


def rows(path, **options):
    table = read_table(path.read_bytes(), path.name, ReadOptions(**options), Limits())
    value = cells.loads if table.typed else str
    return [{k: value(v) for k, v in row.items() if v is not None} for row in table.frame.to_dicts()]


def test_csv_spectrum(shared):
    folder = shared / "data/csv-spectrum"
    answers = sorted(folder.glob("json/*.json"))
    assert len(answers) == 11
    for answer in answers:
        assert rows(folder / f"csvs/{answer.stem}.csv") == rows(answer) == json.loads(answer.read_bytes())


@pytest.mark.parametrize("name", ["train", "test"])
def test_banking77(shared, name):
    path = shared / f"data/banking77/{name}.csv"
    with path.open(newline="", encoding="utf-8") as file:
        assert rows(path) == list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["gsm8k/test", "mt-bench/question", "openai-evals/finance_calc"])
def test_json_lines(shared, name):
    path = shared / f"data/{name}.jsonl"
    assert rows(path) == [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("name", ["boolean_expressions", "causal_judgement"])
def test_bbh(shared, name):
    path = shared / f"data/bbh/{name}.json"
    assert rows(path) == json.loads(path.read_bytes())["examples"]


@pytest.mark.parametrize(
    ("name", "options", "count", "last"),
    [
        ("any_sheets.xls", {"header": ["a", "b"]}, 4, {"b": ""}),
        ("date.xls", {"header": ["a", "b"]}, 3, {"a": "255:10:10", "b": "17"}),
        ("fixture-multi-sheet.xlsx", {"sheet": "January"}, 1, {"Month": "1", "Year": "2019"}),
        ("fixture-multi-sheet.xlsx", {"sheet": "With unnamed columns"}, 2, {"column_2": "2.5", "col5": "b"}),
        (
            "fixture-single-sheet-with-types.xlsx",
            {},
            3,
            {"dates": "2022-03-02T05:43:04", "floats": "1234567"},
        ),
        (
            "sheet-null-strings.xlsx",
            {},
            10,
            {"DATES_AND_NULLS": "NULL", "TIMESTAMPS_AND_NULLS": "2022-10-21T17:20:12.223"},
        ),
    ],
)
def test_workbooks(shared, name, options, count, last):
    found = rows(shared / "data/excel" / name, **options)
    assert len(found) == count
    assert last.items() <= found[-1].items()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("excel/empty.xlsx", "the sheet is empty"),
        ("excel/fixture-single-sheet-duplicated-columns.xlsx", '"col" is repeated'),
        ("SOURCES.md", ".md files are not read"),
    ],
)
def test_refusals(shared, name, reason):
    with pytest.raises(UnreadableFileError, match=reason):
        rows(shared / "data" / name)
