"""Tools, passages and calls are evidence until a person confirms them."""

import json

import openpyxl
import polars as pl
import pytest

import caseline
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.store import evidence
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.ingest.traces.scenarios import TIDES
from tests.interfaces.service.conftest import serving
from tests.workbench import WITH_ID, table

TAKE = ["tools", "passages", "calls"]
CALL = {"name": "tides", "arguments": {"port": "Whitby"}}
PARTS = {"tools": [TIDES], "passages": ["=The almanac"], "calls": [CALL]}
TRACES_OF_PARTS = ("Whitby", "almanac", TIDES["description"])
FIRST, SECOND = (f"t{trace_id(n)}" for n in range(2))


def agent(number, question=None):
    attributes = {
        "gen_ai.tool.definitions": json.dumps([TIDES]),
        "retrieval.documents.0.document.content": "=The almanac",
        "ai.response.toolCalls": json.dumps([CALL]),
    }
    return otlp(number, question, **attributes)


def pulled(bench, *lines, **settings):
    append(bench, *lines)
    bench.configure(**{"sources": [source(take=TAKE)]} | settings)
    bench.load()
    return caseline.open(bench.root).dataset("d")


@pytest.fixture
def dataset(bench):
    return pulled(bench, agent(0), agent(1), otlp(2))


def stored(bench):
    """The files beside the traces that hold any of the parts."""
    return {path for text in TRACES_OF_PARTS for path in bench.files_with(text) if path.name != "traces.jsonl"}


@pytest.mark.integration
def test_they_stay_evidence_beside_a_confirmed_answer(bench, dataset, cli):
    dataset.use_evidence(FIRST)
    dataset.use_evidence(SECOND)
    case = dataset.case(FIRST)
    assert (case.evidence, case.evidence_parts, case.grading) == ("An answer", PARTS, {})
    assert (case.input, case.answer, case.from_evidence) == ({"input": "Question 0", "tools": ""}, "An answer", True)
    assert dataset.versions(FIRST)[0].note is None
    bench.configure(exports=["promptfoo", "deepeval", "inspect", "risicare"])
    bench.build()
    assert bench.exported() and {path.parent.name for path in stored(bench)} == {"evidence"}
    with caseline.run("d", "dev", project=bench.root) as run:
        assert [case.evidence_parts for case in run.cases] == [{}, {}]
    assert f"evidence (calls):\n  {json.dumps(CALL)}" in cli("case", "show", "d", FIRST).out


def test_clearing_and_deleting_erase_them(bench, dataset, cli):
    dataset.clear_evidence(FIRST)
    assert dataset.case(FIRST, version=1).evidence_parts == {} and dataset.case(SECOND).evidence_parts == PARTS
    with pytest.raises(ConflictError, match="has no evidence"):
        dataset.use_evidence(FIRST, parts=["calls"])
    cli("delete", "d", "--yes")
    assert not stored(bench)


def test_they_are_kept_and_erased_without_an_answer_too(bench):
    dataset = pulled(bench, agent(0, ""))
    assert (dataset.case(FIRST).evidence, dataset.case(FIRST).evidence_parts) == (None, PARTS)
    with pytest.raises(ConflictError, match="has no answer, only tools, passages, calls"):
        dataset.use_evidence(FIRST)
    with pytest.raises(ConflictError, match="has no input yet"):
        dataset.use_evidence(FIRST, parts=["tools"])
    dataset.clear_evidence(FIRST)
    assert not stored(bench)


def test_batches_with_and_without_parts_read_together(bench):
    store = bench.project.store
    plain = evidence.put(store, pl.Series(["a", None]))
    rich = evidence.put(store, pl.Series([None, "b"]), pl.Series(["{}", None]))
    assert pl.read_parquet(store.evidence / f"{plain[0][:32]}.parquet").columns == ["text", "ref"]
    found = evidence.get(store, pl.concat([plain, rich, plain]))
    assert found.rows() == [("a", None), (None, None), (None, "{}"), ("b", None), ("a", None), (None, None)]


def test_confirming_makes_one_version_that_says_where_it_is_from(dataset, cli):
    choice = ["case", "use-evidence", "d", FIRST, "--part", "calls", "--part", "tools", "--note", "Checked."]
    refused = cli(*choice, status=1).err
    assert "Whitby" in refused and "--yes" in refused and "almanac" not in refused
    assert "as version 4" in cli(*choice, "--yes").out
    case = dataset.case(FIRST)
    assert (case.input["tools"], case.grading) == ([TIDES], {"expected_tools": [CALL]})
    assert (case.expected, case.from_evidence) == (None, True)
    assert {version.note for version in dataset.versions(FIRST)} == {None, "From evidence: tools, calls. Checked."}
    assert FIRST not in [case.id for case in dataset.cases(pending=True)]
    assert dataset.use_evidence(FIRST, parts=["tools", "calls"]).ids == ()
    dataset.edit(FIRST, input="Reworded", grading={"expected_tools": "other"})
    case = dataset.case(FIRST)
    assert (case.input, case.from_evidence) == ({"input": "Reworded", "tools": [TIDES]}, False)


def test_passages_go_where_they_are_asked_to_and_a_typed_answer_stays_a_persons(dataset):
    dataset.use_evidence(FIRST, parts=["answer", "passages"])
    dataset.edit(SECOND, expected="Typed", grading={"rubric": "Is brief"})
    dataset.use_evidence(SECOND, parts=["context", "calls"])
    first, second = dataset.case(FIRST), dataset.case(SECOND)
    assert (first.answer, first.grading) == ("An answer", {"retrieval_context": ["=The almanac"]})
    assert second.grading == {"context": ["=The almanac"], "expected_tools": [CALL], "rubric": "Is brief"}
    assert (first.from_evidence, second.from_evidence) == (True, False)


