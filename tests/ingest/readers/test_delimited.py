import pytest

from caseline.ingest.readers import csv_arrow

CLEAN = [{"q": "Hi there", "a": "x"}, {"q": "Bye", "a": "y"}]


@pytest.mark.parametrize(
    ("text", "rows", "notice"),
    [
        ("sep=;\r\nq;a\r\nHi there;x\r\nBye;y", [2, 3], "sep="),
        ("Support export\nq,a\nHi there,x\nBye,y\n", [3, 4], "title row 1"),
        ("Export\n\nq|a\nHi there|x\nBye|y\n", [4, 5], "title row 1"),
        ("Export, March\nq;a\nHi there;x\nBye;y\n", [3, 4], "title row 1"),
        ("\n\nq,a\nHi there,x\nBye,y\n", [4, 5], "empty rows 1, 2"),
        ("q,a\r\rHi there,x\r  \rBye,y\r", [3, 5], "empty rows 2, 4"),
        ("q,a,\nHi there,x,\nBye,y,\n", [2, 3], "empty column 3"),
        ("q,a,\nHi there,x\nBye,y\n", [2, 3], "empty column 3"),
        ('q, a\nHi there, "x"\nBye, y\n', [2, 3], "space after each separator"),
        ("q,a\nHi there,x,\nBye,y,\n", [2, 3], "end of each row"),
    ],
)
def test_clutter_is_passed_over_with_a_notice(read, text, rows, notice):
    table = read(text)
    assert (table.frame.to_dicts(), table.rows.to_list(), table.warnings) == (CLEAN, rows, [])
    assert notice in " ".join(table.notices)


def test_titles_of_several_cells_are_set_apart_by_an_empty_row(read):
    assert read("Saved,today\n\nq,a,b\n1,2,3\n4,5,6\n").frame.columns == ["q", "a", "b"]


@pytest.mark.parametrize("cell", ['"Hi" she said', '5" and 6"', " padded ", "#1", "1e5", "\ufeffx", "a\\", "a\0"])
def test_a_cell_is_read_as_typed(read, cell):
    assert read(f"q,a\n{cell},x\n").frame.rows() == [(cell, "x")]


def test_spaces_may_stand_before_quotes_if_the_header_has_them(read):
    assert read('"q", "a"\n"x", "y, z"\n').frame.to_dicts() == [{"q": "x", "a": "y, z"}]


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, there", "Well, well"],
        ["a;b", "plain", "also plain"],
        ["plain", "plain too", "x,y"],
        ["ls | wc", "one, two, three"],
        ['"Hello, you" she said', "plain"],
    ],
)
def test_one_column_keeps_its_punctuation(read, lines):
    assert read("\n".join(["question", *lines])).frame.to_dict(as_series=False) == {"question": lines}


@pytest.mark.parametrize(
    ("text", "separator", "columns"),
    [("a,b;c\n1,2;3\n", "semicolon", ["a,b", "c"]), ("tags\nred,blue\nup,down\n", "none", ["tags"])],
)
def test_an_ambiguous_separator_needs_the_setting(read, refusal, text, separator, columns):
    assert f"`separator: {separator}`" in refusal(text)
    assert read(text, separator=separator).frame.columns == columns


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('q,a\nx,"open\ny,z\n', "row 2, column 2: a quote"),
        ('q,a\n"open,x\n"next, row",y\n', "row 2, column 1: a quote"),
        ('"q,a\nx,y\n', "row 1, column 1: a quote"),
        ("q,a\n1,2,3\n4,5,6\n7,8,9\n", "row 2: the row has 3 cells"),
        ("q,a\nx,y\nHello, you,\n", "row 3: the row has 3 cells"),
        ("q,a,\nx,y,\nHello, you,z\n", "row 3: column 3 has a value"),
        ('q,a\n"two\nlines",x\n1,2,3\n', "row 3: the row has 3 cells"),
        ("q,a\nx;y,1,2\nz;w,3\nu;v,4\n", "row 2: the row has 3 cells"),
    ],
)
def test_a_broken_row_is_refused_with_its_place(refusal, text, place):
    assert place in refusal(text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("q,a\nx,y\nz\n", "fewer cells than the header has in row 3"),
        (",q\n0,x\n1,y\n", '"column_1"'),
        ("1,2\n3,4\n5,6\n", "--header (`header:`)"),
        ("question\nHello, there\nWell, well\n", "`separator: none`"),
    ],
)
def test_a_doubtful_reading_has_a_warning(read, text, warning):
    table = read(text)
    assert table.frame.height == 2
    assert warning in " ".join(table.warnings)


def test_names_lose_outer_spaces_unless_those_tell_them_apart(read):
    assert read(" q ,a,a ,A,*,^x$\n1,2,3,4,5,6\n").frame.columns == ["q", "a", "a ", "A", "*", "^x$"]


def test_the_header_can_be_given_or_placed(read):
    assert read("Hi there;x\nBye;y\n", header=["q", "a"]).frame.to_dicts() == CLEAN
    assert read("a, b\nc, d\n", header=["q"]).frame["q"].to_list() == ["a, b", "c, d"]
    assert read("Saved,today\nq,a\nHi there,x\nBye,y\n", header_row=2).frame.to_dicts() == CLEAN
    assert read("a,a\nHi there,x\nBye,y\n", header=["q", "a"], header_row=1).frame.to_dicts() == CLEAN


@pytest.mark.parametrize("titles", ["Support export\n\n", "# Saved today\n# By hand\n", ""])
def test_one_column_may_have_titles(read, titles):
    assert read(f"{titles}q\nHi there\n\nBye\nnow\n").frame["q"].to_list() == ["Hi there", "Bye", "now"]


def test_spaces_after_only_some_separators_are_text(read):
    assert read("q, a\nx, y\nz,w\n").frame["a"].to_list() == [" y", "w"]


def test_a_header_alone_gives_no_rows(read):
    assert read("q,a").frame.shape == read("q\ta\r\n", "f.tsv").frame.shape == (0, 2)


def test_a_quoted_crlf_survives_any_block_boundary(read, monkeypatch):
    for size in range(16, 32):
        monkeypatch.setattr(csv_arrow, "_BLOCK_BYTES", size)
        assert read("q,a\r\n" + '"x\r\ny",z\r\n' * 9).frame.rows() == [("x\r\ny", "z")] * 9
