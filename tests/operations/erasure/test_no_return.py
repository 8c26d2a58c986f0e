"""An erased case does not come back."""

import pytest

import caseline
from tests.curation.test_review import fill
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.operations.erasure.conftest import SECRET, people
from tests.operations.erasure.searching import found_in
from tests.workbench import QA, WITH_ID, table


@pytest.mark.integration
@pytest.mark.parametrize("columns", [WITH_ID, QA | {"id": "skip"}], ids=["with ids", "without"])
def test_not_from_a_file_that_still_has_it(bench, cli, columns):
    rows = people()
    bench.upload(rows, columns, exports=["inspect"])
    cli("run")
    assert "a.csv still has 1 of the cases" in cli("erase", "d", "--text", SECRET, "--yes").err
    rows[3]["a"] = "a new answer"
    for version, changed in enumerate([rows, [*rows[::-1], *table(1, 50)]], 30):
        bench.write([row | {"team": row.get("team", "")} for row in changed])
        assert "1 row is left out" in cli("run").err
        assert bench.version() == version
        assert found_in(bench.root, SECRET) == ["a.csv"]
    bench.write([row for row in rows if SECRET not in row["q"]])
    assert "left out" not in cli("run").err


@pytest.mark.integration
def test_not_under_another_id_or_from_another_file(bench, data, cli):
    data.erase("r3")
    bench.write([people()[3] | {"id": "again"}, people(40)[39]], "b.csv")
    cli("import", "b.csv", "--dataset", "d", "--id", "id", "--input", "q", "--output", "a")
    assert "r39" in bench.cases() and found_in(bench.root, SECRET) == ["a.csv", "b.csv"]


@pytest.mark.integration
def test_not_by_a_restore_or_under_its_id(bench, data):
    data.remove("r3", "r4")
    data.erase("r3")
    data.restore(30)
    assert "r4" in bench.cases() and "r3" not in bench.cases()
    with pytest.raises(caseline.CaselineError, match="is taken"):
        data.add("Another question", "yes", id="r3")


@pytest.mark.integration
def test_not_from_a_trace_store(bench, cli):
    append(bench, otlp(0, SECRET, f"Hello, {SECRET}"), otlp(1))
    bench.configure(sources=[source()])
    cli("run")
    assert trace_id(0) in cli("erase", "d", f"t{trace_id(0)}", "--yes").err
    append(bench, otlp(0, SECRET, f"Hello, {SECRET}"), otlp(2))
    cli("trace", "pull", "d")
    cli("trace", "pull", "d", "--since", "2020-01-01")
    assert "erased" in cli("trace", "add", "d", trace_id(0), status=1).err
    assert len(bench.cases()) == 2 and found_in(bench.root, SECRET) == ["traces.jsonl"]


@pytest.mark.integration
def test_not_from_the_dataset_that_it_was_copied_from(bench, data, cli):
    bench.configure("reader", sources=[{"dataset": "d"}])
    cli("run")
    told = cli("erase", "reader", "--text", SECRET, "--yes").err
    assert "`d` has what the cases were copied from: r3" in told and "r3" in bench.cases()
    data.edit("r3", expected="changed")
    cli("run")
    assert len(bench.cases("reader")) == 29
    assert not [name for name in found_in(bench.root, SECRET) if "reader" in name]


def test_not_from_a_workbook_that_was_handed_out(bench, data, cli):
    cli("review", "d", "--out", "r.xlsx")
    fill(bench, {("r3", "expected answer"): f"Dear {SECRET}", ("r4", "expected answer"): "filled"})
    data.erase("r3")
    cli("review", "d", "--apply", "r.xlsx", "--yes")
    assert data.case("r4").answer == "filled" and found_in(bench.root, SECRET) == ["a.csv", "r.xlsx"]


def test_not_as_a_trial_of_a_run_that_was_open(bench, data):
    with caseline.run("d", "dev", project=bench.root) as run:
        cases = list(run.cases)
        data.erase("r3")
        for case in cases:
            run.record(case, case.input["q"], passed=True)
    assert run.scores["passed"] == 30 and found_in(bench.root, SECRET) == ["a.csv"]
