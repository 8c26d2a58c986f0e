"""A case's `grading` is versioned, merged, diffed, edited, copied and guarded like its answer."""

import json
import shutil
from pathlib import Path

import openpyxl
import pytest

import caseline
from caseline.core.model.grading import normalized, runs_code
from tests.interfaces.service.conftest import serving
from tests.workbench import WITH_ID, table

CALLS = [{"name": "find", "arguments": {"id": 7}}]
GRADING = {"rubric": "Is polite", "context": ["One", "Two"], "expected_tools": CALLS}


@pytest.fixture
def dataset(bench):
    bench.upload(table(6), WITH_ID, exports=["inspect"])
    bench.load()
    return caseline.open(bench.root).dataset("d")


def test_it_is_edited_field_by_field_diffed_and_restored(dataset):
    dataset.edit("r1", grading=GRADING)
    assert dataset.edit("r1", grading={"rubric": "Is polite"}).ids == ()
    dataset.edit("r1", grading={"rubric": None, "context": "Three"})
    assert dataset.case("r1").grading == {"context": ["Three"], "expected_tools": CALLS}
    assert [(d.field, d.before, d.after) for d in dataset.diff(7)] == [
        ("grading.context", ["One", "Two"], ["Three"]),
        ("grading.rubric", "Is polite", None),
    ]
    dataset.restore(7)
    assert dataset.case("r1").grading == GRADING and [case.id for case in dataset.cases(text="POLITE")] == ["r1"]
    dataset.restore(6)
    assert dataset.case("r1").grading == {} and dataset.diff(6) == []


def test_a_manual_rubric_survives_a_new_upload(bench, dataset):
    dataset.edit("r1", grading={"rubric": "Mine"})
    bench.write([row | {"a": "new"} for row in table(6)])
    assert not bench.load().warnings
    assert (dataset.case("r1").answer, dataset.case("r1").grading) == ("new", {"rubric": "Mine"})


def test_the_command_line_and_http_store_the_same(bench, dataset, cli):
    pairs = [f"{name}={value if name == 'rubric' else json.dumps(value)}" for name, value in GRADING.items()]
    cli("case", "add", "d", "--id", "a", "--input", "q=one", *(part for pair in pairs for part in ("--grading", pair)))
    cli("case", "edit", "d", "r1", "--grading", "context=[1] See the manual.")
    with serving(bench) as service:
        token = service.token("ci")
        service.call(token, "POST", "/datasets/d/cases", {"id": "b", "input": {"q": "two"}, "grading": GRADING})
        service.call(token, "PATCH", "/datasets/d/cases/r2", {"grading": {"context": "[1] See the manual."}})
        served = service.call(token, "GET", "/datasets/d/cases/a").json()["grading"]
        wrong = service.call(token, "PATCH", "/datasets/d/cases/r2", {"grading": {"rubrics": "x"}})
    assert served == dataset.case("b").grading == GRADING
    assert dataset.case("r1").grading == dataset.case("r2").grading == {"context": ["[1] See the manual."]}
    assert wrong.status_code == 422 and "Choose one of context" in wrong.text


@pytest.mark.parametrize(
    ("grade", "ready", "lacking"),
    [
        ([], "answer calls checks rubric silent", "expected answer"),
        (["icontains"], "answer", "expected answer"),
        (["rubric"], "rubric", "rubric"),
        (["tools"], "calls silent", "expected tools"),
        (["faithfulness"], "passages", "passages"),
        (["none"], "answer bare calls checks passages rubric silent", ""),
    ],
)
def test_a_case_is_ready_when_it_has_what_its_graders_need(bench, cli, grade, ready, lacking):
    bench.configure(grade=grade)
    dataset = caseline.open(bench.root).dataset("d")
    dataset.add("answer", "yes", id="answer")
    for name, grading in {
        "bare": {},
        "rubric": {"rubric": "Is short"},
        "calls": {"expected_tools": ["find"]},
        "silent": {"expected_tools": []},
        "passages": {"retrieval_context": "A passage"},
        "checks": {"assertions": [{"type": "contains", "value": "x"}]},
    }.items():
        dataset.add(name, id=name, grading=grading)
    printed = cli("export", "d", "--format", "risicare")
    assert [line["id"] for line in printed.lines] == ready.split()
    assert len(dataset.cases(pending=True)) == 7 - len(printed.lines)
    assert (f"no {lacking} and" in printed.err) == bool(lacking)


def test_grade_none_splits_and_holds_out_a_set_with_no_answers(bench):
    bench.upload(table(40), {"q": "input"}, grade="none", holdout=25, exports=["risicare"])
    assert not bench.build().errors
    held = sum(bench.sides().values())
    assert held and len(bench.sets()) == 40 - held and set(bench.sets().values()) == {"train", "val", "test"}


