from datetime import date, datetime, time, timedelta

import pytest

from caseline.core.base.errors import NoSuchSheetError

VALUES = [
    (17.0, "17"),
    (0.1 + 0.2, "0.3"),
    (1.23456789012345, "1.23456789012345"),
    (1e-12, "1e-12"),
    (True, "true"),
    (date(2024, 1, 2), "2024-01-02"),
    (datetime(2024, 1, 2, 3, 4, 5), "2024-01-02T03:04:05"),
    (time(3, 4), "03:04:00"),
    (timedelta(hours=30), "30:00:00"),
    *[(text, text) for text in ("007", "1.50", "N/A", "NULL", " x ", "2024-01-02 00:00:00")],
    *[(error, "") for error in ("#N/A", "#DIV/0!")],
]


def test_cells_are_text(read, xlsx):
    table = read(xlsx([["n", "v"], *(["x", value] for value, _ in VALUES)]), "f.xlsx")
    assert table.frame["v"].to_list() == [text for _, text in VALUES]
    assert table.warnings == ["Formula errors in rows 17, 18 were read as empty cells."]


def test_titles_and_margins_are_passed_over_and_rows_keep_their_numbers(read, xlsx):
    rows = [[], [None, "Export"], [], [None, "q", "a"], [None, "x", "#REF!"], [], [None, "y"]]
    table = read(xlsx(rows), "f.xlsx")
    assert table.frame.to_dicts() == [{"q": "x", "a": ""}, {"q": "y", "a": ""}]
    assert table.rows.to_list() == [5, 7]


def test_a_header_can_be_given_to_a_table_with_a_margin(read, xlsx):
    table = read(xlsx([[None, "x", 1]]), "f.xlsx", header=["q", "a", "b"])
    assert table.frame.to_dicts() == [{"q": "x", "a": "1", "b": ""}]


@pytest.mark.parametrize(
    ("title", "notes"),
    [
        ("Read me", [["Column", "Meaning"], ["q", "What is asked"], ["a", "The answer"]]),
        ("Sheet1", [["About this file"], ["Ask Kim before you change it."]]),
        ("Cover", []),
    ],
)
def test_a_first_sheet_of_notes_is_passed_over(read, refusal, xlsx, title, notes):
    def add(book, names):
        book.active.title = title
        for name in names:
            sheet = book.create_sheet(name)
            for row in (["question", "answer"], ["x", "1"], ["y", "2"]):
                sheet.append(row)

    assert read(xlsx(notes, lambda book: add(book, ["Cases"])), "f.xlsx").frame["question"].to_list() == ["x", "y"]
    assert '"Old", "New" with `sheet:`' in refusal(xlsx(notes, lambda book: add(book, ["Old", "New"])), "f.xlsx")


def test_the_first_visible_sheet_is_read_unless_one_is_named(read, refusal, xlsx):
    def add(book):
        book.create_sheet("Cases").append(["shown"])
        book.active.sheet_state = "hidden"
        book.active = 1

    data = xlsx([["hidden"]], add)
    table = read(data, "f.xlsx")
    assert (table.frame.columns, table.frame.height) == (["shown"], 0)
    assert 'passed over "Sheet"' in table.notices[0]
    assert read(data, "f.xls", sheet="sheet").frame.columns == ["hidden"]
    assert '`sheet:` to one of "Sheet", "Cases"' in refusal(data, "f.xlsx", sheet="Other")


def test_a_missing_sheet_has_its_own_error(read, xlsx):
    with pytest.raises(NoSuchSheetError):
        read(xlsx([["q"]]), "f.xlsx", sheet="Other")


def test_a_formula_without_a_result_has_a_warning(read, xlsx):
    assert "row 2 have no saved result" in read(xlsx([["q", "a"], ["x", "=1+1"]]), "f.xlsx").warnings[0]


def test_faulty_sheets_are_refused(refusal, xlsx):
    assert '"q" is repeated' in refusal(xlsx([["q", "q"], [1, 2]]), "f.xlsx")
    assert "row 3: column 3 has a value" in refusal(xlsx([["q", "a"], [1, 2], [1, 2, 3]]), "f.xlsx")
    assert "the sheet is empty" in refusal(xlsx([]), "f.xlsx")
