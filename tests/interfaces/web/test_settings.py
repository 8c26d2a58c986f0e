"""Each setting says what it would do before it is saved, and is written beside the file's comments."""

import pytest

import caseline
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration
FILE = """# The support cases
name: Support  # as the team calls it
exports: [inspect]
split:
  seed: 1  # never change this
sources:
  # From June
  - upload: a.csv
    columns: {id: id, q: input, a: output}
  - upload: b.csv  # From July
    columns: {id: id, q: input, a: output}
"""
COMMENTS = [line[line.index("#") :] for line in FILE.splitlines() if "#" in line]


@pytest.fixture
def settings(site, bench):
    """Opens a section of the settings, as a member."""
    bench.write(table(40), "a.csv")
    bench.write(table(20, 40), "b.csv")
    file = bench.root / "datasets/d.yaml"
    file.write_text(FILE)
    bench.build()
    member = site.person("member")
    yield lambda section: member.get(f"/app/datasets/d/settings/{section}")
    assert [comment for comment in COMMENTS if comment not in file.read_text()] == []


def test_graders_are_tried_foretold_saved_and_removed(settings, bench):
    before = bench.contents()
    tried = settings("grading").press("Try it", grade=["equals", "icontains"], output="Answer 0, I think")
    assert [chip.get_text() for chip in tried.soup.select(".entries .chip")] == ["fails", "passes"]
    foretold = tried.press("See what it would do")
    assert "60 cases are graded otherwise" in foretold.text
    assert bench.contents() == before

    foretold.press("Save the change")
    assert bench.dataset().settings.grade == ("icontains", "equals")
    settings("grading").press("See what it would do", grade=None).press("Save the change")
    assert bench.dataset().settings.grade == ()


def test_a_grader_that_cannot_grade_the_cases_is_refused_beside_its_field(settings):
    refused = settings("grading").press("See what it would do", grade="choice")
    assert refused.soup.select_one(".message.error")["data-beside"] == "grade"


def test_labels_are_declared_merged_and_dropped(settings, bench):
    refused = settings("labels").press("See what it would do", labelling="listed", labels="answer 0\nanswer 1")
    assert "20 cases have an answer that would be no label" in refused.errors
    settings("labels").press("See what it would do", labelling="listed").press("Save the change")
    assert bench.dataset().settings.labels == ("answer 0", "answer 1", "answer 2")

    merging = settings("labels").press("the new name", old="answer 2", new="answer 1")
    assert "They merge with the 20" in merging.text
    assert merging.press("Save the change").rows("Cases by label") == [["answer 0", "20"], ["answer 1", "40"]]
    settings("labels").press("See what it would do", labelling="").press("Save the change")
    assert not bench.dataset().settings.labels


@pytest.mark.parametrize("may_leave_test", [None, "yes"])
def test_the_split_becomes_what_was_foretold(settings, bench, may_leave_test):
    tested = {id_ for id_, name in bench.sets().items() if name == "test"}
    shares = {"split": "manual", "train": "0.9", "val": "0.05", "test": "0.05", "confirm_moves": may_leave_test}
    page = settings("split").press("See what it would do", **shares)
    foretold = [int(size.get_text()) for size in page.soup.select("[data-forecast] .tiles b")]
    page.press("Save the change")
    bench.build()
    sets = bench.sets()
    assert [list(sets.values()).count(name) for name in ("train", "val", "test")] == foretold
    assert any(sets[id_] == "train" for id_ in tested) == bool(may_leave_test)


def test_a_source_goes_with_its_cases_and_leaves_the_users_file(settings, bench):
    page = settings("sources").press("Remove", subject="b.csv")
    assert "20 cases from b.csv will be removed" in page.text
    assert len(bench.cases()) == 60
    page.press("Remove b.csv")
    assert len(bench.cases()) == 40
    assert (bench.root / "b.csv").exists()


def test_a_failure_class_is_added_renamed_and_removed_in_every_dataset(settings, bench):
    bench.upload(table(3), WITH_ID, "c.csv", "other")
    bench.load("other")
    settings("classes").press("Add the class", class_name="made up")
    for key in ("d", "other"):
        caseline.open(bench.root).dataset(key).edit("r1", failure_class="made up")
    page = settings("classes").press("Rename", subject="made up", new="invented")
    assert "1 case of other will have the class invented" in page.text
    page.press("Save the change")
    assert bench.cases("other")["r1"]["failure_class"] == "invented"

    settings("classes").press("Remove", subject="invented").press("Save the change")
    assert bench.project.settings.failure_classes == ("tone", "refusal")
    assert bench.cases()["r1"]["failure_class"] is None


def test_a_failure_class_stays_while_a_file_or_a_trace_source_gives_it(settings, bench):
    rows = [row | {"class": "tone"} for row in table(3)]
    bench.upload(rows, WITH_ID | {"class": "failure_class"}, "c.csv", "other")
    bench.configure(
        "traced", sources=[{"traces": {"store": "otlp", "path": "t.jsonl", "where": {"failure_class": "refusal"}}}]
    )
    assert "The file c.csv of other" in settings("classes").press("Remove", subject="tone").errors
    assert "of traced gives" in settings("classes").press("Remove", subject="refusal").errors


def test_a_check_is_made_to_hold_the_exports_back(settings, bench):
    settings("checks").press("See what it would do", **{"check.test_size": "block"}).press("Save the change")
    assert bench.dataset().settings.severities["test_size"] == "block"


@pytest.mark.parametrize("section", ["grading", "labels", "split", "checks"])
def test_a_form_that_is_left_alone_changes_nothing(settings, section):
    assert "Nothing was changed" in settings(section).press("See what it would do").text


def test_the_second_of_two_writers_chooses_and_undoes_nothing_else(settings, bench):
    stale = settings("grading")
    settings("grading").press("See what it would do", grade="equals", tolerance="0.5").press("Save the change")
    second = stale.press("See what it would do", grade="icontains")
    assert "Someone else has changed this" in second.text
    second.press("Save the change")
    saved = bench.dataset().settings
    assert (saved.grade, saved.tolerance) == (("icontains",), 0.5)


def test_nothing_is_saved_but_what_was_foretold(settings, bench):
    page = settings("labels").press("the new name", old="answer 2", new="two")
    caseline.open(bench.root).dataset("d").edit("r0", expected="answer 2")
    again = page.press("Save the change")
    assert "21 cases with answer 2" in again.text
    assert bench.cases()["r2"]["expected"] == {"a": "answer 2"}
