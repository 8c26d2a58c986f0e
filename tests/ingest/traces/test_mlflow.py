from datetime import UTC, datetime

import pytest

from caseline.core.base.errors import CaselineError
from caseline.core.settings.traces import Traces, Where
from caseline.ingest.traces.model import Score
from caseline.ingest.traces.rule import is_unwanted_evaluation
from caseline.ingest.traces.stores import connect
from tests.ingest.traces.replaying import check_expected, outcomes, read, replayed, sample

SIMPLE = "8cfe16dbfc1b3e6be33062e9055e074b"
LOCATION = "mlflow.trace.spansLocation"


@pytest.fixture
def stored():
    return sample("mlflow/batch_get_autolog.json")["traces"]


def server(stored, damaged=(), artifact=None):
    """Ignores filters, and repeats a row on each next page, as a late trace makes the real one do."""
    by_id = {trace["trace_info"]["trace_id"]: trace for trace in stored}

    def reply(path, asked):
        if "/experiments/" in path:
            return {"experiment": {"experiment_id": "1"}}
        if path.endswith("/search"):
            at = int(asked.get("page_token", 0))
            page = {"traces": [trace["trace_info"] for trace in stored[at : at + 4]]}
            return page | ({"next_page_token": str(at + 3)} if stored[at + 4 :] else {})
        if path.endswith("/batchGet"):
            found = [by_id[id_] for id_ in asked["trace_ids"]]
            if any(t in damaged or t["trace_info"]["tags"][LOCATION] != "TRACKING_STORE" for t in found):
                return 500
            return {"traces": [trace for trace in found if "spans" in trace]}
        if path == "/ajax-api/2.0/mlflow/get-trace-artifact":
            return artifact or sample("mlflow/trace_artifact.json")
        return {"trace": by_id[id_]} if (id_ := path.rsplit("/", 1)[1]) in by_id else 404

    return reply


@pytest.mark.parametrize("name", ["mlflow/batch_get_autolog.json", "mlflow/batch_get_otlp_genai_span.json"])
def test_real_replies_give_the_expected_exchanges(name):
    with replayed("mlflow", server(sample(name)["traces"])) as (mlflow, _):
        traces, unreadable = read(mlflow)
    check_expected(name, traces)
    assert not unreadable


def test_real_search_pages_are_followed_and_only_wanted_traces_fetched(stored):
    def reply(path, asked):
        if path.endswith("/search"):
            return sample(f"mlflow/search_page{1 + ('page_token' in asked)}.json")
        return server(stored)(path, asked)

    seen = []
    with replayed("mlflow", reply) as (mlflow, requests):
        read(mlflow, lambda id_: seen.append(id_) or id_ == SIMPLE)
    assert len(seen) == 7
    assert [id_ for request in requests for id_ in request.asked.get("trace_ids", [])] == [f"tr-{SIMPLE}"]


def test_a_trace_in_the_artifact_store_reads_the_same(stored):
    with replayed("mlflow", server(stored)) as (mlflow, _):
        before = read(mlflow)
        stored[0]["trace_info"]["tags"][LOCATION] = "ARTIFACT_REPO"
        assert read(mlflow) == before


def test_a_trace_has_its_valid_feedback_and_its_tags(stored):
    info = stored[0]["trace_info"]
    info["assessments"].append(info["assessments"][0] | {"valid": False})
    info["tags"] |= {"environment": "prod", "mlflow.linkedPrompts": '[{"name": "help", "version": "3"}]'}
    info["trace_metadata"] |= {"mlflow.trace.session": "s1", "mlflow.source.git.commit": "abc"}
    with replayed("mlflow", server(stored)) as (mlflow, _):
        trace = mlflow.trace(SIMPLE)
        assert mlflow.trace("0" * 32) is None
        info["trace_location"]["mlflow_experiment"]["experiment_id"] = "2"
        assert mlflow.trace(SIMPLE) is None
    assert trace.scores == [Score("quality", 0.2), Score("thumbs_up", 0, "false")]
    assert (trace.tags, trace.environment, trace.session, trace.release) == (["environment=prod"], "prod", "s1", "abc")
    assert trace.prompt == {"name": "help", "version": "3"}


@pytest.mark.parametrize("rule", [{"name": "quality", "below": 0.5}, {"name": "thumbs_up", "label": "False"}])
def test_spans_are_fetched_only_for_matching_feedback(stored, rule):
    with replayed("mlflow", server(stored), where={"score": rule}) as (mlflow, _):
        assert [trace.id for trace in read(mlflow)[0]] == [SIMPLE]


@pytest.mark.parametrize(
    ("artifact", "expected"),
    [
        (None, (6, 1, 0)),
        ((404, {"error_code": "NOT_FOUND"}), (4, 1, 2)),
        ((500, {"error_code": "INTERNAL_ERROR"}), (4, 1, 2)),
        ((500, {"error_code": "INVALID_STATE"}), (4, 3, 0)),
    ],
)
def test_only_a_malformed_or_corrupt_trace_is_given_up(stored, artifact, expected):
    stored[0]["spans"][0]["span_id"] = "?"
    del stored[1]["spans"]
    with replayed("mlflow", server(stored, [stored[2]], artifact)) as (mlflow, _):
        assert outcomes(mlflow) == expected


def test_a_young_trace_that_lacks_spans_is_waited_for(stored):
    del stored[0]["spans"]
    stored[0]["trace_info"]["request_time"] = datetime.now(UTC).isoformat()
    with replayed("mlflow", server(stored)) as (mlflow, _):
        assert outcomes(mlflow) == (6, 0, 1)


@pytest.mark.parametrize("tag", ["mlflow.trace.sourceScorer", "mlflow.eval.requestId"])
def test_an_evaluations_trace_has_an_environment_of_its_own(stored, tag):
    stored[0]["trace_info"]["tags"][tag] = "x"
    with replayed("mlflow", server(stored)) as (mlflow, _):
        assert [trace.id for trace in read(mlflow)[0] if is_unwanted_evaluation(trace, Where())] == [SIMPLE]


def test_an_outage_does_not_pass_for_damaged_traces(stored):
    def reply(path, asked):
        return server(stored)(path, asked) if path.endswith(("/get-by-name", "/search")) else 500

    with replayed("mlflow", reply, project="shop") as (mlflow, _), pytest.raises(CaselineError, match="500"):
        read(mlflow)


def test_a_server_that_refuses_a_condition_is_read_without_it(stored):
    def reply(path, asked):
        return 400 if "status" in asked.get("filter", "") else server(stored)(path, asked)

    with replayed("mlflow", reply, where={"errors": True}) as (mlflow, _):
        assert len(read(mlflow)[0]) == 7


@pytest.mark.parametrize(
    ("environment", "header"),
    [
        ({"MLFLOW_TRACKING_TOKEN": "t"}, "Bearer t"),
        ({"MLFLOW_TRACKING_USERNAME": "a", "MLFLOW_TRACKING_PASSWORD": "b"}, "Basic YTpi"),
    ],
)
def test_refused_credentials_are_named(environment, header):
    with (
        replayed("mlflow", lambda *_: 401, environment=environment) as (mlflow, requests),
        pytest.raises(CaselineError, match=r"401 Unauthorized\. Check MLFLOW_TRACKING_TOKEN"),
    ):
        read(mlflow)
    assert requests[0].headers["Authorization"] == header


@pytest.mark.parametrize("environment", [{}, {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}])
def test_no_address_of_a_server_is_an_error(environment):
    with pytest.raises(CaselineError, match="set MLFLOW_TRACKING_URI"):
        connect(None, Traces(store="mlflow"), environment)
