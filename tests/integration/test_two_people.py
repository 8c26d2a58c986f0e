"""Two people send one form at once, in Chromium. The second is told, keeps their work, and chooses."""

from dataclasses import dataclass

import pytest

from caseline.core.base.access import person
from caseline.store import keys
from tests.integration.chromium import Window, launched
from tests.integration.touring import every_route
from tests.interfaces.web.conftest import site  # noqa: F401
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration
HOME = "/app/datasets/{key}"
FORETOLD = ("See what it would do", "Save the change")


@dataclass(frozen=True)
class Race:
    """A field that both change, what each puts into it, the buttons that save it, and how to read what is saved."""

    page: str
    field: str
    values: tuple[str, str]
    buttons: tuple[str, ...]
    saved: object


def setting(read):
    return lambda bench: str(read(bench.dataset().settings))


RACES = {
    f"{HOME}/case": Race(
        f"{HOME}/case?id=r0", "[name=expected]", ("one", "other"), ("Save",), lambda b: b.cases()["r0"]["expected"]["a"]
    ),
    f"{HOME}/settings": Race(
        f"{HOME}/settings", "[name=description]", ("One", "Other"), ("Save",), setting(lambda one: one.description)
    ),
    f"{HOME}/queue/settings": Race(
        f"{HOME}/queue", "[name=guidelines]", ("One", "Other"), ("Save",), setting(lambda one: one.review.guidelines)
    ),
    f"{HOME}/settings/propose": Race(
        f"{HOME}/settings/grading", "[name=tolerance]", ("0.5", "0.25"), FORETOLD, setting(lambda one: one.tolerance)
    ),
    f"{HOME}/settings/confirm": Race(
        f"{HOME}/settings/split", "[name=seed]", ("7", "8"), FORETOLD, setting(lambda one: one.split.seed)
    ),
    "/app/people/role": Race(
        "/app/people",
        "[aria-label='The role of cy']",
        ("member", "reviewer"),
        ("Change the role of cy",),
        lambda bench: next(key.role for key in keys.every(bench.project.store, person()) if key.name == "cy"),
    ),
}
NO_RACE = {
    "It names the version or the dry run that it showed, and is refused if that has changed.": (
        "case/remove case/restore case/evidence case/conflicts cases checks/resolve decisions erase restore "
        "suspects/accept suspects/dismiss suspects/undo /review/{key}/vote /import/{staged_id}/review"
    ),
    "It only foretells, and `settings/confirm` saves.": (
        "settings/labels/rename settings/sources/remove settings/classes/change erase/find"
    ),
    "It adds something, and a name that has just been taken is refused.": (
        "add traces tags settings/classes queue records/queue coverage compare run/copy run/audit run/audit/copy "
        "holdout /new /people/invite /people/invite-again /people/keys"
    ),
    "It has no field that was filled from what is saved.": (
        "build split delete export case/try case/clear-evidence failures queue/remove run/baseline run/audit/withdraw "
        "/people/revoke"
    ),
    "It is one person's own.": (
        "/sign-in /sign-out /invitation/{code} /review/{key}/next /review/{key}/skip /review/{key}/undo /import/file "
        "/import/elsewhere /import/reopen /import/{staged_id} /import/{staged_id}/cancel"
    ),
}


@pytest.fixture
def people(site, bench):  # noqa: F811
    bench.upload(table(6), WITH_ID, exports=["inspect"])
    bench.load()
    site.token("cy", "viewer")
    with launched() as browser:
        yield [Window(browser, site.url).sign_in(site.token(name, "admin")) for name in ("ann", "bo")]


def put(window, race, value):
    window.page.evaluate("for (const fold of document.querySelectorAll('main details')) fold.open = true")
    field = window.page.locator(race.field)
    field.select_option(value) if field.evaluate("(one) => one.matches('select')") else field.fill(value)


def test_every_form_is_raced_or_has_a_reason():
    excused = {f"/app{name}" if name[0] == "/" else f"{HOME}/{name}" for name in " ".join(NO_RACE.values()).split()}
    assert every_route("POST") == excused | set(RACES)


def test_the_second_of_two_writers_chooses(people, bench):
    ann, bo = people
    for route, race in RACES.items():
        for window, value in zip(people, race.values, strict=True):
            window.page.goto(race.page.format(key="d"))
            put(window, race, value)
        if route.endswith("/confirm"):
            bo.press(race.buttons[0])
        for button in race.buttons:
            ann.press(button)
        bo.press(race.buttons[-1] if route.endswith("/confirm") else race.buttons[0])
        assert race.saved(bench) == race.values[0], route
        assert "omeone" in bo.page.locator("main").inner_text(), route

        if route.endswith("/case"):
            bo.page.get_by_label("Yours").check()
        bo.press(race.buttons[-1])
        assert race.saved(bench) == race.values[1], route


def test_a_form_whose_reply_was_lost_counts_once_and_a_file_can_be_sent_again(people, bench):
    ann, _ = people
    page = ann.page
    page.goto("/app/datasets/d/add")
    page.locator("[name='input.q']").fill("Once")

    def send_twice(route):
        route.fetch(max_redirects=0)
        route.continue_()

    page.route("**/add", send_twice, times=1)
    ann.press("Add the case")
    assert [case["input"] for case in bench.cases().values()].count({"q": "Once"}) == 1

    page.goto("/app/import")
    file = {"name": "t.csv", "mimeType": "text/csv", "buffer": b"question,answer\nWhy?,So\n"}
    page.context.set_offline(True)
    page.get_by_label("File", exact=True).set_input_files(file)
    ann.see("did not reach the server")
    page.context.set_offline(False)
    page.get_by_label("File", exact=True).set_input_files(file)
    ann.see("1 row")
