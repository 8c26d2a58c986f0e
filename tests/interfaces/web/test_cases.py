"""Reading and changing cases on the pages."""

import json

import pytest

import caseline
from tests.ingest.traces.making import append, otlp, trace_id
from tests.workbench import WITH_ID, table

MARKUP = '<x-planted a="`">{{ 7 * 7 }}\'</textarea></option></title>&lt;'


@pytest.fixture
def member(site):
    return site.person("member", "ann")


def case_page(person, case_id, key="d", **query):
    return person.get(f"/app/datasets/{key}/case", id=case_id, **query)


@pytest.mark.integration
def test_the_list_is_newest_first_and_its_filters_are_in_the_address(member, bench, data, dev):
    data.add("Typed last", id="r1000")
    page = member.get("/app/datasets/d")
    assert page.rows("Cases")[0][1] == "Typed last r1000 pending"
    assert sum("holdout" in row[1] for row in page.rows("Cases")) == sum(bench.sides().values())
    assert [row[0] for row in page.rows("Runs")] == ["bad", "good"]

    found = page.press("Filter", text="QUESTION 1", split="dev", state="ready", where="label=answer 1")
    wanted = {id_ for id_ in dev if id_.startswith("r1") and int(id_[1:]) % 3 == 1}
    assert {row[1].split()[-1] for row in member.get(found.reply.url).rows("Cases")} == wanted != set()
    assert "nothing" in page.press("Filter", where="nothing=1").errors
    assert "No case matches" in page.press("Filter", text="absent").text


@pytest.mark.integration
def test_many_cases_get_a_class_are_copied_and_are_removed(member, bench, data, dev):
    page, hidden = member.get("/app/datasets/d"), min(id_ for id_, held in bench.sides().items() if held)
    assert "Changed 2 cases" in page.press("Set the class", id=dev[:2], failure_class="tone").text
    assert "in the holdout" in page.press("Copy", id=[dev[0], hidden], to="picked").press("Make it").errors
    assert "picked" not in bench.project.files()
    asked = page.press("Copy", id=dev[:2], to="picked")
    assert "picked" not in bench.project.files()
    assert "2 cases copied to picked" in asked.press("Make it, with 2 cases").text
    assert "already" in page.press("Copy", id=dev[:2], to="piked").press("Copy to picked").text
    copies = bench.cases("picked").values()
    assert {(case["source"]["case_id"], case["failure_class"]) for case in copies} == {(id_, "tone") for id_ in dev[:2]}
    page = page.press("Remove", id=dev[:2])
    assert "since you looked" in page.errors
    assert "Removed 2 cases" in page.press("Remove", id=dev[:2]).text and not set(dev[:2]) & set(bench.cases())
    assert "was removed" in case_page(member, dev[0]).text


@pytest.mark.integration
def test_saving_changes_only_what_was_typed(member, bench):
    odd = "\nfirst\r\nsecond\rthird\0 "
    first = f'{{"id": "a/../b c", "q": {json.dumps(odd)}, "n": [1.50, 1e3], "a": "007"}}'
    (bench.root / "a.jsonl").write_text(first + '\n{"id": "c", "q": "", "n": [], "a": 1.10}')
    bench.configure(sources=[{"upload": "a.jsonl", "columns": WITH_ID | {"n": "input"}}])
    bench.load()

    def stored(case_id):
        return bench.dataset().log.read().latest(ids=[case_id]).select("input", "expected").row(0)

    before, page = stored("a/../b c"), case_page(member, "a/../b c")
    as_a_browser_has_it = {"input.q": "\nfirst\nsecond\nthird\ufffd "}
    assert "Nothing was changed" in page.press("Save", **as_a_browser_has_it).text
    page = page.press("Save", expected="008", **as_a_browser_has_it)
    assert stored("a/../b c") == (before[0], '{"a":"008"}')
    page = page.press("Save", **{"input.n": "[1.50,"}, **as_a_browser_has_it)
    assert (
        "cannot be read as JSON" in page.errors
        and page.soup.select_one("[name='input.n']").get_text().strip() == "[1.50,"
    )
    page.press("Save", **{"input.n": "[2.50]"}, **as_a_browser_has_it)
    assert stored("a/../b c")[0] == before[0].replace("[1.50,1e3]", "[2.50]")
    case_page(member, "c").press("Save", expected="2.20")
    assert stored("c")[1] == '{"a":2.20}'


