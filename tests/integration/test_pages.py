"""The pages in Chromium, for each role. tests/web has the details that need no browser."""

import json

import pytest

from tests import fake_http
from tests.evals.exports.test_formats import PNG
from tests.ingest.traces.making import append, otlp, trace_id
from tests.integration.chromium import Window, launched
from tests.interfaces.web.conftest import data, dev, filled, site  # noqa: F401
from tests.interfaces.web.test_import import csv, tickets

pytestmark = pytest.mark.integration


@pytest.fixture
def window(site):  # noqa: F811
    with launched() as browser:

        def open_as(role=None, name=None, **options):
            opened = Window(browser, site.url, **options)
            return opened.sign_in(site.token(name or role, role)) if role else opened

        yield open_as


def upload(person, name, content):
    person.page.get_by_label("File", exact=True).set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": content}
    )


def test_an_owner_goes_from_a_spreadsheet_to_an_export_and_keeps_the_dataset(window, bench):
    owner = window("owner")
    page = owner.page
    owner.audit("There are no datasets yet")
    bench.settings(limits={"file_size": 5000})
    owner.follow("Import a file")
    upload(owner, "large.csv", b"x" * 5001)
    owner.audit("raise file_size")
    upload(owner, "Tickets.csv", csv(tickets()))
    owner.audit("20 rows")
    page.get_by_label("The role of team").select_option("output")
    assert page.get_by_label("The role of answer").input_value() == "skip"
    page.get_by_label("The role of answer").select_option("output")
    owner.press("Continue")

    page.get_by_label("Manual").check()
    page.get_by_label("train", exact=True).fill("0.5")
    owner.audit("The split must add up to 1.")
    assert page.get_by_role("button", name="Import").is_disabled()
    page.get_by_label("test", exact=True).fill("0.35")
    page.wait_for_function("() => document.querySelector('[data-size=test]').textContent == 7")
    assert not bench.project.files()
    owner.press("Import")
    owner.audit("The import is done")
    owner.see("Exports are up to date")

    owner.follow("Export")
    page.get_by_label("Split").select_option("test")
    owner.see("Press Count")
    owner.press("Count")
    owner.audit("7 cases are ready")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(download.value.path().read_text().splitlines()) == 7

    owner.follow("Cases")
    owner.follow("Upload")
    upload(owner, "later.csv", csv(tickets(23)[1:]))
    owner.see("22 rows")
    owner.press("Continue")
    owner.audit("to remove")
    owner.press("Import")
    owner.see("The import is done")
    assert set(bench.cases("tickets")) == {f"r{n}" for n in range(1, 23)}

    owner.follow("Settings")
    page.get_by_label("Name", exact=True).fill("Renamed")
    owner.press("Save")
    owner.audit("Commit that file")
    owner.follow("Delete the dataset")
    page.get_by_label("Type tickets").fill("tickets")
    owner.audit()
    owner.press("Delete for good")
    owner.see("Deleted Renamed")


def test_a_member_edits_by_keyboard_loses_no_work_and_chooses_in_a_conflict(window, bench, data, dev):  # noqa: F811
    ann = window("member", "ann", scheme="dark")
    page = ann.page
    page.goto(f"/app/datasets/d/case?id={dev[0]}")
    page.get_by_label("Expected answer").fill("\nmine")
    page.reload()
    ann.audit("changes that you have not saved")
    data.edit(dev[0], expected="theirs")
    with page.expect_navigation():
        page.get_by_label("Expected answer").press("Control+Enter")
    ann.audit("Someone else has changed this case")
    page.get_by_label("Yours").press("Space")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    ann.see("Exports are behind")
    assert data.case(dev[0]).answer == "\nmine" and not page.get_by_text("you have not saved").is_visible()
    ann.press("Build now")
    ann.see("Exports are up to date")

    ann.follow("Cases")
    for case_id in dev[1:3]:
        page.get_by_label(f"Select {case_id}", exact=True).check()
    ann.audit("2 selected")
    page.get_by_label("The dataset to copy to").fill("picked")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    ann.audit("There is no dataset")
    ann.press("Make it")
    assert len(bench.cases("picked")) == 2 and data.case(dev[1]).failure_class is None

    append(bench, otlp(7, answer="It said so"))
    ann.follow("Traces")
    page.get_by_label("Trace id").fill(trace_id(7))
    ann.audit()
    ann.press("Add it")
    page.get_by_label("it was correct").check()
    ann.audit("not editable")
    ann.press("Use it as the answer")
    assert data.case(f"t{trace_id(7)}").answer == "It said so"

    ann.follow("Versions")
    page.get_by_role("link", name="Restore…").last.click()
    ann.audit("Restore version 24?")
    ann.press("Restore")
    assert f"t{trace_id(7)}" not in bench.cases()


