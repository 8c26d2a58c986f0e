"""The passages that a retriever's span returns."""

from typing import Any

from caseline.ingest.traces.messages.conventions import kinds, numbered
from caseline.ingest.traces.messages.payloads import REDACTED, as_text, listed, parsed
from caseline.ingest.traces.model import Span

_RETRIEVERS = frozenset({"retriever", "retrieval", "vector_db_retrieve"})
_LISTS = ("documents", "output", "outputs", "results", "nodes", "matches")
_TEXTS = ("page_content", "pageContent", "content", "text")
_HOLDERS = ("kwargs", "document", "node", "payload", "metadata")


def retrieved(span: Span, result: Any) -> list[str]:
    """Their texts, in order. `result` is the span's raw output."""
    attributes = span.attributes
    places = (
        [fields.get("document.content") for fields in numbered(attributes, "retrieval.documents.")],
        listed(attributes.get("gen_ai.retrieval.documents")),
        [event.attributes.get("db.query.result.document") for event in span.events],
        _documents(parsed(result)) if kinds(span) & _RETRIEVERS else [],
    )
    for documents in places:
        texts = [text for text in map(_text, documents) if text.strip()]
        if texts:  # Where the tracer has hidden them, no other place is read.
            return [as_text(text) for text in texts if text != REDACTED]
    return []


def _documents(result: Any) -> list[Any]:
    if isinstance(result, dict):
        return next((_documents(parsed(result[key])) for key in _LISTS if result.get(key)), [])
    if isinstance(result, list):  # Some return a list for each query, or pairs of a document and its score.
        return [document for item in result for document in (item if isinstance(item, list) else [item])]
    return [result]


def _text(document: Any) -> str:
    if not isinstance(document, dict):
        return document if isinstance(document, str) else ""
    own = next((document[key] for key in _TEXTS if isinstance(document.get(key), str)), "")
    return own or next(filter(None, (_text(document.get(key)) for key in _HOLDERS)), "")
