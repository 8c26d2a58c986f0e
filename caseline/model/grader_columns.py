"""The graders of many cases at once. A dataset that only compares answers stays in columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import polars as pl

from caseline.base import cells
from caseline.model.graders import graders_of
from caseline.model.shape import Shape
from caseline.settings.grading import Policy


class Parts(NamedTuple):
    """What `graders_of` takes from one case."""

    answer: msgspec.Raw
    grading: dict[str, Any]
    choices: Any


def are_plain(cases: pl.DataFrame, shape: Shape, policy: Policy) -> bool:
    """Whether an output must simply equal the answer in each of the cases."""
    is_default = policy.grade in ((), ("equals",)) and policy.answers == "one" and not shape.choices
    return is_default and cases["grading"].null_count() == cases.height


def parts(cases: pl.DataFrame, answers: pl.Series, shape: Shape) -> Iterator[Parts]:
    for answer, grading, given in zip(answers, cases["grading"], cases["input"], strict=True):
        choices = cells.loads(cells.split(given).get(shape.choices)) if shape.choices else None
        yield Parts(msgspec.Raw(answer or "null"), cells.loads(grading) or {}, choices)


def graders(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.Series:
    """Each case's graders as JSON text."""
    answers = cells.unpack(cases["expected"], [shape.output])[shape.output]
    if not are_plain(cases, shape, policy):
        return pl.Series(
            [cells.dumps(graders_of(*each, policy)) for each in parts(cases, answers, shape)], dtype=pl.String
        )
    answer = cells.as_string(pl.lit(answers).replace("null", None))
    return pl.select((pl.lit('[{"type":"equals","value":') + answer + pl.lit("}]")).fill_null("[]")).to_series()
