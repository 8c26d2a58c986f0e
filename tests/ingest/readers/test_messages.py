"""What a user is told of a file with no header, very many columns or very many faults."""

import io
import json
from pathlib import Path

import polars as pl
import pytest

from caseline.core.base import cells, words
from caseline.core.base.report import Report
from caseline.core.settings.sources import UploadSource
from caseline.datasets.context import ProjectContext
from caseline.ingest.rows.preview import Preview

NO_HEADER = (Path(__file__).parent / "inputs" / "no_header.csv").read_text()


def wide(width, separator=",", height=2):
    return "".join(separator.join(f"r{row}c{n}" for n in range(width)) + "\n" for row in range(height + 1))


@pytest.fixture
def preview(tmp_path):
    def preview(text, **source):
        (tmp_path / "f.csv").write_text(text)
        return Preview(ProjectContext(tmp_path), {"upload": "f.csv", **source}).summary()

    return preview


@pytest.mark.parametrize(
    "text",
    [
        NO_HEADER,
        "The kettle is warm.\tcalm\nClose the gate\torder\n",
        "lost my card,cards\nnew pin,pin\nstolen card,cards\n",
        "1,lost my card\n2,new pin\n",
        "please tell me what my balance is today\nnew pin\n",
        "猫が好きです。,はい\n犬です,いいえ\n",
    ],
)
def test_a_first_row_that_looks_like_data_has_a_warning(read, text):
    [warning] = read(text).warnings
    assert "--header" in warning
    assert read(text, header_row=1).warnings == []


def test_a_sheet_without_a_header_has_the_warning_too(read, xlsx):
    data = xlsx([line.split(",") for line in NO_HEADER.splitlines()])
    assert "--header" in read(data, "f.xlsx").warnings[0]


def test_a_given_header_keeps_the_first_row(read):
    table = read(NO_HEADER, header=["q", "a", "b", "c", "d", "right"])
    assert (table.frame.height, table.frame["q"][0], table.warnings) == (3, "Which tool drives a nail?", [])


@pytest.mark.parametrize(
    "text",
    [
        "question,A,B,answer\nFirst letter?,A,B,A\n",
        "Customer message,Expected reply from the agent\nHi there.,Hello.\n",
        "Name,How did you like the course this year?\nAda,A lot.\n",
        "No.,Utterance\n1,Hi\n",
    ],
)
def test_real_names_have_no_warning(read, text):
    assert read(text).warnings == []


@pytest.mark.parametrize("text", ["Is it?,yes,yes\nWas it?,no,yes\n", "Is it?,yes,\nWas it?,no,late\n"])
def test_a_refusal_that_a_lost_header_causes_names_the_flag(refusal, text):
    assert "--header" in refusal(text)


@pytest.mark.parametrize(
    "text",
    [wide(17_000), wide(17_000, "\t"), "Saved today\n" + wide(17_000, ";"), '"a",' + wide(17_000, height=0)],
    ids=["commas", "tabs", "title", "quoted"],
)
def test_too_many_columns_are_refused_by_the_limit(refusal, text):
    message = refusal(text)
    assert "limit of 16,384 columns" in message
    assert len(message) < 200


@pytest.mark.integration
def test_the_column_limit_holds_for_every_format(refusal):
    row, parquet = {f"c{n}": 1 for n in range(16_385)}, io.BytesIO()
    pl.DataFrame([row]).write_parquet(parquet)
    assert "limit of 16,384 columns" in refusal(json.dumps(row), "f.jsonl")
    assert "limit of 16,384 columns" in refusal(parquet.getvalue(), "f.parquet")


@pytest.mark.integration
def test_the_widest_file_is_read_and_commas_in_a_cell_are_no_columns(read):
    assert read(wide(16_384)).frame.shape == (2, 16_384)
    assert read("q\ta\n" + "x," * 17_000 + "\ty\nz\tw\n").frame.shape == (2, 2)


@pytest.mark.integration
def test_a_wide_preview_says_that_it_is_cut(preview):
    summary = preview(wide(300))
    assert "300 columns" in summary.headline
    assert len(summary.header) == 20
    assert summary.roles.startswith("`r0c0` is input, `r0c299` is output, `r0c1` is metadata")
    assert summary.roles.endswith("and 280 more")
    assert summary.report.notices == ["Only the first 20 columns are shown. --json gives them all."]


def test_many_keys_unpack_as_few_do():
    members = {f"k{n}": cells.dumps([n, '"}'] if n % 2 else f"é{n}") for n in range(40)}
    objects = pl.Series([cells.join(members), None])
    assert {key: column.to_list() for key, column in cells.unpack(objects, list(members)).items()} == {
        key: [cell, None] for key, cell in members.items()
    }


def test_a_long_list_of_rows_says_how_many_it_leaves_out(preview):
    assert words.rows([*range(2, 42, 2), *range(50, 60), 99]).endswith("38, 40 and 11 more")
    assert words.rows([7, 3, *range(12, 41)]) == "rows 3, 7, 12-40"
    [error] = preview("id,question\n" + "".join(f"{n if n % 2 else ''},q{n}\n" for n in range(2900))).report.errors
    assert "2000 and 450 more: the id is empty" in error


def test_one_kind_of_fault_is_told_once(read, preview):
    assert len(read(",,,q\n1,2,3,x\n").warnings) == 1
    assert len(read("question\nHi, you; go | now\nOh, me; stay | here\n").warnings) == 1
    [error] = preview("q,a\nx,y\n", columns=dict.fromkeys("bcd", "input")).report.errors
    assert "There is no column `b`, `c`, `d`." in error
    report = Report()
    for _ in range(3):
        report.include(Report(["It is gone."]), "f.csv: ")
    assert report.errors == ["f.csv: It is gone."]


def test_an_unset_quote_is_no_part_of_the_settings_that_are_hashed():
    assert UploadSource(upload="f.tsv").model_dump(exclude_defaults=True) == {"upload": "f.tsv"}