def test_confirmed_cases_are_graded_and_exported_as_agent_and_rag_cases(bench, dataset, cli):
    dataset.use_evidence(FIRST, parts=["tools", "calls"])
    dataset.use_evidence(SECOND, parts=["answer", "passages"])
    assert caseline.grade(dataset.case(FIRST), [CALL]) and not caseline.grade(dataset.case(FIRST), "An answer")
    exported = {}
    for name in ("promptfoo", "deepeval"):
        cli("export", "d", "--format", name, "--out", f"{name}.jsonl")
        lines = map(json.loads, (bench.root / f"{name}.jsonl").read_text().splitlines())
        exported[name] = {line.get("name") or line["description"]: line for line in lines}
    assert exported["promptfoo"][FIRST]["options"]["tools"] == [{"type": "function", "function": TIDES}]
    agent_case, rag_case = exported["deepeval"][FIRST], exported["deepeval"][SECOND]
    assert agent_case["expected_tools"] == [{"name": "tides", "input_parameters": CALL["arguments"]}]
    assert (rag_case["input"], rag_case["expected_output"]) == ("Question 1", "An answer")
    assert rag_case["retrieval_context"] == ["=The almanac"] and "Whitby" not in json.dumps(rag_case)


def test_a_choice_that_cannot_be_met_changes_nothing(bench, dataset):
    with pytest.raises(ConflictError, match="has no calls, only answer"):
        dataset.use_evidence(f"t{trace_id(2)}", parts=["answer", "calls"])
    for parts in ([], ["call"]):
        with pytest.raises(SettingsError, match="answer, tools, calls, passages, context"):
            dataset.use_evidence(FIRST, parts=parts)
    assert bench.version() == 3


@pytest.mark.parametrize("has_upload", [False, True])
def test_keys_that_have_no_place_for_tools_stay_as_they_are(bench, has_upload):
    bench.write(table(3))
    uploads = [{"upload": "a.csv", "columns": WITH_ID}] if has_upload else []
    dataset = pulled(bench, agent(0), sources=[*uploads, source()])
    before = dataset.case(FIRST)
    append(bench, agent(1))
    bench.configure(sources=[*uploads, source(take=TAKE)])
    assert any("no place for the tools" in warning for warning in bench.load().warnings)
    assert dataset.case(FIRST) == before and before.evidence_parts == {}
    with pytest.raises(ConflictError, match="no place for the tools"):
        dataset.use_evidence(SECOND, parts=["tools", "calls"])
    dataset.use_evidence(SECOND, parts=["calls"])
    assert list(dataset.case(SECOND).input) == ["q" if has_upload else "input"]


def test_parts_over_the_limit_cost_no_case(bench):
    bench.settings(limits={"cell_size": 100})
    append(bench, agent(0))
    bench.configure(sources=[source(take=TAKE)])
    assert any("1 case keeps only the answer" in warning for warning in bench.load().warnings)
    assert (bench.cases()[FIRST]["evidence"], bench.cases()[FIRST]["evidence_parts"]) == ("An answer", {})


def test_a_single_trace_brings_them_too(bench, cli):
    append(bench, agent(0))
    bench.configure(sources=[source(take="calls")])
    cli("trace", "add", "d", trace_id(0))
    case = bench.cases()[FIRST]
    assert (case["input"], case["evidence_parts"]) == ({"input": "Question 0"}, {"calls": [CALL]})


def test_an_api_key_sees_and_confirms_those_of_dev_cases_only(bench):
    dataset = pulled(bench, *map(agent, range(8)), holdout=50)
    sides = {holdout: id_ for id_, holdout in bench.sides().items()}
    with serving(bench) as service:
        token = service.token("ci")
        listed = service.call(token, "GET", "/datasets/d/cases").json()["items"]
        assert {case["holdout"] for case in listed} == {False} and listed[0]["evidence_parts"] == PARTS
        for holdout, status in ((True, 404), (False, 200)):
            path = f"/datasets/d/cases/{sides[holdout]}"
            assert service.call(token, "GET", path).status_code == status
            assert service.call(token, "PATCH", path, {"use_evidence": ["calls"]}).status_code == status
    assert (dataset.case(sides[True]).grading, dataset.case(sides[False]).grading) == ({}, {"expected_tools": [CALL]})


def test_the_same_question_still_follows_a_holdout_case_whose_tools_are_confirmed(bench):
    dataset = pulled(bench, *map(agent, range(8)), holdout=50)
    held = next(case for case in bench.cases().values() if case["holdout"])
    dataset.use_evidence(held["id"], parts=["tools"])
    pulled(bench, *(agent(n, held["input"]["input"]) for n in range(8, 16)))
    assert all(bench.sides()[f"t{trace_id(n)}"] for n in range(8, 16))


def test_the_workbook_shows_them_and_takes_no_change_to_them(bench, dataset, cli):
    cli("review", "d", "--out", "r.xlsx")
    book = openpyxl.load_workbook(bench.root / "r.xlsx")
    header, *rows = book["Review"].iter_rows()
    cells = {row[0].value: {name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows}[FIRST]
    assert {name: json.loads(cells[f"evidence: {name}"].value) for name in TAKE} == PARTS
    cells["evidence: calls"].value, cells["expected answer"].value = "[]", "Typed"
    book.save(bench.root / "r.xlsx")
    cli("review", "d", "--apply", "r.xlsx", "--yes")
    case = dataset.case(FIRST)
    assert (case.answer, case.grading, case.evidence_parts) == ("Typed", {}, PARTS)
