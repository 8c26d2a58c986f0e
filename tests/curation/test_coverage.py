"""A dataset beside production's traffic."""

import pytest

from caseline.curation.editor import NewCase
from tests.ingest.traces.making import append, otlp, source
from tests.ingest.traces.test_picking import topic_of, wordings


def with_traffic(bench, **settings):
    """Half of it is covered. The rule takes none of it."""
    bench.configure(sources=[source(where={"errors": True}, redact=True)], **settings)
    bench.editor().add([NewCase(text, "x") for text in wordings("parcel")])
    texts = [
        *wordings("parcel") * 3,
        *wordings("refund") * 2,
        *(f"{text} ann@example.com" for text in wordings("brakes")),
    ]
    append(bench, *(otlp(number, text) for number, text in enumerate(texts)))


def test_gaps_come_largest_first_and_redacted_and_nothing_is_stored(bench, cli):
    with_traffic(bench)
    measured = cli("coverage", "d", "--json").json
    assert measured["covered"] == 0.5
    gaps = [(gap["traces"], topic_of(gap["examples"][0]["input"])) for gap in measured["gaps"]]
    assert gaps == [(18, "refund"), (9, "brakes")]
    assert "invoice" in measured["gaps"][0]["words"]
    assert "ann@" not in str(measured)
    assert cli("coverage", "d", "--traces", bench.root / "traces.jsonl", "--json").json == measured
    assert len(bench.files_with("squeaking")) == 1


@pytest.mark.parametrize(("since", "message"), [("1m", "no trace"), ("soon", "like 7d")])
def test_a_time_without_traces_has_no_share(bench, cli, since, message):
    with_traffic(bench)
    assert message in cli("coverage", "d", "--since", since, status=1).err


def test_no_holdout_case_is_shown_even_if_another_trace_repeats_it(bench, cli):
    bench.configure(sources=[source()], holdout=50)
    texts = [f"{first} {second} {first}{second}" for first in "abcde" for second in "vwxyz"]
    append(bench, *(otlp(number, text) for number, text in enumerate(texts)))
    bench.load()
    append(bench, *(otlp(number, text) for number, text in enumerate(texts, 100)))
    measured = cli("coverage", "d", "--json").json
    assert any(bench.sides().values())
    assert (measured["covered"], measured["gaps"]) == (1, [])
