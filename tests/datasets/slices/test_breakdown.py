import pytest

from caseline.core.base.errors import NotFoundError, SettingsError
from caseline.curation.editor import NewCase
from caseline.datasets.slices import breakdown
from tests.datasets.slices.conftest import GERMAN, tickets
from tests.workbench import WITH_ID


def groups(bench, by):
    snapshot = bench.snapshot()
    return {name: set(ids) for name, ids in breakdown(snapshot, snapshot.index, by).items()}


def sizes(bench, by):
    return [(name, len(ids)) for name, ids in groups(bench, by).items()]


def test_cases_are_grouped_by_value_and_those_without_one_come_last(sliced):
    assert sizes(sliced, "language") == [("de", 8), ("en", 16), ("fr", 8), ("(none)", 8)]
    assert sizes(sliced, "label") == sizes(sliced, "a") == [("billing", 24), ("login", 12), ("spam", 4)]
    assert sizes(sliced, "failure_class") == [("(none)", 40)]
    assert groups(sliced, "q")["question 7"] == {"r7"}


def test_slices_overlap(sliced):
    found = groups(sliced, "slice")
    assert found["german"] == GERMAN and len(found["smoke"]) == 10
    assert found["(none)"] == set(sliced.cases()) - GERMAN - found["smoke"]


def test_a_source_goes_by_its_name_or_else_its_file(sliced):
    sliced.write(tickets(3, 40), "b.csv")
    sources = [{"upload": "a.csv", "columns": WITH_ID}, {"upload": "b.csv", "columns": WITH_ID, "name": "vendor"}]
    sliced.configure(sources=sources)
    sliced.load()
    sliced.editor().add([NewCase("by hand", "spam", {}, "tone"), NewCase("more", "spam", {"source": "web"})])
    assert sizes(sliced, "source") == [("a.csv", 40), ("manual", 1), ("vendor", 3), ("web", 1)]
    assert sizes(sliced, "case.source") == [("a.csv", 40), ("manual", 2), ("vendor", 3)]
    assert sizes(sliced, "failure_class") == [("tone", 1), ("(none)", 44)]


def test_a_case_is_in_the_group_of_each_item_of_a_list(sliced):
    tags = {"x": ["a", "b", "a"], "y": "b", "z": "(none)"}
    sliced.editor().add([NewCase(id_, "spam", {"tags": value}, None, id_) for id_, value in tags.items()])
    found = groups(sliced, "tags")
    assert len(found.pop("(none)")) == 40
    assert found == {"a": {"x"}, "b": {"x", "y"}, '"(none)"': {"z"}}


def test_a_key_that_no_case_has_is_refused(sliced):
    with pytest.raises(SettingsError, match=r"has the key `langauge`\. The nearest is `language`"):
        groups(sliced, "langauge")
    sliced.configure(slices=None)
    with pytest.raises(NotFoundError, match="has no slices"):
        groups(sliced, "slice")
