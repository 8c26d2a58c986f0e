"""Accidents in a spreadsheet that would spoil cases without a word."""

import pytest

from caseline.curation.editor import Edit
from tests.workbench import QA, WITH_ID, table


def by_question(bench):
    return {case["input"]["q"]: (case["holdout"], case["expected"]) for case in bench.cases().values()}


@pytest.fixture
def renumbered(bench):
    """A row was put on top, and the ids were filled down again."""
    bench.upload(table(30), WITH_ID, holdout=50)
    bench.load()
    bench.editor().edit([Edit("r3", expected="mine")])
    before = by_question(bench)
    bench.write([row | {"id": f"r{n}"} for n, row in enumerate(table(1, 30) + table(30))])
    return before


def test_rows_that_are_numbered_anew_change_nothing_until_allowed(bench, renumbered):
    assert "29 inputs have moved to another id" in bench.load().errors[0]
    assert by_question(bench) == renumbered
    assert not bench.load(allow_removal=True).errors
    assert bench.cases()["r0"]["input"] == {"q": "question 30"}


def test_the_remedy_for_new_numbers_keeps_sides_and_edits(bench, renumbered):
    bench.configure(sources=[{"upload": "a.csv", "columns": QA | {"id": "skip"}}])
    assert not bench.load(rekey=True).errors
    assert renumbered.items() < by_question(bench).items()


def test_a_few_inputs_may_swap_their_ids(bench):
    rows = table(30)
    bench.upload(rows, WITH_ID)
    bench.load()
    rows[0]["id"], rows[1]["id"] = "r1", "r0"
    bench.write(rows)
    assert not bench.load().errors
    assert bench.cases()["r0"]["input"] == {"q": "question 1"}


@pytest.mark.parametrize(("count", "emptied", "blocked"), [(20, 11, True), (20, 10, False), (6, 4, False)])
def test_emptying_most_answers_needs_its_option(bench, count, emptied, blocked):
    bench.upload(table(count))
    bench.load()
    bench.write([row | {"a": ""} for row in table(emptied)] + table(count - emptied, emptied))
    assert [f"empty {emptied} of its {count} answers" in error for error in bench.load().errors] == [True] * blocked
    assert bench.version() == count + emptied * (not blocked)
    bench.load(allow_removal=True)
    assert bench.version() == count + emptied


def test_a_lost_header_is_not_quoted_from_a_dataset_with_a_holdout(bench):
    bench.upload(table(20), holdout=50)
    bench.load()
    (bench.root / "a.csv").write_text("r0,SECRET,answer 0\nr1,question 1,answer 1\n")
    errors = " ".join(bench.load().errors)
    assert "Is the header lost?" in errors and "SECRET" not in errors
