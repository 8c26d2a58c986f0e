"""Finds the input that a case's passages repeat, so that one edit reaches both the model and the judge."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from caseline.core.base import cells
from caseline.core.model import grading
from caseline.curation.knock_on import separator_in


def separator(name: str, key: str, case: Mapping[str, Any], samples: Sequence[Mapping[str, Any]]) -> str | None:
    """What parts the passages `name` in the text of the input `key`, or None if they do not repeat it.

    It is empty if they are that input's very value. Where the case leaves it open, the other cases decide.
    """
    given, passages = _both(name, key, case)
    own = _between(name, given, passages)
    if (given or passages) and (own != "" or not isinstance(given, str)):
        return own
    others = [_between(name, *_both(name, key, other)) for other in samples if name in cells.split(other["grading"])]
    if not given and 2 * others.count(None) >= len(others):
        return None
    return next((mark for mark, _ in Counter(others).most_common() if mark), "")


def _both(name: str, key: str, case: Mapping[str, Any]) -> tuple[Any, Any]:
    return cells.loads(cells.split(case["input"]).get(key)), cells.loads(cells.split(case["grading"]).get(name))


def _between(name: str, given: Any, passages: Any) -> str | None:
    if not (passages and isinstance(given, str | list)):
        return None
    if given == passages or (isinstance(given, str) and grading.normalized(name, given) == passages):
        return ""
    return separator_in(given, passages)