@pytest.mark.integration
def test_the_second_of_two_editors_sees_both_values_and_chooses(member, bench, data, dev):
    page = case_page(member, dev[0])
    data.edit(dev[0], expected="theirs", failure_class="tone")
    choosing = page.press("Save", expected="mine", rubric="Be kind")
    assert "elsewhere saved" in choosing.text and bench.cases()[dev[0]]["expected"] == {"a": "theirs"}
    options = choosing.soup.select("[name=expected]")
    assert [(option["value"], option.has_attr("checked")) for option in options] == [("theirs", False), ("mine", False)]

    choosing.press("Save these", expected="mine")
    case = data.case(dev[0])
    assert (case.answer, case.failure_class, case.grading) == ("mine", "tone", {"rubric": "Be kind"})


@pytest.mark.integration
@pytest.mark.parametrize(("taken", "answer"), [("expected", "the source's"), ("", "manual")])
def test_a_conflict_with_the_source_is_settled_either_way(member, bench, taken, answer):
    rows = table(4)
    bench.upload(rows, WITH_ID)
    bench.load()
    data = caseline.open(bench.root).dataset("d")
    data.edit("r1", expected="manual", failure_class="tone")
    assert "conflict" not in case_page(member, "r1").text
    rows[1] |= {"a": "the source's", "q": "reworded"}
    bench.write(rows)
    bench.load()
    page = case_page(member, "r1")
    assert [legend.get_text() for legend in page.soup.select("legend")] == ["Answer"]

    assert "A conflict" not in page.press("Settle", **{"take-expected": taken}).text
    rows[1]["q"] = "reworded again"
    bench.write(rows)
    bench.load()
    case = data.case("r1")
    assert (case.answer, case.failure_class, case.input) == (answer, "tone", {"q": "reworded again"})
    assert "A conflict" not in case_page(member, "r1").text and caseline.open(bench.root).verify().ok


@pytest.mark.integration
def test_evidence_becomes_the_answer_only_once_it_is_confirmed(member, data):
    case_id = f"t{trace_id(0)}"
    page = case_page(member, case_id)
    assert "not graded" in page.text and "What the system said" not in str(page.soup.select("textarea, input"))
    assert "Confirm" in page.press("Use it as the answer").errors and data.case(case_id).answer is None
    page = page.press("Use it as the answer", correct="yes")
    assert "Evidence" not in page.press("Clear the evidence").text
    assert (data.case(case_id).answer, data.case(case_id).evidence) == ("What the system said", None)


@pytest.mark.integration
def test_a_trace_is_added_by_its_id_and_a_second_time_links_to_its_case(member, bench, data):
    append(bench, otlp(7, "Asked in production"))
    page = member.get("/app/datasets/d/traces")
    assert "Asked in production" in page.press("Add it", trace_id=trace_id(7), failure_class="tone").text
    assert "Asked in production" in page.press("Add it", trace_id=trace_id(7)).follow("Open the case").text
    assert "There is no trace" in page.press("Add it", trace_id=trace_id(8)).errors


@pytest.mark.integration
def test_versions_fold_a_batch_open_read_only_and_restore(member, bench, data, dev):
    before, version = bench.cases(), data.version
    case_page(member, dev[0]).press("Save", expected="changed", note="Why")
    page = member.get("/app/datasets/d/versions")
    newest, *_, oldest = (" ".join(row) for row in page.rows("Versions"))
    assert newest.startswith(f"{version + 1} edited {dev[0]} ann") and oldest.startswith(
        "1 to 24 24 added From a source"
    )
    assert "After: changed" in page.follow("Changes").text
    assert "is on version" in page.press("Tag", name="second").text

    old = member.get("/app/datasets/d", version="first")
    assert "read only" in old.text and not old.soup.select("input[name=id]")
    assert "read only" in old.follow(f"question {dev[0][1:]}").text
    asked = old.follow("Restore")
    data.edit(dev[1], expected="meanwhile")
    asked = asked.press("Restore")
    assert "has changed since you looked" in asked.errors and "This changes 2 cases" in asked.text
    asked.press("Restore")
    assert {id_: case["expected"] for id_, case in bench.cases().items()} == {
        i: c["expected"] for i, c in before.items()
    }


