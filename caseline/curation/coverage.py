"""Compares what production asks with a dataset's dev cases. Nothing is stored."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import NotFoundError
from caseline.core.settings.traces import Traces, Where
from caseline.datasets.fields import shape_of
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.ingest.traces import messages, rule, stores
from caseline.ingest.traces.model import MALFORMED
from caseline.ingest.traces.to_case import Converter, traces_of

if TYPE_CHECKING:  # scikit-learn is slow to import.
    from caseline.ingest.traces.traffic import Traffic

EVER = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_GAPS, _EXAMPLES = 20, 5
_GIVES_AWAY = 0.8
"""A question whose words are so similar to a holdout case's is left out."""


@dataclass(frozen=True)
class Example:
    """One trace of a gap, with what its user said."""

    trace_id: str
    input: str


@dataclass(frozen=True)
class Gap:
    """Traces that are alike and have no similar case. The most typical examples come first."""

    traces: int
    words: list[str]
    examples: list[Example]


@dataclass(frozen=True)
class Coverage:
    """The share of some `traces` that is `covered` by a similar dev case, and the largest `gaps`."""

    covered: float
    traces: int
    cases: int
    by: str
    """`words` or `meaning`."""
    gaps: list[Gap]
    notices: list[str] = field(default_factory=list)


def measure(
    snapshot: Snapshot, sources: Iterable[Traces], environment: Mapping[str, str], start: datetime, end: datetime
) -> Coverage:
    from caseline.datasets.topics import gaps, space
    from caseline.ingest.traces.traffic import asked_values, compared, question_in

    shape, notices = shape_of(snapshot.dataset, snapshot.history), list[str]()
    dev = snapshot.fetch(snapshot.index.filter(OPEN).select("seq", "twin"), ["input"])
    texts = [question_in(value).text for value in asked_values(dev["input"], shape)]
    dev = dev.with_columns(text=pl.Series(texts, dtype=pl.String)).filter(pl.col("text") != "")
    rows = snapshot.history.rows.filter(pl.col("id").is_not_null())
    is_guarded = pl.col("holdout") | pl.col("id").is_in(snapshot.index.filter(~OPEN)["id"].implode())
    guarded = rows.filter(is_guarded).select("id", "input").collect()
    hidden = traces_of([*guarded["id"], *snapshot.history.erasures["id"]])
    traffic = _read(snapshot, sources, environment, (start, end), hidden, notices)
    asked, traces = traffic.sample()
    if len(asked) < len(traffic.asked):
        notices.append(f"The figures are estimates from {len(asked):,} of {len(traffic.asked):,} distinct questions.")
    held = [question_in(value).text for value in asked_values(guarded["input"].drop_nulls().unique(), shape)]
    if asked and held:
        both = space.by_words([*(each.text for each in asked), *held])
        is_open = space.nearest(both[: len(asked)], both[len(asked) :])[1] < _GIVES_AWAY
        asked, traces = [each for each, kept in zip(asked, is_open, strict=True) if kept], traces[is_open]
    if not asked:
        since = "" if start == EVER else f" since {start:%Y-%m-%d %H:%M} UTC. Give an earlier time"
        raise NotFoundError(" ".join([f"There is no trace with a question to compare{since}.", *notices]))
    vectors = compared(snapshot.dataset, shape, asked, dev)
    bars = gaps.BY_MEANING if vectors.is_by_meaning else gaps.BY_WORDS
    groups = gaps.uncovered(vectors.traffic, vectors.cases, traces, bars)
    shown = groups[:_MOST_GAPS]
    background = [*(each.text for each in asked), *dev["text"].head(len(asked) * 2)]
    topics = space.telling_words([[asked[place].text for place in group] for group in shown], background)
    return Coverage(
        covered=max(0.0, round(1 - float(sum(traces[group].sum() for group in groups) / traces.sum()), 4)),
        traces=round(traces.sum()),
        cases=dev.height,
        by="meaning" if vectors.is_by_meaning else "words",
        gaps=[
            Gap(
                round(traces[group].sum()),
                topic,
                [Example(asked[at].trace_id, asked[at].text) for at in group[:_EXAMPLES]],
            )
            for group, topic in zip(shown, topics, strict=True)
        ],
        notices=notices,
    )


def _read(
    snapshot: Snapshot,
    sources: Iterable[Traces],
    environment: Mapping[str, str],
    span: tuple[datetime, datetime],
    hidden: Collection[str],
    notices: list[str],
) -> "Traffic":
    """All traffic of the sources' applications, and not only the failures that their rules take."""
    from caseline.ingest.traces.traffic import Traffic

    traffic, seen, unreadable = Traffic(), set(hidden), 0
    for source in sources:
        where = Where(name=source.where.name, tag=source.where.tag, environment=source.where.environment)
        settings = source.model_copy(update={"where": where})
        converter = Converter(settings, bytes)
        with stores.connect(snapshot.dataset.project, settings, environment) as store:
            for part in store.between(*span, lambda id_: id_ not in seen):
                unreadable += part.unreadable + len(part.deferred)
                for trace in (trace for trace in part.traces if trace.id not in seen):
                    try:
                        labelled = messages.enriched(trace)
                        if rule.takes(labelled, where) and not rule.is_unwanted_evaluation(labelled, where):
                            seen.add(trace.id)
                            traffic.add(converter.turn(labelled), converter.clean, whole=settings.message == "turn")
                    except MALFORMED:
                        unreadable += 1
    if traffic.empty:
        notices.append(f"{words.count(traffic.empty, 'trace has', 'traces have')} no content to compare.")
    if unreadable:
        notices.append(f"{words.count(unreadable, 'trace')} could not be read.")
    return traffic
