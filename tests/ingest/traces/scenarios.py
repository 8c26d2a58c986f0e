"""One table of traces, and the case that each must give through every connector."""

import json
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any


@dataclass
class Call:
    """A span, with OpenInference's kinds. Its content is a text or a payload."""

    kind: str
    input: Any = None
    output: Any = None
    children: tuple = ()
    error: bool = False
    name: str = "step"


@dataclass
class Scenario:
    root: Call
    input: str | None
    """None if the trace must give no case."""
    evidence: str | None = None
    metadata: dict = field(default_factory=dict)
    last: str | None = None
    """The input with `message: last`, where it differs."""
    environment: str = "prod"
    parts: dict = field(default_factory=dict)
    """The rest of the evidence, for a source that takes it."""


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def llm(asked, reply, tools=(), **more):
    messages = [user(asked)] if isinstance(asked, str) else asked
    choice = {"index": 0, "message": assistant(reply) if isinstance(reply, str) else reply}
    offered = {"tools": [{"type": "function", "function": tool} for tool in tools]} if tools else {}
    return Call("LLM", {"model": "m", "messages": messages, **offered}, reply and {"choices": [choice]}, **more)


def web(*children):
    """A root with no content, as a web framework makes it."""
    return Call("CHAIN", children=children)


def calling(*calls):
    """A reply with these calls, which have no ids."""
    functions = [call | {"arguments": json.dumps(call["arguments"])} for call in calls]
    return assistant(None, tool_calls=[{"type": "function", "function": function} for function in functions])


def retriever(*texts, children=()):
    return Call("RETRIEVER", Q, [{"page_content": text, "metadata": {"page": 1}} for text in texts], children)


def check(kind, prompt, verdict):
    return Call(kind, {"messages": [user(prompt)]}, assistant(verdict))


Q, A = "When is high water?", "At noon."
LONG = "tide " * 250 + Q
PREVIEW = {"input_kind": "preview"}
TOOL_CALL = assistant("Let me look.", tool_calls=[{"id": "1", "function": {"name": "tides", "arguments": "{}"}}])
RETRIEVAL = (Call("RETRIEVER", Q, {"documents": ["Tide table"]}), llm(f"Context: Tide table\n\nQuestion: {Q}", A))
HISTORY = {"messages": [{"type": "human", "content": "Book the hall."}, {"type": "ai", "content": "Booked."}]}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
TIDES = {
    "name": "tides",
    "description": "Look up the tides",
    "parameters": {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]},
}
HULL, LEITH = ({"name": "tides", "arguments": {"port": port}} for port in ("Hull", "Leith"))
TABLE = {"passages": ["Tide table"]}
TWO_TURNS = [
    {"type": "human", "content": Q},
    {"type": "ai", "content": "", "tool_calls": [{"name": "tides", "args": {"port": "Hull"}, "id": "1"}]},
    {"type": "human", "content": "And in Leith?"},
    {"type": "ai", "content": "", "tool_calls": [{"name": "tides", "args": {"port": "Leith"}, "id": "2"}]},
    {"type": "ai", "content": A},
]

