"""What a push decides. tests/integration/test_platforms.py sends it."""

from dataclasses import replace

import pytest

from caseline.core.settings.platforms import PlatformDataset
from caseline.evals.pushing import changes
from caseline.ingest import platforms
from caseline.ingest.platforms.base import Item
from tests.workbench import WITH_ID, table


def item(id_, question, owner="ours"):
    return Item(id_, {"q": question}, {"a": "x"}, {"case_id": id_, "caseline": owner})


def decide(bench, store, present, wanted, erased=()):
    with platforms.connect(bench.project, PlatformDataset(store=store, dataset="x", url="http://127.0.0.1:1")) as there:
        return changes.between(there, present, wanted, "ours", erased)


@pytest.mark.parametrize(("store", "theirs"), [("phoenix", item("a", "other")), ("mlflow", item("other", "one"))])
def test_a_case_that_would_replace_someone_elses_item_is_not_sent(bench, store, theirs):
    foreign = replace(theirs, metadata=theirs.metadata | {"caseline": "theirs"})
    decided = decide(bench, store, [foreign], [item("a", "one")])
    assert (decided.writes, decided.leaving) == ([], [])
    assert "would replace an item that this dataset did not write: a." in decided.warnings[0]


def test_mlflow_gets_one_of_two_cases_with_the_same_input_and_then_nothing(bench):
    wanted = [item("a", "one"), item("b", "one")]
    [write] = decide(bench, "mlflow", [], wanted).writes
    assert decide(bench, "mlflow", [write.new], wanted).writes == []


def test_a_second_item_of_a_case_leaves_and_an_erased_one_goes_for_good(bench):
    first, gone = item("a", "one"), item("b", "two")
    second = replace(first, id="again")
    decided = decide(bench, "phoenix", [first, second, gone], [first], erased={"b"})
    assert (decided.writes, decided.leaving, decided.erased) == ([], [second], [gone])


def test_a_push_names_what_is_missing(bench, cli):
    bench.upload(table(5), WITH_ID, exports=[])
    assert "has no destination" in cli("push", "d", status=1).err
    bench.configure(destinations=[{"store": "mlflow", "dataset": "x", "split": "holdout"}])
    assert "'train', 'val', 'test' or 'dev'" in cli("push", "d", status=1).err
