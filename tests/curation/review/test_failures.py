"""Failure modes, in a project that has no class yet."""

import pytest

import caseline
from tests.ingest.traces.making import append, otlp, source, trace_id

COMMENTS = [
    "It made up a refund policy",
    "The tone is rude",
    "Made up the policy on returns",
    "rude tone again",
    "made up policy",
]


def reviewed(bench, reviewers=1):
    bench.settings(failure_classes=[])
    bench.configure(sources=[source()], review={"reviewers": reviewers})
    append(bench, *(otlp(number, age=86400 * (number == 0) + 1) for number in range(7)))
    bench.load()
    queue = caseline.open(bench.root, author="ann").dataset("d").queue
    queue.add(pending=True)
    for number, comment in enumerate(COMMENTS):
        queue.vote(f"t{trace_id(number)}", evidence="wrong", comment=comment)
    queue.vote(f"t{trace_id(5)}", evidence="right")


@pytest.mark.integration
def test_a_group_of_comments_becomes_a_class(bench, cli):
    reviewed(bench)
    summary = cli("failures", "d", "--json").json
    assert (summary["right"], summary["wrong"], summary["unjudged"]) == (1, 5, 1)
    groups = [{each["comment"] for each in group["comments"]} for group in summary["groups"]]
    assert groups == [set(COMMENTS[::2]), set(COMMENTS[1::2])]
    cli("failures", "d", "--group", summary["groups"][0]["id"], "--assign", "made up")
    assert cli("failures", "d", "--json").json["classes"] == [{"name": "made up", "cases": 3, "over_time": [1, 2]}]
    assert "The tone is rude" in cli("failures", "d").out


def test_votes_stay_hidden_while_a_case_lacks_some(bench):
    reviewed(bench, reviewers=2)
    summary = caseline.open(bench.root, author="bo").dataset("d").failures()
    assert (summary.wrong, summary.groups) == (0, [])
