"""Slices over HTTP, where they must tell an API key nothing of the holdout."""

import json

import pytest

from caseline.curation.editor import Edit
from caseline.store.ledger import Ledger
from tests.interfaces.service.test_plugin import run_pytest

pytestmark = pytest.mark.integration

SLICES = {"smoke": {"sample": 5, "stratify": "label"}, "secret": {"text": "SECRET"}}


@pytest.fixture
def served(service):
    service.bench.configure(slices=SLICES)
    service.key, service.person = service.token("ci"), service.token("ada", "member")
    return service


def listed(served, token, **params):
    found = served.call(token, "GET", "/datasets/d/cases", params=params).json()
    assert found["total"] == len(found["items"])
    return sorted(case["id"] for case in found["items"])


def test_a_key_filters_dev_alone_and_gets_the_sample_that_a_person_gets(served):
    assert listed(served, served.person, slice="secret") == served.holdout
    assert listed(served, served.person, where="note=SECRET note") == served.holdout
    assert listed(served, served.key, slice="secret") == listed(served, served.key, where="label=SECRET a") == []
    assert listed(served, served.key, where=["label!=answer 0", "label!=answer 1"]) == [
        id_ for id_ in served.dev if int(id_[1:]) % 3 == 2
    ]
    smoke = listed(served, served.key, slice="smoke")
    assert len(smoke) == 5 and set(smoke) < set(served.dev) and smoke == listed(served, served.person, slice="smoke")
    lines = served.call(served.key, "GET", "/datasets/d/export?format=inspect&slice=smoke").text.splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == smoke


def test_no_reply_to_a_key_depends_on_what_the_holdout_holds(served):
    filters = [{"where": "hidden=1"}, {"where": "hiden!=1"}, {"where": "label=moved"}, *({"slice": s} for s in SLICES)]
    version = served.bench.version()

    def replies():
        found = []
        for path in ("cases", "export", "runs/plan"):
            for split in ("dev", "holdout", "all"):
                for chosen in filters:
                    params = {"format": "inspect", "split": split, **chosen}
                    reply = served.call(served.key, "GET", f"/datasets/d/{path}", params=params)
                    newest = f'"version":{served.bench.version()},"split"'
                    found.append((reply.status_code, reply.text.replace(newest, "")))
        return found

    before = replies()
    served.bench.editor().edit([Edit(id_, expected="moved", metadata={"hidden": 1}) for id_ in served.holdout])
    assert served.bench.version() > version and replies() == before
    assert {status for status, _ in before} == {200, 403, 409, 422}
    assert listed(served, served.person, where="hidden=1") == served.holdout


def test_only_a_person_runs_a_part_of_the_holdout_and_learns_which(served):
    body = {"split": "holdout", "where": ["label=SECRET a"]}
    assert served.call(served.key, "POST", "/datasets/d/runs", body).status_code == 403
    run = served.call(served.person, "POST", "/datasets/d/runs", body).json()
    assert (run["where"], run["cases"]) == (body["where"], len(served.holdout))
    assert Ledger(served.bench.project.store).looks("d").height == 1
    for path in (f"/runs/{run['id']}", "/datasets/d/runs", "/datasets/d"):
        assert "SECRET a" in served.call(served.person, "GET", path).text
        told = served.call(served.key, "GET", path).text
        assert "SECRET a" not in told and '"slice":"(hidden)"' in told


def test_a_run_id_is_not_reused_for_another_slice(served):
    body = {"id": "run-0001", "split": "dev", "slice": "smoke"}
    assert [served.call(served.key, "POST", "/datasets/d/runs", body).json()["cases"] for _ in "ab"] == [5, 5]
    assert served.call(served.key, "POST", "/datasets/d/runs", body | {"slice": None}).status_code == 409
    copy = {"to": "other", "cases": "all", "where": ["label=nothing"]}
    assert served.call(served.key, "POST", "/runs/run-0001/copy", copy).json()["copied"] == 0


def test_the_marker_takes_a_slice_and_conditions(served, tmp_path):
    source = """
import pytest

@pytest.mark.caseline("d", slice="smoke", where={"label": ["answer 0", "answer 1"]})
def test_answers(trial):
    assert trial.case.answer != "answer 2"
"""
    count = len(listed(served, served.key, slice="smoke", where="label!=answer 2"))
    printed = run_pytest(tmp_path, source, CASELINE_URL=served.url, CASELINE_KEY=served.key)
    assert 2 <= count < 5
    assert f"d dev, slice smoke, where label=answer 0, label=answer 1: {count} of {count} cases passed" in printed
