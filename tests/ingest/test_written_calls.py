"""An agent's cases as people lay them out in a spreadsheet, with no JSON."""

import pytest

import caseline
from caseline.ingest.rows import written_calls

TOOLS = "find_order, refund"
REFUND = {"name": "refund", "arguments": {"order": 1042, "reason": "late, and broken"}}
LAYOUTS = {
    "in one cell": ({"calls": "refund(order=1042, reason=late, and broken)"}, {}),
    "quoted": ({"calls": "1. refund (order: 1042; reason: \u201clate, and broken\u201d)"}, {}),
    "beside it": ({"calls": "refund", "with": "order=1042\nreason=late, and broken"}, {"with": "arguments"}),
    "one each": (
        {"calls": "refund", "order": "1042", "reason": "late, and broken"},
        {"order": "argument", "reason": "argument"},
    ),
}


def load(bench, rows, kinds=None):
    columns = {"id": "id", "q": "input", "tools": "tools", "calls": "expected_tools"}
    columns |= {name: {"role": "expected_tools", "kind": kind} for name, kind in (kinds or {}).items()}
    bench.upload([{"id": f"r{n}", "q": f"q {n}", "tools": TOOLS} | row for n, row in enumerate(rows)], columns)
    return bench.load()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_case(bench, layout):
    row, kinds = LAYOUTS[layout]
    load(bench, [row, dict.fromkeys(row, "") | {"calls": "none"}], kinds)
    dataset = caseline.open(bench.root).dataset("d")
    asked, unasked = dataset.case("r0"), dataset.case("r1")
    assert asked.grading["expected_tools"] == [REFUND]
    assert unasked.input["tools"][1]["parameters"]["properties"] == {
        "order": {"type": "number"},
        "reason": {"type": "string"},
    }
    assert caseline.grade(asked, [REFUND])
    assert not caseline.grade(unasked, [REFUND])


def test_an_argument_has_one_type_in_all_rows(bench):
    load(bench, [{"calls": "refund(order=00007)"}, {"calls": "refund(order=1042)"}])
    assert bench.cases()["r1"]["grading"]["expected_tools"][0]["arguments"] == {"order": "1042"}


def test_a_definition_in_json_gives_the_type(bench):
    tools = '[{"name": "refund", "parameters": {"properties": {"order": {"type": "string"}}}}]'
    load(bench, [{"calls": "refund(order=1042)", "tools": tools}])
    assert bench.cases()["r0"]["grading"]["expected_tools"][0]["arguments"] == {"order": "1042"}


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"calls": "refnd"}, "not among those on offer"),
        ({"calls": "refund(1042)"}, "needs a name of its own"),
        ({"calls": "refund(a=1, a=2)"}, "needs a name of its own"),
        ({"calls": "refund(ordr=1)", "tools": "refund(order)"}, "its tool does not name"),
        ({"calls": "n/a"}, "no tool's name"),
    ],
)
def test_what_no_model_could_pass_is_an_error_of_its_row(bench, row, problem):
    [error] = load(bench, [row]).errors
    assert "row 2" in error
    assert problem in error


def test_the_usual_names_need_no_roles(bench, cli):
    row = {"Request": "Pay it back", "Available tools": TOOLS, "Tool to call": "refund", "Arguments": "order=1"}
    bench.write([row, row | {"Request": "And this"}])
    cli("import", "a.csv", "--dataset", "d", "--yes")
    case = next(iter(bench.cases().values()))
    assert case["grading"]["expected_tools"] == [{"name": "refund", "arguments": {"order": 1}}]
    assert [tool["name"] for tool in case["input"]["Available tools"]] == ["find_order", "refund"]


def test_a_description_may_have_commas():
    [tool] = written_calls.tools_in("refund(order): Pays back, in full")
    assert tool == {"name": "refund", "description": "Pays back, in full", "parameters": ["order"]}
