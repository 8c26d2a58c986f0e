"""The pages in a real browser, which notes each console error and checks each page with axe."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.support import unavailable

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
_ONLY_THIS_MACHINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
AXE = Path(__file__).parents[2] / ".tools/axe/node_modules/axe-core/axe.min.js"
_VIOLATIONS = """async (options) => (await axe.run({resultTypes: ["violations"], ...options})).violations
    .filter((one) => ["serious", "critical"].includes(one.impact))
    .map((one) => `${one.id}: ${one.nodes[0].html.slice(0, 200)}`)"""


@contextmanager
def launched():
    if not (chromium := shutil.which("chromium")) or not AXE.exists():
        unavailable("chromium or axe-core is not installed. Run .ci/install-chromium and .ci/install-axe")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        flags = [*QUIET.split(), "--disable-sync", *_ONLY_THIS_MACHINE]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


class Window:
    """One person's browser. A request to anything but the server, and the `others` of a test, is a fault."""

    def __init__(self, browser, url, *, width=1280, scheme="light", others=()):
        size = {"width": width, "height": 850}
        self.page = page = browser.new_context(base_url=url, viewport=size, color_scheme=scheme).new_page()
        self.faults, allowed = [], (url, *others, "data:", "blob:")
        page.set_default_timeout(60_000)
        page.on("request", lambda request: request.url.startswith(allowed) or self.faults.append(request.url))
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())

    def sign_in(self, token):
        self.page.goto("/")
        self.page.get_by_label("Your token").fill(token)
        self.press("Sign in")
        return self

    def press(self, name, role="button"):
        """A button or a link that leads to another page."""
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name).first.click()

    def back(self):
        self.page.go_back()
        self.page.wait_for_load_state()

    def follow(self, name):
        self.press(name, "link")

    def see(self, text):
        from playwright.sync_api import expect

        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def audit(self, text=None):
        """No console error so far, no serious finding of axe's, and nothing that makes the page scroll sideways."""
        if text:
            self.see(text)
        assert (self.faults, self.violations(), self.is_too_wide()) == ([], [], False), self.page.url

    def violations(self, *rules):
        """What axe finds serious, by all its rules or by these."""
        self.page.wait_for_load_state()
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(f"() => {{ {AXE.read_text()} }}")
        return self.page.evaluate(_VIOLATIONS, {"runOnly": list(rules)} if rules else {})

    def is_too_wide(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
