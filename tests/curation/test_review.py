import openpyxl
import pytest

from caseline.core.base.attachment import Attachment
from caseline.curation.editor import Edit
from caseline.curation.review.layout import CUT, EXPECTED, FAILURE_CLASS
from caseline.curation.review.plan import plan
from tests.workbench import WITH_ID, Workbench, table

AWKWARD = [
    *("=1+1", "{=A1}", "https://example.com", "007", "a\r\nb\r", " padded \n", "bell\x07\x00", "_x0041_", "<r>&</r>"),
    *("x" * 40_000, "😀" * 20_000, "a\r\n" * 10_000, 17, 1.5, False, [{"role": "user", "content": "hi"}]),
]
OUT, APPLY = ("review", "d", "--out", "r.xlsx"), ("review", "d", "--apply", "r.xlsx")


def load(bench, rows, **settings):
    bench.upload(rows, WITH_ID, "a.jsonl", **settings)
    assert not bench.load().errors


def fill(bench, changes):
    """Type into the workbook and save it with another library. Returns each case's row."""
    book = openpyxl.load_workbook(bench.root / "r.xlsx")
    sheet = book.active
    header, rows = [cell.value for cell in sheet[1]], {cell.value: cell.row for cell in sheet["A"][1:]}
    for (id_, column), value in changes.items():
        sheet.cell(rows[id_], header.index(column) + 1).value = value
    book.save(bench.root / "r.xlsx")
    return rows


def test_answers_survive_a_new_upload_and_a_second_apply(bench, cli):
    rows = [row | {"a": "", "team": "old"} for row in table(3)]
    load(bench, rows)
    cli(*OUT, "--pending")
    fill(bench, {("r0", EXPECTED): "007", ("r1", FAILURE_CLASS): "tone", ("r1", "input: q"): "better"})
    assert "007" in cli(*APPLY, "--dry-run").out
    assert "--yes" in cli(*APPLY, status=1).err
    assert bench.version() == 3
    cli(*APPLY, "--yes")
    load(bench, [row | {"team": "new"} for row in rows])
    cases, version = bench.cases(), bench.version()
    assert (cases["r0"]["expected"], cases["r0"]["metadata"]) == ({"a": "007"}, {"team": "new"})
    assert (cases["r1"]["failure_class"], cases["r1"]["input"]) == ("tone", {"q": "better"})
    again = cli(*APPLY)
    assert "2 rows are already applied" in again.out and not again.err and bench.version() == version


def test_untouched_cells_change_nothing_and_cut_ones_cannot_be_edited(bench, cli):
    load(bench, [{"id": f"r{n}", "q": value, "a": value} for n, value in enumerate(AWKWARD)])
    before = bench.cases()
    cli(*OUT)
    assert "Nothing to change" in cli(*APPLY).out
    sheet = openpyxl.load_workbook(bench.root / "r.xlsx").active
    assert {(cell.data_type, cell.number_format, cell.hyperlink) for cell in sheet["D"]} == {("s", "@", None)}
    fill(bench, {(id_, FAILURE_CLASS): "tone" for id_ in before} | {("r12", EXPECTED): "18"})
    cli(*APPLY, "--yes")
    before["r12"]["expected"] = {"a": 18}
    for id_, case in bench.cases().items():
        assert (case["input"], case["expected"]) == (before[id_]["input"], before[id_]["expected"])
        assert case["failure_class"] == "tone"
    fill(bench, {("r9", EXPECTED): "y", ("r0", EXPECTED): "x" + CUT, ("r15", "input: q"): "[{"})
    refusal = cli(*APPLY, "--yes", status=1).err
    assert "rows" in refusal and "too long for Excel" in refusal and "valid JSON" in refusal


