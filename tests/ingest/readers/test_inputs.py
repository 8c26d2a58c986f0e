"""Files as people save them, and files that are not what their names say."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

INPUTS = Path(__file__).parent / "inputs"


def described_by(suffix):
    return sorted(path.name.removesuffix(suffix) for path in INPUTS.glob(f"*{suffix}"))


@pytest.mark.parametrize("name", described_by(".rows.jsonl"))
def test_a_readable_file_gives_its_rows(read, records, name):
    expected = (INPUTS / f"{name}.rows.jsonl").read_bytes().splitlines()
    assert records(read((INPUTS / name).read_bytes(), name)) == [json.loads(line) for line in expected]


@pytest.mark.parametrize("name", described_by(".error"))
def test_an_unreadable_file_is_refused_without_its_values(refusal, name):
    message = refusal((INPUTS / name).read_bytes(), "f.csv")
    assert all(word in message for word in (INPUTS / f"{name}.error").read_text().splitlines())
    assert "Charged" not in message


@pytest.mark.parametrize(
    ("data", "name", "reason"),
    [
        (b"a,b", "f.docx", ".docx files are not read"),
        (b"a,b", "f", "no suffix"),
        (b"", "f.parquet", "empty"),
        (b"\n \n", "f.json", "empty"),
        (b",,\n,,\n", "f.csv", "only empty cells"),
        (b"PK\x03\x04rest", "f.csv", "Excel workbook"),
        (gzip.compress(b"{}", mtime=0), "f.jsonl", "compressed"),
        (b"```csv\nq\n```", "f.csv", "Markdown"),
        (b"%PDF-1.7", "f.csv", "PDF"),
        (b"<!DOCTYPE html><html>", "f.xls", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "f.csv", "git lfs pull"),
        (bytes(range(256)), "f.csv", "binary"),
        (b'{"a": 1, "b": 2}\n', "f.csv", "this is JSON"),
        (b"a,b\n1,2\n", "f.json", "not valid JSON"),
        (b"a,b\n1,2\n", "f.xlsx", "not an Excel workbook"),
        (b"a,b\n1,2\n", "f.parquet", "not a Parquet file"),
        (b"PK\x03\x04rest", "f.xlsx", "damaged"),
        (b"\xd0\xcf\x11\xe0rest", "f.xls", "damaged"),
        (b"PAR1\x15rest", "f.parquet", "damaged"),
    ],
)
def test_the_wrong_kind_of_file_is_refused_for_its_true_reason(refusal, data, name, reason):
    message = refusal(data, name)
    assert message.startswith(name)
    assert reason in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_common_encodings_need_no_setting(read, encoding):
    table = read("q,a\ndéjà 5 €,x\n".encode(encoding))
    assert table.frame.to_dicts() == [{"q": "déjà 5 €", "a": "x"}]
    assert table.warnings == []


def test_windows_1252_is_read_with_the_setting_that_its_refusal_names(read):
    table = read((INPUTS / "windows-1252.csv").read_bytes(), encoding="cp1252")
    assert table.frame["message"].to_list() == ["Où est ma commande ? 5 € déjà payés", "Carte bloquée"]


def test_a_file_saved_again_with_a_mark_is_read_by_the_mark(read):
    assert read("q\ndéjà\n".encode("utf-8-sig"), encoding="cp1252").frame.to_dicts() == [{"q": "déjà"}]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le", "utf-16", "utf-8-sig"])
def test_a_named_encoding_is_used(read, encoding):
    table = read("q\nŁódź\n".encode(encoding), encoding=encoding)
    assert (table.frame.to_dicts(), table.warnings) == ([{"q": "Łódź"}], [])


def test_text_that_does_not_decode_is_refused(refusal):
    assert "not text in UTF-8" in refusal(b"q\nd\xe9j\xe0\n", encoding="utf8")
    assert "encoding:" in refusal("q\nťažký\n".encode("cp1250"))
    assert "UTF-32" in refusal("q\nabc\n".encode("utf-32"))
    assert "not known" in refusal(b"q\n", encoding="base64")


def test_reading_csv_imports_nothing_heavy():
    code = (
        "import sys; from caseline.ingest.readers import *; from caseline.core.settings.reading import *;"
        "read_table(b'a,b\\n\"1\",2', 'f.csv', ReadOptions(), Limits());"
        "print({'duckdb', 'pandas', 'fastexcel', 'dagster'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