def test_a_viewer_follows_the_links_of_the_pages_that_read(window, data):  # noqa: F811
    person = window("viewer", scheme="dark")
    person.audit("Last update")
    person.page.goto("/app/datasets/d")
    person.audit("Newest runs")
    for link, text in [
        ("SECRET", "History"),
        ("Versions", "1 to 24"),
        ("Changes", "From version"),
        ("Checks", "Test size"),
        ("Export", "cases are ready"),
        ("Runs", "with 95% intervals"),
        ("bad", "Confusion matrix"),
    ]:
        person.follow(link)
        person.audit(text)
    assert not person.page.get_by_role("button", name="Make it the baseline").is_visible()
    person.follow("Runs")
    person.press("Compare")
    person.audit("Candidate: failed")


def test_an_admin_makes_a_dataset_invites_and_revokes(window, bench):
    admin, guest = window("admin", width=390, scheme="dark"), window()
    admin.follow("New dataset")
    admin.page.get_by_label("Name").fill("Held")
    admin.page.get_by_label("percent of new cases").fill("20")
    admin.press("Create")
    admin.audit("Tick the box")
    admin.page.get_by_label("is final").check()
    admin.press("Create")
    assert bench.snapshot("held").state.share == 20

    admin.follow("People and keys")
    admin.page.get_by_label("Name or email").fill("guest")
    admin.press("Make a link")
    admin.audit("0 looks")
    guest.page.goto(admin.page.get_by_label("Invitation link").input_value())
    guest.audit()
    guest.press("Accept")
    guest.see("Held")
    with admin.page.expect_navigation():
        admin.page.get_by_role("row", name="guest").get_by_role("button", name="Revoke").click()
    guest.page.reload()
    guest.audit("Your token")
    guest.page.goto("/docs")
    guest.see("/datasets/{key}/cases")


def test_a_remote_image_loads_on_a_click_and_another_sites_form_changes_nothing(window, site, bench):  # noqa: F811
    asked = []

    def elsewhere(request):
        asked.append(request.path)
        form = f'<form method="post" action="{site.url}/app/datasets/d/case/remove?id=c"><button>Go</button></form>'
        return (200, {}, PNG) if request.path == "/dot.png" else (200, {"Content-Type": "text/html"}, form.encode())

    with fake_http.serving(elsewhere) as url:
        row = {"id": "c", "photo": f"{url}/dot.png", "q": "<img src=x onerror=alert(1)>", "a": json.dumps("x")}
        columns = {"id": "id", "photo": {"role": "input", "kind": "image"}, "q": "input", "a": "output"}
        bench.upload([row], columns)
        bench.load()
        person = window("member", others=[url])
        person.page.goto("/app/datasets/d/case?id=c")
        person.audit(row["q"])
        assert asked == []
        person.page.get_by_role("button", name="Load the image").click()
        person.page.wait_for_function("() => document.querySelector('.piece img').naturalWidth")

        person.page.goto(url)
        person.press("Go")
        person.see("came from another site")
    assert "c" in bench.cases()
