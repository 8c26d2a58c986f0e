"""The tools on offer, the passages and the calls, as each convention records them."""

import json
from datetime import UTC, datetime

import pytest

from caseline.core.settings.traces import Traces
from caseline.datasets.context import ProjectContext
from caseline.ingest.traces.messages import parts
from caseline.ingest.traces.model import Event, Trace
from caseline.ingest.traces.stores.otlp import OtlpFiles
from caseline.ingest.traces.to_case import Converter
from tests.ingest.traces.replaying import GET_ORDER, check_parts
from tests.ingest.traces.scenarios import HULL, LEITH, TIDES, calling, user
from tests.ingest.traces.test_messages import EXPECTED, HIDDEN, SAMPLES, io, span

ALL = ["tools", "passages", "calls"]
RETRIEVER, TOOL = ({"openinference.span.kind": kind} for kind in ("RETRIEVER", "TOOL"))
PORT = HULL["arguments"]
VERCEL_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {"id": {"type": "number"}},
    "required": ["id"],
    "additionalProperties": False,
}
OTHER_TOOLS = {
    "otlp/openai_v2_legacy_logs.jsonl": None,
    "otlp/openai_v2_span.jsonl": None,
    "otlp/openinference_anthropic.jsonl": [{"name": "get_order", "parameters": GET_ORDER["parameters"]}],
    "otlp/vercel_legacy.jsonl": [{"name": "get_order", "parameters": VERCEL_SCHEMA}],
}
"""The captures that record no tools, or whose application declared the tool otherwise."""


def read(*spans, **options):
    return parts(Trace("t", list(spans)), ALL, **options)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("otlp/")])
def test_samples(name, tmp_path):
    store = OtlpFiles(ProjectContext(tmp_path), Traces(store="otlp", path=str(SAMPLES / name)), {})
    (found,) = store.since(None, datetime(2100, 1, 1, tzinfo=UTC), lambda _: True)
    checked = [check_parts(trace, EXPECTED[name][trace.id]) for trace in found.traces]
    tools = None if name.endswith("_off.jsonl") else OTHER_TOOLS.get(name, [GET_ORDER])
    assert [given for given, _ in checked if given] == ([tools] if tools else [])
    # With capture off, this one still names the tool that was called.
    names_only = [{"calls": [{"name": "get_order"}]}] if name == "otlp/openai_v2_off.jsonl" else []
    assert [rest for _, rest in checked if rest] == names_only


@pytest.mark.parametrize(
    "attributes",
    [
        io(
            {"contents": "Q", "config": {"tools": [{"function_declarations": [TIDES]}]}},
            {"candidates": [{"content": {"parts": [{"function_call": {"name": "tides", "args": PORT}}]}}]},
        ),
        io(
            {"model": "m", "input": "Q", "tools": [{"type": "function", "strict": None, **TIDES}]},
            {"output": [{"type": "function_call", "name": "tides", "arguments": json.dumps(PORT)}]},
        ),
        io(
            {"messages": [user("Q")], "functions": [TIDES]},
            {"choices": [{"message": {"function_call": HULL}}, {"message": {"function_call": LEITH}}]},
        ),
        io(
            [user("Q"), {"role": "tool", "content": {"type": "function", "function": TIDES}}],
            {"role": "assistant", "content": [{"type": "tool_use", "name": "tides", "input": PORT}]},
        ),
        {"mlflow.chat.tools": [{"type": "function", "function": TIDES}], "mlflow.spanOutputs": calling(HULL)},
    ],
    ids=["gemini", "responses", "functions", "langfuse with langchain", "mlflow"],
)
def test_other_spellings_of_tools_and_calls(attributes):
    assert read(span(attributes)) == {"tools": [TIDES], "calls": [HULL]}


@pytest.mark.parametrize(
    ("attributes", "call"),
    [
        (TOOL | {"tool.name": "tides", "input.value": json.dumps(PORT)}, HULL),
        (TOOL | {"tool.name": "tides", "input.value": "Hull"}, {"name": "tides"}),
        (TOOL | {"tool.name": "tides", "input.value": HIDDEN}, {"name": "tides"}),
        (
            {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "tides", "gen_ai.tool.call.arguments": PORT},
            HULL,
        ),
        ({"ai.toolCall.name": "tides", "ai.toolCall.args": json.dumps(PORT)}, HULL),
        (
            {"traceloop.span.kind": "tool", "traceloop.entity.name": "tides"}
            | {"traceloop.entity.input": json.dumps({"args": [], "kwargs": PORT})},
            HULL,
        ),
        (
            {"langfuse.observation.type": "tool", "langfuse.observation.input": '{"args": ["Hull"], "kwargs": {}}'},
            {"name": "call"},
        ),
    ],
)
def test_a_tools_own_span_counts_where_no_reply_shows_a_call(attributes, call):
    assert read(span(io("Q", "A")), span(attributes, "b", "a")) == {"calls": [call]}


