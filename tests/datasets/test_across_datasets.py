"""A holdout binds the whole project, and a case that is taken from another dataset keeps its set."""

import pytest

import caseline
from caseline.core.base.access import Actor
from caseline.core.base.errors import NoSuchCaseError
from caseline.curation.editor import Edit, Editor
from tests.datasets.tickets import by_number, exported, near_copy, numbers_in, places, sentence, tickets
from tests.operations.erasure.searching import found_in
from tests.workbench import QA, WITH_ID


@pytest.fixture
def held(bench):
    """The numbers of the rows in the holdout of `d`."""
    bench.upload(tickets(60), WITH_ID, holdout=30, exports=["full"])
    bench.build()
    return numbers_in(places(bench), "holdout")


@pytest.mark.integration
@pytest.mark.parametrize("end", ["", " please"], ids=["twins", "near-duplicates"])
def test_a_second_dataset_exports_no_holdout_case_of_the_first(bench, cli, held, end):
    rows = [{"n": row["n"], "text": row["q"] + end, "a": row["a"]} for row in tickets(60)]
    bench.upload(rows, {"text": "input", "a": "output"}, "b.csv", "second", exports=["full"])
    assert f"{len(held)} repeat holdout cases" in cli("run").err
    others = {str(n) for n in range(60)} - held
    assert exported(bench, "second").keys() == others
    assert {case["metadata"]["n"] for case in cli("export", "second", "--format", "full").lines} == others
    with pytest.raises(NoSuchCaseError):
        key = Actor("ci", "member", is_key=True)
        Editor(bench.dataset("second"), key).edit([Edit(by_number(bench, "second")[min(held)]["id"], expected="x")])


@pytest.mark.integration
def test_a_holdout_binds_a_dataset_that_was_built_before_it_but_not_its_tags(bench, cli):
    bench.upload(tickets(60), key="early", exports=["full"])
    bench.build("early")
    cli("tag", "early", "before")
    bench.upload(tickets(60), WITH_ID, holdout=30, exports=[])
    cli("run")
    assert exported(bench, "early").keys() == numbers_in(places(bench), "train", "val", "test")
    assert len(cli("export", "early", "--format", "full", "--version", "before").lines) == 60


@pytest.mark.integration
def test_datasets_that_are_loaded_together_know_each_others_holdout(bench, cli):
    bench.upload([near_copy(row) for row in tickets(40)], name="b.csv", key="a", exports=["full"])
    bench.upload(tickets(40), WITH_ID, holdout=30, exports=[])
    cli("run")
    assert exported(bench, "a").keys() == {f"{n}copy" for n in numbers_in(places(bench), "train", "val", "test")}


@pytest.mark.integration
def test_cases_are_let_out_when_the_dataset_that_held_them_is_deleted(bench, cli, held):
    bench.upload([near_copy(row) for row in tickets(60)], name="b.csv", key="second", exports=["full"])
    cli("run")
    cli("delete", "d", "--yes")
    cli("run")
    assert len(exported(bench, "second")) == 60


@pytest.mark.integration
def test_the_sets_of_a_dataset_source_carry_over_and_follow_it_out_of_train(bench, cli, held):
    bench.configure("reader", sources=[{"dataset": "d"}], exports=["full"])
    cli("run")
    assert exported(bench, "reader") == exported(bench)
    bench.configure(split={"train": 0.5, "test": 0.5})
    cli("run")
    assert not numbers_in(exported(bench), "test") & numbers_in(exported(bench, "reader"), "train")


@pytest.mark.integration
def test_a_dataset_source_with_its_own_fractions_keeps_the_test_cases_in_test(bench, cli, held):
    bench.configure("reader", sources=[{"dataset": "d"}], split={"train": 0.5, "test": 0.5}, exports=["full"])
    cli("run")
    found = exported(bench, "reader")
    assert numbers_in(found, "test") > numbers_in(exported(bench), "test")
    assert not numbers_in(found, "val")


@pytest.mark.integration
def test_a_holdout_of_copies_takes_their_originals_out_of_train_only(bench, cli, held):
    before = exported(bench)
    bench.configure("reader", sources=[{"dataset": "d", "id_prefix": "x"}], holdout=50, exports=[])
    cli("run")
    taken = numbers_in(places(bench, "reader"), "holdout")
    assert taken & numbers_in(before, "train") and taken & numbers_in(before, "val", "test")
    assert exported(bench) == {n: name for n, name in before.items() if name != "train" or n not in taken}


@pytest.mark.integration
def test_copies_of_test_cases_are_in_test(bench, cli, held):
    with caseline.run("d", "dev", project=bench.root) as run:
        for case in run.cases:
            run.record(case, "x", passed=False)
    cli("eval", "copy", run.id, "--to", "copies")
    assert numbers_in(places(bench, "copies"), "test") >= numbers_in(places(bench), "test")


@pytest.mark.integration
@pytest.mark.parametrize("end", ["", "s"], ids=["as it was", "corrected"])
def test_a_row_that_one_dataset_has_erased_does_not_come_into_a_new_one(bench, cli, held, end):
    caseline.open(bench.root).dataset("d").erase("r1")
    bench.upload([row | {"q": row["q"] + end} for row in tickets(60)], key="second", exports=["full"])
    assert "1 row is left out" in cli("run", "second").err
    assert found_in(bench.root, sentence(1)) == ["a.csv"]


@pytest.mark.integration
@pytest.mark.parametrize(
    ("first", "second"),
    [(QA, QA | {"note": "input"}), (QA | {"note": "input"}, QA), (QA, {"note": "input", "a": "output"})],
    ids=["one more input", "one input less", "as metadata"],
)
def test_a_holdout_input_is_known_under_other_roles(bench, cli, first, second):
    rows = [row | {"note": sentence(f"note {row['n']}")} for row in tickets(30)]
    bench.upload(rows, first, holdout=30, exports=[])
    bench.upload(rows, second, key="second", exports=["full"])
    cli("run")
    assert exported(bench, "second").keys() == numbers_in(places(bench), "train", "val", "test")