def test_a_tag_pins_the_graders(bench, dataset, cli):
    dataset.tag("first")
    bench.configure(grade="rubric")
    assert len(cli("export", "d", "--format", "risicare", "--version", "first").lines) == 6
    assert "6 have no rubric" in cli("export", "d", "--format", "risicare", status=1).err


def test_a_workbook_carries_it(bench, dataset, cli):
    dataset.edit("r1", grading=GRADING)
    cli("review", "d", "--out", "r.xlsx")
    book = openpyxl.load_workbook(bench.root / "r.xlsx")
    header, *rows = book["Review"].iter_rows()
    cells = {row[0].value: {name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows}
    assert json.loads(cells["r1"]["grading: expected_tools"].value) == CALLS
    cells["r1"]["grading: rubric"].value = None
    cells["r2"]["grading: rubric"].value = "=Is short"
    cells["r2"]["grading: rubric"].data_type = "s"
    cells["r2"]["grading: context"].value = '["A", "B"]'
    book.save(bench.root / "r.xlsx")
    cli("review", "d", "--apply", "r.xlsx", "--yes")
    assert dataset.case("r1").grading == {"context": ["One", "Two"], "expected_tools": CALLS}
    assert dataset.case("r2").grading == {"rubric": "=Is short", "context": ["A", "B"]}
    assert "2 rows are already applied" in cli("review", "d", "--apply", "r.xlsx").out


def test_a_copy_carries_it_and_a_new_dataset_takes_the_graders(bench, dataset, cli):
    dataset.edit("r1", grading=GRADING)
    bench.configure(grade=["icontains"], answers="any")
    bench.configure("plain")
    with caseline.run("d", "dev", project=bench.root) as run:
        run.record("r1", "wrong", passed=False)
    assert "grades otherwise" not in cli("eval", "copy", run.id, "--to", "new").out
    assert "`plain` grades otherwise" in cli("eval", "copy", run.id, "--to", "plain").out
    assert [case["grading"] for case in bench.cases("new").values()] == [GRADING]
    assert bench.dataset("new").settings.policy == bench.dataset().settings.policy


@pytest.mark.integration
def test_a_store_of_format_1_gains_the_column(bench, cli):
    shutil.unpack_archive(Path(__file__).parents[1] / "store/released/format-1.tar.gz", bench.root)
    before = bench.cases()
    caseline.open(bench.root).dataset("d").edit("r1", grading=GRADING)
    cli("upkeep")
    cli("run", "d")
    after = bench.cases()
    assert after.pop("r1")["grading"] == GRADING and after == {id_: before[id_] for id_ in before.keys() - {"r1"}}


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "javascript", "value": "true"},
        {"type": "not-python", "value": "True"},
        {"type": "equals", "value": "file://secret.txt"},
        {"type": "contains-any", "value": ["a", "package:x:y"]},
        {"type": "equals", "value": "x", "transform": "output.trim()"},
        {"type": "llm-rubric", "value": "x", "provider": "exec: ls"},
        {"type": "llm-rubric", "value": "x", "provider": {"id": "openai:x", "config": {"apiBaseUrl": "http://x"}}},
        {"type": "llm-rubric", "value": "x", "rubricPrompt": "{{ env.KEY }}"},
        {"type": "is-json", "value": {"$ref": "other.json"}},
        {"type": "assert-set", "assert": [{"type": "python", "value": "True"}]},
    ],
)
def test_an_assertion_that_runs_code_needs_the_datasets_own_permission(bench, dataset, assertion):
    with pytest.raises(caseline.CaselineError, match="allow_code: true"):
        dataset.edit("r1", grading={"assertions": [assertion]})
    bench.configure(allow_code=True)
    allowed = caseline.open(bench.root).dataset("d")
    assert allowed.edit("r1", grading={"assertions": [assertion]}).ids == ("r1",)


def test_a_judge_and_its_prompt_are_no_code():
    judged = {"type": "llm-rubric", "value": "{{ x }}", "provider": "openai:gpt-5", "rubricPrompt": "{{ output }}"}
    assert not runs_code(judged)


@pytest.mark.parametrize(
    "call",
    [
        {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}},
        {"type": "tool_use", "name": "find", "input": {"id": 7}},
        {"functionCall": {"name": "find", "args": {"id": 7}}},
        {"name": "find", "input_parameters": {"id": 7}, "output": "x"},
        {"function": "find", "arguments": {"id": 7}},
    ],
)
def test_the_usual_spellings_of_a_call_are_one(call):
    assert normalized("expected_tools", call) == CALLS
