"""Labelled test sets and the validation report."""

import pytest

from caseline.core.base.errors import SettingsError
from caseline.curation.editor import NewCase
from caseline.datasets.splits.split import split


def labelled(count, labels=("TRUE", "false", "1", "0")):
    return [{"input": f"text {n}", "label": labels[n % len(labels)], "note": "x"} for n in range(count)]


@pytest.mark.integration
def test_a_clean_test_set_splits_64_to_256_and_stores_booleans(bench, cli):
    bench.upload(labelled(320), {}, purpose="test", labels="boolean", exports=["inspect"])
    assert "320 rows · 3 columns · Uploaded · 80% → ~256 for eval, valid\n" in cli("run").out
    assert split(bench.snapshot()).sizes == {"train": 64, "val": 0, "test": 256}
    cases = list(bench.cases().values())
    assert [case["expected"]["label"] for case in cases[:4]] == [True, False, True, False]
    assert cases[0]["metadata"] == {"note": "x"}
    bench.configure(split={"train": 0.5, "test": 0.5})
    assert "50% → ~160 for eval" in cli("run").out


@pytest.mark.integration
def test_three_bad_labels_are_all_reported_and_change_no_case(bench, cli, instance):
    rows = labelled(320)
    bench.upload(rows, {}, purpose="test", labels="boolean", exports=["inspect"])
    bench.build()
    before = bench.cases(), bench.exported()
    for row in (3, 70, 300):
        rows[row - 2]["label"] = "maybe"
    rows[0]["label"] = "false"
    upload = bench.write(rows)
    for _ in range(2):
        printed = cli("run", status=1)
        assert "Column `label`, rows 3, 70, 300: the label must be true, false, 1 or 0" in printed.err
        assert "in error" in printed.out
        assert '`label` is "maybe" in rows 3, 70, 300' in printed.err
    assert (bench.cases(), bench.exported()) == before
    assert upload.read_bytes() in [path.read_bytes() for path in (bench.root / "store/datasets/d/uploads").iterdir()]
    events = [entry.dagster_event for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    assert "maybe" not in str(events)
    assert not any(b"maybe" in path.read_bytes() for path in (bench.root / "store/datasets/d/steps").rglob("*.json"))
    checks = [e.event_specific_data for e in events if e and e.event_type_value == "ASSET_CHECK_EVALUATION"]
    assert {(c.asset_key.path[1], c.check_name) for c in checks if not c.passed} == {("typed_cases", "no_errors")}


@pytest.mark.parametrize("holdout", [0, 20])
def test_an_import_lists_every_bad_row_and_its_value_unless_it_may_be_held_out(bench, cli, holdout):
    bench.write([{"input": f"q{n}", "label": f"odd{n}" if n % 2 else "a"} for n in range(114)])
    told = cli("import", "a.csv", "--dataset", "d", "--labels", "a,b", "--holdout", holdout, status=1).err
    assert f"rows {', '.join(map(str, range(3, 116, 2)))}: the label must be" in told
    assert [f'"odd{n}" in row {n + 2}.' in told for n in range(1, 114, 2)] == [not holdout] * 57


def test_every_problem_is_listed_at_once(bench):
    rows = [{"id": "1", "input": "x", "label": "A"}, {"id": "1", "input": "y", "label": ""}]
    bench.upload(rows, {"id": "id", "absent": "metadata"}, purpose="test", labels=["a", "b"])
    report = bench.load()
    assert report.state == "in error"
    for problem in (
        "no column `absent`",
        "rows 2, 3: the same id",
        "row 3: the label is empty",
        "row 2: the label must",
    ):
        assert any(problem in error for error in report.errors)


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"input,label\n", "no rows"), (b"input,other\nx,y\n", "no column `label`"), (b"%PDF-1.7\n\0", "PDF")],
)
def test_errors(bench, content, problem):
    bench.upload(labelled(1), {}, purpose="test")
    (bench.root / "a.csv").write_bytes(content)
    assert problem in bench.load().errors[0] and bench.version() == 0


def test_warnings_do_not_stop_the_load(bench):
    lines = ["input,label", *(f"text {n},yes" for n in range(30)), ",", "café,Yes", "x" * 100_001 + ",no"]
    bench.upload(labelled(1), {}, purpose="test")
    (bench.root / "a.csv").write_bytes("\n".join(lines).encode())
    report = bench.load()
    assert (report.state, bench.version()) == ("valid with warnings", 32)
    for warning in ("empty row 32", "letter case", "very long", "fewer than 300", "fewer than 20 rows"):
        assert any(warning in line for line in report.warnings)


def test_labels_bind_manual_answers_too(bench):
    bench.configure(labels="boolean")
    with pytest.raises(SettingsError, match="true, false"):
        bench.editor().add([NewCase("x", "maybe")])
    bench.editor().add([NewCase("x", "TRUE", id="c")])
    assert bench.cases()["c"]["expected"] == {"expected": True}
