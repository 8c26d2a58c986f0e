"""Small OTLP traces."""

import json
import time


def trace_id(number):
    return f"{number + 1:032x}"


def otlp(number, question=None, answer="An answer", *, error=False, name="chat", age=600, **attributes):
    def messages(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    if question != "":
        attributes["gen_ai.input.messages"] = messages("user", question or f"Question {number}")
        attributes["gen_ai.output.messages"] = messages("assistant", answer)
    start = int((time.time() - age) * 1e9)
    span = {
        "traceId": trace_id(number),
        "spanId": f"{number + 1:016x}",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**6),
        "status": {"code": 2 if error else 1},
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    resource = {"attributes": [{"key": "service.version", "value": {"stringValue": "1.4"}}]}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]})


def append(bench, *lines):
    with (bench.root / "traces.jsonl").open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


def source(schedule=None, **settings):
    return {"traces": {"store": "otlp", "path": "traces.jsonl", **settings}} | (
        {"schedule": schedule} if schedule else {}
    )
