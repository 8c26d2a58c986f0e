"""Bedrock's Converse API, as MLflow records it."""

from caseline.ingest.traces.messages import parts
from caseline.ingest.traces.model import Trace
from tests.ingest.traces.test_messages import io, span


def test_the_tools_and_calls_of_a_converse_span():
    specification = {"name": "find", "description": "Finds.", "inputSchema": {"json": {"type": "object"}}}
    request = {
        "messages": [{"role": "user", "content": [{"text": "Find mugs"}]}],
        "toolConfig": {"tools": [{"toolSpec": specification}]},
    }
    content = [
        {"reasoningContent": {"reasoningText": {"text": "A thought."}}},
        {"toolUse": {"toolUseId": "t", "name": "find", "input": {"q": "mugs"}}},
    ]
    reply = {"output": {"message": {"role": "assistant", "content": content}}}
    assert parts(Trace("t", [span(io(request, reply))]), ["tools", "calls"]) == {
        "tools": [{"name": "find", "description": "Finds.", "parameters": {"type": "object"}}],
        "calls": [{"name": "find", "arguments": {"q": "mugs"}}],
    }
