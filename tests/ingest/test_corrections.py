"""A row without an id is the same case after a small correction, and manual work outlasts a change of files."""

import pytest

import caseline
from caseline.curation.editor import Edit
from caseline.ingest.merge import corrections
from tests.datasets.tickets import by_number, exported, numbers_in, places, tickets, with_typo
from tests.workbench import QA, WITH_ID

CORRECTIONS = {
    "a full stop": lambda text: f"{text}.",
    "letter case and spaces": lambda text: text.title().replace(" ", "  "),
    "a typo": with_typo,
    "a typo at each end": lambda text: with_typo(text)[:-1],
    "two letters swapped": lambda text: text[1] + text[0] + text[2:],
    "a missing space": lambda text: text.replace(" ", "", 1),
    "another word": lambda text: f"{text} please",
}


def corrected(rows, correct=with_typo):
    return [row | {"q": correct(row["q"])} for row in rows]


def work_on(bench):
    """Edit row 1 and remove row 2."""
    cases = by_number(bench)
    bench.editor().edit([Edit(cases["1"]["id"], expected="mine")])
    bench.editor().remove([cases["2"]["id"]])


def assert_work_stands(bench):
    cases = by_number(bench)
    assert cases["1"]["expected"] == {"a": "mine"}
    assert "2" not in cases


@pytest.mark.parametrize("correct", CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_corrected_row_keeps_its_id_side_set_edit_and_removal(bench, correct):
    rows = tickets(40, length=4)
    bench.upload(rows, holdout=30)
    bench.build(until="splits")
    work_on(bench)
    before, ids = places(bench), set(bench.cases())
    bench.write(corrected(rows, correct)[::-1])
    assert bench.load().errors == []
    assert set(bench.cases()) == ids
    assert places(bench) == before
    assert by_number(bench)["0"]["input"] == {"q": correct(rows[0]["q"])}
    assert_work_stands(bench)


def test_a_row_is_known_through_several_corrections_and_back(bench):
    rows = tickets(10)
    bench.upload(rows)
    bench.load()
    ids = {n: case["id"] for n, case in by_number(bench).items()}
    relabelled = [row | {"a": "other"} for row in corrected(rows)]
    for version in (corrected(rows), relabelled, corrected(relabelled, CORRECTIONS["another word"]), rows):
        bench.write(version)
        bench.load()
        assert {n: case["id"] for n, case in by_number(bench).items()} == ids


@pytest.mark.integration
def test_rows_that_come_back_corrected_in_a_later_load_are_their_old_cases(bench):
    rows = tickets(60, length=4)
    bench.upload(rows, holdout=30, exports=["full"])
    bench.build()
    before = places(bench)
    judging = numbers_in(before, "holdout", "test")
    bench.write([row for row in rows if row["n"] not in judging])
    bench.build()
    bench.write(corrected(rows))
    bench.build()
    assert places(bench) == before
    assert exported(bench) == {n: place for n, place in before.items() if place != "holdout"}


@pytest.mark.integration
@pytest.mark.parametrize("length", [3, 25])
def test_the_start_of_a_holdout_row_in_a_half_written_file_stays_in_the_holdout(bench, length):
    rows = [{"n": row["n"], "a": row["a"], "q": row["q"]} for row in tickets(40)]
    bench.upload(rows, holdout=50)
    bench.load()
    before = bench.sides()
    for last in sorted(int(n) for n, case in by_number(bench).items() if case["holdout"])[-4:]:
        bench.write([*rows[:last], rows[last] | {"q": rows[last]["q"][:length]}])
        bench.load()
        assert by_number(bench)[str(last)]["holdout"]
        bench.write(rows)
        bench.load()
        assert bench.sides() == before


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ("Where is my order with the number 17?", "Where is my order with the number 71?", "x"),
        ("What is the capital of Iran?", "What is the capital of Iraq?", "other"),
        ("What is 12 + 3?", "What is 12 - 3?", "other"),
        ("How do I close my account?", "Why was my card declined?", "x"),
    ],
)
def test_another_question_is_another_case(bench, old, new, answer):
    rows = [*tickets(4), {"id": "", "n": "sibling", "q": "Where is my order with the number 5?", "a": "x"}]
    bench.upload([{"id": "", "n": "old", "q": old, "a": "x"}, *rows])
    bench.load()
    bench.editor().remove([by_number(bench)["old"]["id"]])
    bench.write([{"id": "", "n": "new", "q": new, "a": answer}, *rows])
    bench.load()
    assert by_number(bench)["new"]["expected"] == {"a": answer}


def test_a_corrected_number_in_a_text_of_its_own_is_the_same_case(bench):
    rows = [row | {"q": f"{row['q']} 1200"} for row in tickets(5)]
    bench.upload(rows)
    bench.load()
    work_on(bench)
    bench.write(corrected(rows, lambda text: text.replace("1200", "1300")))
    bench.load()
    assert_work_stands(bench)


@pytest.mark.integration
@pytest.mark.parametrize("correct", [str, with_typo], ids=["as it was", "corrected"])
@pytest.mark.parametrize("between", [["a.csv", "b.csv"], []], ids=["side by side first", "with a gap"])
def test_a_file_that_replaces_another_takes_over_its_places_and_manual_work(bench, correct, between):
    rows = tickets(40, length=4)
    bench.upload(rows, holdout=30)
    bench.build(until="splits")
    work_on(bench)
    before = places(bench)
    bench.write(corrected(rows, correct), "b.csv")
    for names in (between, ["b.csv"]):
        bench.configure(sources=[{"upload": name, "columns": QA} for name in names])
        assert bench.build(until="splits" if names else "cases", allow_removal=True).errors == []
    assert places(bench) == before
    assert_work_stands(bench)


