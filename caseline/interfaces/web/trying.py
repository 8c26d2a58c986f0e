"""The box on a case's page in which a person tries an output against its graders."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from caseline.core.base import cells, words
from caseline.core.model.shape import Shape
from caseline.interfaces.web import case_form, case_values, reading, vocabulary
from caseline.interfaces.web.case_form import Field
from caseline.interfaces.web.visit import Form
from caseline.operations.details import Tried

_GROUPS = {"assert-set": "A group of assertions", "promptfoo": "An assertion for Promptfoo"}
_MADE_CALLS = replace(case_form.grading_field("expected_tools", None, "made_calls"), label="Calls that it makes")


def grader_name(grader: Mapping[str, Any]) -> str:
    """What a grader asks of an output."""
    kind: str = grader["type"]
    if kind in vocabulary.GRADERS and kind not in reading.ASSERTIONS:
        return vocabulary.GRADERS[kind].title
    return _GROUPS.get(kind) or reading.assertion_line({"type": kind, "value": grader.get("value", "")})


def calls_field(case: Mapping[str, Any], shape: Shape) -> Field | None:
    """The editor of an output's calls, if the case offers tools or expects calls."""
    expected = cells.loads(cells.split(case["grading"]).get("expected_tools"))
    if not shape.tools and expected is None:
        return None
    tools = cells.loads(cells.split(case["input"]).get(shape.tools or ""))
    names = sorted({call["name"] for call in expected or ()})
    return replace(_MADE_CALLS, settings={"are_made": True, "tools": tools, "names": names})


def output_in(form: Form) -> Any:
    """The text alone, or with its calls as a model's API would give them."""
    calls = cells.loads(cells.dumps(case_values.value_of(_MADE_CALLS, form.text(_MADE_CALLS.name))))
    return {"output": form.text("output"), "tool_calls": calls} if calls else form.text("output")


def reply(results: list[Tried]) -> dict[str, Any]:
    """What the page's script shows: a sentence, and a line for each grader."""
    verdicts = [one.passed for one in results]
    if not results:
        tone, summary = "warning", "This case has nothing to grade by yet. Give it an answer first."
    elif False in verdicts:
        tone, summary = "error", "This output fails."
    elif None in verdicts:
        left = words.count(verdicts.count(None), "grader needs", "graders need")
        tone, summary = "warning", f"{'It passes so far. ' if True in verdicts else ''}{left} the eval tool."
    else:
        tone, summary = "done", "This output passes."
    return {"tone": tone, "summary": summary, "graders": list(map(_line, results))}


def _line(tried: Tried) -> dict[str, str]:
    tone, word = {True: ("pass", "passes"), False: ("block", "fails"), None: ("", "not tried")}[tried.passed]
    return {"tone": tone, "word": word, "grader": grader_name(tried.grader), "reason": _why(tried)}


def _why(tried: Tried) -> str:
    """The grader's own reason spells calls as JSON."""
    if tried.grader["type"] != "tools" or tried.passed is None:
        return tried.reason
    expected = map(reading.as_line, reading.pieces_of(tried.grader["value"], are_calls=True))
    return "" if tried.passed else "Expected:\n" + ("\n".join(expected) or "no call")
