"""An export that a person or a key asks for: any version, format and split."""

from dataclasses import dataclass, replace

import polars as pl

from caseline.base import words
from caseline.base.access import Actor
from caseline.base.errors import ConflictError, NotAllowedError, SettingsError
from caseline.dataset.snapshot import Snapshot, Tally
from caseline.exports.formats import FORMATS
from caseline.exports.render import NONE_READY, Export
from caseline.settings.split import SETS
from caseline.splits import record
from caseline.splits.split import Split, split
from caseline.store.ledger import Ledger

SPLITS = (*SETS, "dev", "holdout", "all")


@dataclass(frozen=True)
class Selection:
    """The cases of one split, before those that are not ready are left out."""

    index: pl.DataFrame
    split: Split | None


def select(snapshot: Snapshot, name: str, actor: Actor) -> Selection:
    if name not in SPLITS:
        raise SettingsError(f"There is no split `{name}`. Choose one of {words.listing(SPLITS)}.")
    if name in ("holdout", "all") and actor.is_key:
        raise NotAllowedError("A key gets holdout cases only through a holdout run. Choose the split `dev`.")
    if name in SETS:
        result = split(snapshot)
        return Selection(in_sets(snapshot, result.sets.filter(set=name)), result)
    index = snapshot.index
    if name == "all":
        return Selection(index.with_columns(withheld=False), None)
    return Selection(index.filter(holdout=name == "holdout"), None)


def in_sets(snapshot: Snapshot, sets: pl.DataFrame) -> pl.DataFrame:
    """The index of a split's cases, set by set."""
    ordered = sets.sort("set", maintain_order=True).select("id", part=pl.col("set").cast(pl.String))
    return ordered.join(snapshot.index, on="id", maintain_order="left")


def prepare(snapshot: Snapshot, form: str, name: str, actor: Actor, *, pending: bool) -> tuple[Export, str]:
    """The export, and the sentences that count it. With `pending`, cases that are not ready go in too."""
    if form not in FORMATS:
        raise SettingsError(f"There is no format `{form}`. Choose one of {words.listing(FORMATS)}.")
    if name in SETS and not snapshot.index["ready"].any():
        raise ConflictError(f"{NONE_READY}.")
    chosen = select(snapshot, name, actor)
    tally = Tally.of(chosen.index)
    index = chosen.index.filter(~pl.col("withheld"), pl.col("ready") | pending).with_columns(part=pl.lit(name))
    index = index if chosen.split else index.sort("id")
    if index.is_empty():
        raise ConflictError(f"{NONE_READY}. {str(tally).partition('. ')[2]}".strip())
    summary = str(replace(tally, pending=0, no_input=0) if pending else tally)
    if unready := index.height - tally.ready:
        summary += f" {words.count(unready, 'is not ready and is', 'are not ready and are')} included."
    if held := int(index["holdout"].sum()):
        summary += f" The export includes {words.count(held, 'holdout case')}."
    export = Export.of(snapshot, form, index, chosen.split.describe() if chosen.split else None)
    return replace(export, made=chosen.split, not_ready=chosen.index.height - index.height), summary


def release(export: Export, actor: Actor) -> None:
    """Count the look, if it is one, before the export is handed out."""
    dataset = export.snapshot.dataset
    if export.cases["holdout"].any():
        Ledger(dataset.project.store).count_export(dataset.key, dataset.settings.looks, actor)
    record.hand_out(export.snapshot, export.made)
    export.remember()
