"""What a trace's attributes say about where it comes from."""

from dataclasses import replace
from typing import Any

from caseline.ingest.traces.messages.payloads import parsed
from caseline.ingest.traces.model import Trace

_TAGS = ("tag.tags", "langfuse.trace.tags", "langsmith.span.tags")
_ENVIRONMENT = ("langfuse.environment", "deployment.environment.name", "deployment.environment", "metadata.environment")
_RELEASE = ("langfuse.release", "metadata.release", "service.version")
SESSION_KEYS = (
    "session.id",
    "gen_ai.conversation.id",
    "langfuse.session.id",
    "langsmith.metadata.session_id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
)
_PROMPTS = {
    "langfuse.observation.prompt.name": "langfuse.observation.prompt.version",
    "gen_ai.prompt.name": "gen_ai.prompt.version",
    "traceloop.prompt.key": "traceloop.prompt.version",
    "metadata.prompt_name": "llm.prompt_template.version",
    "prompt.id": "llm.prompt_template.version",
}
_KEYS = frozenset((*_TAGS, *_ENVIRONMENT, *_RELEASE, *SESSION_KEYS, *_PROMPTS, *_PROMPTS.values()))


def enriched(trace: Trace) -> Trace:
    """The trace with its gaps filled: from the root, else from the earliest span, else from the resource."""
    spans = sorted(trace.spans, key=lambda span: (span.parent_id is not None, span.start))
    known: dict[str, Any] = {}
    tags: list[str] = []
    for attributes in (*(_with_metadata(span.attributes) for span in spans), trace.resource):
        for key in sorted(_KEYS.intersection(attributes)):
            value = attributes[key]
            if value in (None, ""):
                continue
            known.setdefault(key, value)
            if key in _TAGS:
                given = parsed(value)
                tags += map(str, given) if isinstance(given, list) else map(str.strip, str(given).split(","))
    prompts = ({"name": known[name], "version": known.get(key)} for name, key in _PROMPTS.items() if name in known)
    return replace(
        trace,
        tags=list(dict.fromkeys([*trace.tags, *tags])),
        environment=trace.environment or _first(known, _ENVIRONMENT),
        release=trace.release or _first(known, _RELEASE),
        session=trace.session or _first(known, SESSION_KEYS),
        prompt=trace.prompt or next(prompts, None),
    )


def _with_metadata(attributes: dict[str, Any]) -> dict[str, Any]:
    """OpenInference sends its metadata as one object, which Phoenix spreads over dotted keys."""
    metadata = parsed(attributes.get("metadata"))
    if not isinstance(metadata, dict):
        return attributes
    return {f"metadata.{key}": value for key, value in metadata.items()} | attributes


def _first(known: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((str(known[key]) for key in keys if key in known), None)
