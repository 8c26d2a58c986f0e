"""Brings the cases back to what they were at a version, by making new versions."""

from dataclasses import replace

import polars as pl

from caseline.core.base.errors import NoSuchCaseError, StaleEditError
from caseline.curation.editor import Change, Editor
from caseline.datasets.fields import shape_of
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.merge.fields import reshaped, rewritten
from caseline.store.history import CASE, CONTENT, Batch, History, as_changes


def restore(editor: Editor, version: int | str, only: str | None = None) -> Change:
    """Restore all cases, or `only` the one with this id.

    Sides, cleared evidence and what the sources last said all stay as they are.
    """

    def decide(history: History) -> Batch:
        then = Snapshot(editor.dataset, version, history).index.select("id", old_seq="seq", old_digest="digest")
        now = history.latest(["removed", "digest", "version", "erased"], ids=None if only is None else [only])
        if only is not None and (now.is_empty() or now["erased"].any()):
            raise NoSuchCaseError(editor.dataset.key, only)
        if editor.seen is not None and (now["version"] > editor.seen).any():
            raise StaleEditError("Nothing was restored, as someone has made a change since you looked. Look again.")
        now = now.join(then, on="id", how="left", maintain_order="left")
        surplus = now.filter(~pl.col("removed"), pl.col("old_seq").is_null())
        differing = now.filter(
            pl.col("old_seq").is_not_null(), pl.col("removed") | (pl.col("digest") != pl.col("old_digest"))
        )
        present = history.fetch(differing.select("seq"), tuple(CASE))
        content = history.fetch(differing.select(seq="old_seq"), (*CONTENT, "from_evidence")).drop("seq")
        shape = shape_of(editor.dataset, history)
        if len(history.state.eras) > 1:
            content = reshaped(content, shape)
        back = rewritten(present, present.with_columns(content), shape)
        back = back.filter(pl.col("removed") | (pl.col("digest") != present["digest"]))
        change = pl.when("removed").then(pl.lit("add")).otherwise(pl.lit("edit"))
        removals = as_changes(history.fetch(surplus.select("seq"), tuple(CASE)), "remove").with_columns(removed=True)
        return Batch(pl.concat([removals, as_changes(back, change).with_columns(removed=False)]), history.state)

    return replace(editor, note=editor.note or f"Restored from version {version}").commit(decide)