@pytest.mark.parametrize(
    "given",
    [
        span({f"retrieval.documents.{n}.document.content": text for n, text in ((10, "Two"), (2, "One"))}),
        span({"gen_ai.retrieval.documents": json.dumps([{"id": "1", "content": "One"}, {"content": "Two"}])}),
        span({}, events=[Event("db.query.result", {"db.query.result.document": text}) for text in ("One", "Two")]),
        span({"mlflow.spanType": "RETRIEVER", "mlflow.spanOutputs": [{"page_content": "One"}, {"text": "Two"}]}),
        span(RETRIEVER | io("Q", {"documents": [{"lc": 1, "kwargs": {"page_content": "One"}}, "Two"]})),
        span(RETRIEVER | io("Q", {"output": [[{"node": {"text": "One"}}, 0.9], [{"pageContent": "Two"}, 0.8]]})),
    ],
    ids=["openinference", "genai", "openllmetry", "mlflow", "langchain", "with scores"],
)
def test_passages(given):
    assert read(given) == {"passages": ["One", "Two"]}


def test_what_a_guard_retrieves_or_calls_is_left_out():
    guard = span({"openinference.span.kind": "GUARDRAIL"}, "g", "a")
    inside = span(RETRIEVER | io("Q", ["Policy"]), "r", "g"), span(io([user("Safe?")], calling(HULL)), "m", "g")
    assert read(span(io("Q", "A")), guard, *inside) == {}
    assert read(span(io("Q", "A")), guard, *inside, span_id="g") == {"passages": ["Policy"], "calls": [HULL]}


def test_calls_that_share_an_id_but_not_their_arguments_are_both_kept():
    replies = ({"tool_calls": [{"id": "call_0", "function": call}]} for call in (HULL, LEITH, LEITH))
    spans = (span(io("Q", reply), str(n), "a", at=n) for n, reply in enumerate(replies))
    assert read(span({}), *spans) == {"calls": [HULL, LEITH]}


def test_hidden_text_is_not_taken_from_raw_payloads():
    hidden = {f"llm.{side}_messages.0.message.content": HIDDEN for side in ("input", "output")}
    model = span(hidden | io({"messages": [user("Q")], "tools": [TIDES]}, calling(HULL)))
    assert read(model, span(RETRIEVER | io("Q", ["Secret"]), "b", "a")) == {}
    assert read(span(RETRIEVER | io("Q", ["Secret"]) | {"retrieval.documents.0.document.content": HIDDEN})) == {}


@pytest.mark.parametrize("odd", [7, "text", "[1,", [None, 7, [], {}], {"function": 7}, [{"name": {"a": 1}}]])
def test_odd_values_give_nothing(odd):
    keys = ("gen_ai.tool.definitions", "ai.response.toolCalls", "llm.invocation_parameters", "mlflow.chat.tools")
    assert read(span(dict.fromkeys(keys, odd) | io({"messages": [user("Q")], "tools": odd}, {"tool_calls": odd}))) == {}


def test_redaction_reaches_every_part_and_only_the_named_parts_are_kept():
    tool = {"name": "pay", "description": "Ask ann@example.com", "parameters": {"maximum": 4111111111111111}}
    call = {"name": "pay", "arguments": {"to": ['"bo@example.com"'], "card": 4111111111111111, "sum": 17}}
    model = span(io({"messages": [user("Q")], "tools": [tool]}, calling(call)))
    trace = Trace("t", [model, span(RETRIEVER | io("Q", ["Call\n+44 20 7946 0958 \ud83c"]), "b", "a")])

    def kept(take):
        converter = Converter(Traces(store="otlp", path="x", redact=True, take=take), bytes)
        row = converter.row(converter.turn(trace), None)
        return json.loads(row["evidence_parts"])

    assert kept("passages") == {"passages": ["Call\n[phone] ?"]}
    assert kept(["tools", "calls"]) == {
        "tools": [tool | {"description": "Ask [email]"}],
        "calls": [{"name": "pay", "arguments": {"to": ['"[email]"'], "card": "[card]", "sum": 17}}],
    }
