"""The reviewer's screen, the decisions, and what the role `reviewer` gets."""

import base64

import pytest

import caseline
from tests.curation.review.test_calls import CALLS, traced
from tests.evals.exports.test_formats import PNG
from tests.interfaces.service.test_guard import operations, requests
from tests.interfaces.web.browsing import routes
from tests.interfaces.web.test_guard import FORM, address
from tests.workbench import WITH_ID, table


@pytest.mark.integration
def test_two_reviewers_disagree_and_a_member_decides(site, bench, data, dev):
    lead = site.person("member")
    page = lead.get("/app/datasets/d/queue").press("Save", reviewers=2, guidelines="Be <b>exact</b>.\nAlways.")
    assert "Commit that file" in page.text and bench.dataset().settings.review.guidelines.endswith("\nAlways.")
    assert "Queued 2 cases" in lead.get("/app/datasets/d").press("Queue for review", id=dev[:2]).text
    for name, label in (("ann", "answer 1"), ("bo", "answer 2")):
        page = site.person("reviewer", name).get("/").press("Start labelling")
        assert "Be <b>exact</b>." in page.text and "Hard one" not in page.reply.text
        page = page.press("Vote", comment="Kept")
        assert "A vote needs an answer" in page.errors and "Kept" in page.text
        page = page.press("Skip").press("Undo").press(label, comment="Hard one").press("answer 0")
        assert "No case waits for you" in page.text
    page = lead.get("/app/datasets/d/queue")
    assert "1 of 2" in page.text and [row[0] for row in page.rows("Reviewers")] == ["ann", "bo"]
    page = page.follow("Decide 1 case")
    assert "Hard one" in page.text and "The answer is empty" in page.press("Use this one").errors
    assert "No case waits for a decision" in page.press("answer 2").text
    assert {data.case(id_).answer for id_ in dev[:2]} == {"answer 0", "answer 2"}
    assert "ann" in lead.get("/app/datasets/d/case", id=dev[0]).soup.select_one("[aria-label=Votes]").get_text()


@pytest.mark.integration
def test_calls_are_confirmed_corrected_and_decided(site, bench):
    traced(bench, review={"reviewers": 2})
    caseline.open(bench.root).dataset("d").queue.add(CALLS)
    page = site.person("reviewer", "ann").get("/").press("Start labelling")
    assert "A vote needs" in page.press("Vote").errors
    page.press("Vote", calls_right="yes")
    page = site.person("reviewer", "bo").get("/").press("Start labelling")
    assert "not among the tools on offer" in page.press("Vote", calls='["clock"]').errors
    page.press("Vote", calls='["tides"]')
    site.person("member").get("/app/datasets/d/decisions").press("Decide", parts_of="by:bo", other="At noon")
    assert bench.cases()[CALLS]["grading"] == {"expected_tools": [{"name": "tides"}]}
    assert list(bench.cases()[CALLS]["expected"].values()) == ["At noon"]


@pytest.mark.integration
def test_an_answer_that_is_confirmed_stays_as_it_is_stored(site, bench):
    answers = [" a\r\nb ", {"n": 1.5}, 7]
    bench.upload([row | {"a": a} for row, a in zip(table(3), answers, strict=True)], WITH_ID, "a.jsonl")
    bench.load()
    caseline.open(bench.root).dataset("d").queue.add(all=True)
    page = site.person("reviewer").get("/").press("Start labelling").press("Vote").press("Vote")
    assert bench.version() == 3
    page.press("Vote", answer="8")
    assert bench.cases()["r2"]["expected"] == {"a": 8}


@pytest.mark.integration
def test_a_reviewer_gets_the_queue_and_nothing_else(site, bench, data, dev):
    hidden = min(id_ for id_, is_held in bench.sides().items() if is_held)
    member, admin, token = site.token("member", "member"), site.token("admin", "admin"), site.token("rev", "reviewer")
    reviewer = site.person("reviewer")
    assert reviewer.get("/app/review/d").reply.status_code == 404

    def queue(who, **body):
        return site.call(who, "POST", "/datasets/d/queue", body)

    assert queue(member, ids=[hidden], holdout=True).status_code == 403
    assert queue(member, ids=[hidden, dev[0]]).json()["holdout"] == 1
    data.edit(dev[0], input=f"SECRET {hidden}")
    before, form = bench.contents(), FORM | {"form_token": reviewer.form_token, "id": hidden, "answer": "answer 0"}
    for method, path in routes():
        if path != "/app/sign-out":
            reply = reviewer.http.request(method, address(path, hidden), data=form)
            assert "SECRET" not in reply.text and "question" not in reply.text, path
            assert reply.status_code == 403 or path.startswith("/app/review") or path == "/app/", path
    values = {"key": ["d"], "name": ["rev"], "id": [hidden, "good"], "before": ["1"], "format": ["full"]}
    values["file"] = ["results.json"]
    allowed = set()
    for operation in operations():
        for request in requests(operation, values):
            reply = site.call(token, **request)
            assert "SECRET" not in reply.text and reply.status_code < 500, request
            allowed |= {operation[1].rpartition("/")[2]} if reply.status_code != 403 else set()
    assert allowed == {"queues", "next", "votes", "skip", "undo"} and bench.contents() == before

    queue(admin, ids=[hidden], holdout=True)
    assert f"SECRET {hidden}" in reviewer.get("/").press("Start labelling").text
    assert site.call(site.token("ci"), "POST", "/datasets/d/queue/next").json()["task"] is None
    assert site.call(site.token("viewer", "viewer"), "POST", "/datasets/d/queue/next").status_code == 403


def test_a_reviewer_gets_the_image_of_the_case_in_hand_only(site, bench):
    photos = [f"data:image/png;base64,{base64.b64encode(PNG + bytes([n])).decode()}" for n in range(2)]
    rows = [row | {"q": photo} for row, photo in zip(table(2), photos, strict=True)]
    bench.upload(rows, WITH_ID | {"q": {"role": "input", "kind": "image"}})
    bench.load()
    caseline.open(bench.root).dataset("d").queue.add(all=True)
    page = site.person("reviewer").get("/").press("Start labelling")
    first = page.soup.main.img["src"]
    assert page.person.http.get(first).content == PNG + b"\0"
    assert page.press("Skip").person.http.get(first).status_code == 404


@pytest.mark.integration
def test_the_suspects_can_be_queued(site, data, dev):
    data.add(data.case(dev[0]).input, "another", id="twin")
    page = site.person("member").get("/app/datasets/d/suspects")
    assert any("Its twin" in row[1] for row in page.rows("Suspects"))
    assert "Queued 1 case" in page.press("Queue for review", id=["twin"]).text
