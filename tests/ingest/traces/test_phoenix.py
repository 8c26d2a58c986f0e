import pytest

from caseline.core.base.errors import CaselineError
from caseline.core.settings.traces import Traces
from caseline.ingest.traces.model import Score
from caseline.ingest.traces.stores import connect
from resources.traces import Phoenix
from tests.ingest.traces.replaying import check_expected, outcomes, read, replayed, sample

SIMPLE = "fbba222b76f879ef298d0355321a3040"


@pytest.fixture
def spans():
    return sample("phoenix/spans_openinference_openai.json")["data"]


def server(spans, project="default", **annotations):
    def reply(path, query):
        if path == "/v1/projects":
            rows = [{"name": name, "id": f"id{n}"} for n, name in enumerate(["a", "b", "c", "shop/eu"])]
        elif path == f"/v1/projects/{project}":
            return {"data": {}}
        elif not path.startswith(f"/v1/projects/{project}/"):
            return 404
        elif path.endswith("/traces"):
            rows = [{"trace_id": id_} for id_ in dict.fromkeys(span["context"]["trace_id"] for span in spans)]
        elif path.endswith("/spans"):
            rows = [span for span in spans if span["context"]["trace_id"] in query["trace_id"]]
        else:
            rows = annotations.get(path.rsplit("/", 1)[1], [])
        at = int(query.get("cursor", [0])[0])
        return {"data": rows[at : at + 3], "next_cursor": str(at + 3) if rows[at + 3 :] else None}

    return reply


@pytest.mark.parametrize("name", ["openinference_openai", "openinference_openai_off", "genai_span"])
def test_real_replies_give_the_expected_exchanges(name):
    name = f"phoenix/spans_{name}.json"
    with replayed("phoenix", server(sample(name)["data"])) as (phoenix, _):
        traces, unreadable = read(phoenix)
    check_expected(name, traces)
    assert not unreadable
    assert not any(
        span.attributes.get("output.value") == '{"id": "chatcmpl-1", "model": "gpt-mock"}'
        for trace in traces
        for span in trace.spans
    )


def test_a_trace_has_its_annotations_and_what_its_spans_say(spans):
    span = next(span for span in spans if span["context"]["trace_id"] == SIMPLE)
    span["attributes"] |= {"tag.tags": '["vip"]', "session.id": "s1", "metadata.release": "1.2"}
    span["attributes"] |= {"metadata.prompt_name": "help", "llm.prompt_template.version": "3"}
    on_span = sample("phoenix/span_annotations.json")["data"][0] | {"span_id": span["context"]["span_id"]}
    on_trace = sample("phoenix/trace_annotations.json")["data"][0] | {"trace_id": SIMPLE}
    reply = server(spans, span_annotations=[on_span], trace_annotations=[on_trace | {"result": None}, on_trace])
    with replayed("phoenix", reply) as (phoenix, _):
        trace = phoenix.trace(SIMPLE)
        assert phoenix.trace("0" * 32) is None
    assert trace.scores == [Score("quality", 0.1, "bad"), Score("quality", 0.9, "good")]
    assert (trace.tags, trace.session, trace.release) == (["vip"], "s1", "1.2")
    assert trace.prompt == {"name": "help", "version": "3"} and trace.start == 1798218499060576000


def test_only_wanted_traces_are_fetched(spans):
    with replayed("phoenix", server(spans)) as (phoenix, requests):
        read(phoenix, SIMPLE.__eq__)
    assert [id_ for request in requests for id_ in request.asked.get("trace_id", [])] == [SIMPLE]


def test_a_malformed_trace_is_counted(spans):
    spans[0]["start_time"] = None
    with replayed("phoenix", server(spans)) as (phoenix, _):
        traces, unreadable = read(phoenix)
    assert (len(traces), unreadable) == (6, 1)


def test_a_server_that_refuses_the_filter_is_read_without_it(spans):
    def reply(path, query):
        return 400 if "filter" in query else server(spans)(path, query)

    with replayed("phoenix", reply, where={"errors": True}) as (phoenix, requests):
        assert len(read(phoenix)[0]) == 7
    assert any("filter" in request.asked for request in requests)


def test_a_project_with_a_slash_is_read_by_its_id(spans):
    with replayed("phoenix", server(spans, "id3"), project="shop/eu") as (phoenix, _):
        assert len(read(phoenix)[0]) == 7


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda *_: 401, "401 Unauthorized. Check PHOENIX_API_KEY"),
        (lambda *_: 404, "has no project `default`"),
        (lambda path, _: 404 if path.endswith("/traces") else {}, "version 13.15"),
        (lambda *_: [], "does not answer as Phoenix does"),
    ],
)
def test_a_failure_names_its_cause(reply, cause):
    with replayed("phoenix", reply) as (phoenix, _), pytest.raises(CaselineError, match=cause) as raised:
        read(phoenix)
    assert "hunter2" not in str(raised.value)


def test_no_address_is_an_error(monkeypatch):
    monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", "http://127.0.0.1:1")
    with pytest.raises(CaselineError, match="set PHOENIX_COLLECTOR_ENDPOINT"):
        connect(None, Traces(store="phoenix"), {})


def test_a_listed_trace_whose_spans_do_not_come_is_deferred(spans):
    others = [span for span in spans if span["context"]["trace_id"] != SIMPLE]

    def reply(path, query):
        return server(others if path.endswith("/spans") else spans)(path, query)

    with replayed("phoenix", reply) as (phoenix, _):
        assert outcomes(phoenix) == (6, 0, 1)


def test_the_variables_of_phoenixs_own_client_are_read(spans):
    environment = {"PHOENIX_PROJECT": "shop", "PHOENIX_PROJECT_NAME": "other", "PHOENIX_API_KEY": "unused"}
    environment["PHOENIX_CLIENT_HEADERS"] = "Authorization=Bearer%20a==, x-team=b"
    with replayed("phoenix", server(spans, "shop"), environment=environment) as (phoenix, requests):
        assert len(read(phoenix)[0]) == 7 and phoenix.notice is None
    assert (requests[0].headers.get_all("Authorization"), requests[0].headers["X-Team"]) == (["Bearer a=="], "b")


def test_a_header_with_no_name_is_refused_and_not_shown():
    with pytest.raises(CaselineError, match="has a part with no `=`") as raised:
        connect(None, Traces(store="phoenix", url="http://127.0.0.1:1"), {"PHOENIX_CLIENT_HEADERS": "hunter2"})
    assert "hunter2" not in str(raised.value)


def test_a_resources_address_comes_before_either_variable():
    given = Phoenix(phoenix_collector_endpoint="http://127.0.0.1:1").environment()
    assert given == dict.fromkeys(["PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_ENDPOINT"], "http://127.0.0.1:1")
