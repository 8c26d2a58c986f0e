"""Chats, sessions and scores, beyond the table of scenarios."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

import caseline
from caseline.core.settings.traces import Traces
from caseline.curation.editor import Edit
from caseline.datasets.context import ProjectContext
from caseline.ingest.traces import messages
from caseline.ingest.traces.model import Span, Trace
from caseline.ingest.traces.stores.otlp import OtlpFiles
from caseline.ingest.traces.to_case import Converter
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.ingest.traces.scenarios import HULL, IMAGE, SYSTEM, A, Q, assistant, called, user

SAMPLES = Path(__file__).parent / "samples"
CHAT = [SYSTEM, user(Q), *called(HULL, "12:00"), assistant(A), user("Thanks")]
PORT = HULL["arguments"]


def row_of(attributes, span_id=None, **settings):
    trace = Trace("t", [Span("a", None, "call", 0, 1, False, attributes)])
    converter = Converter(Traces(store="otlp", path="x", **settings), bytes)
    return converter.row(converter.turn(trace, span_id), None, span_id)


def parts(role, *given):
    return {"role": role, "parts": list(given)}


def text(content):
    return {"type": "text", "content": content}


def flat(number, **fields):
    return {f"llm.input_messages.{number}.message.{key.replace('__', '.')}": value for key, value in fields.items()}


REQUESTS = {
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            user(Q),
            assistant([{"type": "tool_use", "id": "x", "name": "tides", "input": PORT}]),
            user([{"type": "tool_result", "tool_use_id": "x", "content": [{"type": "text", "text": "12:00"}]}]),
            *CHAT[-2:],
        ],
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            user(Q),
            {"type": "function_call", "call_id": "x", "name": "tides", "arguments": json.dumps(PORT)},
            {"type": "function_call_output", "call_id": "x", "output": "12:00"},
            *CHAT[-2:],
        ],
    },
    "gemini": {
        "config": {"system_instruction": parts("user", {"text": "Be brief."})},
        "contents": [
            parts("user", {"text": Q}),
            parts("model", {"function_call": {"name": "tides", "args": PORT}}),
            parts("user", {"function_response": {"name": "tides", "response": "12:00"}}),
            parts("model", {"text": A}),
            parts("user", {"text": "Thanks"}),
        ],
    },
    "langchain": [
        ["system", "Be brief."],
        {"type": "human", "content": Q},
        {"type": "ai", "content": "", "tool_calls": [{"name": "tides", "args": PORT, "id": "x"}]},
        {"type": "tool", "content": "12:00", "tool_call_id": "x"},
        *CHAT[-2:],
    ],
}
SPELLINGS = {name: {"input.value": json.dumps(request)} for name, request in REQUESTS.items()} | {
    "genai": {
        "gen_ai.system_instructions": json.dumps([text("Be brief.")]),
        "gen_ai.input.messages": [
            parts("user", text(Q)),
            parts("assistant", {"type": "tool_call", "id": "x", "name": "tides", "arguments": PORT}),
            parts("tool", {"type": "tool_call_response", "id": "x", "response": "12:00"}),
            parts("assistant", text(A)),
            parts("user", text("Thanks")),
        ],
    },
    "openinference": flat(0, **SYSTEM)
    | flat(1, **user(Q))
    | flat(2, role="assistant", tool_calls__0__tool_call__function__name="tides", tool_calls__0__tool_call__id="x")
    | flat(2, tool_calls__0__tool_call__function__arguments=json.dumps(PORT))
    | flat(3, role="tool", content="12:00", tool_call_id="x")
    | flat(4, **assistant(A))
    | flat(5, **user("Thanks")),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_one_chat(name):
    assert json.loads(row_of(SPELLINGS[name])["chat"]) == CHAT


def test_real_captures_keep_their_turn_and_their_images(tmp_path):
    expected = json.loads((SAMPLES / "expected.json").read_text())
    with_images = set()
    for name in (name for name in expected if name.startswith("otlp/")):
        settings = Traces(store="otlp", path=str(SAMPLES / name))
        (found,) = OtlpFiles(ProjectContext(tmp_path), settings, {}).since(None, datetime.now(UTC), lambda _: True)
        converter = Converter(settings, bytes)
        for trace in found.traces:
            row, wanted = converter.row(converter.turn(trace), None), expected[name][trace.id]
            if wanted["first_user_message"] != wanted["last_user_message"]:
                said = [item["content"] for item in json.loads(row["chat"]) if item["role"] == "user"]
                assert (said[0], said[-1]) == (wanted["first_user_message"], wanted["last_user_message"])
            if "data:image/png;base64," in (row["chat"] or ""):
                with_images.add(Path(name).stem)
    assert with_images >= {"genai_span", "openinference_openai", "openinference_anthropic", "vercel_legacy"}


def test_the_first_message_gets_its_own_answer_and_calls():
    row = row_of(SPELLINGS["anthropic"] | {"output.value": "Welcome."}, message="first", take="calls")
    assert (row["text"], row["chat"], row["evidence"]) == (Q, None, A)
    assert json.loads(row["evidence_parts"]) == {"calls": [HULL]}


def test_a_whole_chat_is_redacted():
    said = [
        user("I am ann@example.com"),
        *called({"name": "f", "arguments": {"to": "ann@example.com"}}, "ann@example.com"),
    ]
    chat = row_of({"input.value": [*said, user("Thanks")]}, redact=True)["chat"]
    assert (chat.count("[email]"), chat.count("ann@")) == (3, 0)


@pytest.mark.parametrize(("redact", "is_kept"), [(None, True), (True, False), ({"keep_images": True}, True)])
def test_redaction_leaves_images_out_unless_told(redact, is_kept):
    row = row_of({"input.value": [user([{"type": "text", "text": Q}, IMAGE])]}, redact=redact)
    assert ("base64" in str(row)) == is_kept
    assert ("images_left_out" in row["metadata"]) != is_kept


def test_a_message_with_only_an_image_is_the_turn():
    said = [user(Q), assistant(A), user([IMAGE])]
    assert json.loads(row_of({"input.value": said})["chat"]) == said


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.call.arguments": PORT,
            "gen_ai.tool.call.result": "12:00",
        },
        {"ai.toolCall.name": "tides", "ai.toolCall.args": json.dumps(PORT), "ai.toolCall.result": '"12:00"'},
    ],
)
def test_a_tool_span_gives_its_arguments_and_result(attributes):
    row = row_of(attributes, "a")
    assert (json.loads(row["text"]), row["evidence"]) == (PORT, "12:00")


def test_what_the_application_says_as_the_user_is_no_turn():
    steps = [user(Q), assistant("Action: tides"), user("Observation: 12:00")]
    root = Span("a", None, "agent", 0, 9, False, {"input.value": Q, "output.value": A})
    turn = messages.turn(Trace("t", [root, Span("b", "a", "llm", 1, 2, False, {"input.value": steps})]))
    assert turn.chat == [user(Q)]


def in_session(number, question, session="s", **more):
    return otlp(number, question, f"Answer {number}", age=9000 - number, **more, **{"session.id": session})


def test_the_history_comes_from_an_earlier_run_and_from_traces_that_the_rule_passes_over(bench):
    bench.configure(sources=[source(where={"errors": True})])
    append(bench, in_session(0, Q), in_session(1, "Other", "other"))
    bench.load()
    append(bench, in_session(2, "Yes", error=True), in_session(3, "Later"))
    bench.load()
    [case] = bench.cases().values()
    assert case["input"]["input"] == [user(Q), assistant("Answer 0"), user("Yes")]


def test_an_erased_turn_does_not_return_in_a_later_one(bench, cli):
    bench.configure(sources=[source()])
    append(bench, in_session(0, "My secret"))
    bench.load()
    cli("erase", "d", f"t{trace_id(0)}", "--yes")
    append(bench, in_session(1, "Yes"))
    bench.load()
    assert [case["input"]["input"] for case in bench.cases().values()] == ["Yes"]


@pytest.mark.parametrize("together", [True, False])
def test_a_session_shares_a_side_and_a_set(bench, together):
    bench.configure(sources=[source(message="last")], holdout=30, group_sessions=together)
    for numbers in (range(60), range(60, 90)):
        append(bench, *(in_session(number, f"word{number}", f"s{number % 30}") for number in numbers))
        bench.load()
        pending = [id_ for id_, case in bench.cases().items() if case["expected"] is None]
        bench.editor().edit([Edit(id_, use_evidence=True) for id_ in pending])
        bench.build(until="splits")
    sets, places = bench.sets(), {}
    for id_, case in bench.cases().items():
        places.setdefault(case["metadata"]["session"], set()).add("holdout" if case["holdout"] else sets[id_])
    assert set().union(*places.values()) == {"train", "val", "test", "holdout"}
    assert all(len(own) == 1 for own in places.values()) == together


def test_erasing_a_turn_erases_the_later_chats_that_repeat_it(bench):
    said = [("Hello", "a"), ("I am PRIVATE", "a"), ("And then?", "a"), ("Hello", "b"), ("And then?", "b")]
    append(bench, *(otlp(n, text, age=900 - 10 * n, **{"session.id": own}) for n, (text, own) in enumerate(said)))
    bench.configure(sources=[source()])
    bench.load()
    assert "PRIVATE" in str(bench.cases()[f"t{trace_id(2)}"])
    erased = caseline.open(bench.root).dataset("d").erase(f"t{trace_id(1)}")
    assert erased.ids == (f"t{trace_id(1)}", f"t{trace_id(2)}")
    assert [path.name for path in bench.files_with("PRIVATE")] == ["traces.jsonl"]


def evaluation(number, value, label):
    attributes = {
        "gen_ai.evaluation.name": {"stringValue": "quality"},
        "gen_ai.evaluation.score.value": {"doubleValue": value},
        "gen_ai.evaluation.score.label": {"stringValue": label},
    }
    record = {"traceId": trace_id(number), "spanId": f"{number + 1:016x}", "eventName": "gen_ai.evaluation.result"}
    record["attributes"] = [{"key": key, "value": held} for key, held in attributes.items()]
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})


@pytest.mark.parametrize("condition", [{"below": 0.5}, {"label": "FAIL"}])
def test_otlp_scores_count_even_if_they_come_after_their_trace_was_read(bench, condition):
    bench.configure(sources=[source(where={"score": {"name": "quality", **condition}})])
    append(bench, otlp(0), otlp(1), otlp(2), evaluation(0, 0, "fail"), evaluation(1, 0.9, "pass"))
    bench.load()
    assert list(bench.cases()) == [f"t{trace_id(0)}"]
    append(bench, evaluation(2, 0.2, "fail"))
    bench.load()
    assert list(bench.cases()) == [f"t{trace_id(0)}", f"t{trace_id(2)}"]
