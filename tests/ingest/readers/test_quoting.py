"""Quotes that enclose cells, and quotes that are text."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

INPUTS = Path(__file__).parent / "inputs"
SENTENCES = [
    ("The kettle is warm.", "calm"),
    ('"Close the gate, she began.', "order"),
    ("The lamp is green.", "calm"),
    ('And bring the key."', "order"),
    ("The boat is tied up.", "calm"),
]


@pytest.mark.parametrize(("name", "height"), [("merged.tsv", 5), ("lone_quote.tsv", 3)])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_quote_in_unquoted_tsv_is_text(read, name, height, line_end):
    data = (INPUTS / name).read_bytes().replace(b"\n", line_end)
    guessed, told = read(data, name), read(data, name, quote="none")
    assert guessed.frame.rows() == told.frame.rows() == SENTENCES[:height]
    [warning] = guessed.warnings
    assert "line 3" in warning
    assert "--quote none" in warning
    assert told.warnings == []


def test_quoting_can_be_insisted_on(read, refusal):
    table = read((INPUTS / "merged.tsv").read_bytes(), "f.tsv", quote="double")
    assert (table.frame.height, table.warnings) == (3, [])
    assert "--quote none" in refusal((INPUTS / "lone_quote.tsv").read_bytes(), "f.tsv", quote="double")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('q\ta\n"x\ty"\n', [('"x', 'y"')]),
        ('q\ta\nx\t"y\nz\tw"\n', [("x", '"y'), ("z", 'w"')]),
        ('Title\nq\ta\n"x\t1\n"y\t2\nshort\n', [('"x', "1"), ('"y', "2"), ("short", "")]),
        ('q\ta\n"x\t1\n"y"\t2\n', [('"x', "1"), ('"y"', "2")]),
        ("q\ta\n" + "x\t1\n" * 500 + '"y\t2\nz"\t3\n', [("x", "1")] * 500 + [('"y', "2"), ('z"', "3")]),
    ],
    ids=["one line", "last column", "untidy", "beside a quotation", "far down"],
)
def test_no_quote_joins_whole_rows_of_tsv(read, text, rows):
    assert read(text, "f.tsv").frame.rows() == rows


@pytest.mark.parametrize(
    ("text", "name", "first"),
    [
        ('q,a\n"x,1\ny",2\n', "f.csv", "x,1\ny"),
        ('q\n"x\ny"\n', "f.tsv", "x\ny"),
        ('"q"\t"a"\n"x\t1\ny"\t"2"\n', "f.tsv", "x\t1\ny"),
        ('q\ta\n"x\t1\ny"\t2\n"say ""hi"""\t3\n', "f.tsv", "x\t1\ny"),
        ('q\ta\nx\t"def f():\n\treturn 1"\n', "f.tsv", "x"),
        ('q\ta\n"Yes."\t1\nHe said "no"\t2\n', "f.tsv", "Yes."),
    ],
)
def test_doubtful_quoting_is_kept_with_a_warning(read, text, name, first):
    table = read(text, name)
    assert table.frame["q"][0] == first
    assert ["--quote none" in warning for warning in table.warnings] == [True]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('q\ta\n"two\nlines"\t"say ""hi"""\n', ("two\nlines", 'say "hi"')),
        ('q\ta\n"x\ty"\tz\n', ("x\ty", "z")),
        ('q\ta\tb\nx\t"y\nz"\tw\n', ("x", "y\nz", "w")),
        ('q,a\nx,"Hello\nWell, yes"\n', ("x", "Hello\nWell, yes")),
    ],
)
def test_real_quoting_needs_no_setting(read, text, row):
    table = read(text)
    assert (table.frame.rows(), table.warnings) == ([row], [])


CELL = st.text('"x ', max_size=4).map(lambda text: text.strip() or "x")


@pytest.mark.integration
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",\t"), st.booleans())
def test_without_quoting_every_line_is_a_row_as_typed(read, rows, separator, ragged):
    text = "".join(f"{q}{separator}{a}\n" for q, a in [("q", "a"), *rows]) + " \n" * ragged
    assert read(text, quote="none").frame.rows() == rows


def test_a_space_may_stand_before_a_quoted_cell(read):
    table = read((INPUTS / "space_before_quote.csv").read_bytes())
    assert table.frame["prompt"].to_list() == ["Bake, then rest, then slice", "Walk, point, talk", "Stamp it"]
    assert (table.notices, table.warnings) == (["Passed over the space before a quoted cell in row 3."], [])


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ('"x", "y"', ("x", "y")),
        ('"x",  "y\nz"', ("x", "y\nz")),
        ('x, "y, z"', ("x", "y, z")),
        (' "x, y",z', ("x, y", "z")),
        ('x, "y"', ("x", ' "y"')),
        ('x, "y" she said', ("x", ' "y" she said')),
    ],
)
def test_a_space_before_a_quote_is_text_only_in_an_unquoted_cell(read, line, row):
    assert read(f"q,a\nv,w\n{line}\n").frame.row(1) == row


def test_the_remedy_for_a_long_row_fits_the_quoting(refusal):
    assert 'write "" for a quote' in refusal('q,a\nv,w\n"say \\"hi\\", then go",x\n')
    assert "Quotes are read as text" in refusal('q,a\nv,w\n"x,y",z\n', quote="none")
