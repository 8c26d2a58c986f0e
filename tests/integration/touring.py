"""A project in which every page has something to show, and the way to each of them."""

import shutil
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from starlette.routing import compile_path

import caseline
from caseline.interfaces.web import entrance, imports
from tests.integration.chromium import Window, launched
from tests.interfaces.service.conftest import serving
from tests.interfaces.web.browsing import Person, routes
from tests.interfaces.web.test_import import csv, tickets
from tests.workbench import WITH_ID, Workbench, table

LABELS = ["billing", "delivery", "returns"]


def every_route(method):
    open_to_all = [(one, f"/app{route.path}") for route in entrance.router.routes for one in route.methods]
    return {path for own, path in routes() + open_to_all if own == method}


def routes_of(method, paths):
    """The routes that answer these paths. One that spells a path out goes before one with a blank in it."""
    known = sorted(every_route(method), key=lambda route: route.count("{"))
    return {next(route for route in known if compile_path(route)[0].match(path)) for path in paths}


@dataclass(frozen=True)
class Stop:
    """A page's address, a text that shows it is the page meant, and the button that leads on to it, if any."""

    address: str
    text: str
    button: str | None = None

    def reach(self, window):
        window.page.goto(self.address)
        if self.button:
            window.press(self.button)
        window.see(self.text)


@contextmanager
def toured(filled, root):
    """An owner's window, and the stops."""
    shutil.copytree(filled.root, root)
    bench = Workbench(root)
    _fill_queue_and_conflicts(bench)
    _fill_agent(bench)
    bench.configure("empty", name="Empty")
    with serving(bench) as site, launched() as browser:
        owner = Person(site.url, site.token("owner", "owner"))
        invited = owner.get("/app/people").press("Make a link", name="Mary O'Neil")
        stops = [*_of_datasets(), *_of_imports(owner)]
        stops.append(Stop(invited.soup.select_one("[data-secret]")["value"], "Accept"))
        window = Window(browser, site.url)
        cookies = [{"name": name, "value": value, "url": site.url} for name, value in owner.http.cookies.items()]
        window.page.context.add_cookies(cookies)  # An import's progress is shown only to the session that began it.
        yield window, stops


def _fill_queue_and_conflicts(bench):
    rows = [row | {"q": f"Ticket {n}", "a": LABELS[n % 3]} for n, row in enumerate(table(9))]
    rows += [rows[0] | {"id": "again"}, rows[0] | {"id": "odd", "a": "returns"}, rows[3] | {"id": "twice"}]
    bench.upload(rows, WITH_ID, "team.csv", "team", labels=LABELS, review={"reviewers": 2}, exports=["inspect"])
    bench.configure("team", split={"seed": 1})
    bench.load("team")
    team = caseline.open(bench.root).dataset("team")
    team.edit("r4", expected="returns")
    team.remove("r5")
    bench.write([row | {"a": "billing"} if row["id"] == "r4" else row for row in rows], "team.csv")
    bench.build("team")
    team.queue.add("r1", "r2")
    for name, answer in (("bo", "billing"), ("cy", "returns")):
        queue = caseline.open(bench.root, author=name).dataset("team").queue
        queue.vote("r1", answer, comment="It made up a refund")
    bench.add_evidence("billing", key="team")
    caseline.open(bench.root).dataset("d").audit("bad").draw(5)


def _fill_agent(bench):
    chat = [{"role": "user", "content": "Cancel order 7"}]
    row = {"chat": chat, "tools": "cancel(order)", "calls": "cancel(order=7)", "passages": ["Orders can be cancelled."]}
    columns = {"id": "id", "chat": "input", "tools": "tools", "calls": "expected_tools", "passages": "context"}
    bench.upload([row | {"id": "r0"}], columns, "agent.jsonl", "agent", exports=[])
    bench.load("agent")


def _of_datasets():
    d, team, empty = (f"/app/datasets/{key}" for key in ("d", "team", "empty"))
    return [
        Stop("/app/", "Last update"),
        Stop("/app/new", "Holdout"),
        Stop("/app/people", "Mary O'Neil"),
        Stop(f"{d}/overview", "What to do next"),
        Stop(f"{empty}/overview", "Add a case"),
        Stop(d, "question 1"),
        Stop(f"{d}/copy?to=dd&id=r1", "dd"),
        Stop(f"{team}/case?id=r4", "History"),
        Stop(f"{team}/case?id=r5", "History"),
        Stop(f"{team}/case?id=traced", "What the system really did"),
        Stop("/app/datasets/agent/case?id=r0", "History"),
        Stop("/app/datasets/agent/add", "Add the case"),
        Stop(f"{d}/erase", "Erase"),
        Stop(f"{d}/erase?id=r1", "Erase"),
        Stop(f"{d}/traces", "Trace id"),
        Stop(f"{d}/versions", "1 to 24"),
        Stop(f"{team}/diff?before=14&after=3&restoring=1", "Restore"),
        Stop(f"{team}/checks", "Conflicting labels"),
        Stop(f"{team}/suspects", "Fits better"),
        Stop(f"{team}/queue", "Reviewers and guidelines"),
        Stop(f"{team}/decisions", "The answers differ"),
        Stop(f"{team}/failures", "Failure modes"),
        Stop(f"{d}/coverage", "Coverage"),
        Stop(f"{d}/export", "cases are ready"),
        Stop(f"{d}/runs", "with 95% intervals"),
        Stop(f"{d}/run?id=bad", "Confusion matrix"),
        Stop(f"{d}/compare?before=good&after=bad", "Candidate: failed"),
        Stop(f"{d}/records?state=mixed", "question"),
        Stop(f"{d}/card", "Label"),
        Stop(f"{d}/settings", "Name and description"),
        Stop(f"{d}/settings/grading", "passes", "Try it"),
        Stop(f"{team}/settings/labels", "Rename or merge"),
        Stop(f"{team}/settings/split", "Train, val and test"),
        Stop(f"{team}/settings/sources", "What this would do", "Remove"),
        Stop(f"{d}/settings/classes", "Add a class"),
        Stop(f"{d}/settings/checks", "If a check fails"),
        Stop(f"{d}/delete", "Delete for good"),
        Stop("/app/review", "wait"),
        Stop(f"{team}/queue", "Comment", "Start labelling"),
        Stop(f"{d}/queue", "Comment", "Start labelling"),
        Stop("/app/review/agent", "No case waits"),
        Stop("/app/sign-in", "Your token"),
        Stop("/docs", "/datasets/{key}/cases"),
    ]


def _of_imports(owner):
    def waiting(rows, **query):
        return owner.upload("t.csv", csv(rows), **query)

    waiting(tickets(4)).press("Continue").press("Import", name="Uploaded").when_imported()
    fine, repeated = waiting(tickets()), waiting([row | {"id": "same"} for row in tickets(3)])
    newer = [row | {"a": "delivery"} for row in table(12)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(imports._importers, "submit", lambda _: Future())
        running = waiting(tickets()).press("Continue").press("Import").reply.url.path
    return [
        Stop("/app/import?dataset=team", "Drop a file"),
        Stop("/app/datasets/uploaded/settings/sources", "Change the columns"),
        Stop(repeated.reply.url.path, "cells need mending"),
        Stop(fine.reply.url.path, "as a case", "Try it"),
        Stop(fine.press("Continue").reply.url.path, "Recommended"),
        Stop(waiting(newer, dataset="team", replaces="team.csv").press("Continue").reply.url.path, "to edit"),
        Stop(running, "Importing"),
    ]
