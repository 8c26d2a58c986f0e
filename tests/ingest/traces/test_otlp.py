import json
from datetime import UTC, datetime, timedelta

import pytest

from caseline.core.base.errors import CaselineError
from caseline.core.settings.traces import Traces
from caseline.datasets.context import ProjectContext
from caseline.ingest.traces.stores import otlp, otlp_files

NOW = datetime(2026, 12, 1, tzinfo=UTC)


def line(trace, *, root=True, at=NOW, **fields):
    moment = str(int(at.timestamp() * 1e9))
    span = {
        "traceId": trace,
        "spanId": "01" if root else "02",
        "parentSpanId": "" if root else "01",
        "startTimeUnixNano": moment,
        "endTimeUnixNano": moment,
        "attributes": [{"key": "input.value", "value": {"stringValue": "private\u2028words"}}],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span | fields]}]}]}, ensure_ascii=False) + "\n"


class Reader:
    def __init__(self, folder, path="t.jsonl", **settings):
        self.folder, self.position, self.unreadable = folder, None, 0
        self.store = otlp.OtlpFiles(ProjectContext(folder), Traces(store="otlp", path=path, **settings), {})

    def append(self, *lines, name="t.jsonl"):
        with (self.folder / name).open("a") as file:
            file.writelines(lines)

    def tick(self, now=NOW, slices=None):
        """The number of spans of each trace handed over."""
        found = {}
        for part in list(self.store.since(self.position, now, lambda _: True))[:slices]:
            found |= {trace.id: len(trace.spans) for trace in part.traces}
            self.position, self.unreadable = json.loads(json.dumps(part.position)), self.unreadable + part.unreadable
        return found

    def is_idle(self, now=NOW):
        return self.store.is_idle(self.position, now)


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pytest.mark.parametrize("path", ["t.jsonl", "missing/*.jsonl", "missing/t.jsonl"])
def test_no_file_is_nothing_yet(tmp_path, path):
    assert Reader(tmp_path, path).tick() == {}


def test_only_what_is_new_is_read(reader, monkeypatch):
    reader.append(line("a", at=NOW - timedelta(days=900)))
    assert not reader.is_idle()
    assert reader.tick() == {"a": 1}
    with monkeypatch.context() as patch:
        patch.delattr(otlp_files.File, "open")
        assert reader.is_idle()
        assert reader.tick() == {}
    reader.append(line("b"))
    assert not reader.is_idle()
    assert reader.tick() == {"b": 1}


def test_a_partial_last_line_waits(reader):
    reader.append(line("a"), line("b")[:50])
    assert reader.tick() == {"a": 1}
    reader.append(line("b")[50:])
    assert (reader.tick(), reader.unreadable) == ({"b": 1}, 0)


def test_truncation(reader):
    reader.append(line("a"), line("lost", root=False))
    reader.tick()
    (reader.folder / "t.jsonl").write_text(line("b") + line("c") + line("d"))
    assert (reader.tick(), reader.unreadable) == ({"b": 1, "c": 1, "d": 1}, 1)


def test_a_held_trace_survives_rotation(reader):
    reader.append(line("a"), line("b", root=False))
    assert reader.tick() == {"a": 1}
    assert "private" not in json.dumps(reader.position)
    reader.append(line("c"))
    (reader.folder / "t.jsonl").rename(reader.folder / "t-2026-12-01T00-00-00.000.jsonl")
    reader.append(line("b"))
    assert reader.tick() == {"b": 2, "c": 1}


def test_a_rootless_trace_comes_after_the_lookback(reader):
    later = NOW + timedelta(minutes=61)
    reader.append(line("a", root=False))
    assert (reader.tick(), reader.is_idle(), reader.is_idle(later)) == ({}, True, False)
    assert (reader.tick(later), reader.is_idle(later)) == ({"a": 1}, True)


def test_log_records_in_another_file_may_come_while_a_trace_settles(tmp_path):
    reader = Reader(tmp_path, "*.jsonl", settle="1m")
    reader.append(line("a"))
    assert reader.tick() == {}
    record = {"traceId": "a", "spanId": "01", "eventName": "said", "body": {"stringValue": "Hi"}}
    reader.append(json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}), name="logs.jsonl")
    (part,) = reader.store.since(reader.position, NOW + timedelta(minutes=2), lambda _: True)
    assert [(event.name, event.body) for event in part.traces[0].spans[0].events] == [("said", "Hi")]


@pytest.mark.parametrize("stop", [1, 2, 3])
def test_every_slice_is_safe_to_resume_from(tmp_path, monkeypatch, stop):
    monkeypatch.setattr(otlp, "SLICE_TRACES", 2)
    reader = Reader(tmp_path, "*.jsonl")
    reader.append(*(line(name, root=False) for name in "abc"))
    reader.tick()
    reader.append(*(line(name, root=False) for name in "dewfgh"))
    reader.append(*(line(name) for name in "hacbedgf"), name="roots.jsonl")
    before = reader.tick(slices=stop)
    assert (len(before), reader.is_idle()) == (2 * stop, False)
    assert reader.tick() | before == dict.fromkeys("abcdefgh", 2)
    reader.append(line("w"))
    assert reader.tick() == {"w": 2}


def test_malformed_lines_and_traces_are_counted(reader):
    reader.append("oops\n", '{"other": 1}\n', line("a", attributes=[7]), line("b", startTimeUnixNano="x"), line(None))
    reader.append(line("cut")[:40], line("c"))
    assert (reader.tick(), reader.unreadable) == ({"c": 1}, 6)


def test_a_pretty_printed_document(reader):
    reader.append(json.dumps(json.loads(line("a")), indent=2))
    assert (reader.tick(), reader.unreadable) == ({"a": 1}, 0)


@pytest.mark.parametrize("data", [b"\x28\xb5\x2f\xfdabc", b"\x00\x00\x01\x20\n\x9d"])
def test_binary_files_are_refused(reader, data):
    (reader.folder / "t.jsonl").write_bytes(data)
    with pytest.raises(CaselineError, match="format: json"):
        reader.tick()


def test_a_range_and_a_single_trace(reader):
    day = timedelta(days=1)
    reader.append(line("a", at=NOW - day), line("b"), line("b"), line("unwanted"), line("c", at=NOW + day))
    (part,) = reader.store.between(NOW, NOW + day, lambda name: name != "unwanted")
    assert ([(trace.id, len(trace.spans)) for trace in part.traces], part.position) == ([("b", 1)], None)
    assert (reader.store.trace("c").id, reader.store.trace("z")) == ("c", None)


def test_a_path_that_matches_no_file_is_named(bench):
    bench.configure(sources=[{"traces": {"store": "otlp", "path": "typo/*.jsonl"}}])
    assert "otlp: No file matches typo/*.jsonl yet." in bench.build().notices