SCENARIOS = {
    "one call": Scenario(llm([{"role": "system", "content": "Be brief."}, user(Q)], A), Q, A),
    "guardrails around the call": Scenario(
        web(check("GUARDRAIL", "Is this safe?", "Safe"), llm(Q, A), check("GUARDRAIL", "And this?", "Safe")), Q, A
    ),
    "guardrails that call a model": Scenario(
        web(
            Call("GUARDRAIL", children=(llm("Is this safe?", "Safe"),)),
            llm(Q, A),
            Call("GUARDRAIL", children=(llm("And this?", "Safe"),)),
        ),
        Q,
        A,
    ),
    "a guardrail that blocks": Scenario(
        Call("CHAIN", Q, "I cannot say.", (check("GUARDRAIL", "Is this safe?", "No"),)), Q, "I cannot say.", PREVIEW
    ),
    "an evaluator after the call": Scenario(web(llm(Q, A), check("EVALUATOR", "Grade this.", "Good")), Q, A),
    "an embedding and a reranker": Scenario(
        web(Call("EMBEDDING", "high water"), check("RERANKER", "Rank these.", "2, 1"), llm(Q, None)), Q
    ),
    "retrieval under a plain root": Scenario(Call("CHAIN", Q, A, RETRIEVAL), Q, A, parts=TABLE),
    "retrieval under a root with fields": Scenario(
        Call("CHAIN", {"question": Q, "user": "u17"}, {"answer": A}, RETRIEVAL), Q, A, parts=TABLE
    ),
    "a tool loop": Scenario(
        web(
            llm(Q, TOOL_CALL),
            Call("TOOL", {"port": "Hull"}, "12:00"),
            llm([user(Q), TOOL_CALL, {"role": "tool", "content": "12:00"}], A),
        ),
        Q,
        A,
        parts={"calls": [{"name": "tides", "arguments": {}}]},
    ),
    "a last tool that calls a model": Scenario(
        web(llm(Q, A), Call("TOOL", children=(llm("Write a title.", "Tides"),), name="title")),
        Q,
        A,
        parts={"calls": [{"name": "title"}]},
    ),
    "an application inside a tool": Scenario(web(Call("TOOL", children=(llm(Q, A),))), Q, A),
    "several turns": Scenario(
        llm([user(Q), assistant(A), user("And low?")], "At six."), Q, "At six.", {"turns": 2}, last="And low?"
    ),
    "an image": Scenario(llm([user([{"type": "text", "text": Q}, IMAGE])], A), Q, A),
    "other scripts": Scenario(llm('満潮は "いつ"?\n🌊', "Полдень"), '満潮は "いつ"?\n🌊', "Полдень"),
    "a long plain input": Scenario(Call("CHAIN", LONG, A), LONG, A, PREVIEW),
    "a structure": Scenario(Call("CHAIN", {"day": 3, "port": "Hull"}, A), '{"day":3,"port":"Hull"}', A, PREVIEW),
    "a long structure": Scenario(
        Call("CHAIN", {"notes": LONG}, A), f'{{"notes":"{LONG}'[:1000], A, PREVIEW | {"input_cut": True}
    ),
    "a resumed graph": Scenario(Call("CHAIN", {"resume": "yes"}, HISTORY), "Book the hall.", "Booked."),
    "capture off": Scenario(web(Call("LLM")), "", None, {"input_kind": "ids_only"}),
    "redacted by the tracer": Scenario(
        Call("LLM", "__REDACTED__", "__REDACTED__"), "", None, {"input_kind": "ids_only"}
    ),
    "a failed root": Scenario(llm(Q, None, error=True), Q),
    "a failed call that is tried again": Scenario(web(llm(Q, None, error=True), llm(Q, A)), Q, A),
    "a judge's own trace": Scenario(llm("Grade this.", "Good"), None, environment="langfuse-llm-as-a-judge"),
    "an experiment's trace": Scenario(llm(Q, A), None, environment="sdk-experiment"),
    "an agent that repeats a call": Scenario(
        web(
            llm(Q, calling(HULL, LEITH), [TIDES]),
            Call("TOOL", HULL["arguments"], "12:00", name="tides"),
            llm([user(Q), calling(HULL, LEITH)], calling(HULL), [TIDES, {"name": "clock"}]),
            llm([user(Q), calling(HULL, LEITH), calling(HULL)], A, [TIDES]),
        ),
        Q,
        A,
        parts={"tools": [TIDES, {"name": "clock"}], "calls": [HULL, LEITH, HULL]},
    ),
    "one call under two tracers": Scenario(
        llm(Q, calling(HULL), [TIDES], children=(llm(Q, calling(HULL), [TIDES]),)),
        Q,
        parts={"tools": [TIDES], "calls": [HULL]},
    ),
    "tools that are not called": Scenario(llm(Q, A, [TIDES]), Q, A, parts={"tools": [TIDES], "calls": []}),
    "tools in a call that fails": Scenario(llm(Q, None, [TIDES], error=True), Q, parts={"tools": [TIDES]}),
    "tools that the application runs": Scenario(
        web(Call("TOOL", HULL["arguments"], "12:00", (Call("TOOL", {"sql": "x"}),), name="tides"), llm(Q, A)),
        Q,
        A,
        parts={"calls": [HULL]},
    ),
    "calls of an earlier turn": Scenario(
        Call("CHAIN", {"messages": TWO_TURNS[:3]}, {"messages": TWO_TURNS}),
        Q,
        A,
        {"turns": 2},
        last="And in Leith?",
        parts={"calls": [LEITH]},
    ),
    "retrievers in a tool and in each other": Scenario(
        web(
            llm(Q, calling(HULL)),
            Call("TOOL", HULL["arguments"], children=(retriever("満潮", children=(retriever("満潮", "Noise"),)),)),
            retriever("Tide table", "満潮"),
            llm(Q, A),
        ),
        Q,
        A,
        parts={"calls": [HULL], "passages": ["満潮", "Tide table"]},
    ),
}


