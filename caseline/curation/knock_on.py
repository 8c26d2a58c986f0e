"""What else must change when a case's input is edited, so that the case still means what it did."""

from string import ascii_uppercase
from typing import Any

from caseline.core.base import cells
from caseline.core.base.errors import SettingsError
from caseline.core.model import grading
from caseline.curation.values import Values

_PASSAGES = ("context", "retrieval_context")
_SEPARATORS = ("\n\n", "\n", "||", "|", ";", ",", "/")


def answer_after(case: dict[str, Any], new_input: str, values: Values) -> Any:
    """The case's `expected`, with the letters that its right options have in the new input."""
    old, new = (cells.loads(case_input).get(values.shape.choices) for case_input in (case["input"], new_input))
    if old == new or case["expected"] is None or not old or not isinstance(old, list):
        return case["expected"]
    answer = cells.loads(case["expected"])[values.shape.output]
    letters = [_letter_after(letter, old, new or []) for letter in (answer if isinstance(answer, list) else [answer])]
    return cells.dumps({values.shape.output: sorted(letters) if isinstance(answer, list) else letters[0]})


def _letter_after(letter: Any, old: list[Any], new: list[Any]) -> Any:
    place = dict(zip(ascii_uppercase, range(len(old)), strict=False)).get(str(letter))
    if place is None:
        return letter
    if new[place : place + 1] != [old[place]] and old[place] in new[: len(ascii_uppercase)]:
        return ascii_uppercase[new.index(old[place])]
    has_kept_places = len(new) == len(old) and all(
        one == was or one not in old for one, was in zip(new, old, strict=True)
    )
    if has_kept_places or new[place : place + 1] == [old[place]]:
        return letter
    raise SettingsError(f"The right option, {letter}, is no longer among the options. Give the new answer too.")


def passages_after(case: dict[str, Any], new_input: str) -> dict[str, Any]:
    """The fields of the grading that repeat an edited part of the input, so that judge and model read the same."""
    old, new, graded = cells.loads(case["input"]), cells.loads(new_input), cells.loads(case["grading"]) or {}
    changed: dict[str, Any] = {}
    for key in (key for key in old if old[key] != new.get(key)):
        before, after = (grading.normalized("context", value) or [] for value in (old[key], new.get(key)))
        for name in _PASSAGES if before else ():
            held = changed.get(name, graded.get(name) or [])
            start = next((n for n in range(len(held)) if held[n : n + len(before)] == before), None)
            if start is not None:
                changed[name] = [*held[:start], *after, *held[start + len(before) :]]
            elif isinstance(new.get(key), str) and (mark := separator_in(old[key], held)):
                changed[name] = _parted(new[key], mark)
    return changed


def separator_in(given: Any, passages: list[str]) -> str | None:
    """What parts the passages in an input, if it is one text that holds them and nothing else."""
    marks = _SEPARATORS if isinstance(given, str) and passages else ()
    return next((mark for mark in marks if mark.join(passages) == given or _parted(given, mark) == passages), None)


def _parted(text: str, mark: str) -> list[str]:
    return [part.strip() for part in text.split(mark) if part.strip()]