def test_removing_the_older_of_two_repeats_does_not_take_the_newer_with_its_file(bench):
    bench.upload(tickets(5))
    bench.load()
    older = list(bench.cases())
    bench.write(tickets(5), "b.csv")
    bench.configure(sources=[{"upload": name, "columns": QA} for name in ("a.csv", "b.csv")])
    bench.load()
    bench.editor().remove(older)
    bench.configure(sources=[{"upload": "b.csv", "columns": QA}])
    bench.load(allow_removal=True)
    assert len(bench.cases()) == 5


def test_a_file_that_drops_a_repeat_keeps_the_one_that_was_not_removed(bench):
    rows = tickets(4)
    bench.upload([*rows, rows[0]])
    bench.load()
    bench.editor().remove([min(id_ for id_, case in bench.cases().items() if case["metadata"]["n"] == "0")])
    bench.write(rows)
    bench.load()
    assert len(bench.cases()) == 4


@pytest.mark.parametrize("columns", [WITH_ID, QA], ids=["with ids", "without"])
@pytest.mark.parametrize("field", ["a", "q"])
def test_an_edit_outlasts_a_file_that_agreed_with_it(bench, columns, field):
    rows = tickets(4)
    bench.upload(rows, columns)
    bench.load()
    change = {"expected": "mine"} if field == "a" else {"input": "mine"}
    bench.editor().edit([Edit(by_number(bench)["0"]["id"], **change)])
    edited = bench.cases()
    for version in [[rows[0] | {field: "mine"}, *rows[1:]], rows] * 2:
        bench.write(version)
        bench.load()
        assert bench.cases() == edited


def test_an_edit_that_was_undone_does_not_return(bench):
    rows = tickets(4)
    bench.upload(rows, WITH_ID)
    bench.load()
    for answer in ("mine", rows[0]["a"]):
        bench.editor().edit([Edit("r0", expected=answer)])
    for version in ([rows[0] | {"a": "theirs"}, *rows[1:]], rows):
        bench.write(version)
        bench.load()
    assert bench.cases()["r0"]["expected"] == {"a": rows[0]["a"]}


@pytest.mark.parametrize("length", [4, 30])
def test_an_erased_row_does_not_come_back_corrected(bench, length):
    rows = tickets(6, length=length)
    bench.upload(rows)
    bench.load()
    caseline.open(bench.root).dataset("d").erase(by_number(bench)["0"]["id"])
    changes = [*list(CORRECTIONS.values())[:3], CORRECTIONS["two letters swapped"], lambda text: f"{text[:-1]}7"]
    returning = [rows[0] | {"q": change(rows[0]["q"])} for change in changes]
    bench.write([*returning, *rows[1:], *tickets(3, 6, length)])
    assert any("5 rows are left out" in warning for warning in bench.load().warnings)
    assert set(by_number(bench)) == {str(n) for n in range(1, 9)}
    assert [path.name for path in bench.files_with(rows[0]["q"].split()[2])] == ["a.csv"]


@pytest.mark.parametrize("varied", [str, lambda n: chr(ord("a") + n) * 5], ids=["a number", "a word"])
def test_an_erasure_keeps_no_other_row_of_its_template_out(bench, varied):
    rows = [
        {"n": str(n), "q": f"Where is the parcel {varied(n)} that I ordered last week", "a": "x"} for n in range(20)
    ]
    bench.upload(rows[:10])
    bench.load()
    caseline.open(bench.root).dataset("d").erase(by_number(bench)["1"]["id"])
    bench.write(rows)
    bench.load()
    assert set(by_number(bench)) == {str(n) for n in range(20)} - {"1"}


def test_a_corrected_row_under_a_new_id_keeps_its_side_and_set(bench):
    rows = tickets(40, length=4)
    bench.upload(rows, WITH_ID, holdout=30)
    bench.build(until="splits")
    before = places(bench)
    bench.write([row | {"id": f"new {row['id']}"} for row in corrected(rows)])
    bench.load(allow_removal=True)
    assert places(bench) == before


def test_a_slip_in_a_short_input_is_found_among_too_many_rows_to_compare_all(bench, monkeypatch):
    monkeypatch.setattr(corrections, "_MOST_PAIRS", 2000)
    rows = tickets(100, length=2)
    bench.upload(rows)
    bench.load()
    before = bench.cases().keys()
    bench.write(corrected(rows, lambda text: f"{text[:5]}x{text[5:]}")[::-1])
    assert bench.load().errors == []
    assert bench.cases().keys() == before


@pytest.mark.integration
@pytest.mark.parametrize("correct", [str, with_typo], ids=["as it was", "corrected"])
def test_a_file_that_replaces_another_in_a_folder_takes_over_too(bench, correct):
    rows = tickets(40, length=4)
    older = bench.write(rows, "drop/tickets.csv")
    bench.configure(sources=[{"upload": "drop/*.csv", "columns": QA}], holdout=30)
    bench.build(until="splits")
    work_on(bench)
    before = places(bench)
    bench.write(corrected(rows, correct), "drop/tickets-2.csv")
    bench.build(until="splits")
    older.unlink()
    assert bench.load().errors == []
    assert places(bench) == before
    assert_work_stands(bench)
