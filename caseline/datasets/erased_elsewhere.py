"""An erasure binds the whole project: a row that one dataset has erased does not come into another."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from caseline.core.base.errors import DamagedStoreError
from caseline.datasets.context import DatasetContext
from caseline.datasets.copies import among
from caseline.datasets.erased import Erased
from caseline.store import journal
from caseline.store.case_log import CaseLog
from caseline.store.history import Fill, History


def admitted(
    dataset: DatasetContext, history: History, rows: pl.DataFrame, fill: Fill, owner: str | None = None
) -> pl.DataFrame:
    """Typed rows, less those that any dataset has erased. A case that this dataset has already stays."""
    rows = Erased(history).without(rows, owner, fill)
    for other in _with_erasures(dataset):
        own = history.rows.select("id", "twin").collect()
        logged = other.rows.select("id", "twin").collect()
        is_erased = among("id", other.erasures["id"])
        gone = logged.filter(is_erased, ~among("twin", logged.filter(~is_erased)["twin"]))["twin"]
        rows = rows.filter(~among("twin", gone) | among("twin", own["twin"]))
        known = pl.concat([own, logged.filter(~is_erased).with_columns(id=None)])
        rows = Erased(other).without_corrected(rows, known, fill)
    return rows


def may_hold_erased(dataset: DatasetContext) -> bool:
    """Whether the dataset, or another that reads one of its files, has erased a case or a text."""
    places = {source.place for source in dataset.settings.tables}
    read_by_others = {source.location for other in _with_erasures(dataset) for source in other.state.sources.values()}
    return journal.concerns(dataset.project.store, dataset.key, dataset.log.read()) or bool(places & read_by_others)


def _with_erasures(dataset: DatasetContext) -> Iterator[History]:
    store = dataset.project.store
    for key in store.dataset_keys() if journal.names(store) else ():
        history = None
        with suppress(DamagedStoreError):  # It holds up no other dataset.
            history = CaseLog(store.folder(key)).read() if key != dataset.key else None
        if history and Erased(history):
            yield history
