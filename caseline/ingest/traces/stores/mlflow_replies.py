"""Turns MLflow's replies into traces."""

import base64
import json
from contextlib import suppress
from typing import Any

from caseline.ingest.traces.model import MALFORMED, MLFLOW_EVALUATION, Event, Row, Score, Span, Trace, normal_id


def to_trace(info: Row, spans: list[Row], link: str) -> Trace:
    """Raises one of `MALFORMED`."""
    if not spans:
        raise ValueError("The trace has no spans.")
    # The resource attributes of an OTLP trace are among the tags.
    tags = {key: value for key, value in info.get("tags", {}).items() if not key.startswith("mlflow.")}
    facts = info.get("trace_metadata", {}) | info.get("tags", {})

    def first(*keys: str) -> str | None:
        return next((str(facts[key]) for key in keys if facts.get(key)), None)

    environment = first("environment", "deployment.environment.name", "deployment.environment")
    is_evaluation = first("mlflow.trace.sourceScorer", "mlflow.eval.requestId")
    return Trace(
        normal_id(info["trace_id"]),
        [_span(span) for span in spans],
        resource=tags,
        scores=scores(info),
        tags=[f"{key}={value}" for key, value in tags.items()],
        environment=environment or (MLFLOW_EVALUATION if is_evaluation else None),
        release=first("release", "service.version", "mlflow.source.git.commit"),
        session=first("mlflow.trace.session"),
        prompt=_prompt(first("mlflow.linkedPrompts")),
        link=link,
    )


def scores(info: Row) -> list[Score]:
    """Feedback on the trace and its spans. One that a later one overrides is marked as not valid."""
    scores = []
    for assessment in info.get("assessments") or ():
        with suppress(*MALFORMED):
            if assessment.get("valid") is not False:
                scores.append(Score.of(assessment["assessment_name"], assessment["feedback"]["value"]))
    return scores


def _prompt(linked: str | None) -> Row | None:
    with suppress(*MALFORMED):
        prompt = json.loads(linked or "")[0]
        return {"name": prompt["name"], "version": prompt.get("version")}
    return None


def _span(row: Row) -> Span:
    start = int(row["start_time_unix_nano"])
    return Span(
        id=_hex(row["span_id"]),
        parent_id=_hex(row["parent_span_id"]) if row.get("parent_span_id") else None,
        name=row.get("name", ""),
        start=start,
        end=int(row.get("end_time_unix_nano") or start),
        error=(row.get("status") or {}).get("code") == "STATUS_CODE_ERROR",
        attributes=_attributes(row),
        events=[Event(event.get("name", ""), _attributes(event)) for event in row.get("events") or ()],
        problem=(row.get("status") or {}).get("message") or None,
    )


def _hex(id_: str) -> str:
    return base64.b64decode(id_, validate=True).hex()


def _attributes(row: Row) -> Row:
    """The tracking store gives typed pairs, and the artifact store a dict of JSON texts."""
    given = row.get("attributes") or []
    return {key: _decoded(value) for key, value in given.items()} if isinstance(given, dict) else _pairs(given)


def _decoded(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


def _pairs(pairs: list[Row]) -> Row:
    return {pair.get("key", ""): _value(pair.get("value") or {}) for pair in pairs}


def _value(typed: Row) -> Any:
    if "kvlist_value" in typed:
        return _pairs(typed["kvlist_value"].get("values", []))
    if "array_value" in typed:
        return [_value(item) for item in typed["array_value"].get("values", [])]
    return next(iter(typed.values()), None)
