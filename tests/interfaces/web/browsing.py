"""A person at the pages, without a browser: it follows links, and sends forms as a browser would."""

import time
from dataclasses import dataclass
from urllib.parse import urlencode

import httpx
from bs4 import BeautifulSoup

from caseline.interfaces.web.app import ROUTERS

_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def routes():
    """The method and path of each page that needs a session."""
    return [(method, f"/app{route.path}") for router in ROUTERS for route in router.routes for method in route.methods]


@dataclass
class Page:
    person: "Person"
    reply: httpx.Response

    def __post_init__(self):
        assert self.reply.status_code < 500, self.reply.url
        is_html = self.reply.headers.get("content-type", "").startswith("text/html")
        self.soup = BeautifulSoup(self.reply.text if is_html else "", "html.parser")

    @property
    def text(self):
        return " ".join(self.soup.main.get_text().split())

    @property
    def errors(self):
        return " ".join(found.get_text() for found in self.soup.select(".message.error:not([hidden])"))

    def rows(self, table):
        rows = self.soup.select(f'[aria-label="{table}"] tbody tr')
        return [[" ".join(cell.get_text().split()) for cell in row.select("td")] for row in rows]

    def follow(self, text):
        return self.person.get(next(a for a in self.soup.main.select("a") if text in a.get_text())["href"])

    def press(self, label, **typed):
        """Send the form of the button with this label. A list sets each field of its name, and None leaves one out."""
        button = next(button for button in self.soup.select("button") if label in button.get_text())
        form = self.soup.find(id=button["form"]) if button.has_attr("form") else button.find_parent("form")
        assert not button.has_attr("disabled")
        fields = [(name, value) for name, value in _values(form) if name not in typed]
        for name, given in typed.items():
            fields += [(name, value) for value in (given if isinstance(given, list) else [given]) if value is not None]
        fields += [(button["name"], button["value"])] if button.has_attr("name") else []
        body = urlencode([(name, str(value).replace("\n", "\r\n")) for name, value in fields])
        action = button.get("formaction") or form.get("action") or self.reply.url.path
        if form.get("method") != "post":
            return self.person.get(f"{action}?{body}")
        headers = _FORM | {"Referer": str(self.reply.url)}
        return Page(self.person, self.person.http.post(action, content=body, headers=headers))

    def when_imported(self):
        page = self
        while page.reply.url.path.endswith("/progress"):
            time.sleep(0.05)
            page = self.person.get(page.reply.url)
        return page


def _values(form):
    for field in form.select("input[name], textarea[name], select[name]"):
        if field.name == "textarea":
            yield field["name"], field.get_text().removeprefix("\n")
        elif field.name == "select":
            yield field["name"], (field.select_one("option[selected]") or field.option)["value"]
        elif field.get("type") not in ("checkbox", "radio") or field.has_attr("checked"):
            yield field["name"], field.get("value", "")


class Person:
    def __init__(self, url, token=None):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=120, follow_redirects=True, verify=False)
        if token:
            self.get("/app/sign-in").press("Sign in", token=token)

    def get(self, address, **query):
        return Page(self, self.http.get(address, params=query or None))

    @property
    def form_token(self):
        return self.get("/app/datasets/-").soup.select_one("[name=form_token]")["value"]

    def send_file(self, name, content, **query):
        query = {"name": name, "size": len(content)} | query
        headers = {"X-Form-Token": self.form_token, "Accept": "application/json"}
        return self.http.post("/app/import/file", params=query, content=content, headers=headers)

    def upload(self, name, content, **query):
        """The page with the file's columns."""
        return self.get(self.send_file(name, content, **query).raise_for_status().json()["next"])
