"""Writes OTLP traces of a web request and a model call each, in batches with the roots last: PATH NUMBER."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

BATCH = 250
START = 1_796_083_200 * 10**9


def attributes(values: dict[str, str]) -> list[dict[str, Any]]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def said(**texts: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in texts.items()])


def span(number: int, *, is_root: bool) -> dict[str, Any]:
    digest, start = hashlib.sha256(str(number).encode()).hexdigest(), START + number * 10**9
    shared = {"traceId": digest[:32], "startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 10**8)}
    if is_root:
        return shared | {"spanId": digest[32:48], "name": "POST /chat", "attributes": attributes({"url.path": "/chat"})}
    call = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.input.messages": said(
            system="You are the support assistant of a bicycle shop. Answer briefly, and look orders up first.",
            user=f"Where is my order {number}? It should have come last week, and the tracking page shows nothing.",
        ),
        "gen_ai.output.messages": said(assistant=f"Order {number} left our store on Monday and arrives tomorrow."),
    }
    return shared | {
        "spanId": digest[48:],
        "parentSpanId": digest[32:48],
        "name": "chat small",
        "attributes": attributes(call),
        "status": {"code": 2} if number % 20 == 0 else {},
    }


count = int(sys.argv[2])
resource = {"attributes": attributes({"service.name": "assistant", "service.version": "1.4.0"})}
with Path(sys.argv[1]).open("w") as file:
    for first in range(0, count, BATCH):
        for is_root in (False, True):
            spans = [span(number, is_root=is_root) for number in range(first, min(count, first + BATCH))]
            print(json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}), file=file)
