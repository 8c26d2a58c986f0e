"""Finding cases, and putting them right: restoring, erasing, and resolving many findings at once."""

import pytest

import caseline
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.interfaces.web.test_cases import case_page, member  # noqa: F401
from tests.workbench import WITH_ID, table

# ruff: noqa: F811
pytestmark = pytest.mark.integration
HOME = "/app/datasets/d"


@pytest.fixture
def load(bench):
    def run(rows, columns=WITH_ID, **settings):
        bench.upload(rows, columns, "a.jsonl", exports=[], **settings)
        assert not bench.load().errors
        return caseline.open(bench.root, author="bo").dataset("d")

    return run


def listed(page):
    return [box["value"] for box in page.soup.select("input[type=checkbox][name=id]")]


def test_one_case_is_restored_and_the_others_stay(member, load):
    data = load(table(3))
    data.edit("r0", expected="a slip")
    data.edit("r1", expected="meant")
    asked = case_page(member, "r0").follow("restore…")
    assert "This changes 1 case" in asked.text
    data.edit("r2", expected="meanwhile")
    asked.press("Restore")
    assert [data.case(f"r{n}").answer for n in range(3)] == ["answer 0", "meant", "meanwhile"]
    data.edit("r0", expected="newer")
    assert "since you looked" in asked.press("Restore").errors
    assert data.case("r0").answer == "newer"


def test_a_deleted_case_is_brought_back(member, load):
    data = load(table(3))
    data.edit("r0", expected="edited")
    removed = case_page(member, "r0").press("Delete the case").follow("bring it back")
    data.remove("r1")
    removed.press("Bring it back")
    assert {case.id: case.answer for case in data.cases()} == {"r0": "edited", "r2": "answer 2"}


def test_a_removed_case_is_erased_by_an_admin_only(site, member, bench, load):
    load([*table(2), {"id": "a b/c", "q": "Private words", "a": "x"}]).remove("a b/c")
    assert "Erase" not in case_page(member, "a b/c").text
    assert member.get(f"{HOME}/erase", id="r0").reply.status_code == 403
    asked = case_page(site.person("admin"), "a b/c").follow("Erase for good")
    assert "Tick the box" in asked.press("Erase for good").errors
    assert "Erased 1 case" in asked.press("Erase for good", final="yes").text
    assert [path.name for path in bench.files_with("Private words")] == ["a.jsonl"]


def test_a_text_is_erased_only_as_the_dry_run_showed(site, load):
    data = load([*table(2), {"id": "r2", "q": "Call 555 0199", "a": "x"}])
    asked = site.person("admin").get(HOME).follow("Erase by text").press("Show what", text="555 0199")
    assert "This would erase 1 case" in asked.text
    assert "555" not in str(asked.reply.url)
    data.edit("r0", expected="555 0199")
    asked = asked.press("Erase for good", final="yes")
    assert "More cases hold the text" in asked.errors
    assert len(data.cases()) == 3
    assert "holds the text" in asked.press("Erase for good", final="yes", note="555 0199").errors
    asked.press("Erase for good", final="yes")
    assert [case.id for case in data.cases()] == ["r1"]


def test_the_search_reads_evidence_and_the_comments_that_one_may_read(site, member, bench, load):
    data = load(table(3))
    bench.add_evidence("The Zebra said so")
    data.queue.add("r1")
    data.queue.vote("r1", "answer 1", comment="Ask the zebra team")
    page = member.get(HOME, text="zebra")
    assert sorted(listed(page)) == ["r1", "traced"]
    assert "found in the evidence" in page.text
    assert len(site.person("viewer").get(HOME, text="zebra").rows("Cases")) == 1


def test_conflicts_with_the_source_are_marked_and_can_be_listed(member, bench, load):
    load(table(3)).edit("r1", expected="manual")
    load([row | {"a": "newer"} for row in table(3)])
    assert ["conflict" in row[1] for row in member.get(HOME).rows("Cases")].count(True) == 1
    assert listed(member.get(HOME, state="conflict")) == ["r1"]
    case_page(member, "r1").press("Settle")
    assert listed(member.get(HOME, state="conflict")) == []


def test_removing_the_last_page_leads_to_the_one_before(member, load):
    load(table(102))
    last = member.get(HOME, page=3)
    page = last.press("Remove", id=listed(last))
    assert page.reply.url.params["page"] == "2"
    assert "Removed 2 cases" in page.text


def test_all_leaks_are_resolved_at_once_unless_they_have_changed(member, bench, load):
    topics = [" ".join(f"word{place}x{n}" for place in range(12)) for n in range(4)]
    rows = [
        {"id": f"{split}{n}", "q": f"{topic} {split}", "a": "x", "set": split}
        for n, topic in enumerate(topics)
        for split in ("train", "test")
    ]
    bench.write(rows)
    bench.configure(sources=[{"upload": "a.csv", "columns": WITH_ID, "split_column": "set"}], exports=[])
    bench.load()
    page = member.get(f"{HOME}/checks")
    caseline.open(bench.root).dataset("d").remove("test0")
    page = page.press("Remove all 4 cases in train")
    assert "findings have changed" in page.errors
    page.press("Remove all 3 cases in train")
    assert sorted(bench.cases()) == ["test1", "test2", "test3", "train0"]


def test_the_ballot_shows_a_traces_error_and_no_other_metadata(site, bench):
    append(bench, otlp(0, error=True))
    bench.configure(sources=[source()])
    bench.load()
    data = caseline.open(bench.root).dataset("d")
    data.queue.add(pending=True)
    metadata = data.case(f"t{trace_id(0)}").metadata
    page = site.person("reviewer").get("/").press("Start labelling")
    assert metadata["error"] in page.text
    assert metadata["time"] not in page.reply.text


def test_several_options_are_ticked_on_the_ballot_and_come_back_on_undo(site, load):
    row = {"id": "r0", "q": "Which float?", "options": ["Cork", "Brick", "Oak"], "a": ["A"]}
    data = load([row], WITH_ID | {"options": "choices"}, answers="all")
    data.queue.add(all=True)
    page = site.person("reviewer").get("/").press("Start labelling").press("Vote", tick=["A", "C"])
    assert data.case("r0").answer == ["A", "C"]
    assert [box["value"] for box in page.press("Undo").soup.select("[name=tick][checked]")] == ["A", "C"]


def test_undo_keeps_the_label_so_that_only_the_comment_is_put_right(site, load):
    data = load([row | {"a": ""} for row in table(1)], labels=["yes", "no"])
    data.queue.add(all=True)
    page = site.person("reviewer").get("/").press("Start labelling").press("no", comment="Tpyo").press("Undo")
    assert "Tpyo" in page.text
    page.press("again", comment="Typo")
    assert [(vote.answer, vote.comment) for vote in data.queue.votes() if vote.counts] == [("no", "Typo")]


def test_an_accepted_number_stays_a_number_and_a_dismissal_can_be_undone(member, load):
    data = load([{"id": f"r{n}", "q": "One and one?", "a": a} for n, a in enumerate([2, 2, 3])])
    page = member.get(f"{HOME}/suspects").press("Dismiss")
    assert "No case is suspect" in page.text
    page.press("Undo").press("Accept")
    assert data.case("r2").answer == 2