@pytest.mark.integration
def test_an_export_is_counted_first_and_only_its_download_spends_a_look(site, bench, data, dev):
    bench.configure(looks=1)
    page = site.person("viewer").get("/app/datasets/d/export")
    assert f"{len(dev)} cases of version" in page.text and "look" not in page.text
    data.remove(dev[0])
    assert {json.loads(line)["id"] for line in page.press("Download").reply.text.splitlines()} == set(dev)
    page = page.press("Count", split="all")
    assert "spends one look. 0 looks are spent so far, of 1" in page.text
    assert "SECRET" in page.press("Download").reply.text
    assert "No look is left" in page.press("Count").text and "has had its 1 look" in page.press("Download").errors

    bench.configure("empty")
    assert (
        page.person.get("/app/datasets/empty/export").soup.select_one("button[disabled]").text == "No cases are ready"
    )


@pytest.mark.integration
def test_runs_are_shown_compared_and_their_regressions_copied(member, bench, data, dev):
    page = member.get("/app/datasets/d/runs")
    assert len(page.soup.select("svg .interval")) == 2
    ones = [id_ for id_ in dev if int(id_[1:]) % 3 == 1]
    run = page.follow("bad").press("Break down", by="label")
    assert ["answer 1", f"0 of {len(ones)}", "0.0%"] in [row[:3] for row in run.rows("By label")]
    assert len(run.follow("Failed").rows("Trials")) == len(ones)
    assert "baseline" in run.press("Make it the baseline").text and "failed bad" in case_page(member, ones[0]).text

    compared = page.press("Compare")
    assert f"Regressed ({len(ones)})" in compared.text and "Candidate: failed" in compared.text
    compared.press("Apply", text=f"question {ones[-1][1:]}").press("Copy 1 case", to="regressions")
    assert [case["source"]["case_id"] for case in bench.cases("regressions").values()] == ones[-1:]


@pytest.mark.integration
def test_checks_list_their_findings_with_a_way_to_act(member, bench):
    rows = table(30) + [{"id": f"twin{n}", "q": f"question {n}", "a": "other"} for n in range(7)]
    bench.upload(rows, WITH_ID, near_duplicates=False)
    bench.load()
    page = member.get("/app/datasets/d/checks").follow("All 7 findings")
    assert len(page.soup.select(".entries li")) == 7
    twins = [row.get_text(" ", strip=True) for row in page.soup.select(".entries .row") if "twin" in row.text]
    assert [text.rpartition("Answer: ")[2] for text in twins] == ["other"] * 7
    assert len(page.press("Remove").soup.select(".entries li")) == 6
    member.get("/app/datasets/d/checks").press("Give each set")
    assert bench.dataset().settings.split.stratify == "label"


@pytest.mark.integration
def test_the_page_tells_whether_the_exports_have_caught_up_and_of_a_source_in_error(member, bench, data, dev):
    def state():
        return member.get("/app/datasets/d/freshness").reply.json()["state"]

    bench.build()
    assert state() == "current"
    page = case_page(member, dev[0]).press("Save", expected="newer")
    assert state() == "behind"
    page.press("Build now")
    assert state() == "current" and b"newer" in b"".join(bench.exported().values())
    assert "dataset card" in member.get("/app/datasets/d/card").reply.text
    (bench.root / "a.csv").write_text("id,q,a\n1,2,3,4\n")
    bench.build()
    assert "In error: a.csv, row 2" in member.get("/app/datasets/d").errors


