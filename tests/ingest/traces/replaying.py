"""What the tests that replay a trace server's replies share."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from caseline.core.settings.traces import Traces
from caseline.ingest.traces.messages import exchange, parts
from caseline.ingest.traces.model import normal_id
from caseline.ingest.traces.stores import connect
from tests.fake_http import serving

DAY = datetime(2026, 12, 25, tzinfo=UTC), datetime(2026, 12, 26, tzinfo=UTC)
ABOUT_AN_ORDER = "Has order 17 shipped?"
GET_ORDER = {
    "name": "get_order",
    "description": "Look up an order",
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]},
}


def sample(name):
    return json.loads((Path(__file__).parent / "samples" / name).read_text())


@contextmanager
def replayed(store, reply, *, environment=None, **settings):
    """`reply(path, query or body)` gives JSON, a status or both. Yields the connector and its requests."""
    requests = []

    def answer(request):
        url = urlsplit(request.path)
        request.asked = json.loads(request.body) if request.body else parse_qs(url.query)
        requests.append(request)
        given = reply(unquote(url.path), request.asked)
        if isinstance(given, int):
            return given, {"Retry-After": "0"}, b"No"
        status, body = given if isinstance(given, tuple) else (200, given)
        return status, {"Retry-After": "0"}, json.dumps(body).encode()

    with serving(answer) as url:
        url = url if environment else url.replace("://", "://ann:hunter2@")
        with connect(None, Traces(store=store, url=url, **settings), environment or {}) as connector:
            yield connector, requests


def read(connector, wanted=lambda _: True):
    """The day's traces, and the number of unreadable ones."""
    slices = list(connector.between(*DAY, wanted))
    return [trace for part in slices for trace in part.traces], sum(part.unreadable for part in slices)


def outcomes(connector):
    """How many of the day's traces are read, unreadable and deferred."""
    counts = [(len(part.traces), part.unreadable, len(part.deferred)) for part in connector.between(*DAY, bool)]
    return tuple(map(sum, zip(*counts, strict=True)))


def check_parts(trace, entry):
    """Each capture has one trace in which the model is offered a tool and calls it."""
    found = parts(trace, ["tools", "passages", "calls"])
    if entry["first_user_message"] == ABOUT_AN_ORDER:
        assert found.pop("calls") == [{"name": "get_order", "arguments": {"id": 17}}]
        return found.pop("tools", None), found
    return None, found


def check_expected(name, traces):
    expected = {normal_id(id_): entry for id_, entry in sample("expected.json")[name].items()}
    assert sorted(trace.id for trace in traces) == sorted(expected)
    for trace in traces:
        entry, first, last = expected[trace.id], exchange(trace, message="first"), exchange(trace, message="last")
        assert (first.kind, first.answer) == (entry["input_kind"], entry["final_answer"])
        assert any(span.error for span in trace.spans) == entry["error"]
        tools, rest = check_parts(trace, entry)
        assert not rest and tools == ([GET_ORDER] if entry["first_user_message"] == ABOUT_AN_ORDER else None)
        assert trace.root and trace.id in trace.link and "hunter2" not in trace.link
        if first.kind == "user_message":
            assert (first.input, last.input) == (entry["first_user_message"], entry["last_user_message"])
