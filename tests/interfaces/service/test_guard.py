"""Rules 27 and 34, on every route. The routes and their parameters come from the service's own description."""

import itertools
import re
from functools import partial

import polars as pl
import pytest
from starlette.routing import Mount

import caseline
from caseline.core.base.access import ROLES
from caseline.curation.editor import adding
from caseline.interfaces.service.app import OPEN_PATHS, build
from tests.interfaces.service.described import assert_is_described, description


def operations():
    paths = description()["paths"]
    return [(method.upper(), path, about) for path, methods in paths.items() for method, about in methods.items()]


def added_to_dev(bench, case_id, history):
    row = {"id": case_id, "input": f'{{"q":"{case_id}"}}', "metadata": "{}", "holdout": False}
    return adding(bench.dataset(), history, pl.DataFrame([row]), history.state.shape)


@pytest.fixture
def scene(service):
    """Holdout content in every place that can have it. Returns the key that ran, and values to try by name."""
    dataset, hidden = caseline.open(service.bench.root).dataset("d"), service.holdout[0]
    dataset.edit(hidden, expected="SECRET edited", note="SECRET note")
    dataset.edit(service.dev[0], input=f"SECRET {hidden}", note="SECRET twin")
    dataset.remove(service.holdout[1])
    dataset.tag("pinned")
    for case_id in ("queued", "skipped", "decided"):
        service.bench.editor().commit(partial(added_to_dev, service.bench, case_id))
    dataset.queue.add(*service.holdout[2:5], service.dev[0], "queued", "skipped", "decided", holdout=True)
    dataset.queue.vote(service.holdout[2], "SECRET vote", comment="SECRET comment")
    dataset.queue.skip(service.holdout[3], comment="SECRET skip")
    mine, other, runs = service.token("mine"), service.token("other"), {}
    for name, token, split in (("dev", mine, "dev"), ("closed", mine, "holdout"), ("others", other, "holdout")):
        runs[name] = run = service.call(token, "POST", "/datasets/d/runs", {"split": split, "name": name}).json()["id"]
        cases = service.call(token, "GET", f"/runs/{run}/cases").json()["items"]
        assert ("SECRET" in str(cases)) == (split == "holdout")
        trials = [{"case_id": case["id"], "answer": case["expected"]["a"], "passed": False} for case in cases]
        assert service.call(token, "POST", f"/runs/{run}/trials", {"trials": trials}).json()["recorded"] == len(cases)
    assert "SECRET" not in service.call(mine, "POST", f"/runs/{runs['closed']}/close").text
    dataset.mark_baseline("closed")
    dataset.audit("closed").draw(3, holdout=True)
    dataset.queue.vote(dataset.queue.next().id, "pass", comment="SECRET verdict", audit="closed")
    versions = ["0", "30", str(dataset.version - 2), "pinned"]
    ids = [hidden, service.holdout[1], service.dev[0], service.dev[1]]
    return mine, {
        "key": ["d"],
        "name": ["other"],
        "file": ["results.json"],
        "id": [*ids, *runs.values()],
        "case_id": ids,
        "before": [*versions, *runs.values()],
        "after": versions,
        "version": versions,
        "split": ["holdout", "all", "dev", "train"],
        "format": ["risicare", "inspect"],
        "cases": ["all"],
        "text": ["secret"],
        "pending": ["true"],
        "offset": [5],
        "baseline": list(runs.values()),
        "by": ["note", "label", "nothing"],
        "markdown": ["true"],
        "holdout": ["true"],
    }


NEED_MORE = ("/traces", "/imports", "/results", "/verdicts", "/pushes", "/coverage", "/datasets/{key}")
"""The routes that need a trace store, a destination, a file, or a dataset that nothing uses."""
BODIES = {
    "CreateDataset": {"key": "made"},
    "AddCase": {"input": {"q": "typed"}},
    "EditCase": {"failure_class": "tone"},
    "AddTrace": {"trace_id": "abc"},
    "StartRun": {"split": "dev"},
    "RecordTrials": {"trials": []},
    "CopyCases": {"to": "copies", "cases": "all"},
    "AuditRun": {"sample": 2},
    "MarkBaseline": {"run": "closed"},
    "CreateKey": {"name": "made"},
    "EraseCases": {"text": "secret", "dry_run": True},
    "SetHoldoutShare": {"share": 40},
    "QueueCases": {"all": True},
    "UnqueueCases": {"ids": []},
    "TakeNextCase": {},
    "VoteOnCase": {"id": "queued", "answer": "answer 0"},
    "SkipCase": {"id": "skipped"},
    "UndoVote": {},
    "DecideCase": {"id": "decided"},
    "ImportFile": {"file": "0123456789abcdef"},
    "BuildDataset": {},
    "AssignFailureClass": {"failure_class": "tone", "ids": ["queued"]},
    "RenameLabels": {"old": ["answer 2"], "new": "two"},
}


