"""A new user's way through the Dagster UI, in Chromium. Screenshots go to the test's temporary folder."""

import json
import re

import pytest

from tests.ingest.traces.making import source
from tests.integration.chromium import launched
from tests.integration.servers import ui
from tests.support import eventually
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration

STEPS = ["raw_upload", "typed_cases", "cases", "holdout", "splits", "exports/inspect"]
PLACE = "/locations/caseline"


@pytest.fixture
def page(bench, cli, tmp_path):
    bench.write(table(10))
    bench.configure(sources=[{"upload": "a.csv", "columns": WITH_ID}, source("0 0 1 1 *")], exports=["inspect"])
    cli("run")
    with ui(bench.root) as url, launched() as browser:
        page = browser.new_page(base_url=url, viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(60_000)
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        yield page
        page.screenshot(path=tmp_path / "last.png")


def test_a_dataset_goes_from_its_file_to_an_export(bench, instance, page, tmp_path):
    from playwright.sync_api import expect

    def see(text, name):
        expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
        page.screenshot(path=tmp_path / f"{name}.png")

    def switch(path, status):
        page.goto(f"{PLACE}/{path}")
        page.locator("label:has(input[type=checkbox])").first.click()
        name = path.partition("/")[2]
        eventually(lambda: (name, status) in {(s.name, s.status.name) for s in instance.all_instigator_state()})

    def materializations():
        """How often each of the new dataset's assets has been built."""
        found = {"/".join(key.path[1:]): key for key in instance.get_asset_keys(["new"])}
        records = {name: instance.fetch_materializations(key, limit=100).records for name, key in found.items()}
        return {name: len({record.run_id for record in own}) for name, own in records.items()}

    # A new file shows up without a restart, and is found by its tag.
    switch("sensors/out_of_date", "STOPPED")
    bench.upload(table(40), WITH_ID, "new.csv", "new", tags=["pilot run"], split={"seed": 1}, exports=["inspect"])
    page.goto("/assets")
    see("new / splits", "catalog")
    page.locator(".CodeMirror").first.click()
    page.keyboard.type('tag:"pilot-run"')
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    listed = page.get_by_role("link").filter(has_text=" / ")
    expect(listed).to_contain_text([f"new / {step.replace('/', ' / ')}" for step in sorted(STEPS)])
    expect(listed).to_have_count(len(STEPS))

    page.goto(f"{PLACE}/asset-groups/new")
    for step in STEPS:
        see(re.compile(f"^{step.rpartition('/')[2]}$"), "lineage")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="Launch backfill").click()
    eventually(lambda: (bench.root / "exports/new/card.html").exists(), 400)

    page.goto("/assets/new/splits?view=partitions&partition=train")
    see("28 train, 6 val, 6 test, seed 1", "partition")
    expect(page.get_by_role("row", name="partition_row_count")).to_contain_text("28")
    page.goto("/assets/new/splits?view=checks")
    page.get_by_text("test_size").first.click()
    see("A pass rate on 6 test cases has a margin of error", "check")
    expect(page.get_by_text("Failed").first).to_be_visible()
    assert materializations() == dict.fromkeys(STEPS, 1)

    switch("sensors/out_of_date", "RUNNING")
    bench.configure("new", split={"seed": 2})
    eventually(lambda: materializations()["exports/inspect"] == 2)
    page.goto("/assets/new/splits")
    see("28 train, 6 val, 6 test, seed 2", "new-seed")
    assert materializations() == dict.fromkeys(STEPS, 1) | {"splits": 2, "exports/inspect": 2}

    page.goto(f"{PLACE}/jobs/export_dataset_job/playground")
    see('Missing required config entry "dataset"', "launchpad")
    config = json.dumps({"ops": {"export_dataset": {"config": {"dataset": "new"}}}})
    page.locator(".CodeMirror").first.evaluate("(editor, text) => editor.CodeMirror.setValue(text)", config)
    page.get_by_role("button", name="Launch Run").click()
    see("40 cases are ready", "export")
    assert len((bench.root / "downloads/new-v40-inspect/dev.jsonl").read_text().splitlines()) == 40

    # A dataset's schedule is on from the start.
    switch("schedules/d__otlp", "STOPPED")
    switch("schedules/d__otlp", "RUNNING")
    see("Next tick", "schedule")
