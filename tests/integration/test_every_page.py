"""What holds for each page and each form, in Chromium. A new route fails these tests until the tour reaches it."""

from urllib.parse import urlsplit

import pytest

from caseline.interfaces.web.plain_words import TECHNICAL
from tests.integration.touring import every_route, routes_of, toured
from tests.interfaces.web.conftest import filled  # noqa: F401

pytestmark = pytest.mark.integration
NO_PAGES = {
    "/app/alive": "It answers a script.",
    "/app/datasets/{key}/freshness": "It answers a script.",
    "/app/datasets/{key}/labels": "It answers a script.",
    "/app/import/{staged_id}/sizes": "It answers a script.",
    "/app/import/{staged_id}/stage": "It answers a script.",
    "/app/import/{staged_id}/problems": "It is a file.",
    "/app/images/{name}": "It is a file.",
    "/app/review/{key}/images/{name}": "It is a file.",
    "/app/static/{name}": "It is a file.",
    "/app/sign-in/{code}": "It leads on to another page.",
}
FORMS_ELSEWHERE = {
    "/app/import/file": "A script sends the file. Its own test loses the connection.",
    "/app/datasets/{key}/coverage": "It has only a button, which needs a gap in the coverage.",
    "/app/datasets/{key}/checks/resolve": "It is a button of a form that the tour has, and needs several leaks.",
    "/app/datasets/{key}/run/audit/copy": "It needs a finished audit.",
    "/app/datasets/{key}/suspects/undo": "It has only a button, which follows a change.",
    "/app/review/{key}/undo": "It has only a button, which follows a vote.",
}
DESK, PHONE = {"width": 1280, "height": 850}, {"width": 390, "height": 850}
FORMS = "form[method=post]"
WORDS_FOR_ALL = """() => {
    const copy = document.body.cloneNode(true);
    for (const part of copy.querySelectorAll(".engineer, textarea")) part.remove();
    for (const code of copy.querySelectorAll("code")) code.replaceWith("`" + code.textContent + "`");
    return copy.textContent;
}"""
# A token is not kept, and nor is the tick by which a person confirms what cannot be undone.
CONTROLS = """[...document.querySelectorAll("form[method=post] :is(input, textarea, select)")].filter((one) =>
    one.checkVisibility() && !one.readOnly && !one.closest("[data-unkept]") && !CONFIRMATIONS.includes(one.name)
    && one.type !== "file" && (one.name || one.closest("[data-kind]:not(input)")))"""
OPEN_ALL = """for (const fold of document.querySelectorAll("main details")) fold.open = true"""
CHANGE_ALL = f"""() => {{
    {OPEN_ALL};
    const controls = {CONTROLS};
    for (const one of controls) {{
        if (!one.isConnected || (one.options && !one.name)) continue;
        if (one.type === "checkbox" || one.type === "radio") one.checked = one.type === "radio" || !one.checked;
        else if (one.options) one.selectedIndex = (one.selectedIndex + 1) % one.options.length;
        else one.value = one.type === "number" ? 1 : `${{one.value}} typed`;
        for (const kind of ["input", "change"]) one.dispatchEvent(new Event(kind, {{ bubbles: true }}));
    }}
    return controls.length;
}}"""
VALUES = """() => [...document.querySelectorAll("form[method=post]:not([data-unkept])")].flatMap((form) =>
    [...new FormData(form)].filter(([name]) => !CONFIRMATIONS.includes(name)).map((pair) => pair.join("=")))"""
TARGETS = """() => [...document.querySelectorAll("form[method=post], [formaction]")].map((one) =>
    new URL(one.getAttribute("formaction") ?? one.getAttribute("action") ?? "", location).pathname)"""
SEND_EACH = """async () => {
    const [notice, silent] = [document.querySelector("[data-offline]"), []];
    const forms = [...document.querySelectorAll("form[method=post]:not([data-try])")];
    for (const [action, form] of new Map(forms.map((form) => [form.getAttribute("action"), form]))) {
        notice.hidden = true;
        form.noValidate = true;
        form.requestSubmit();
        while (form.dataset.sent) await new Promise((done) => setTimeout(done, 5));
        if (notice.hidden) silent.push(action);
    }
    return silent;
}"""


@pytest.fixture(scope="module")
def tour(filled, tmp_path_factory):  # noqa: F811
    with toured(filled, tmp_path_factory.mktemp("tour") / "project") as window_and_stops:
        yield window_and_stops


def test_each_page_is_accessible_in_light_and_dark_fits_a_phone_and_speaks_plainly(tour):
    (window, stops), problems, visited = tour, [], set()
    page = window.page
    for stop in stops:
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(DESK)
        stop.reach(window)
        visited.add(urlsplit(page.url).path)
        page.evaluate(OPEN_ALL)
        found = window.violations()
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size(PHONE)
        found += window.violations("color-contrast", "link-in-text-block", "scrollable-region-focusable")
        found += ["It scrolls sideways."] if window.is_too_wide() else []
        is_for_engineers = stop.address == "/docs" or stop.address.endswith("/card")
        found += [] if is_for_engineers else TECHNICAL.findall(page.evaluate(WORDS_FOR_ALL))
        problems += [f"{stop.address}: {problem}" for problem in found + window.faults]
        window.faults.clear()
    assert problems == []
    assert every_route("GET") - routes_of("GET", visited - {"/docs"}) == set(NO_PAGES)


def test_axe_would_find_a_fault(tour):
    window, _ = tour
    window.page.goto("/app/new")
    window.page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert [violation.partition(":")[0] for violation in window.violations()] == ["label"]


def test_each_form_keeps_its_work_through_a_lost_connection_a_reload_and_back(tour):
    (window, stops), problems, targets = tour, [], set()
    page = window.page
    page.set_viewport_size(DESK)
    for stop in stops:
        stop.reach(window)
        if not page.locator(FORMS).count():
            continue
        targets |= set(page.evaluate(TARGETS))
        if stop.button:
            page.reload()  # What a button has just told is shown once.
        shown = page.evaluate(VALUES)
        controls = page.evaluate(CHANGE_ALL)
        typed, address = page.evaluate(VALUES), page.url
        assert (typed != shown) == bool(controls), stop.address

        page.context.set_offline(True)
        problems += [f"{stop.address}: {action} says nothing offline" for action in page.evaluate(SEND_EACH)]
        page.context.set_offline(False)
        kept = {"offline": page.evaluate(VALUES)}
        if controls:
            page.reload()
            kept["reload"] = page.evaluate(VALUES)
            page.goto("/app/static/icon.svg")
            window.back()
            kept["Back"] = page.evaluate(VALUES)
        assert page.url == address
        problems += [
            f"{stop.address}: {how} loses {set(typed) - set(now)}" for how, now in kept.items() if now != typed
        ]
        page.evaluate("sessionStorage.clear()")
    window.faults.clear()
    assert problems == []
    assert every_route("POST") - routes_of("POST", targets) == set(FORMS_ELSEWHERE)
