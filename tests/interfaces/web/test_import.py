"""From a file on a desk to a dataset."""

import pytest

import caseline
from caseline.interfaces.web import background
from tests import fake_http
from tests.evals.exports.test_formats import PNG
from tests.operations.erasure.searching import found_in
from tests.workbench import WITH_ID, table


def csv(rows):
    return "\n".join(",".join(line) for line in [rows[0], *(row.values() for row in rows)]).encode()


def tickets(count=20):
    return [{"id": f"r{n}", "question": f"q {n}", "answer": f"a {n % 2}", "team": f"t {n}"} for n in range(count)]


def roles(page):
    return [select.select_one("[selected]")["value"] for select in page.soup.select("[name=role]")]


@pytest.fixture
def member(site):
    return site.person("member")


@pytest.mark.integration
def test_nothing_is_stored_before_the_last_step_and_the_result_is_the_command_lines(site, bench, cli):
    admin = site.person("admin")
    before = bench.contents()
    page = admin.upload("C:\\mine\\My [tickets].csv", csv(tickets()))
    assert roles(page) == ["id", "input", "output", "metadata"] and page.rows("The first rows")[0][1] == "q 0"
    page = page.press("Continue")
    sizes = page.reply.url.path.replace("review", "sizes")
    manual = {"split": "manual", "train": "0.5", "val": "0.25", "test": "0.25"}
    assert admin.get(sizes, **manual).reply.json()["sizes"] == {"train": 10, "val": 5, "test": 5, "holdout": 0}
    assert admin.get(sizes, **manual | {"test": "0.3"}).reply.json() == {"problem": "The split must add up to 1."}
    assert "must add up to 1" in page.press("Import", **manual | {"test": "0.3"}).errors
    assert "Give the dataset a name" in page.press("Import", name=" ").when_imported().errors
    assert bench.contents() == before and not (bench.root / "uploads/dataset").exists()

    page = page.press("Import", name="Tickets", holdout=20, final="yes", **manual).when_imported()
    assert "The import is done" in page.text and "20cases" in page.text
    assert bench.dataset("tickets").settings.split.weights == (10, 5, 5) and bench.exported("tickets")
    (bench.root / "same.csv").write_bytes(csv(tickets()))
    cli("import", "same.csv", "--dataset", "same", "--holdout", 20, "--yes")
    assert bench.dataset("same").log.read().hash_of(20) == bench.dataset("tickets").log.read().hash_of(20)
    assert not list(bench.root.glob(".caseline/staged/*"))


@pytest.mark.integration
def test_a_second_output_turns_the_first_to_skip(member, bench):
    page = member.upload("t.csv", csv(tickets()))
    page = page.press("Check again", role=["id", "input", "output", "output"])
    assert roles(page) == ["id", "input", "skip", "output"]
    page.press("Continue", grade="icontains").press("Import").when_imported()
    case = bench.cases("t")["r3"]
    assert (case["expected"], case["metadata"], case["graders"][0]["type"]) == ({"team": "t 3"}, {}, "icontains")


def test_a_problem_is_shown_with_its_rows_and_can_be_put_right(member, bench):
    rows = tickets(4)
    rows[3]["id"] = "r1"
    page = member.upload("t.csv", csv(rows)).press("Continue")
    assert "rows 3 and 5" in page.errors.replace(",", " and") and ".caseline" not in page.text
    refused = page.press("Continue", kind=["text", "text", "text", "image"])
    assert "Only an input column can hold images" in refused.errors and len(roles(refused)) == 4
    assert "Name" in page.press("Continue", role=["skip", "input", "output", "skip"]).text

    page = member.upload(
        "two.json", b'{"a": [{"q": "1", "x": "2"}], "b": [{"q": "3", "x": "4"}, {"q": "5", "x": "6"}]}'
    )
    assert page.errors and [row[0] for row in page.press("Check again", records="b").rows("The first rows")] == [
        "3",
        "5",
    ]


@pytest.mark.integration
def test_a_later_upload_shows_what_it_would_do_and_keeps_manual_edits(member, bench):
    rows = tickets()
    member.upload("t.csv", csv(rows)).press("Continue").press("Import").when_imported()
    caseline.open(bench.root).dataset("t").edit("r5", expected="by hand")
    file = bench.root / "datasets/t.yaml"
    file.write_text(f"# Mine\n{file.read_text()}")
    replaces = member.get("/app/import", dataset="t").soup.select_one("[name=replaces][checked]")["value"]

    before = bench.contents()
    refused = member.upload("few.csv", csv(rows[:3]), dataset="t", replaces=replaces).press("Continue")
    assert "would remove 17 of its 20" in refused.errors
    assert "17to remove" in refused.press("Show what", allow_removal="1").text
    rows[1]["answer"] = "corrected"
    page = member.upload("t (1).csv", csv([*rows[1:], *tickets(22)[20:]]), dataset="t", replaces=replaces).press(
        "Continue"
    )
    assert all(text in page.text for text in ("2to add", "1to edit", "1to remove", "Before: a 1 After: corrected"))
    assert bench.contents() == before

    page.press("Import").when_imported()
    cases = bench.cases("t")
    assert len(cases) == 21 and [cases[id_]["expected"]["answer"] for id_ in ("r1", "r5")] == ["corrected", "by hand"]
    assert [path.name for path in bench.root.glob("uploads/t/*/*")] == ["t (1).csv"] and "# Mine" in file.read_text()


@pytest.mark.integration
def test_replacing_a_source_leaves_the_users_own_file_alone(member, bench):
    bench.upload(table(6), WITH_ID)
    bench.load()
    own = (bench.root / "a.csv").read_bytes()
    member.upload("a.csv", csv(table(7)), dataset="d", replaces="a.csv").press("Continue").press(
        "Import"
    ).when_imported()
    assert bench.version() == 7 and (bench.root / "a.csv").read_bytes() == own


