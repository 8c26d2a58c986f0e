"""What traced systems answered. It is kept outside Delta, so that clearing it really erases it."""

import uuid

import polars as pl
from upath import UPath

from caseline.store import files
from caseline.store.root import Store


def put(store: Store, texts: pl.Series) -> pl.Series:
    """Store a batch of texts, and return a reference to each. A null has none."""
    batch = uuid.uuid4().hex
    rows = pl.DataFrame({"text": texts.cast(pl.String)}).with_columns(
        ref=pl.when(pl.col("text").is_not_null()).then(pl.format(batch + "-{}", pl.int_range(pl.len())))
    )
    if texts.null_count() < len(texts):
        files.write_frame(_path(store, batch), rows.drop_nulls())
    return rows["ref"]


def get(store: Store, refs: pl.Series) -> pl.Series:
    """The text behind each reference, or null if it has been erased."""
    batches = [files.read_frame(_path(store, batch)) for batch in _batches(refs)]
    if not batches:
        return refs.clear(len(refs))
    found = pl.concat(batches)
    return refs.replace_strict(found["ref"], found["text"], default=None, return_dtype=pl.String)


def erase(store: Store, refs: pl.Series) -> None:
    for batch in _batches(refs):
        path = _path(store, batch)
        marks = store.erased_evidence / batch
        mine = refs.filter(refs.str.starts_with(batch))
        files.write(marks / uuid.uuid4().hex, "\n".join(mine).encode())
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
