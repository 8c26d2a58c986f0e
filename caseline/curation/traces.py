"""Makes cases of what is in the inbox, and of single traces that people pick."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial

import msgspec
import polars as pl

from caseline.core.base.errors import AlreadyCaseError, ConflictError, NotFoundError, SettingsError
from caseline.curation.editor import Change, Editor, adding
from caseline.datasets import sides
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import check_failure_class, shape_of
from caseline.ingest.traces import messages, stores
from caseline.ingest.traces.inbox import ARRIVING, Inbox, as_cases
from caseline.ingest.traces.ingest import chosen
from caseline.ingest.traces.model import normal_id
from caseline.ingest.traces.sessions import Sessions
from caseline.ingest.traces.to_case import Converter, case_id, cut_warning, secret_of, traces_of
from caseline.store.history import Batch, History, no_changes


@dataclass(frozen=True)
class Added(Change):
    """The change that made a case of one trace."""

    is_cut: bool = False

    def __str__(self) -> str:
        sentence = f"Added as version {self.version}."
        return f"{sentence} {cut_warning(1)}" if self.is_cut else sentence


def from_inbox(dataset: DatasetContext, history: History) -> Batch:
    """The batch that takes in every row that has arrived since the last one."""
    rows = Inbox(dataset.folder).after(history.state.inbox)
    if rows.is_empty():
        return Batch(no_changes(), history.state)
    batch = _batch(dataset, history, rows)
    return Batch(batch.changes, msgspec.structs.replace(batch.state, inbox=rows["seq"][-1]))


def add_trace(
    editor: Editor,
    trace_id: str,
    environment: Mapping[str, str],
    *,
    span_id: str | None = None,
    failure_class: str | None = None,
    source: str | None = None,
) -> Added:
    """Add one trace or span from the dataset's own trace sources, whatever their rules say."""
    dataset = editor.dataset
    check_failure_class(dataset, failure_class)
    trace_id, span_id = normal_id(trace_id), normal_id(span_id) if span_id else None
    if not all(re.fullmatch(r"[\w.:]{1,128}", id_) and id_.strip(".") for id_ in (trace_id, span_id or "x")):
        raise SettingsError("This is no trace or span id. Copy the id from the trace store.")
    wanted, inbox = case_id(trace_id, span_id), Inbox(dataset.folder)

    def check(history: History) -> None:
        sides.settle_share(dataset.settings.holdout, history, confirmed=False)
        if wanted in history.erasures["id"]:
            raise ConflictError(f"This {'span' if span_id else 'trace'} was case `{wanted}`, which was erased.")
        case = history.latest(["removed"], ids=[wanted])
        if case.height:
            fate = "was case `{}`, which was removed and stays so" if case["removed"][0] else "is case `{}` already"
            raise AlreadyCaseError(f"This {'span' if span_id else 'trace'} {fate.format(wanted)}.", wanted)

    def decide(history: History) -> Batch:
        check(history)
        its_class = pl.coalesce(pl.lit(failure_class), "failure_class")
        return _batch(dataset, history, inbox.scan().filter(id=wanted).collect().with_columns(failure_class=its_class))

    check(dataset.log.read())
    sources = chosen(dataset, source)
    for settings in sources.values():
        converter = Converter(settings, partial(secret_of, dataset.folder), dataset.project.settings.limits.cell_size)
        with stores.connect(dataset.project, settings, environment) as store:
            trace = store.trace(trace_id)
            if not trace:
                continue
            if span_id and all(span.id != span_id for span in trace.spans):
                raise NotFoundError(f"Trace {trace_id} has no span {span_id}. Copy the id from the trace store.")
            turn = converter.turn(messages.enriched(trace), span_id)
            if not span_id:  # A span's input is what it was given, and no turn of the session.
                Sessions(store, settings, traces_of(dataset.log.read().erasures["id"])).complete([turn])
        row = converter.row(turn, failure_class, span_id)
        inbox.deliver(dataset.project.store, pl.DataFrame([row], ARRIVING))
        return Added(**asdict(editor.commit(decide)), is_cut=row["is_cut"])
    raise NotFoundError(f"There is no trace {trace_id} in {', '.join(sources)}. Check the id and the project.")


def _batch(dataset: DatasetContext, history: History, rows: pl.DataFrame) -> Batch:
    shape = shape_of(dataset, history)
    new = rows.join(history.latest([]), on="id", how="anti", maintain_order="left")
    return adding(dataset, history, as_cases(new, shape), shape) if new.height else Batch(no_changes(), history.state)
