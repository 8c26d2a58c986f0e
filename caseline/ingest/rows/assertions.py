"""Assertions written in one line, in the syntax of Promptfoo's CSV files: `icontains: Paris`."""

import re
from collections.abc import Collection
from typing import Any

from caseline.ingest.rows import literals

_LISTS = ("contains-all", "contains-any", "icontains-all", "icontains-any")
_SCORED = """answer-relevance classifier context-faithfulness context-recall context-relevance cost latency levenshtein
perplexity perplexity-score rouge-l rouge-n rouge-s starts-with"""
_THRESHOLDS = {**dict.fromkeys(_SCORED.split(), 0.75), "similar": 0.8}
"""What Promptfoo sets when a line gives none."""
_OTHERS = """agent-rubric bleu contains contains-html contains-json contains-sql contains-xml conversation-relevance
equals factuality finish-reason g-eval gleu guardrails icontains is-html is-json is-refusal is-sql
is-valid-function-call is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript llm-rubric meteor
model-graded-closedqa model-graded-factuality moderation pi python regex ruby search-rubric similar:cosine similar:dot
similar:euclidean skill-used tool-call-f1 trace-error-spans trace-span-count trace-span-duration
trajectory:goal-success trajectory:step-count trajectory:tool-args-match trajectory:tool-sequence trajectory:tool-used
webhook word-count"""
PROMPTFOO_TYPES = frozenset([*_LISTS, *_THRESHOLDS, *_OTHERS.split()])
_OWN_TYPES = frozenset(["iequals", "answer", "number", "math", "json", "choice", "rubric"])
_SHORT_FORMS = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_LINE = re.compile(
    r"(?P<negated>not-)?(?P<type>similar:(?:cosine|dot|euclidean)|trajectory:[a-z-]+|[a-z0-9-]+)"
    r"(?:\((?P<threshold>[0-9]+(?:\.[0-9]+)?)\))?(?::(?P<value>.*))?",
    re.DOTALL,
)


def in_cell(value: Any) -> list[Any]:
    """The assertions in a cell: one or a list, each a line or an object."""
    found = literals.parsed(value)
    items = found if isinstance(found, list) else [found]
    if isinstance(value, str) and not all(
        (isinstance(item, dict) and "type" in item) or _is_line(item) for item in items
    ):
        items = [value]
    return [from_line(item, PROMPTFOO_TYPES | _OWN_TYPES) if isinstance(item, str) else item for item in items]


def from_line(line: str, types: Collection[str] = PROMPTFOO_TYPES) -> dict[str, Any]:
    """A line that names no type is the text that the output must equal."""
    line = line.strip()
    start, colon, rest = line.partition(":")
    if colon and start in _SHORT_FORMS:
        return {"type": _SHORT_FORMS[start], "value": rest.strip()}
    if re.fullmatch(r"file://.*\.py(:.*)?", line):
        return {"type": "python", "value": line}
    if re.fullmatch(r"file://.*\.[cm]?[jt]s", line):
        return {"type": "javascript", "value": line}
    found = _LINE.fullmatch(line)
    if not found or found["type"] not in types:
        return {"type": "equals", "value": line}
    assertion: dict[str, Any] = {"type": (found["negated"] or "") + found["type"]}
    if found["value"] is not None:
        assertion["value"] = _items(found["value"]) if found["type"] in _LISTS else found["value"].strip()
    threshold = float(found["threshold"]) if found["threshold"] else _THRESHOLDS.get(found["type"])
    if threshold is not None and found["type"] not in (*_LISTS, "is-json", "contains-json"):
        assertion["threshold"] = threshold
    return assertion


def _is_line(item: Any) -> bool:
    found = _LINE.fullmatch(item) if isinstance(item, str) else None
    return bool(found and found["type"] in PROMPTFOO_TYPES | _OWN_TYPES)


_ITEM = re.compile(r'[\s,]*+(?:"(?P<quoted>(?:\\["\\]|""|[^"])*+)"\s*(?:,|$)|(?P<bare>[^",][^,]*)|$)')


def _items(text: str) -> list[str]:
    """Values between commas. One in double quotes may hold commas, and quotes as `\\"` or `""`."""
    items, at = [], 0
    while at < len(text):
        found = _ITEM.match(text, at)
        if not found:
            raise ValueError("a quote in the list of values is not closed before the next comma. Mend it")
        if found["quoted"] is not None:
            items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", found["quoted"]))
        elif found["bare"]:
            items.append(found["bare"].strip())
        at = found.end()
    return items
