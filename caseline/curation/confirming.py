"""What the parts of a case's evidence become once a person confirms them."""

from collections.abc import Mapping, Sequence
from typing import Any

from caseline.core.base import cells, words
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.model.fingerprints import EMPTY_CELLS
from caseline.curation.values import Values
from caseline.datasets.fields import no_place_for_tools

CHOICES = {"answer": "answer", "tools": "tools", "calls": "calls", "passages": "passages", "context": "passages"}
"""What a person may confirm, and the part of the evidence that each takes."""
GRADING = {"calls": "expected_tools", "passages": "retrieval_context", "context": "context"}
"""The field of `grading` that a choice fills."""


def chosen(given: bool | Sequence[str]) -> tuple[str, ...]:
    """The choices, each once and in a fixed order. True stands for the answer."""
    if isinstance(given, bool):
        return ("answer",) if given else ()
    names = [given] if isinstance(given, str) else list(given)
    if not names or any(name not in CHOICES for name in names):
        raise SettingsError(f"Choose the parts of the evidence from {words.listing(CHOICES)}.")
    return tuple(name for name in CHOICES if name in names)


def taken(case_id: str, choices: Sequence[str], answer: str | None, parts: str | None) -> dict[str, Any]:
    """The value that each choice takes from a case's evidence. `parts` is JSON text."""
    held = ({"answer": answer} if answer else {}) | (cells.loads(parts) or {})
    for choice in choices:
        if CHOICES[choice] in held:
            continue
        if held:
            hint = "" if choice == "answer" else " A trace source keeps only the parts that its `take` names."
            raise ConflictError(
                f"The evidence of case `{case_id}` has no {CHOICES[choice]}, only {words.listing(held)}.{hint}"
            )
        wanted = "the expected answer itself" if choice == "answer" else "the values themselves"
        raise ConflictError(f"Case `{case_id}` has no evidence. Give {wanted}.")
    return {choice: held[CHOICES[choice]] for choice in choices}


def with_tools(case: Mapping[str, Any], tools: list[Any], values: Values) -> str:
    """The case's input with these tools on offer."""
    key = values.shape.tools
    if key is None:
        raise ConflictError(no_place_for_tools(values.dataset.key, values.shape.inputs))
    if all(cell in EMPTY_CELLS for name, cell in cells.split(case["input"]).items() if name != key):
        # With tools alone it would count as having an input, and be exported with no question.
        raise ConflictError(f"Case `{case['id']}` has no input yet. Type that in before you confirm its tools.")
    return values.input({key: tools}, case["input"])
