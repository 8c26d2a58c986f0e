"""Calls and passages that reviewers confirm or correct."""

import json
from datetime import UTC, datetime

import pytest

import caseline
from caseline.core.base.errors import SettingsError
from tests.ingest.traces import scenarios
from tests.ingest.traces.making import append, source
from tests.ingest.traces.scenarios import HULL, LEITH, TIDES

CALLS, RAG = (f"t{scenarios.trace_id(name)}" for name in ("one call under two tracers", "retrieval under a plain root"))


def traced(bench, **settings):
    spans = [span for span in scenarios.placed(datetime.now(UTC)) if f"t{span.trace_id}" in (CALLS, RAG)]
    append(bench, json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(map(scenarios.as_otlp, spans))}]}]}))
    bench.configure(sources=[source(take=["tools", "calls", "passages"])], **settings)
    bench.load()


@pytest.fixture
def queue_of(bench):
    return lambda name: caseline.open(bench.root, author=name).dataset("d").queue


@pytest.fixture
def queue(bench, queue_of):
    def queued(reviewers):
        traced(bench, review={"reviewers": reviewers})
        queue_of("ann").add(pending=True)
        return queue_of("ann")

    return queued


def test_right_confirms_the_calls_with_their_tools_and_undo_takes_them_back(bench, queue):
    ann = queue(1)
    ann.vote(CALLS, evidence="right")
    case = bench.cases()[CALLS]
    assert (case["grading"], case["input"]["tools"]) == ({"expected_tools": [HULL]}, [TIDES])
    assert bench.snapshot().index.filter("ready")["id"].to_list() == [CALLS]
    assert [vote.counts for vote in ann.votes()] == [True]
    ann.undo()
    assert not bench.snapshot().index["ready"].any()
    ann.vote(CALLS, evidence="wrong", calls=[LEITH])
    assert bench.cases()[CALLS]["grading"] == {"expected_tools": [LEITH]}


def test_passages_are_corrected_beside_a_right_answer(bench, queue):
    queue(1).vote(RAG, evidence="right", passages=["Almanac"])
    case = bench.cases()[RAG]
    assert (case["expected"], case["grading"]) == ({"expected": scenarios.A}, {"retrieval_context": ["Almanac"]})


def test_calls_that_differ_wait_for_a_decision(bench, queue, queue_of):
    ann = queue(2)
    ann.vote(CALLS, evidence="right")
    queue_of("bob").vote(CALLS, calls=[LEITH])
    [dispute] = ann.disputes()
    assert dispute.reason == "The calls or passages differ."
    assert [vote.calls for vote in dispute.votes] == [[HULL], [LEITH]]
    ann.decide(CALLS, calls=[LEITH])
    assert bench.cases()[CALLS]["grading"] == {"expected_tools": [LEITH]}


def test_calls_that_cannot_be_read_are_refused(queue):
    with pytest.raises(SettingsError, match="expected_tools"):
        queue(1).vote(CALLS, calls='[{"name": ')