@dataclass
class Placed:
    """A call with its place in a trace."""

    call: Call
    environment: str
    trace_id: str
    id: str
    parent_id: str | None
    start: Any
    end: Any


def placed(start):
    """Every span of every scenario, children before their parents, as tracers send them."""
    spans, ticks = [], iter(range(1, 10_000))

    def visit(call, environment, trace_id, parent_id):
        tick = next(ticks)
        id_ = f"{0xABC0000 + tick:016x}"
        for child in call.children:
            visit(child, environment, trace_id, id_)
        times = (start + timedelta(milliseconds=10 * at) for at in (tick, next(ticks)))
        spans.append(Placed(call, environment, trace_id, id_, parent_id, *times))

    for name, scenario in SCENARIOS.items():
        visit(scenario.root, scenario.environment, _trace_id(name), None)
    return spans


def as_text(content):
    return content if content is None or isinstance(content, str) else json.dumps(content)


def as_otlp(span):
    attributes = {
        "openinference.span.kind": span.call.kind,
        "input.value": as_text(span.call.input),
        "output.value": as_text(span.call.output),
        "metadata": json.dumps({"environment": span.environment}),
    }
    return {
        "traceId": span.trace_id,
        "spanId": span.id,
        "parentSpanId": span.parent_id or "",
        "name": span.call.name,
        "startTimeUnixNano": str(round(span.start.timestamp() * 1000) * 10**6),
        "endTimeUnixNano": str(round(span.end.timestamp() * 1000) * 10**6),
        "status": {"code": 2 if span.call.error else 1},
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items() if value],
    }


def check_scenarios(bench, cli, source, *, guards_are_tools=False):
    """Pull a source that holds `placed`, and compare its cases with the table."""
    rules = {"first": {}, "last": {"message": "last"}, "failed": {"where": {"errors": True}}}
    rules["last"]["take"] = ["tools", "passages", "calls"]
    names = {f"t{_trace_id(name)}": name for name in SCENARIOS}
    for key, rule in rules.items():
        bench.configure(key, sources=[{"traces": source | rule}])
    cli("run", *rules)
    for key in rules:
        found = {
            names[id_]: (case["input"]["input"], case["evidence"], case["metadata"] or {})
            for id_, case in bench.cases(key).items()
        }
        assert found == {
            name: ((key == "last" and scenario.last) or scenario.input, scenario.evidence, scenario.metadata)
            for name, scenario in SCENARIOS.items()
            if scenario.input is not None and (key != "failed" or _has_error(scenario.root))
        }
    assert not any(case["evidence_parts"] for case in bench.cases("first").values())
    parts = {name: scenario.parts for name, scenario in SCENARIOS.items() if scenario.input is not None}
    if guards_are_tools:
        parts["guardrails that call a model"] = {"calls": [{"name": "step"}] * 2}
    assert {names[id_]: case["evidence_parts"] for id_, case in bench.cases("last").items()} == parts


def _has_error(call):
    return call.error or any(map(_has_error, call.children))


def _trace_id(name):
    return f"{0xABC000 + list(SCENARIOS).index(name):032x}"
