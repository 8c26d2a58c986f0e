"""Whatever a message about a file asks for, the page has a control for it."""

import csv
import io

import pytest
import xlsxwriter

from tests.interfaces.web.test_import import member, roles, tickets  # noqa: F401

pytestmark = pytest.mark.integration


def saved(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        padded = book.add_format({"num_format": "00000"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, list(rows[0]))
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 0, list(row.values()), padded)
    return buffer.getvalue()


def imported(page, **typed):
    page = page.press("Continue", **typed)
    assert page.errors == ""
    return page.press("Import").when_imported()


@pytest.fixture
def upload(member):  # noqa: F811
    return lambda rows, name="t.csv", **query: member.upload(name, saved(rows), **query)


@pytest.fixture
def first(upload, bench):
    """Makes the dataset `t`, and gives the place of its source."""
    imported(upload(tickets()))
    return bench.dataset("t").settings.tables[0].place


def test_another_sheet_is_chosen_and_excels_hidden_zeros_are_told(member, bench):  # noqa: F811
    codes = [{"question": f"Code {n}?", "answer": n} for n in range(3)]
    page = member.upload("t.xlsx", workbook(June=tickets(4), Codes=codes))
    assert page.soup.select_one("[name=other_sheet][aria-current]").get_text() == "June"
    page = page.press("Codes")
    assert "shows leading zeros" in page.text
    imported(page)
    assert len(bench.cases("t")) == 3

    again = member.upload("t.xlsx", workbook(June=tickets(4), Codes=codes), dataset="t")
    assert "already" not in again.text
    assert "already" in again.press("Codes").text


def test_labels_purpose_and_several_graders_are_saved_with_the_roles_that_were_shown(upload, bench):
    chosen = {"labelling": "listed", "labels": "a 0\na 1\na 2", "purpose": "test", "grade": ["answer", "icontains"]}
    page = upload(tickets()).press("Continue", **chosen)
    assert page.soup.select_one("[data-size=test]").get_text() == "16"
    page.press("Import").when_imported()
    settings = bench.dataset("t").settings
    assert (settings.labels, settings.purpose) == (("a 0", "a 1", "a 2"), "test")
    assert settings.grade == ("answer", "icontains")
    assert bench.cases("t")["r1"]["expected"] == {"answer": "a 1"}


def test_an_output_is_tried_against_each_grader_before_anything_is_stored(upload, bench):
    page = upload(tickets()).press("Try it", grade=["equals", "icontains"], sample=3, output="It is A 1")
    verdicts = [chip.get_text() for chip in page.soup.select('[aria-label="What the graders say"] .chip')]
    assert verdicts == ["fails", "passes"]
    assert not bench.project.files()


def test_passages_are_parted_shown_to_the_model_and_given_to_the_judge(upload, bench):
    rows = [{"question": f"q {n}", "notes": "One.\nTwo.", "answer": "a"} for n in range(3)]
    page = upload(rows).press("Check again", role=["input", "input+context", "output"], split_at=["", "%0A", ""])
    assert roles(page) == ["input", "input+context", "output"]
    imported(page)
    case = next(iter(bench.cases("t").values()))
    assert case["grading"] == {"context": ["One.", "Two."]}
    assert set(case["input"]) == {"question", "notes"}


def test_options_in_one_cell_get_their_mark_and_the_answers_form(upload, bench):
    rows = [{"question": f"q {n}", "picks": "red; green; blue", "answer": 1 + n % 2} for n in range(4)]
    page = upload(rows).press("Continue", role=["input", "choices", "output"])
    assert "Say what parts them" in page.errors
    page = page.press("Continue", split_at=["", "%3B", ""])
    assert "Answer the question" in page.errors
    imported(page, answer_form="from-1")
    assert [case["expected"]["answer"] for case in bench.cases("t").values()] == ["A", "B", "A", "B"]


def test_every_bad_row_is_listed_with_its_value_and_downloaded_as_text(upload, member):  # noqa: F811
    rows = [row | {"answer": f"=slip {n}"} if n % 2 else row for n, row in enumerate(tickets(1200))]
    page = upload(rows).press("Continue", labelling="listed", labels="a 0")
    assert page.rows("Bad rows")[0] == ["3", "answer", "=slip 1", "The label must be one of a 0."]
    assert len(page.errors) < 200
    listed = list(csv.reader(io.StringIO(page.follow("Download the list").reply.content.decode("utf-8-sig"))))
    assert len(listed) == 601
    assert listed[-1][:3] == ["1201", "answer", "'=slip 1199"]


def test_a_files_new_failure_classes_are_added_as_ticked(upload, bench):
    rows = [row | {"team": ["tone", "made up"][n % 2]} for n, row in enumerate(tickets(4))]
    page = upload(rows).press("Check again", role=["id", "input", "output", "failure_class"])
    assert [box["value"] for box in page.soup.select("[name=new_class]")] == ["made up"]
    imported(page.press("Add them"))
    assert bench.cases("t")["r1"]["failure_class"] == "made up"


def test_a_file_is_not_added_twice_unawares(upload, bench, first):
    assert "This very file is in t already" in upload(tickets(), "copy.csv").text
    assert "has this very file already" in upload(tickets(), "copy.csv", dataset="t").text
    newer = upload(tickets(21), dataset="t")
    assert "has a file of this name already" in newer.text
    imported(newer.press("instead"))
    assert len(bench.cases("t")) == 21
    assert len(bench.dataset("t").settings.tables) == 1


def test_clashing_ids_get_a_prefix_and_other_names_are_mapped(upload, bench, first):
    rows = [{"id": f"r{n}", "asked": f"q {18 + n}", "answer": "a 0"} for n in range(3)]
    page = upload(rows, "more.csv", dataset="t").press("Continue", role=["id", "input", "output"])
    assert "Give each the dataset's name for it" in page.errors
    page = page.follow("Back to the columns").press("Continue", **{"as": ["", "question", ""]})
    page = page.follow("Put a text before each id").press("Continue", id_prefix="more-")
    assert "2 of the cases to add repeat an input" in page.text
    page.press("Import").when_imported()
    assert bench.cases("t")["more-r2"]["input"] == {"question": "q 20"}


def test_the_preview_marks_the_changed_words_of_every_change(upload, bench):
    rows = tickets(60)
    imported(upload(rows))
    changed = [row | {"team": row["team"].replace("t", "team")} for row in rows[1:]]
    page = upload(changed, dataset="t", replaces=bench.dataset("t").settings.tables[0].place).press("Continue")
    field = page.soup.select_one('[aria-label="Case r1"] dl')
    assert [field.select_one(tag).get_text() for tag in ("dt", "del", "ins")] == ["team (metadata)", "t", "team"]
    assert len(page.follow("Next").soup.select("section[aria-label^=Case]")) == 10
    assert [one["aria-label"] for one in page.follow("to remove").soup.select("section")] == ["Case r0"]


def test_a_wrong_upload_is_taken_back_by_the_older_file(upload, bench, first):
    imported(upload([row | {"answer": "wrong"} for row in tickets()], dataset="t", replaces=first))
    imported(upload(tickets(), dataset="t", replaces=bench.dataset("t").settings.tables[0].place))
    assert bench.cases("t")["r1"]["expected"] == {"answer": "a 1"}


def test_the_columns_of_an_upload_are_changed_later_without_the_file(member, bench, first):  # noqa: F811
    page = member.get("/app/datasets/t/settings/sources").press("Change the columns")
    imported(page, role=["id", "input", "output", "skip"])
    assert bench.cases("t")["r1"]["metadata"] == {}
    assert len(list(bench.root.glob("uploads/t/*/*"))) == 1


def test_a_whole_file_goes_into_one_set(upload, bench, first):
    imported(upload(tickets(25)[20:], "hard.csv", dataset="t"), split="test")
    assert {bench.sets("t")[f"r{n}"] for n in range(20, 25)} == {"test"}