@pytest.mark.integration
def test_a_dataset_of_the_library_gives_its_dev_cases(member, bench, data):
    page = member.get("/app/import").press("Use it", library="d")
    assert "SECRET" not in page.text
    page.press("Continue").press("Import", name="Follower").when_imported()
    assert len(bench.cases("follower")) == sum(not is_held for is_held in bench.sides().values())


@pytest.mark.integration
def test_a_dataset_of_the_library_brings_its_grader_and_labels(member, bench):
    bench.upload(table(6), WITH_ID, grade="icontains", labels=[f"answer {n}" for n in range(3)])
    bench.build()
    member.get("/app/import").press("Use it", library="d").press("Continue").press("Import", name="F").when_imported()
    settings = bench.dataset("f").settings
    assert settings.grade == ("icontains",)
    assert settings.labels == bench.dataset().settings.labels


@pytest.mark.integration
@pytest.mark.parametrize(("reply", "shown"), [("yes", {"question"}), ("no", {"question", "contexts"})])
def test_a_question_must_be_answered_also_after_a_role_was_changed(member, bench, reply, shown):
    rows = [{"question": f"q{n}", "contexts": "['One.']", "reference": "a", "author": "Kim"} for n in range(3)]
    page = member.upload("t.csv", csv(rows))
    page = page.press("Continue", role=[*roles(page)[:3], "skip"])
    assert "Answer the question" in page.errors
    early = member.get(f"{page.reply.url.path}/review").press("Import").when_imported()
    assert "not settled" in early.errors

    page.press("Continue", retrieves=reply).press("Import").when_imported()
    case = next(iter(bench.cases("t").values()))
    assert set(case["input"]) == shown
    assert case["metadata"] == {}


@pytest.mark.integration
def test_only_allowed_hosts_are_asked_redirects_included(member, bench, monkeypatch):
    asked = []

    def elsewhere(request):
        asked.append(request.path)
        return 200, {}, csv(tickets())

    def fetch(**typed):
        return member.get("/app/import").press("Fetch", **typed)

    with fake_http.serving(elsewhere) as other, fake_http.serving(lambda _: (302, {"Location": other}, b"")) as first:
        assert "pages.fetch_from" in fetch(url=f"{first}/t.csv").errors
        bench.settings(pages={"fetch_from": [first.removeprefix("http://")]})
        assert f"may not fetch from {other.removeprefix('http://')}" in fetch(url=f"{first}/t.csv").errors
        for path in (bench.root / "caseline.yaml", f"file://{bench.root}/caseline.yaml", "s3://bucket/a.csv"):
            assert "starts with https://" in fetch(url=str(path)).errors
        monkeypatch.setenv("GALILEO_API_URL", other)
        monkeypatch.setenv("GALILEO_API_KEY", "dummy")
        form = {"form_token": member.form_token, "kind": "galileo", "galileo": "mine"}
        assert "may not fetch from" in member.http.post("/app/import/elsewhere", data=form).text
        assert asked == []

        bench.settings(pages={"fetch_from": [url.removeprefix("http://") for url in (first, other)]})
        fetch(url=f"{first}/t.csv").press("Continue").press("Import").when_imported()
    assert (
        len(bench.cases("t")) == 20 and len(asked) == 1 and "http" not in (bench.root / "datasets/t.yaml").read_text()
    )


def test_a_cell_cannot_name_a_file_of_the_server(member, bench):
    (bench.root / "private.png").write_bytes(PNG)
    paths = ["../../../../private.png", str(bench.root / "private.png"), "private.png"]
    page = member.upload("t.csv", csv([{"question": path, "answer": "x"} for path in paths]))
    assert page.press("Continue", kind=["image", "text"]).errors and not (bench.root / "store/images").exists()


def test_a_file_past_the_limit_is_refused_by_its_name_and_leaves_nothing(member, bench):
    bench.settings(limits={"file_size": 100})
    for stated in (200, 50):
        reply = member.send_file("t.csv", b"x" * 200, size=stated)
        assert reply.status_code == 413 and "file_size" in reply.json()["detail"]
    assert "did not arrive whole" in member.send_file("t.csv", b"x", size=2).text
    assert not list(bench.root.glob(".caseline/staged/*"))


def test_an_import_is_its_authors_alone(site, member):
    page = member.upload("t.csv", csv(tickets()))
    assert site.person("owner").get(page.reply.url).reply.status_code == 404
    assert "Nothing was stored" in page.press("Cancel").text and member.get(page.reply.url).reply.status_code == 404


@pytest.mark.integration
def test_erasure_reaches_a_waiting_upload_and_deleting_reaches_a_stored_one(member, bench, cli):
    rows = [row | {"question": f"A question of person {row['id']}"} for row in tickets()]
    member.upload("t.csv", csv(rows)).press("Continue").press("Import").when_imported()
    member.upload("again.csv", csv(rows))
    assert found_in(bench.root, "of person r13")
    cli("erase", "t", "r13", "--yes")
    assert found_in(bench.root, "of person r13") == []
    assert found_in(bench.root, "of person r12")
    cli("delete", "t", "--yes")
    assert found_in(bench.root, "of person r12") == []


@pytest.mark.integration
def test_a_large_file_is_read_in_another_process(member, bench, monkeypatch):
    monkeypatch.setattr(background, "LARGE", 0)
    monkeypatch.setattr("caseline.ingest.rows.preview.Preview.summary", None)
    page = member.upload("t.csv", csv(tickets())).press("Continue")
    assert "Give the dataset a name" in page.press("Import", name=" ").errors
    assert "20cases" in page.press("Import").when_imported().text
