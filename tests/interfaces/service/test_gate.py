"""The gate over HTTP."""

from dataclasses import asdict

import pytest

import caseline


def make(service, token, name, split, passed):
    with caseline.run("d", split, name=name, project=service.url, key=token) as run:
        for case in run.cases:
            run.record(case, case.answer, passed=passed, scores={"tone": passed}, latency_ms=5, prompt='a "b"')
    return run


@pytest.mark.integration
def test_every_door_gives_the_same_answer(service, cli):
    token = service.token("ci")
    before, after = make(service, token, "main", "dev", True), make(service, token, "fix/a b?", "dev", False)
    assert service.call(token, "GET", f"/runs/{after.id}/gate").status_code == 404
    assert service.call(token, "PUT", "/datasets/d/baseline", {"run": "main"}).json()["id"] == before.id
    options = {"tolerance": 2, "by": "label"}
    found = service.call(token, "GET", "/runs/fix%2Fa%20b%3F/gate", params=options).json()
    assert found["verdict"] == "worse"
    assert found == cli("eval", "gate", "fix/a b?", "--tolerance", 2, "--by", "label", "--json", status=3).json
    assert found == asdict(caseline.gate(None, "fix/a b?", project=service.url, key=token, **options))
    assert found == asdict(caseline.gate(None, "fix/a b?", project=service.bench.root, **options))
    report = service.call(token, "GET", f"/runs/{after.id}/gate", params={"markdown": True})
    assert (report.text, report.headers["Caseline-Verdict"]) == (caseline.gate(before, after).markdown(), "worse")
    assert service.call(token, "GET", "/runs/fix%2Fa%20b%3F").json()["id"] == after.id
    trial = service.call(token, "GET", "/runs/main/trials").json()["items"][0]
    assert (trial["scores"], trial["latency_ms"], trial["prompt"]) == ({"tone": 1}, 5, 'a "b"')


@pytest.mark.integration
def test_a_key_gets_only_the_totals_of_the_holdout(service):
    token = service.token("ci")
    before, after = make(service, token, "main", "holdout", True), make(service, token, "pr", "holdout", False)
    reply = service.call(token, "GET", "/runs/pr/gate", params={"baseline": "main"})
    assert (reply.json()["verdict"], reply.json()["cases"]) == ("worse", len(service.holdout))
    assert "SECRET" not in reply.text and not any(f'"{case_id}"' in reply.text for case_id in service.holdout)
    assert not {"flaky", "slices", "by_metric"} & set(after.scores)
    assert service.call(token, "GET", "/runs/pr", params={"by": "label"}).status_code == 403
    with pytest.raises(caseline.NotAllowedError, match="only the totals"):
        caseline.gate(before, after, by="label")
    with (
        caseline.run("d", "holdout", project=service.url, key=token) as unfinished,
        pytest.raises(caseline.NotAllowedError, match="open holdout run"),
    ):
        caseline.gate(before, unfinished)
