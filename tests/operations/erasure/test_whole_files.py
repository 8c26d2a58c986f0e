"""A text goes however it was spelled, and from the files that hold more than their cases."""

import gzip
import io
import json
import unicodedata

import polars as pl
import pytest

import caseline
from caseline.operations.erasure import spelling
from tests.operations.erasure.conftest import SECRET, people
from tests.operations.erasure.searching import found_in
from tests.workbench import QA, WITH_ID, table

NAME = "Zoë O'Brien-Müller"
PAGE_FOLDER = "uploads/d/0123456789abcdef"


@pytest.mark.parametrize(
    "stored",
    [
        unicodedata.normalize("NFD", NAME),
        NAME.replace(" ", "\u00a0"),
        NAME.replace(" ", " \n "),
        "ZOË O\u2019BRIEN\u2011MÜL\u00adLER",
        json.dumps({"name": NAME}),
        "Zo&euml; O&#39;Brien-M&uuml;ller",
        "/people/Zo%C3%AB%20O%27Brien-M%C3%BCller",
    ],
)
def test_a_name_is_found_in_any_spelling(stored):
    cells = pl.DataFrame({"input": [json.dumps({"q": text}, ensure_ascii=False) for text in (stored, "Zoe O'Brien")]})
    assert cells.select(spelling.in_json(["input"], NAME)).to_series().to_list() == [True, False]


@pytest.mark.integration
def test_a_name_with_decomposed_accents_is_erased(bench, data):
    stored = unicodedata.normalize("NFD", NAME).replace(" ", "\u00a0")
    data.edit("r1", input=f"I am {stored}")
    assert data.erase(text=NAME).ids == ("r1",)
    assert found_in(bench.root, stored) == []


@pytest.mark.integration
@pytest.mark.parametrize("columns", [WITH_ID, QA | {"id": "skip"}], ids=["with ids", "without"])
def test_a_person_in_a_skipped_column_goes_with_their_case(bench, cli, columns):
    rows = [row | {"email": f"person{n}@example.com"} for n, row in enumerate(table(8))]
    bench.upload(rows, columns | {"email": "skip"}, exports=[])
    bench.load()
    for number in (3, 5):  # The second time the store keeps no copy of the file.
        cli("erase", "d", "--text", f"person{number}@example.com", "--yes")
        bench.load()
        assert found_in(bench.root, f"person{number}@example.com") == ["a.csv"]
    assert {case["input"]["q"] for case in bench.cases().values()} == {f"question {n}" for n in (0, 1, 2, 4, 6, 7)}


@pytest.mark.integration
def test_a_person_in_a_refused_upload_goes_from_its_copy_and_its_error(bench, cli):
    bench.upload(table(8), WITH_ID, exports=[])
    bench.load()
    (bench.root / "a.csv").write_text(f"r9,I am {SECRET},answer 0\nr10,another,answer 1\n")
    cli("run", status=1)
    assert "store/datasets/d/steps/typed_cases.json" in found_in(bench.root, SECRET)
    assert cli("erase", "d", "--text", SECRET, "--yes").out.startswith("Erased the text in 1 kept upload.")
    assert found_in(bench.root, SECRET) == ["a.csv"]
    assert SECRET not in cli("show", "d").out
    assert "There is no column" in cli("run", status=1).err
    assert found_in(bench.root, SECRET) == ["a.csv"]
    assert len(bench.cases()) == 8


def workbook(rows):
    buffer = io.BytesIO()
    pl.DataFrame(rows).write_excel(buffer)
    return buffer.getvalue()


def parquet(rows):
    buffer = io.BytesIO()
    pl.DataFrame(rows).write_parquet(buffer)
    return buffer.getvalue()


WRITERS = {
    "a.csv": lambda rows: pl.DataFrame(rows).write_csv(separator=";").encode("utf-16"),
    "a.jsonl.gz": lambda rows: gzip.compress(pl.DataFrame(rows).write_ndjson().encode()),
    "a.json": lambda rows: json.dumps({"made": "today", "examples": rows}).encode(),
    "a.xlsx": workbook,
    "a.parquet": parquet,
}


def upload_on_a_page(bench, name, content, columns):
    (bench.root / PAGE_FOLDER).mkdir(parents=True)
    (bench.root / PAGE_FOLDER / name).write_bytes(content)
    bench.configure(sources=[{"upload": f"{PAGE_FOLDER}/{name}", "columns": columns}], exports=[])
    bench.load()
    return caseline.open(bench.root).dataset("d")


@pytest.mark.integration
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_from_the_pages_loses_the_row_and_still_loads(bench, name):
    dataset = upload_on_a_page(bench, name, WRITERS[name](people(8)), QA | {"id": "skip"})
    [case] = dataset.cases(text=SECRET)
    assert not [line for line in dataset.erase(case.id).beyond_reach if "uploads/" in line]
    assert found_in(bench.root, SECRET) == []
    cases = bench.cases()
    report = bench.load()
    assert (report.errors, report.warnings) == ([], [])
    assert bench.cases() == cases
    assert len(list((bench.root / PAGE_FOLDER).iterdir())) == 1


def test_a_file_from_the_pages_loses_a_text_that_is_in_no_row(bench):
    titled = f"Exported by {SECRET}\n\n{pl.DataFrame(table(8)).write_csv()}".encode()
    erasure = upload_on_a_page(bench, "a.csv", titled, WITH_ID).erase(text=SECRET)
    assert erasure.ids == ()
    assert bench.load().errors == []
    assert found_in(bench.root, SECRET) == []
    assert len(bench.cases()) == 8


@pytest.mark.integration
@pytest.mark.parametrize("tool", ["promptfoo", "deepeval", "inspect"])
def test_a_label_that_only_the_erased_case_had_goes_from_the_runners(bench, cli, tool):
    rows = table(12)
    rows[7]["a"] = SECRET
    bench.upload(rows, WITH_ID, exports=[])
    bench.load()
    cli("export", "d", "--format", tool, "--out", bench.root / "out/dev.jsonl")
    assert any("_support" in name for name in found_in(bench.root / "out", SECRET))
    cli("erase", "d", "r7", "--yes")
    assert found_in(bench.root / "out", SECRET) == []
    assert any("_support" in name for name in found_in(bench.root / "out", "answer 2"))
