"""Which of a run's matching traces a rule with `pick` takes."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base import words
from caseline.core.model.shape import Shape
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import shape_of
from caseline.datasets.topics import choosing, space
from caseline.ingest.traces.inbox import Inbox, as_cases
from caseline.ingest.traces.traffic import MOST_COMPARED, Traffic, asked_values, compared, question_in

_ALIKE_BY_WORDS, _ALIKE_BY_MEANING = 0.3, 0.6
"""A pick stands for the traces that are nearest to it, from this similarity on."""
_CASE = {"twin": pl.String, "input": pl.String, "removed": pl.Boolean}


@dataclass(frozen=True)
class Pick:
    """A trace to take, with the metadata that says why."""

    trace_id: str
    metadata: dict[str, Any]


def picks(dataset: DatasetContext, traffic: Traffic, number: int) -> tuple[list[Pick], int]:
    """The traces that add most, best first. Also how many traces repeat a case, present or removed."""
    cases, shape = _cases(dataset)
    values = asked_values(cases["input"], shape)
    questions = [question_in(value) for value in values]
    # A trace with only its own turn also repeats the case that has that turn at the end of a rebuilt chat.
    endings = (question_in(value[-1:]) for value in values if isinstance(value, list))
    known = {question.key for question in (*questions, *endings)}
    new = Traffic({key: asked for key, asked in traffic.asked.items() if key not in known})
    repeats = sum(asked.traces for key, asked in traffic.asked.items() if key in known)
    if not new.asked:
        return [], repeats
    asked, traces = new.sample(max(MOST_COMPARED, 2 * number))
    cases = cases.with_columns(text=pl.Series([question.text for question in questions], dtype=pl.String))
    vectors = compared(dataset, shape, asked, cases.filter(~pl.col("removed"), pl.col("text") != ""))
    alike = _ALIKE_BY_MEANING if vectors.is_by_meaning else _ALIKE_BY_WORDS
    chosen = choosing.choose(number, vectors.words, vectors.traffic, vectors.cases, traces, alike)
    topics = space.telling_words([[asked[place].text] for place in chosen.places], [each.text for each in asked], 3)
    # The reason names no case and no similarity, since either could tell of the holdout.
    why = f"of {words.count(len(new.asked), 'new question')}, by how unlike the cases and earlier picks it is"
    made = []
    for rank, (place, count, topic) in enumerate(zip(chosen.places, chosen.traces, topics, strict=True), 1):
        reason = f"Number {rank} {why}" + (f". It is about: {', '.join(topic)}" if topic else "")
        made.append(Pick(asked[place].trace_id, {"picked": reason, "stands_for": count}))
    return made, repeats


def _cases(dataset: DatasetContext) -> tuple[pl.DataFrame, Shape]:
    """The cases of both sides, with the removed ones, and the traces that are about to become cases."""
    history = dataset.log.read()
    shape = shape_of(dataset, history)
    stored = history.latest(list(_CASE)).select(*_CASE).drop_nulls("input")
    waiting = as_cases(Inbox(dataset.folder).after(history.state.inbox).drop_nulls("text"), shape)
    return pl.concat([stored, waiting.select("input", removed=False)], how="diagonal"), shape
