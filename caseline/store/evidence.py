"""What traced systems answered and did. It is kept outside Delta, so that clearing it really erases it."""

import uuid

import polars as pl
from upath import UPath

from caseline.store import files
from caseline.store.root import Store


def put(store: Store, texts: pl.Series, parts: pl.Series | None = None) -> pl.Series:
    """Store a batch of answers, each with its other parts as JSON text, and return their references.

    A row with neither has no reference.
    """
    batch = uuid.uuid4().hex
    rows = pl.DataFrame({"text": texts.cast(pl.String)})
    if parts is not None and parts.count():
        rows = rows.with_columns(parts=parts)
    is_there = pl.any_horizontal(pl.all().is_not_null())
    rows = rows.with_columns(ref=pl.when(is_there).then(pl.format(batch + "-{}", pl.int_range(pl.len()))))
    if rows["ref"].count():
        files.write_frame(_path(store, batch), rows.drop_nulls("ref"))
    return rows["ref"]


def get(store: Store, refs: pl.Series) -> pl.DataFrame:
    """The answer (`evidence`) and the `evidence_parts` behind each reference. Both are null once it is erased."""
    # A batch in which no row has parts has no column for them.
    columns = pl.DataFrame(schema=dict.fromkeys(["ref", "text", "parts"], pl.String))
    found = pl.concat([columns, *(files.read_frame(_path(store, batch)) for batch in _batches(refs))], how="diagonal")
    rows = pl.DataFrame({"ref": refs.cast(pl.String)}).join(found, on="ref", how="left", maintain_order="left")
    return rows.select(evidence="text", evidence_parts="parts")


def erase(store: Store, refs: pl.Series) -> None:
    for batch in _batches(refs):
        path = _path(store, batch)
        marks = store.erased_evidence / batch
        mine = refs.filter(refs.str.starts_with(batch))
        files.write(marks / uuid.uuid4().hex, "\n".join(mine).encode(), durable=True)
        # Two erasers of one batch may overwrite each other, so each goes on until all that is marked is gone.
        while True:
            erased = [ref for mark in files.below(marks) for ref in _marked(mark)]
            rows = files.read_frame(path)
            kept = rows.filter(~pl.col("ref").is_in(erased))
            if kept.height == rows.height:
                break
            files.write_frame(path, kept)


def _marked(mark: UPath) -> list[str]:
    return [] if mark.name.startswith(".") else mark.read_text().split()


def _batches(refs: pl.Series) -> list[str]:
    return refs.drop_nulls().str.head(32).unique().to_list()


def _path(store: Store, batch: str) -> UPath:
    return store.evidence / f"{batch}.parquet"
