import io
import json
import struct
import zipfile

import pytest

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits
from caseline.ingest.readers import check_size


def test_file_size(refusal):
    check_size(10, "f.csv", Limits(file_size=10))
    with pytest.raises(UnreadableFileError, match="`file_size` under `limits:`"):
        check_size(11, "f.csv", Limits(file_size=10))
    assert "`file_size`" in refusal("q\nlong enough", limits={"file_size": 10})


@pytest.mark.parametrize("name", ["f.csv", "f.json", "f.jsonl"])
def test_a_long_prompt_is_ordinary_up_to_the_cell_size(read, refusal, records, name):
    row = {"q": "word " * 1_000_000, "a": "x"}
    text = f"q,a\n{row['q']},x" if name == "f.csv" else json.dumps(row)
    assert records(read(text, name)) == [row]
    assert "`cell_size`" in refusal(text, name, {"cell_size": "4MB"})
    assert "`cell_size`" in refusal(text, name, {"cell_size": "1MB"})


@pytest.mark.parametrize("name", ["f.json", "f.jsonl"])
def test_nesting(read, refusal, name):
    def nested(depth):
        return '{"n":"[[","q":' + "[" * depth + '"[{"' + "]" * depth + "}"

    assert read(f"[{nested(64)}]", name).frame.height == 1
    assert "`json_depth`" in refusal(f"[{nested(65)}]", name)
    assert "`json_depth`" in refusal(nested(100_000), name)


def test_a_zip_bomb_is_refused_before_it_is_unpacked(refusal, xlsx):
    saved = io.BytesIO(xlsx([["q"]]))
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2_000_000))
    assert "`workbook_size`" in refusal(saved.getvalue(), "f.xlsx", {"workbook_size": "1MB"})


def test_a_workbook_counts_each_cell_and_each_use_of_a_string(refusal, xlsx):
    data = xlsx([["q"], *[["x" * 30_000]] * 40])
    assert "`workbook_size`" in refusal(data, "f.xlsx", {"workbook_size": "1MB"})
    assert "`cell_size`" in refusal(data, "f.xlsx", {"cell_size": "10kB"})


def test_a_far_away_cell_is_refused_with_its_place(refusal, xlsx):
    message = refusal(xlsx([["q"], ["x"]], lambda book: book.active.cell(1_048_576, 16_384, "y")), "f.xlsx")
    assert "row 1048576, column 16384" in message
    assert "`workbook_size`" in message


def test_an_xls_sheet_is_measured_by_its_declared_size(refusal):
    dimensions = struct.pack("<HHIIHHH", 0x200, 14, 0, 65_536, 0, 256, 0)
    assert "`workbook_size`" in refusal(b"\xd0\xcf\x11\xe0" + dimensions, "f.xls")


def test_a_far_away_format_is_not_a_cell(read, xlsx):
    def style(book):
        book.active.cell(1_048_576, 16_384).number_format = "0.00"

    assert read(xlsx([["q"], ["x"]], style), "f.xlsx").frame.rows() == [("x",)]


def test_sparse_and_wide_text_files(refusal):
    sparse = "\n".join(json.dumps({f"key{number}": 1}) for number in range(500))
    assert "`workbook_size`" in refusal(sparse, "f.jsonl", {"workbook_size": "1MB"})
    assert "16,384 columns" in refusal("a," * 20_000, separator="comma")


def test_a_header_is_held_to_the_cell_size(refusal):
    assert "`cell_size`" in refusal("q" * 2000 + ",a\nx,y\n", limits={"cell_size": "1kB"})
