"""Reads a trace source into the inbox, slice by slice, so that a crash or a cap skips nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.errors import NotFoundError
from caseline.core.base.report import Report
from caseline.core.settings.traces import Traces
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import check_failure_class, no_place_for_tools, shape_of
from caseline.ingest.traces import messages, rule, stores
from caseline.ingest.traces.inbox import ARRIVING, Inbox, Mark
from caseline.ingest.traces.messages.turn import Turn
from caseline.ingest.traces.model import MALFORMED, Trace
from caseline.ingest.traces.sessions import Sessions
from caseline.ingest.traces.stores.base import Slice, TraceStore
from caseline.ingest.traces.to_case import Converter, case_id, cut_warning, secret_of, traces_of

COUNTS = ("seen", "added", "already_there", "without_content", "unreadable")
_MOST_ROWS = 5000


def chosen(dataset: DatasetContext, name: str | None) -> dict[str, Traces]:
    """The named trace source, or all of them."""
    sources = {key: source.traces for key, source in dataset.settings.trace_sources.items()}
    if not sources:
        raise NotFoundError(f"`{dataset.key}` has no trace source. Add `- traces: {{store: …}}` under `sources:`.")
    if name and name not in sources:
        raise NotFoundError(f"`{dataset.key}` has no trace source `{name}`. Choose one of {words.listing(sources)}.")
    return {name: sources[name]} if name else sources


@dataclass
class Ingestion:
    """One reading of one trace source, and its counts."""

    dataset: DatasetContext
    settings: Traces
    environment: Mapping[str, str]
    start: datetime | None = None
    """With a start, this is a backfill, which leaves the position alone."""
    end: datetime | None = None
    counts: Counter[str] = field(default_factory=Counter)
    _secret: Callable[[], bytes] = bytes
    """A preview stores nothing, and so has no key for pseudonyms."""
    _seen: set[str] = field(default_factory=set)
    _passed: set[str] = field(default_factory=set)
    """The short hashes of the traces that an earlier pick has weighed."""
    _deferred: set[str] = field(default_factory=set)
    _evaluations: set[str] = field(default_factory=set)
    _notices: list[str | None] = field(default_factory=list)

    def is_idle(self) -> bool:
        with stores.connect(self.dataset.project, self.settings, self.environment) as store:
            return store.is_idle(self._inbox.mark(self._reader).position, datetime.now(UTC))

    def run(self) -> None:
        self._secret = partial(secret_of, self.dataset.folder)
        stored = self._inbox.mark(self._reader)
        for rows, mark in self.batches():
            if rows.height or mark not in (None, stored):
                new = self._inbox.deliver(self.dataset.project.store, rows, self._reader, mark)
                self.counts.update(added=new.height - rows.height, already_there=rows.height - new.height)
                stored = mark or stored
        if stored.position and self.settings.where.pick:
            self._inbox.forget_passed(self._reader)

    def batches(self) -> Iterator[tuple[pl.DataFrame, Mark | None]]:
        """The new cases, each batch with the position that it may commit. Nothing is stored."""
        check_failure_class(self.dataset, self.settings.where.failure_class)
        with stores.connect(self.dataset.project, self.settings, self.environment) as store:
            self._notices.append(store.notice)
            sessions = Sessions(store, self.settings, traces_of(self.dataset.log.read().erasures["id"]))
            yield from (self._picked if self.settings.where.pick else self._all)(store, sessions)
            if not self._seen:
                self._notices.append(store.why_empty())

    def _all(self, store: TraceStore, sessions: Sessions) -> Iterator[tuple[pl.DataFrame, Mark | None]]:
        rows: list[dict[str, Any]] = []
        for part in self._slices(store):
            for row in self._rows(self._turns(part.traces), sessions):
                if self.counts["added"] == self.settings.where.limit:
                    self.counts["capped"] = 1
                    yield pl.DataFrame(rows, ARRIVING), None
                    return
                rows.append(self._counted(row))
            if part.position is not None or len(rows) >= _MOST_ROWS:
                mark = None if part.position is None else Mark(part.position, store.place)
                yield pl.DataFrame(rows, ARRIVING), mark
                rows = []
        yield pl.DataFrame(rows, ARRIVING), None

    def _picked(self, store: TraceStore, sessions: Sessions) -> Iterator[tuple[pl.DataFrame, Mark | None]]:
        """One batch. Only the questions are kept while the store is read, and the picked traces are read again."""
        from caseline.ingest.traces import picking, traffic  # scikit-learn is slow to import.

        where, matching = self.settings.where, traffic.Traffic()
        position, weighed, again_from = None, set(), store.lists_again_from(datetime.now(UTC))
        if not self.start:
            self._passed = set(self._inbox.mark(self._reader).passed)
        for part in self._slices(store):
            position = position if part.position is None else part.position
            for turn in self._turns(part.traces):
                matching.add(turn, self._converter.clean, whole=self.settings.message == "turn")
                self._known.add(case_id(turn.trace.id))
                if again_from is not None and (turn.trace.start >= again_from or self._deferred):
                    weighed.add(_short(turn.trace.id))
        chosen, repeats = picking.picks(self.dataset, matching, min(filter(None, (where.pick, where.limit))))
        self.counts.update(matching=sum(asked.traces for asked in matching.asked.values()), repeats=repeats)
        self.counts["without_content"] += matching.empty
        reasons = {pick.trace_id: pick.metadata for pick in chosen}
        turns = [self._converter.turn(messages.enriched(trace)) for trace in store.traces(list(reasons))]
        sessions.complete(turns)
        self.counts["missing_turns"] = sessions.missing
        rows = [self._counted(row) for turn in turns if (row := self._row(turn, reasons[turn.trace.id]))]
        weighed |= self._passed.intersection(map(_short, self._seen)) if self._passed else set()
        yield (
            pl.DataFrame(rows, ARRIVING),
            None if position is None else Mark(position, store.place, tuple(sorted(weighed))),
        )

    def report(self) -> Report:
        counts, report = self.counts, Report(notices=list(filter(None, self._notices)))
        if counts["ids_only"]:
            traces_have = words.count(counts["ids_only"], "trace has", "traces have")
            notice = f"{traces_have} no content, as capture was off. The input can be typed in later."
            if self.settings.store == "otlp":
                notice += " Tracers that send content as log records look the same if the logs are left out."
            report.notices.append(notice)
        if counts["dropped"]:
            traces = words.count(counts["dropped"], "trace has", "traces have")
            report.notices.append(f"{traces} content but no user message, as some tracers drop one that has an image.")
        if self._evaluations:
            report.notices.append(
                f"{words.count(len(self._evaluations), 'trace is', 'traces are')} left out as the work of a "
                "judge or an experiment. To take such traces, give their `environment` or `name` under `where`."
            )
        if counts["matching"]:
            report.notices.append(
                f"Picked {counts['added']:,} of {words.count(counts['matching'], 'matching trace')}, of which "
                f"{counts['repeats']:,} repeated a case. The others are passed over."
            )
        if counts["capped"]:
            report.notices.append(f"Stopped at the limit of {self.settings.where.limit:,}. The next run goes on.")
        if counts["unreadable"]:
            report.warnings.append(f"{words.count(counts['unreadable'], 'trace')} could not be read.")
        if self._deferred:
            report.warnings.append(self._deferred_warning())
        if counts["cut"]:
            report.warnings.append(cut_warning(counts["cut"]))
        if counts["lacks_images"]:
            report.warnings.append(
                f"{words.count(counts['lacks_images'], 'case lacks', 'cases lack')} an image, and `images_left_out` in "
                "the metadata says so. The trace has only a reference to it, or it is over `limits.cell_size`, or "
                "`redact` is on without `keep_images: true`."
            )
        if counts["missing_turns"]:
            traces = words.count(counts["missing_turns"], "earlier trace")
            report.warnings.append(f"{traces} of a session could not be read, so a rebuilt chat may lack a turn.")
        if counts["parts_too_large"]:
            report.warnings.append(
                f"{words.count(counts['parts_too_large'], 'case keeps', 'cases keep')} only the answer as evidence, "
                "as the rest is over `limits.cell_size`."
            )
        if counts["added"] and "tools" in self.settings.take:
            history = self.dataset.log.read()
            shape = shape_of(self.dataset, history)
            if history.version and shape.tools is None:
                report.warnings.append(no_place_for_tools(self.dataset.key, shape.inputs))
        return report

    def _deferred_warning(self) -> str:
        traces = words.count(len(self._deferred), "trace")
        problem = f"The store did not hand over {traces} that it lists, such as {min(self._deferred)}."
        if self.start:
            return f"{problem} Run the backfill again."
        return (
            f"{problem} The watermark waits, and the next run tries again. "
            "To give up on a trace, delete it in the store or set `since` to a later time."
        )

    @cached_property
    def _inbox(self) -> Inbox:
        return Inbox(self.dataset.folder)

    @cached_property
    def _converter(self) -> Converter:
        return Converter(self.settings, self._secret, self.dataset.project.settings.limits.cell_size)

    @cached_property
    def _reader(self) -> str:
        """Another place or rule starts afresh, since the old position says nothing of what it would take."""
        where = self.settings.where.model_dump(mode="json", exclude_defaults=True, exclude={"limit", "failure_class"})
        if "pick" in where:  # Whether it picks is part of the rule. How many is not.
            where["pick"] = True
        place = words.without_credentials(self.settings.path or self.settings.url or "")
        return hashing.of_values(self.settings.store, place, self.settings.project, self.settings.since, where)

    @cached_property
    def _known(self) -> set[str]:
        """Removed cases count, so that they stay removed."""
        return {*self._inbox.ids(), *self.dataset.log.read().latest([])["id"]}

    def _slices(self, store: TraceStore) -> Iterator[Slice]:
        for part in self._listed(store):
            self._deferred.update(part.deferred)
            self.counts["unreadable"] += part.unreadable
            yield part

    def _listed(self, store: TraceStore) -> Iterator[Slice]:
        now = datetime.now(UTC)
        if self.start:
            yield from store.between(self.start, self.end or now, self._wanted)
            return
        position, place, _ = self._inbox.mark(self._reader)
        if position and place != store.place:
            position = store.rewound(position, now)
            yield Slice(position=position)
        yield from store.since(position, now, self._wanted)

    def _wanted(self, trace_id: str) -> bool:
        known = case_id(trace_id) in self._known
        if trace_id not in self._seen:
            self._seen.add(trace_id)
            self.counts.update(seen=1, already_there=known)
        is_passed = bool(self._passed) and _short(trace_id) in self._passed
        return not (known or is_passed) and rule.is_sampled(trace_id, self.settings.where)

    def _turns(self, traces: Iterable[Trace]) -> list[Turn]:
        """The turns of the traces that the rule takes, each once."""
        where, turns = self.settings.where, {}
        for trace in traces:
            if not self._wanted(trace.id):
                continue
            try:
                labelled = messages.enriched(trace)
                if not rule.takes(labelled, where):
                    continue
                if rule.is_unwanted_evaluation(labelled, where):
                    self._evaluations.add(trace.id)
                else:
                    turns[trace.id] = self._converter.turn(labelled)
            except MALFORMED:
                self.counts["unreadable"] += 1
        return list(turns.values())

    def _rows(self, turns: list[Turn], sessions: Sessions) -> Iterator[dict[str, Any]]:
        """Under a limit, only as many sessions are read as it has room for."""
        limit = self.settings.where.limit
        size = max(1, limit + 1 if limit else len(turns))
        for start in range(0, len(turns), size):
            sessions.complete(turns[start : start + size])
            self.counts["missing_turns"] = sessions.missing
            yield from filter(None, map(self._row, turns[start : start + size]))

    def _counted(self, row: dict[str, Any]) -> dict[str, Any]:
        self._known.add(row["id"])
        self.counts.update(["added", row["kind"]], without_content=not (row["text"] or row["chat"]))
        self.counts.update(cut=row["is_cut"], lacks_images=row["lacks_images"])
        return row

    def _row(self, turn: Turn, more: dict[str, Any] | None = None) -> dict[str, Any] | None:
        try:
            row = self._converter.row(turn, self.settings.where.failure_class, more=more)
        except MALFORMED:
            self.counts["unreadable"] += 1
            return None
        if max(len(row[name] or "") for name in ("text", "chat", "evidence")) > self._converter.most_size:
            self.counts["unreadable"] += 1
            return None
        if len(row["evidence_parts"] or "") > self._converter.most_size:
            self.counts["parts_too_large"] += 1
            row["evidence_parts"] = None
        return row


def _short(trace_id: str) -> str:
    return hashing.of_bytes(trace_id.encode())[:10]


def describe(counts: Mapping[str, int], *, dry_run: bool = False) -> str:
    labels = {name: name.replace("_", " ") for name in COUNTS} | ({"added": "would be added"} if dry_run else {})
    return ", ".join(f"{counts.get(name, 0):,} {label}" for name, label in labels.items())
