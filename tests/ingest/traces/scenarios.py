"""One table of traces, and the case that each must give through every connector."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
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
    input: str | list | None
    """None if the trace must give no case."""
    evidence: str | None = None
    metadata: dict = field(default_factory=dict)
    last: str | None = None
    """The input with `message: last`, where it differs."""
    session: str | None = None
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


def called(call, result):
    """A call and its result, as the history of a case has them."""
    function = {"name": call["name"], "arguments": json.dumps(call["arguments"], separators=",:")}
    return [
        assistant("", tool_calls=[{"id": "call_1", "type": "function", "function": function}]),
        {"role": "tool", "content": result, "tool_call_id": "call_1"},
    ]


def retriever(*texts, children=()):
    return Call("RETRIEVER", Q, [{"page_content": text, "metadata": {"page": 1}} for text in texts], children)


def check(kind, prompt, verdict):
    return Call(kind, {"messages": [user(prompt)]}, assistant(verdict))


Q, A = "When is high water?", "At noon."
SYSTEM = {"role": "system", "content": "Be brief."}
PROBLEM = "The model timed out."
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
        llm([SYSTEM, user(Q), assistant(A), user("And low?")], "At six."),
        [SYSTEM, user(Q), assistant(A), user("And low?")],
        "At six.",
        {"turns": 2},
        last="And low?",
    ),
    "an image": Scenario(
        llm([user([{"type": "text", "text": Q}, IMAGE])], A), [user([{"type": "text", "text": Q}, IMAGE])], A
    ),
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
        [user(Q), *called(HULL, ""), user("And in Leith?")],
        A,
        {"turns": 2},
        last="And in Leith?",
        parts={"calls": [LEITH]},
    ),
    "two turns in one trace": Scenario(
        web(
            llm(Q, calling(HULL)),
            llm([user(Q), *called(HULL, "12:00")], A),
            llm([user(Q), *called(HULL, "12:00"), assistant(A), user("Leith?")], calling(LEITH)),
        ),
        [user(Q), *called(HULL, "12:00"), assistant(A), user("Leith?")],
        None,
        {"turns": 2},
        last="Leith?",
        parts={"calls": [LEITH]},
    ),
    "a root with the new message alone": Scenario(
        Call("CHAIN", {"messages": [user("Yes")]}, children=(llm([SYSTEM, assistant("Tides?"), user("Yes")], A),)),
        [SYSTEM, assistant("Tides?"), user("Yes")],
        A,
        last="Yes",
    ),
    "a session's first turn": Scenario(
        web(llm(Q, calling(HULL)), Call("TOOL", HULL["arguments"], "12:00", name="tides"), llm(Q, "Noon. Book?")),
        Q,
        "Noon. Book?",
        {"session": "o'brien 1"},
        session="o'brien 1",
        parts={"calls": [HULL]},
    ),
    "a turn of another session": Scenario(llm("Hello", "Hi"), "Hello", "Hi", {"session": "s2"}, session="s2"),
    "a session's second turn": Scenario(
        web(llm([SYSTEM, user("Yes")], None, error=True), llm([SYSTEM, user("Yes")], "Booked.")),
        [SYSTEM, user(Q), *called(HULL, "12:00"), assistant("Noon. Book?"), user("Yes")],
        "Booked.",
        {"session": "o'brien 1", "turns": 2},
        last="Yes",
        session="o'brien 1",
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
    session: str | None


def placed(start):
    """Every span of every scenario, children before their parents, as tracers send them."""
    spans, ticks = [], iter(range(1, 10_000))

    def visit(call, scenario, trace_id, parent_id):
        tick = next(ticks)
        id_ = f"{0xABC0000 + tick:016x}"
        for child in call.children:
            visit(child, scenario, trace_id, id_)
        times = (start + timedelta(milliseconds=10 * at) for at in (tick, next(ticks)))
        spans.append(Placed(call, scenario.environment, trace_id, id_, parent_id, *times, scenario.session))

    for name, scenario in SCENARIOS.items():
        visit(scenario.root, scenario, trace_id(name), None)
    return spans


def as_text(content):
    return content if content is None or isinstance(content, str) else json.dumps(content)


def as_otlp(span):
    attributes = {
        "openinference.span.kind": span.call.kind,
        "input.value": as_text(span.call.input),
        "output.value": as_text(span.call.output),
        "metadata": json.dumps({"environment": span.environment}),
        "session.id": span.session,
    }
    return {
        "traceId": span.trace_id,
        "spanId": span.id,
        "parentSpanId": span.parent_id or "",
        "name": span.call.name,
        "startTimeUnixNano": str(round(span.start.timestamp() * 1000) * 10**6),
        "endTimeUnixNano": str(round(span.end.timestamp() * 1000) * 10**6),
        "status": {"code": 2, "message": PROBLEM} if span.call.error else {"code": 1},
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items() if value],
    }


def check_scenarios(bench, cli, source, *, guards_are_tools=False):
    """Pull a source that holds `placed`, and compare its cases with the table."""
    rules = {"turn": {}, "last": {"message": "last"}, "failed": {"where": {"errors": True}}}
    rules["last"]["take"] = ["tools", "passages", "calls"]
    names = {f"t{trace_id(name)}": name for name in SCENARIOS}
    for key, rule in rules.items():
        bench.configure(key, sources=[{"traces": source | rule}])
    cli("run", *rules)
    for key in rules:
        cases = bench.cases(key)
        assert all(datetime.fromisoformat(case["metadata"].pop("time")) for case in cases.values())
        found = {
            names[id_]: (case["input"]["input"], case["evidence"], case["metadata"]) for id_, case in cases.items()
        }
        wanted = {
            name: _expected(scenario, key)
            for name, scenario in SCENARIOS.items()
            if scenario.input is not None and (key != "failed" or _has_error(scenario.root))
        }
        differing = {name: found.get(name) for name in found | wanted if found.get(name) != wanted.get(name)}
        assert not differing, (key, differing)
    assert not any(case["evidence_parts"] for case in bench.cases("turn").values())
    parts = {name: scenario.parts for name, scenario in SCENARIOS.items() if scenario.input is not None}
    if guards_are_tools:
        parts["guardrails that call a model"] = {"calls": [{"name": "step"}] * 2}
    assert {names[id_]: case["evidence_parts"] for id_, case in bench.cases("last").items()} == parts


def _expected(scenario, key):
    metadata = scenario.metadata | ({"error": PROBLEM} if _has_error(scenario.root) else {})
    if key == "last" and scenario.session:  # No history is rebuilt.
        metadata.pop("turns", None)
    return (key == "last" and scenario.last) or scenario.input, scenario.evidence, metadata


def _has_error(call):
    return call.error or any(map(_has_error, call.children))


def trace_id(name):
    return f"{0xABC000 + list(SCENARIOS).index(name):032x}"