def test_cases_changed_in_the_meantime_are_reported_in_a_rearranged_sheet(bench, cli):
    load(bench, table(4))
    cli(*OUT)
    fill(bench, {(f"r{n}", EXPECTED): f"mine {n}" for n in range(4)})
    old, book = list(openpyxl.load_workbook(bench.root / "r.xlsx").active.values), openpyxl.Workbook()
    for row in [old[0], *sorted(old[1:])[:3]]:
        book.active.append(["remark", *reversed(row)])
    book.save(bench.root / "r.xlsx")
    bench.editor().edit([Edit("r0", expected="theirs")])
    bench.editor().remove(["r1"])
    assert [
        (edit.id, edit.if_version) for edit in plan(bench.dataset(), Attachment("r.xlsx", bench.root / "r.xlsx")).edits
    ] == [("r2", bench.cases()["r2"]["version"])]
    changed, removed, conflict = cli(*APPLY, "--yes").err.splitlines()
    assert '"mine 0"' in conflict and 'as tester left it, has "theirs"' in conflict
    assert "row 2 (r0)" in changed and "removed" in removed and "row 3 (r1)" in removed
    answers = {id_: case["expected"]["a"] for id_, case in bench.cases().items()}
    assert answers == {"r0": "theirs", "r2": "mine 2", "r3": "answer 0"}


def test_all_bad_cells_are_listed_and_nothing_is_applied(bench, cli):
    load(bench, table(4), labels=["answer 0", "answer 1", "answer 2"])
    cli(*OUT)
    rules = openpyxl.load_workbook(bench.root / "r.xlsx").active.data_validations.dataValidation
    assert {str(rule.sqref): rule.formula1 for rule in rules} == {
        "D2:D5": "Lists!$A$1:$A$3",
        "E2:E5": "Lists!$B$1:$B$2",
    }
    typed = {("r0", EXPECTED): "no", ("r1", FAILURE_CLASS): "no", ("r2", EXPECTED): "answer 0", ("r3", "id"): "r0"}
    rows = fill(bench, typed)
    refusal = cli(*APPLY, "--yes", status=1).err
    for id_, column in (("r0", EXPECTED), ("r1", FAILURE_CLASS), ("r3", "id")):
        assert f"`{column}`, row {rows[id_]}:" in refusal
    assert bench.version() == 4


def test_the_holdout_is_counted_and_a_file_is_replaced_only_on_request(bench, cli):
    load(bench, [row | {"a": ""} for row in table(20)], holdout=50)
    dev = {id_ for id_, held in bench.sides().items() if not held}
    assert f"{20 - len(dev)} holdout cases are still pending" in cli(*OUT).out
    assert "--yes" in cli(*OUT, "--include-holdout", status=1).err
    assert set(fill(bench, {})) == dev
    cli(*OUT, "--include-holdout", "--yes", "--limit", 19)
    assert len(fill(bench, {})) == 19


@pytest.mark.parametrize("other", ["dataset", "store"])
@pytest.mark.needs_store("It has two stores.")
def test_a_workbook_from_elsewhere_is_refused(bench, cli, tmp_path, other):
    load(bench, table(2))
    cli(*OUT)
    there, key = (bench, "e") if other == "dataset" else (Workbench(tmp_path / "other"), "d")
    there.upload(table(2), WITH_ID, "a.jsonl", key=key)
    there.load(key)
    assert "another dataset" in cli("review", key, "--apply", "r.xlsx", "--project", there.root, status=1).err


def test_a_respelled_header_is_read_and_a_renamed_one_is_named(bench, cli):
    def rename(old, new):
        book = openpyxl.load_workbook(bench.root / "r.xlsx")
        next(cell for cell in book.active[1] if cell.value == old).value = new
        book.save(bench.root / "r.xlsx")

    load(bench, table(3))
    cli(*OUT)
    fill(bench, {("r0", EXPECTED): "mine"})
    rename(EXPECTED, "Answer")
    assert f"no column `{EXPECTED}`" in cli(*APPLY, "--yes", status=1).err
    rename("Answer", f"{EXPECTED.title()} ")
    rename(FAILURE_CLASS, "Class")
    assert "no class is read" in cli(*APPLY, "--yes").err
    assert bench.cases()["r0"]["expected"] == {"a": "mine"}
