"""Takes erased cases out of what the store cannot build again: its tables, evidence and images."""

import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import polars as pl
from upath import UPath

from caseline.core.base.errors import StorageError
from caseline.datasets.context import DatasetContext
from caseline.datasets.erased import Erased
from caseline.evals import trials
from caseline.ingest.traces.inbox import Inbox
from caseline.store import evidence, files, images, tables, votes
from caseline.store.audits import AuditLog
from caseline.store.case_log import CaseLog
from caseline.store.embeddings import Embeddings
from caseline.store.history import CONTENT, ERASE
from caseline.store.inventory import DamagedFileError
from caseline.store.layout import DatasetFolder
from caseline.store.log import Log
from caseline.store.root import Store

_OF_A_TRACE = ("trace_id", "source", "release", "prompt")
_IN_THE_LOG = (*CONTENT, *_OF_A_TRACE, "base", "note")
_IN_THE_INBOX = ("text", "chat", "metadata", "failure_class", *_OF_A_TRACE)
_ABANDONED_AFTER = 3600
"""The seconds after which evidence that nothing refers to is no running writer's."""
_DRAFT_PATIENCE = 2


def clear(dataset: DatasetContext, erased: Erased) -> None:
    folder, store = dataset.folder, dataset.project.store
    is_erased = pl.col("id").is_in(erased.ids.implode())
    clear_evidence(store, evidence_refs(folder, is_erased))
    _blank(dataset.log, is_erased & (pl.col("change") != ERASE), _IN_THE_LOG, erased=True)
    _blank(Inbox(folder), is_erased, _IN_THE_INBOX)
    _blank(trials.TrialLog(folder), pl.col("case_id").is_in(erased.ids.implode()), trials.CONTENT)
    _blank(votes.Votes(folder), is_erased, votes.CONTENT)
    _blank(AuditLog(folder), is_erased, votes.CONTENT)
    _clear_vectors(dataset, erased)


def _clear_vectors(dataset: DatasetContext, erased: Erased) -> None:
    """A vector that a twin shares goes too, as it may be of the erased spelling. The twin is embedded again."""
    twins = dataset.log.read().rows.filter(pl.col("id").is_in(erased.ids.implode())).select("twin").collect()["twin"]
    table = Embeddings(dataset.folder)
    table.blank(pl.col("twin").is_in(twins.implode()))
    table.purge()


def evidence_refs(folder: DatasetFolder, which: pl.Expr) -> pl.Series:
    rows = pl.concat(log.scan().filter(which).select("evidence") for log in (CaseLog(folder), Inbox(folder)))
    return rows.drop_nulls().unique().collect()["evidence"]


def all_evidence_refs(folder: DatasetFolder) -> pl.Series:
    """Those of a dataset, even a damaged one."""
    return pl.concat(_values(log, "evidence") for log in (CaseLog(folder), Inbox(folder))).drop_nulls().unique()


def clear_evidence(store: Store, refs: pl.Series) -> None:
    """A damaged batch is erased whole, since nothing in it can be told apart."""
    _clear_unclaimed(store, refs)
    for batch in evidence.batches_of(refs):
        try:
            evidence.erase(store, refs.filter(refs.str.starts_with(batch)))
        except DamagedFileError:
            evidence.drop(store, batch)
    drop_drafts(store.evidence)


def _clear_unclaimed(store: Store, refs: pl.Series) -> None:
    """A writer that was killed before its commit may have left the same evidence under another reference."""
    unclaimed = set(evidence.batches(store))
    for key in store.dataset_keys() if unclaimed else ():
        unclaimed -= set(evidence.batches_of(all_evidence_refs(store.folder(key))))
    for batch in unclaimed:
        if time.time() - evidence.written_at(store, batch) > _ABANDONED_AFTER and _are_all_sound(store):
            evidence.drop(store, batch)
            continue
        with suppress(DamagedFileError):
            own = evidence.refs_in(store, batch)
            going = evidence.get(store, refs)
            stored = evidence.get(store, own).with_columns(ref=own)
            evidence.erase(store, stored.join(going, on=going.columns, how="semi", nulls_equal=True)["ref"])


def _are_all_sound(store: Store) -> bool:
    """A table that is damaged may have lost its reference to a batch, and get it back from a backup."""
    try:
        for key in tables.dataset_keys(store):
            evidence_refs(store.folder(key), pl.lit(False))
    except StorageError:
        return False
    return True


def clear_images(store: Store, references: Collection[str], *, without: str | None = None) -> None:
    """Delete the images that no case has in any version. `without` is a dataset that goes."""
    unused = set(references)
    for key in store.dataset_keys():
        if unused and key != without:
            unused -= images_of(store.folder(key))
    for reference in unused:
        images.remove(store, reference)


def images_of(folder: DatasetFolder, but: Collection[str] = ()) -> set[str]:
    """The images of the cases that are not erased, in any version. Of a damaged log, those that can be found."""
    log = CaseLog(folder)
    try:
        history = log.read()
    except StorageError:
        return images.mentioned(log.salvage("input").drop_nulls())
    rows = history.rows.filter(~pl.col("id").is_in([*history.erasures["id"], *but]))
    texts = rows.select(pl.concat_str("input", "base", ignore_nulls=True))
    return images.mentioned(texts.filter(pl.first().str.contains("images/", literal=True)).collect().to_series())


def _values(log: Log, column: str) -> pl.Series:
    try:
        return log.scan().select(column).collect()[column]
    except StorageError:
        return log.salvage(column)


def drop_drafts(folder: UPath) -> None:
    """Delete the half-written files of writers that were killed. A live writer's are gone in a moment."""
    drafts = [path for path in files.below(folder) if path.name.startswith(".") and path.suffix == ".draft"]
    deadline = time.monotonic() + _DRAFT_PATIENCE
    while _any_exists(drafts) and time.monotonic() < deadline:
        time.sleep(0.05)
    for draft in drafts:
        with suppress(FileNotFoundError):
            draft.unlink()


def _any_exists(paths: Iterable[UPath]) -> bool:
    return any(path.exists() for path in paths)


def _blank(log: Log, which: pl.Expr, columns: Sequence[str], **marks: bool) -> None:
    has_content = pl.any_horizontal(pl.col(columns).is_not_null())
    blanks = {name: pl.lit(None, pl.String) for name in columns}
    log.rewrite(which & has_content, lambda rows: rows.with_columns(**blanks, **marks))
    log.purge()
