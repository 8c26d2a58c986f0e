import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from caseline.core.settings.traces import Traces
from caseline.datasets.context import ProjectContext
from caseline.ingest.traces.messages import enriched, exchange
from caseline.ingest.traces.model import Event, Exchange, Span, Trace
from caseline.ingest.traces.stores.otlp import OtlpFiles

SAMPLES = Path(__file__).parent / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
HIDDEN = "__REDACTED__"


def span(attributes, id_="a", parent=None, at=0, events=()):
    return Span(id_, parent, "call", at, at + 1, False, attributes, list(events))


def io(given, returned=None):
    return {"input.value": given, "output.value": returned}


def chat(question, answer):
    return io([{"role": "user", "content": question}], {"role": "assistant", "content": answer})


def read(*spans, **options):
    return exchange(Trace("t", list(spans)), **options)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("otlp/")])
def test_samples(name, tmp_path):
    store = OtlpFiles(ProjectContext(tmp_path), Traces(store="otlp", path=str(SAMPLES / name)), {})
    (found,) = store.since(None, datetime(2100, 1, 1, tzinfo=UTC), lambda _: True)
    assert ({trace.id for trace in found.traces}, found.unreadable) == (set(EXPECTED[name]), 0)
    for trace in found.traces:
        first, last = exchange(trace), exchange(trace, message="last")
        is_message = first.kind == "user_message"
        got = {
            "first_user_message": first.input if is_message else None,
            "last_user_message": last.input if is_message else None,
            "final_answer": first.answer,
            "error": any(span.error for span in trace.spans),
            "input_kind": first.kind,
        }
        assert got == {key: EXPECTED[name][trace.id][key] for key in got}


GEMINI = io(
    {
        "config": {"system_instruction": {"role": "user", "parts": [{"text": "Be kind."}]}},
        "contents": [{"role": "user", "parts": [{"text": "Q"}]}, {"role": "user", "parts": [{"function_response": 1}]}],
    },
    {"candidates": [{"content": {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "A"}]}}]},
)
SHAPES = [
    GEMINI,
    io({"contents": "Q"}, {"choices": [{"message": {"content": "A"}}]}),
    io(
        {"model": "m", "input": "Q"},
        {"output": [{"type": "reasoning"}, {"role": "assistant", "content": [{"type": "output_text", "text": "A"}]}]},
    ),
    io({"messages": [[{"lc": 1, "kwargs": {"type": "human", "content": "Q"}}]]}, {"generations": [[{"text": "A"}]]}),
    io({"messages": [["user", "Q"]]}, {"messages": [{"type": "human", "content": "Q"}, ["ai", "A"]]}),
    {"ai.prompt": {"prompt": "Q"}, "ai.response.text": "A"},
    {"mlflow.spanInputs": {"messages": [{"role": "user", "content": "Q"}]}, "mlflow.spanOutputs": "A"},
    {"traceloop.entity.input": {"kwargs": {"messages": [["human", "Q"]]}}, "traceloop.entity.output": {"answer": "A"}},
]


@pytest.mark.parametrize("attributes", SHAPES)
def test_shapes_parsed_or_not(attributes):
    encoded = {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}
    assert read(span(attributes)) == read(span(encoded)) == Exchange("user_message", "Q", "A", 1)


@pytest.mark.parametrize(
    "events",
    [
        [Event("gen_ai.user.message", {"content": "Q"}), Event("gen_ai.choice", {"message": '{"content": "A"}'})],
        [
            Event("gen_ai.content.prompt", {"gen_ai.prompt": '[{"role": "user", "content": "Q"}]'}),
            Event("gen_ai.content.completion", {"gen_ai.completion": "A"}),
        ],
    ],
)
def test_span_events(events):
    assert read(span({}, events=events)) == Exchange("user_message", "Q", "A", 1)


def test_messages_are_sorted_by_number():
    attributes = {f"gen_ai.prompt.{n}.{k}": v for n in (10, 2) for k, v in (("role", "user"), ("content", f"Q{n}"))}
    assert read(span(attributes), message="last") == Exchange("user_message", "Q10", None, 2)


def test_redaction_is_not_undone_through_another_span():
    hidden = {f"llm.{side}_messages.0.message.content": HIDDEN for side in ("input", "output")}
    spans = span(chat("Q", "A")), span(hidden, "b", "a"), span(chat("Q", "A"), "c", "a")
    for found in (read(*spans), read(*spans, span_id="c")):
        assert (found.kind, found.input, found.answer) == ("ids_only", "", None)


def test_the_output_that_phoenix_invents_is_no_answer():
    attributes = {"gen_ai.response.id": "1", "output.value": '{"id": "1", "model": "m"}'}
    assert read(span(attributes)) == Exchange("ids_only", "", None, 0)


def test_plain_input_is_a_preview_without_images():
    found = read(span(io({"photo": "data:image/png;base64,AAAA", "question": "Q"}, "A")))
    assert found == Exchange("preview", '{"photo":"[media]","question":"Q"}', "A", 0, is_structure=True)


def test_a_long_run_of_letters_is_no_image():
    assert read(span(io("translate " + "ACGT" * 100, "A"))).input == "translate " + "ACGT" * 100


def test_the_root_wins_over_a_guard_and_a_span_stands_alone():
    spans = span(chat("Q", "A")), span({}, "b", "a", 1), span(chat("Is it safe?", "Yes"), "c", "b", 2)
    assert read(*spans, message="last") == Exchange("user_message", "Q", "A", 1)
    assert read(*spans, span_id="b") == Exchange("user_message", "Is it safe?", "Yes", 1)


def test_neither_a_tool_step_nor_an_earlier_turn_is_the_answer():
    step = {"role": "assistant", "content": [{"type": "text", "text": "Let me look."}, {"type": "tool_use"}]}
    assert read(span(io("Q", step))).answer is None
    assert read(span(io("Q", {"messages": [["user", "Q"], ["ai", "A"], ["user", "And?"]]}))).answer is None


def test_attributes_fill_only_the_gaps():
    attributes = {"session.id": 7, "tag.tags": '["vip"]', "gen_ai.prompt.name": "p", "gen_ai.prompt.version": "3"}
    resource = {"service.version": "1.2", "deployment.environment.name": "test"}
    trace = enriched(Trace("t", [span(attributes)], resource, environment="prod"))
    assert (trace.session, trace.tags, trace.release, trace.environment) == ("7", ["vip"], "1.2", "prod")
    assert trace.prompt == {"name": "p", "version": "3"}


@pytest.mark.parametrize(
    ("given", "prompt"),
    [
        ({"question": "Who signed?", "document": "The lease"}, "The lease. Who signed?"),
        ({"user": "ann"}, "Greet ann."),
        ("yes", "What happened yesterday?"),
    ],
)
def test_a_prompt_stays_the_input_unless_the_root_holds_the_whole_question(given, prompt):
    assert read(span(io(given)), span(chat(prompt, "A"), "b", "a", 1)).input == prompt


def test_an_output_does_not_bring_back_a_hidden_input():
    history = {"messages": [["user", "Q"], ["ai", "A"]]}
    assert [read(span(io(given, history))).input for given in (HIDDEN, None)] == ["", ""]
