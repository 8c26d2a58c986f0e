"""Reads the forms of the settings, on their own pages and in an import, into the values that a revision takes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from caseline.core.base import words
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.split import SETS
from caseline.interfaces.web import vocabulary
from caseline.interfaces.web.visit import FieldError, Form

Values = dict[str, Any]
"""Settings by name. None stands for the default."""


def grading(form: Form) -> Values:
    graders = [name for name in form.getlist("grade") if name]
    if "none" in graders and len(graders) > 1:
        raise FieldError("grade", f"“{vocabulary.GRADERS['none'].title}” goes with no other grader.")
    switches = {name: bool(form.text(name)) or None for name in ("decimal_comma", "ordered_calls", "extra_calls")}
    tolerance = _decimal(form, "tolerance", "a number from 0 up, such as 0.01") or None
    answers = form.text("answers") if form.text("answers") in ("any", "all") else None
    return {"grade": graders or None, "answers": answers, "tolerance": tolerance, **switches}


def labels(form: Form) -> Values:
    kind = form.text("labelling")
    listed = list(dict.fromkeys(filter(None, map(str.strip, form.text("labels").splitlines()))))
    if kind != "listed":
        return {"labels": "boolean" if kind == "boolean" else None, "ordered": None}
    if not listed:
        raise FieldError("labels", "Write the labels, one in each line.")
    return {"labels": listed, "ordered": bool(form.text("ordered")) or None}


def purpose(form: Form) -> Values:
    test_sets = form.getlist("test_sets") if form.text("purpose") == "training" else []
    return {"purpose": form.text("purpose") or None, "test_sets": test_sets or None}


def fractions(form: Form) -> dict[str, float]:
    """Nothing for the recommended ones."""
    if form.text("split") != "manual":
        return {}
    return {name: _decimal(form, name, "a fraction, such as 0.15") for name in SETS}


def split(form: Form) -> Values:
    shares, seed = fractions(form), form.text("seed").strip()
    if seed and not (seed.removeprefix("-").isdecimal() and len(seed) <= 20):
        raise FieldError("seed", "This must be a whole number, such as 7.")
    return purpose(form) | {
        **{f"split.{name}": shares.get(name) for name in SETS},
        "split.seed": int(seed) if seed else None,
        "split.stratify": form.text("stratify") or None,
        "split.group_by": form.getlist("group_by") or None,
        "split.stable": None if form.text("stable") else False,
    }


def checks(form: Form) -> Values:
    severities = {name: form.text(f"check.{name}") for name in vocabulary.CHECKS if form.text(f"check.{name}")}
    formats = form.getlist("exports")
    is_usual = set(formats) == set(DatasetSettings().exports)
    return {"checks": severities or None, "exports": None if is_usual else formats}


SECTIONS: dict[str, Callable[[Form], Values]] = {"grading": grading, "labels": labels, "split": split, "checks": checks}


def shown(name: str, value: Any) -> str:
    """A setting's value in a few words."""
    if name == "split.stable":
        return "no" if value is False else "yes"
    if value is None:
        return "not set"
    if name == "grade":
        return words.listing(vocabulary.GRADERS[grader].title for grader in value)
    if isinstance(value, Mapping):
        return words.listing(f"{vocabulary.CHECKS[check].title}: {level}" for check, level in value.items())
    if isinstance(value, list):
        return words.listing(value, most=12) or "none"
    return {True: "yes", "boolean": "true or false"}[value] if value is True or value == "boolean" else str(value)


def _decimal(form: Form, name: str, wanted: str) -> float:
    try:
        number = float(form.text(name).strip() or 0)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise FieldError(name, f"This must be {wanted}.")
    return number
