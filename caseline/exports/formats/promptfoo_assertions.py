"""A case's graders as Promptfoo's assertions.

Where Promptfoo has no assertion that gives the same verdict, the line carries a little JavaScript from `support/`,
so that it runs under any config. A case's own text is never part of that code.
"""

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

from caseline.model.checks.values import printed
from caseline.model.checks.verdicts import FAITHFUL, Grader, accepted_values, judged_texts, kind_of, wanted_json
from caseline.model.grading import runs_code

TEMPLATE = r"\{[{%#]|#\}"
_SCRIPTS = {
    "iequals": ("iequals",),
    "number": ("number",),
    "json": ("same", "json"),
    "choice": ("choice",),
    "tools": ("same", "reply", "tools"),
}
_OWN_KEYS = ("type", "value", "any", "choices", "tolerance", "passages")
_LIST_FORMS = {"contains": "contains-any", "icontains": "icontains-any"}


@dataclass(frozen=True)
class Test:
    """What the rest of a line means for its assertions."""

    offers_tools: bool
    context: Any
    """The var of that name."""
    has_query: bool
    """Whether the var `query` is a string, without which `context-faithfulness` raises."""


def assertions(graders: Sequence[Grader], test: Test) -> list[dict[str, Any]]:
    kinds = set(map(kind_of, graders))
    # A provider gives a reply with calls as an object, of which only the text is to be compared or judged.
    unwrap = "tools" in kinds or (test.offers_tools and "json" not in kinds)
    reading = f"return readReply(output, {json.dumps('tools' in kinds)}).text;"
    extra = {"transform": f"{_script('reply')}\n{reading}"} if unwrap else {}
    return [assertion for grader in graders for assertion in _rendered(grader, test, extra)]


def literal(value: Any) -> Any:
    """A value that Promptfoo renders once, written so that it comes out as it is."""
    if isinstance(value, list):
        return [literal(item) if isinstance(item, str) else item for item in value]
    if not isinstance(value, str):
        return value
    if re.search(TEMPLATE, value):
        value = re.sub(r"\{|#(?=\})", r'{{ "\g<0>" }}', value)
    return '{{ "" }}' + value if value.startswith(("file://", "package:")) else value


def _rendered(grader: Grader, test: Test, extra: dict[str, str]) -> list[dict[str, Any]]:
    kind = kind_of(grader)
    prefix = str(grader["type"]).removesuffix(kind)
    kept = {key: literal(value) if key == "metric" else value for key, value in grader.items() if key not in _OWN_KEYS}
    if kind == "none":
        return []
    if kind == "promptfoo":
        return [_as_given(grader["value"])]
    if kind == "assert-set":
        return [{**grader, "assert": [_rendered(member, test, extra)[0] for member in grader["assert"]]}]
    if kind in _SCRIPTS:
        return [_scripted(grader) | kept | ({} if kind == "tools" else extra)]
    if kind in ("faithfulness", "context-faithfulness"):
        return [_faithfulness(grader, prefix, test) | kept | extra]
    values = accepted_values(grader)
    if len(values) > 1 and kind in _LIST_FORMS:
        return [{"type": prefix + _LIST_FORMS[kind], "value": literal(values)} | kept | extra]
    each = [_native(prefix, kind, grader, value) | kept | extra for value in values]
    if len(each) == 1 or prefix:
        return each
    return [{"type": "assert-set", "threshold": 0.5 / len(each), "assert": each}]


def _native(prefix: str, kind: str, grader: Grader, value: Any) -> dict[str, Any]:
    if "value" not in grader:
        return {"type": prefix + kind}
    if kind in ("contains", "icontains", "regex", "starts-with"):
        value = printed(value)
        if not value:
            kind, value = "regex", "^"  # Promptfoo raises at an empty value.
    return {"type": prefix + ("llm-rubric" if kind == "rubric" else kind), "value": literal(value)}


def _as_given(assertion: Grader) -> dict[str, Any]:
    """One of Promptfoo's own assertions. Code, where it is allowed, keeps its templates and files."""
    if isinstance(assertion.get("assert"), list):
        members = [_as_given(member) if isinstance(member, dict) else member for member in assertion["assert"]]
        return {**assertion, "assert": members}
    if runs_code(assertion):
        return dict(assertion)
    return {key: literal(value) if key in ("value", "metric") else value for key, value in assertion.items()}


def _faithfulness(grader: Grader, prefix: str, test: Test) -> dict[str, Any]:
    if not test.has_query:
        return {"type": f"{prefix}llm-rubric", "value": literal(FAITHFUL + judged_texts(grader)[0])}
    assertion: dict[str, Any] = {"type": f"{prefix}context-faithfulness"}
    if grader["passages"] not in (test.context, [test.context]):
        assertion["contextTransform"] = _inert(grader["passages"])
    return assertion


def _scripted(grader: Grader) -> dict[str, Any]:
    kind, values = kind_of(grader), accepted_values(grader)
    if kind == "json":
        values = [wanted_json(value) for value in values]
    elif kind != "tools":
        values = [printed(value) for value in values]
    data = {"type": grader["type"], "values": values}
    data |= {key: grader[key] for key in ("choices", "tolerance") if key in grader}
    code = "\n".join(map(_script, ("start", *_SCRIPTS[kind], "end")))
    return {"type": "javascript", "metric": grader["type"], "config": {"grader": _inert(data)}, "value": code}


def _inert(value: Any) -> str:
    """JSON text, which is JavaScript too, with no template in its strings."""

    def escaped(token: re.Match[str]) -> str:
        if token[0] == "Infinity":
            return "1e999"
        return re.sub(r"[{}]", lambda brace: f"\\u{ord(brace[0]):04x}", token[0])

    return re.sub(r'"(?:[^"\\]|\\.)*"|Infinity', escaped, json.dumps(value, ensure_ascii=False))


@functools.cache
def _script(name: str) -> str:
    source = resources.files(f"{__package__}.support").joinpath(f"{name}.js").read_text(encoding="utf-8")
    lines = (line.strip() for line in source.splitlines())
    return " ".join(line for line in lines if line and not line.startswith("//"))
