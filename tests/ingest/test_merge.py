"""What happens to cases when their source changes."""

import shutil

import pytest

from caseline.core.base.errors import ConflictError
from caseline.curation.editor import Edit, NewCase
from caseline.store.root import Store
from tests.workbench import QA, WITH_ID, table


def by_question(bench):
    return {(case["input"] | case["metadata"])["q"]: case for case in bench.cases().values()}


def test_each_changed_case_makes_one_version(bench):
    bench.configure()
    assert bench.version() == 0
    bench.upload(table(12), WITH_ID)
    bench.load()
    rows = table(27)
    bench.write(rows)
    bench.load()
    assert bench.version() == 27
    rows[0]["a"] = "corrected"
    bench.write(rows[:-1])
    bench.configure(name="Other", description="New", tags=["x"])
    bench.load()
    assert bench.editor().edit([Edit("r0", expected="corrected")]).ids == ()
    assert bench.version() == 29
    assert len(bench.cases(version=12)) == 12
    assert bench.cases(version=27)["r0"]["expected"] == {"a": "answer 0"}


def test_manual_work_survives_and_a_conflict_is_reported(bench):
    rows = [row | {"note": "old"} for row in table(6)]
    bench.upload(rows, WITH_ID)
    bench.load()
    bench.editor().edit([Edit("r0", expected="mine"), Edit("r1", expected="mine")])
    bench.editor().remove(["r2"])
    rows[0]["note"], rows[1]["a"], rows[2]["a"] = "new", "theirs", "theirs"
    bench.write(rows)
    (warning,) = bench.load().warnings
    cases = bench.cases()
    assert (cases["r0"]["expected"], cases["r0"]["metadata"]) == ({"a": "mine"}, {"note": "new"})
    assert cases["r1"]["expected"] == {"a": "mine"} and "r1 (expected)" in warning and "r0" not in warning
    assert "r2" not in cases
    assert bench.version() == 10


def test_a_field_follows_its_source_again_once_they_agree(bench):
    rows = table(3)
    bench.upload(rows, WITH_ID)
    bench.load()
    bench.editor().edit([Edit("r0", expected="agreed")])
    for answer in ("agreed", "later"):
        rows[0]["a"] = answer
        bench.write(rows)
        assert not bench.load().warnings
    assert bench.cases()["r0"]["expected"] == {"a": "later"}


def test_a_corrected_input_says_what_it_drops(bench):
    rows = table(4)
    bench.upload(rows)
    bench.load()
    bench.editor().edit([Edit(by_question(bench)["question 0"]["id"], expected="mine")])
    rows[0]["q"] = "another thing"
    bench.write(rows)
    assert "1 manually edited case. Without an `id` column" in bench.load().warnings[0]


def test_renaming_the_file_changes_no_case(bench):
    bench.upload(table(4))
    bench.load()
    before = bench.cases()
    (bench.root / "a.csv").unlink()
    bench.upload(table(4), name="b.csv")
    assert not bench.load().errors
    assert bench.cases() == before


@pytest.mark.parametrize("mishap", ["shrunk", "missing", "gone from the settings"])
def test_a_large_removal_needs_its_option(bench, mishap):
    bench.upload(table(10))
    bench.load()
    if mishap == "shrunk":
        bench.write(table(4))
    elif mishap == "missing":
        (bench.root / "a.csv").unlink()
    else:
        bench.configure(sources=[])
    assert "--allow-removal" in bench.load().errors[-1]
    assert bench.version() == 10
    bench.load(allow_removal=True)
    assert len(bench.cases()) == (4 if mishap == "shrunk" else 0)


@pytest.mark.integration
def test_a_source_in_error_holds_up_neither_the_others_nor_edits(bench):
    bench.write(table(5))
    bench.write(table(5, 5), "b.csv")
    bench.configure(sources=[{"upload": name, "columns": WITH_ID} for name in ("a.csv", "b.csv")])
    bench.build()
    (bench.root / "a.csv").write_text('id,q,a\nr0,"never closed,x\n')
    bench.write(table(6, 5), "b.csv")
    bench.editor().edit([Edit("r0", expected="mine")])
    assert len(bench.build().errors) == 1
    assert len(bench.cases()) == 11
    assert b"mine" in b"".join(bench.exported().values())


def test_a_superseded_file_is_refused_on_shared_storage(bench, monkeypatch):
    monkeypatch.setattr(Store, "shared", True)
    for rows in (4, 5, 4):
        bench.upload(table(rows))
        report = bench.load()
    assert "--allow-revert" in report.errors[0] and len(bench.cases()) == 5
    bench.load(allow_revert=True)
    assert len(bench.cases()) == 4


def test_a_row_that_moves_to_another_source_keeps_its_case(bench):
    bench.write(table(4))
    bench.write(table(2, 4), "b.csv")
    bench.configure(sources=[{"upload": name, "columns": QA} for name in ("a.csv", "b.csv")])
    bench.load()
    before = set(bench.cases())
    bench.write(table(3))
    bench.write(table(3, 3), "b.csv")
    assert not bench.load().errors
    assert set(bench.cases()) == before and by_question(bench)["question 3"]["source"]["file"] == "b.csv"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (QA, WITH_ID),
        (WITH_ID, QA),
        (QA, {**QA, "topic": "input"}),
        (WITH_ID, {"id": "id", "topic": "input", "a": "output"}),
    ],
)
def test_new_input_or_id_columns_need_a_rekey_that_carries_sides_and_edits(bench, old, new):
    rows = [row | {"topic": f"topic {n}"} for n, row in enumerate(table(40))]
    bench.upload(rows, old, holdout=40)
    bench.load()
    cases = by_question(bench)
    bench.editor().edit([Edit(cases["question 1"]["id"], expected="mine")])
    bench.editor().remove([cases["question 2"]["id"]])
    sides = {question: case["holdout"] for question, case in by_question(bench).items()}
    bench.upload(rows, new)
    assert "--rekey" in bench.load().errors[0] and bench.version() == 42
    assert not bench.load(rekey=True).errors
    assert {question: case["holdout"] for question, case in by_question(bench).items()} == sides
    assert by_question(bench)["question 1"]["expected"] == {"a": "mine"}


def test_manual_cases_follow_a_change_of_keys(bench):
    bench.upload(table(4))
    bench.load()
    bench.editor().add([NewCase("typed", "x", id="manual")])
    bench.upload(table(4), {"q": {"role": "input", "as": "text"}, "a": "output"})
    assert not bench.load(rekey=True).errors
    assert bench.cases()["manual"]["input"] == {"text": "typed"}
    assert bench.snapshot(version=5).shape.inputs == ("q",)
    with pytest.raises(ConflictError, match="middle of a change of keys"):
        _ = bench.snapshot(version=6).shape


@pytest.mark.integration
def test_a_lost_change_log_is_built_again_only_once_the_loss_is_accepted(bench, cli):
    bench.upload(table(6))
    bench.build()
    shutil.rmtree(bench.root / "store/datasets/d/cases")
    bench.write(table(5))
    assert "store/datasets/d/cases is missing" in cli("run", status=1).err
    cli("verify", "--accept")
    assert "restore a backup" in bench.build().warnings[0]
    assert len(bench.cases()) == 5


@pytest.mark.needs_store("It replaces the store.")
def test_a_checkout_refuses_a_missing_or_other_store(bench, cli):
    bench.upload(table(6))
    shutil.rmtree(bench.root / "store")
    assert "--new-store" in cli("run", status=1).err
    cli("run", "--new-store")
    (bench.root / "caseline.lock").write_text('{"store": "other"}')
    assert "not the one" in cli("cases", "d", status=1).err