def requests(operation, values):
    """Each combination of the required parameters, alone and with each value of each other one."""
    method, path, about = operation
    parameters = about.get("parameters", [])
    needed = [parameter["name"] for parameter in parameters if parameter["required"]]
    extras = [{p["name"]: value} for p in parameters if not p["required"] for value in values.get(p["name"], [])]
    model = re.search(r"schemas/(\w+)", str(about.get("requestBody", "")))
    for chosen, extra in itertools.product(itertools.product(*(values[name] for name in needed)), [{}, *extras]):
        given = dict(zip(needed, chosen, strict=True))
        query = {name: value for name, value in given.items() if f"{{{name}}}" not in path} | extra
        yield {"method": method, "path": path.format(**given), "body": model and BODIES[model[1]], "params": query}


def test_every_route_is_described(bench):
    """The walks below would miss a route that hides from the description."""
    app = build(bench.root)
    undescribed = {route.path.replace(":path", "") for route in app.routes} - set(description()["paths"])
    assert undescribed == {*OPEN_PATHS, "/operations/{name}"}, "test_table.py walks the operations"
    assert [route.path for route in app.routes if isinstance(route, Mount)] == ["/app"], "tests/web walks those"
    assert len(app.routes) == len(operations()) + len(undescribed) + 1


@pytest.mark.integration
def test_no_route_answers_without_a_live_token(service, scene):
    revoked = service.token("revoked", "admin")
    assert service.call(revoked, "DELETE", "/keys/revoked").status_code == 200
    for operation, token in itertools.product(operations(), [None, revoked, "cl_unknown"]):
        for request in itertools.islice(requests(operation, scene[1]), 2):
            assert service.call(token, **request).status_code == 401, request


@pytest.mark.integration
def test_no_reply_shows_holdout_content_to_a_key(service, scene):
    mine, values = scene
    before = {id_: case for id_, case in service.bench.cases().items() if case["holdout"]}
    answered = set()
    for operation in sorted(operations(), key=lambda operation: operation[0] != "GET"):
        for request in requests(operation, values):
            reply = service.call(mine, **request)
            assert "secret" not in (reply.text + str(reply.headers)).lower(), request
            assert reply.status_code < 500, request
            assert_is_described(operation[:2], reply)
            answered |= {operation[:2]} if reply.status_code == 200 else set()
    refused = {path for method, path, _ in operations() if (method, path) not in answered}
    assert refused == {
        "/keys",
        "/keys/{name}",
        "/verify",
        "/runs/{id}/verdicts",
        *(f"/datasets/{{key}}/{end}" for end in ("holdout", "traces", "erase", "labels/rename")),
        *(
            f"/datasets/{{key}}{end}"
            for end in ("", "/imports", "/builds", "/pushes", "/results", "/coverage", "/failures")
        ),
    }
    assert {id_: service.bench.cases()[id_] for id_ in before} == before
    assert "SECRET" not in str(service.bench.cases("copies"))


@pytest.mark.parametrize("role", ROLES[1:])  # tests/interfaces/web/test_queue.py has the reviewer.
@pytest.mark.integration
def test_each_role_may_do_what_it_should_and_no_more(service, scene, role):
    token, values = service.token("someone", role), scene[1] | {"split": ["holdout"]}
    values |= {"id": [service.holdout[0], scene[1]["id"][4]], "before": ["30", scene[1]["id"][4]]}
    values = {name: values[name] for name in ("key", "name", "file", "id", "before", "format", "split")}
    shown = ""
    for operation in sorted(operations(), key=lambda operation: operation[0] == "DELETE"):
        needed = "admin" if "admin" in operation[2]["tags"] else "viewer" if operation[0] == "GET" else "member"
        if operation[1].endswith(("/queues", "/votes", "/disputes", "/coverage", "/failures")):
            needed = "member"
        replies = [service.call(token, **request) for request in requests(operation, values)]
        for reply in replies:
            assert_is_described(operation[:2], reply)
        statuses = {reply.status_code for reply in replies}
        if ROLES.index(role) < ROLES.index(needed):
            assert 403 in statuses and 200 not in statuses, operation[:2]
        else:
            assert 403 not in statuses and (200 in statuses or operation[1].endswith(NEED_MORE)), operation[:2]
        shown += "".join(reply.text for reply in replies)
    assert "SECRET" in shown


def test_an_admin_cannot_make_or_revoke_an_owner(service):
    admin, _ = service.token("admin", "admin"), service.token("boss", "owner")
    assert service.call(admin, "POST", "/keys", {"name": "x", "role": "owner"}).status_code == 403
    assert service.call(admin, "DELETE", "/keys/boss").status_code == 403


def test_a_new_key_with_an_old_name_does_not_inherit_its_run(service, cli):
    run = service.call(service.token("ci"), "POST", "/datasets/d/runs", {"split": "holdout"}).json()["id"]
    cli("keys", "revoke", "ci")
    assert service.call(service.token("ci"), "GET", f"/runs/{run}/cases").status_code == 403
