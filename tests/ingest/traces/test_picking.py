"""Rules with `pick`."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from caseline.core.settings.traces import Traces
from caseline.curation.editor import Edit
from caseline.ingest.traces import ingest, stores
from caseline.ingest.traces.model import Span, Trace, nanoseconds
from caseline.ingest.traces.stores.base import Server, Slice
from caseline.ingest.traces.traffic import Asked, Traffic
from tests.ingest.traces.making import append, otlp, source

TOPICS = {
    "parcel": "where is the parcel with my delivery",
    "refund": "refund the double charge on this invoice",
    "password": "reset a forgotten login password",
    "brakes": "squeaking bicycle brakes need new pads",
}
ENDINGS = ("", "please", "today", "thanks", "again", "soon", "now", "urgently", "friend")


def wordings(topic):
    return [f"{TOPICS[topic]} {ending}".strip() for ending in ENDINGS]


def topic_of(text):
    return next((topic for topic in TOPICS if topic in text), "junk")


def send(bench, texts, start=0):
    append(bench, *(otlp(number, text) for number, text in enumerate(texts, start)))
    return bench.load()


def picked(bench):
    return {case["input"]["input"]: case["metadata"] for case in bench.cases().values() if case["trace_id"]}


def test_a_pick_takes_one_of_each_topic_and_no_junk(bench):
    chance = random.Random(0)
    junk = [" ".join("".join(chance.choices("bcdfgkqxz", k=6)) for _ in range(5)) for _ in range(40)]
    bench.configure(sources=[source(where={"pick": 4})])
    send(bench, [*wordings("parcel") * 20, *junk, "hi", "???", *(text for topic in TOPICS for text in wordings(topic))])
    counts = {topic_of(text): metadata["stands_for"] for text, metadata in picked(bench).items()}
    assert counts == {"parcel": 189, "refund": 9, "password": 9, "brakes": 9}
    assert all("unlike the cases" in metadata["picked"] for metadata in picked(bench).values())


def test_a_pick_is_unlike_the_cases_and_leaves_no_backlog(bench):
    bench.write([{"input": TOPICS[topic], "expected": "x"} for topic in ("parcel", "refund")])
    upload = {"upload": "a.csv", "columns": {"input": "input", "expected": "output"}}
    bench.configure(sources=[upload])
    bench.load()
    bench.configure(sources=[upload, source(where={"pick": 2})])
    send(bench, [text for topic in TOPICS for text in wordings(topic)])
    assert sorted(map(topic_of, picked(bench))) == ["brakes", "password"]
    bench.load()
    assert len(picked(bench)) == 2


def test_repeats_are_never_picked_even_of_a_removed_case(bench):
    bench.configure(sources=[source(where={"pick": 50}, redact=True)])
    send(bench, ["Mail ann@example.com!", "mail  bo@example.com", "Where is it?", ""])
    assert sorted(metadata["stands_for"] for metadata in picked(bench).values()) == [1, 2]
    bench.editor().remove(list(bench.cases()))
    send(bench, ["WHERE IS IT", "Something else"], 10)
    assert list(picked(bench)) == ["Something else"]


class Memory(Server):
    held = None

    def between(self, start, end, wanted):
        inside = [trace for trace in self.held.values() if nanoseconds(start) <= trace.start < nanoseconds(end)]
        yield Slice([trace for trace in inside if wanted(trace.id)])

    def trace(self, trace_id):
        return self.held[trace_id]


def test_a_servers_lookback_brings_late_traces_and_none_that_was_passed_over(bench, monkeypatch):
    def arrive(*texts):
        start = nanoseconds(datetime.now(UTC) - timedelta(minutes=20))
        for text in texts:
            id_ = f"{len(Memory.held):032x}"
            Memory.held[id_] = Trace(id_, [Span("a", None, "chat", start, start, False, {"input.value": text})])

    def pull():
        ingestion = ingest.Ingestion(bench.dataset(), Traces(store="phoenix", where={"pick": 1}), {})
        ingestion.run()
        return ingestion.counts["added"]

    monkeypatch.setattr(Memory, "held", {})
    monkeypatch.setattr(stores, "connect", lambda *given: stores.closing(Memory(*given)))
    bench.configure(sources=[source()])
    arrive(*wordings("parcel"))
    assert [pull(), pull(), pull()] == [1, 0, 0]
    arrive(*wordings("refund"))
    assert [pull(), pull()] == [1, 0]


def test_a_sample_of_much_traffic_keeps_the_commonest_and_the_total():
    counts = [500, *[1] * 999]
    asked, weights = Traffic({b"%d" % n: Asked(str(n), "t", 0, count) for n, count in enumerate(counts)}).sample(100)
    assert (len(asked), asked[0].text, weights[0]) == (100, "0", 500)
    assert weights.sum() == pytest.approx(1499)


def test_a_run_on_picked_cases_says_that_its_rate_is_not_productions(bench, cli):
    bench.configure(sources=[source(where={"pick": 3})])
    send(bench, TOPICS.values())
    for case_id in bench.cases():
        bench.editor().edit([Edit(case_id, expected="x")])
    results = bench.write([{"case_id": case_id, "passed": "true"} for case_id in bench.cases()], "results.csv")
    run = cli("eval", "import", "d", results, "--json").json
    assert "not production's pass rate" in "".join(cli("eval", "show", run["id"]))