@pytest.mark.integration
def test_a_dataset_is_made_renamed_found_and_deleted(site, bench):
    admin = site.person("admin")
    form = admin.get("/app/").follow("New dataset")
    refused = form.press("Create", name="Café tickets", tags="a, b c", holdout=20)
    assert "final" in refused.errors and not bench.project.files()
    page = refused.press("Create", final="yes")
    assert "Commit that file" in page.text and bench.snapshot("cafe-tickets").state.share == 20
    assert "already" in form.press("Create", name="Café tickets").errors
    assert "Added" in page.follow("Add a case").press("Add the case", **{"input.input": "Hi"}, expected="Ho").text

    file = bench.root / "datasets/cafe-tickets.yaml"
    file.write_text(f"# Mine\n{file.read_text()}purpose: test  # as agreed\n")
    page.follow("Settings").press("Save", name="007", description="yes\n# no: 🙂")
    settings = bench.dataset("cafe-tickets").settings
    assert (settings.name, settings.description, settings.tags) == ("007", "yes\n# no: 🙂", ("a", "b c"))
    assert "# Mine" in file.read_text() and "# as agreed" in file.read_text()
    assert [row[3::2] for row in admin.get("/app/", tag="b c").rows("Test sets")] == [["1", "–"]]
    assert "No dataset matches" in admin.get("/app/", tag="b").text

    bench.configure("reader", sources=[{"dataset": "cafe-tickets"}])
    deleting = admin.get("/app/datasets/cafe-tickets/delete")
    assert "reader" in deleting.text and "Nothing was deleted" in deleting.press("Delete", key="x", force="yes").errors
    assert "Deleted 007" in deleting.press("Delete", key="cafe-tickets", force="yes").text and not file.exists()


@pytest.mark.integration
def test_text_stays_text_on_every_page(site, bench):
    """It follows every link from the list of datasets, with markup in all that a person or a file can name."""
    labels = [f"{MARKUP}{n}" for n in range(2)]
    bench.settings(failure_classes=[MARKUP])
    chat = [{"role": MARKUP, "content": MARKUP, "tool_calls": [{"function": {"name": MARKUP, "arguments": MARKUP}}]}]
    rows = [
        {"id": f"{MARKUP}{n}", f"q{MARKUP}": [MARKUP, chat][n % 2], "a": labels[n // 3], MARKUP: MARKUP}
        for n in range(6)
    ]
    columns = {"id": "id", f"q{MARKUP}": "input", "a": "output"}
    about = {"name": MARKUP, "description": MARKUP, "tags": [MARKUP], "labels": labels}
    bench.write(rows, "a.jsonl")
    bench.configure(sources=[{"upload": "a.jsonl", "columns": columns}], exports=["full"], **about)
    assert not bench.build().errors
    data = caseline.open(bench.root, author=MARKUP).dataset("d")
    data.edit(rows[0]["id"], failure_class=MARKUP, grading={"rubric": MARKUP, "context": [MARKUP]}, note=MARKUP)
    bench.add_evidence(MARKUP)
    for is_right in (True, False):
        with caseline.run("d", "dev", project=bench.root, name=f"{MARKUP}{is_right}") as run:
            for case in run.cases:
                run.record(case, MARKUP, passed=is_right)

    owner = site.person()
    staged = owner.upload("<x-planted>.jsonl", (bench.root / "a.jsonl").read_bytes(), dataset="d", replaces="a.jsonl")
    compared = owner.get("/app/datasets/d/runs").press("Compare")
    waiting = ["/app/", f"{staged.reply.url.path}/review", str(compared.reply.url), f"/app/datasets/d?text={MARKUP}"]
    waiting += [f"/app/datasets/d/case?id={id_}" for id_ in ("traced", "<x-planted>")]
    seen = {}
    while waiting:
        address = waiting.pop()
        page = owner.get(address)
        assert not page.soup.find("x-planted") and "49'" not in page.reply.text, address
        for found in page.soup.select("a[href^='/app']"):
            alike = seen.setdefault(found["href"].partition("?")[0], set())
            if found["href"] not in alike and len(alike) < 3:
                alike.add(found["href"])
                waiting.append(found["href"])
    assert len(seen) > 18 and MARKUP in case_page(owner, rows[1]["id"]).soup.main.get_text()


@pytest.mark.parametrize("page", ["", "/overview"])
def test_a_dataset_without_cases_leads_to_its_first(member, bench, page):
    bench.configure("empty", name="Empty")
    shown = member.get(f"/app/datasets/empty{page}").soup.select_one(".empty")
    assert "type the first case" in shown.text
    assert [link["href"] for link in shown.select("a")] == ["/app/import?dataset=empty", "/app/datasets/empty/add"]
