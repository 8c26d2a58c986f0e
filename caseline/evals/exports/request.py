"""An export that a person or a key asks for: any version, format and split."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import polars as pl

from caseline.core.base import words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NotAllowedError, SettingsError
from caseline.core.base.failures import unless_read_only
from caseline.core.settings.split import SETS
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import record
from caseline.datasets.splits.selection import SPLITS, select
from caseline.datasets.splits.split import withheld_sentence
from caseline.evals.exports.formats import FORMATS
from caseline.evals.exports.render import NONE_READY, Export
from caseline.store.ledger import Ledger

Result = TypeVar("Result")


def prepare(snapshot: Snapshot, form: str, query: Query, actor: Actor, *, unready: bool) -> Export:
    """Count and read the cases, and store nothing. With `unready`, cases that are not ready go in too."""
    if form not in FORMATS:
        raise SettingsError(f"There is no format `{form}`. Choose one of {words.listing(FORMATS)}.")
    if query.split is None:
        raise SettingsError(f"An export needs a split. Choose one of {words.listing(SPLITS)}.")
    if form == "openai" and query.split in ("dev", "all"):
        raise SettingsError(
            f"`openai` lines are for fine-tuning, and `{query.split}` has the test cases too. Export the split `train`."
        )
    if query.split in SETS and not snapshot.index["ready"].any():
        raise ConflictError(f"{NONE_READY}.")
    chosen = select(snapshot, query, actor)
    if query.has_filter and chosen.index.is_empty():
        raise ConflictError(f"No case of `{query.split}` matches, so there is nothing to export.")
    tally = replace(chosen.tally, pending=0, no_input=0) if unready else chosen.tally
    index = chosen.index.filter(pl.col("ready") | unready).with_columns(part=pl.lit(query.split))
    if index.is_empty():
        raise ConflictError(" ".join([f"{NONE_READY}.", *chosen.tally.left_out]))
    sentences = [str(tally)]
    if included := index.height - tally.ready:
        sentences.append(f"{words.count(included, 'is not ready and is', 'are not ready and are')} included.")
    if held := int(index["holdout"].sum()):
        sentences.append(f"The export includes {words.count(held, 'holdout case')}.")
    if chosen.erased:
        sentences.append(_erased_sentence(chosen.erased, query))
    made = chosen.split
    if made and made.withheld and query.split == "train":
        sentences.append(withheld_sentence(made.withheld))
    export = Export.of(
        snapshot, form, index if made else index.sort("id"), made.describe() if made else None, chosen.scope
    )
    is_whole = not (tally.left_out or chosen.erased)

    def again() -> Export:
        return prepare(snapshot, form, query, actor, unready=unready)

    summary = " ".join(sentences)
    return replace(export, made=made, again=again, summary=summary, is_whole=is_whole, erased=chosen.erased)


def settled(export: Export, deliver: Callable[[Export], Result]) -> Result:
    """Deliver an export, which releases it. If another process places its cases first, it is made again."""
    while True:
        try:
            return deliver(export)
        except record.OvertakenError:
            assert export.again
            export = export.again()


def _erased_sentence(number: int, query: Query) -> str:
    if query.has_filter:
        return f"{words.count(number, 'case that may have matched was', 'cases that may have matched were')} erased."
    return f"{words.count(number, 'case of this version was', 'cases of this version were')} erased."


def release(export: Export, actor: Actor) -> None:
    """Count the look, if it is one, before the export is handed out."""
    dataset = export.snapshot.dataset
    if export.cases["id"].is_in(dataset.log.read().erasures["id"].implode()).any():
        raise ConflictError("A case of this export was erased just now. Export again.")
    if export.cases["holdout"].any():
        if dataset.project.store.is_read_only:
            raise NotAllowedError(
                "An export with holdout cases counts as a look, which a read-only store cannot record."
            )
        Ledger(dataset.project.store).count_export(dataset.key, dataset.settings.looks, actor)
    with unless_read_only():
        record.hand_out(export.snapshot, export.made)
        export.remember()
