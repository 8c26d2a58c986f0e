"""Reads the content of an export's cases, a piece at a time, and only of those whose lines are not at hand.

Runners and warnings depend on all cases. They get one example of each *kind* of case instead, with its `number`.
"""

from collections.abc import Iterator

import polars as pl

from caseline.core.base import cells, threads
from caseline.core.settings.traces import PREVIEW_LENGTH
from caseline.datasets import grading
from caseline.datasets.listing import record_settings
from caseline.datasets.snapshot import Snapshot
from caseline.evals.exports.formats import Format
from caseline.store.history import CONTENT, content_bytes
from caseline.store.spool import PLACE, Spool

AT_ONCE = 2000
"""Up to so many cases are read whole, and each is its own example."""
_BYTES_AT_ONCE = 3_000_000
_FIELDS = (*CONTENT, "source", "release", "prompt", "from_evidence")


class Content:
    """The cases of one export as its format prepares them."""

    def __init__(self, snapshot: Snapshot, form: Format, index: pl.DataFrame, known: pl.Series | None) -> None:
        """`known` has the kind of each case that an earlier export has read, and else null."""
        self._snapshot, self._form = snapshot, form
        self.policy = grading.with_labels(snapshot, index)
        self.is_whole = index.height <= AT_ONCE or form.kind is None
        self._spool = Spool(index.height)
        self._is_read = pl.repeat(False, index.height, eager=True)
        self._index = index.with_row_index(PLACE)
        if self.is_whole:
            self.examples = self._prepared(snapshot.fetch(self._index, _FIELDS))
            self.cases = self._index.filter(~self.examples["is_left_out"])
        else:
            self.cases, self.examples = self._by_kinds(known)
        self.shared = self.examples.select(form.shared).head(1)
        """The columns that depend on all cases, and are the same in each."""
        self.examples = self.examples.filter(~pl.col("is_left_out"))

    def of(self, cases: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Some of `cases` with their content, in order, a few megabytes at a time."""
        if self.is_whole:
            whole = self.examples.filter(pl.col(PLACE).is_in(cases[PLACE].implode()))
            yield from whole.iter_slices(1 + whole.height * _BYTES_AT_ONCE // (1 + content_bytes(whole)))
            return
        self._read(cases.filter(~self._is_read.gather(cases[PLACE])))
        shared = [pl.lit(column.item()).alias(column.name) for column in self.shared]
        for piece in self._spool.take(cases[PLACE], _BYTES_AT_ONCE):
            yield piece.with_columns(shared)

    def _by_kinds(self, known: pl.Series | None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The cases that the format takes, each with its `kind`, and the examples."""
        cases = self._index.with_columns(kind=pl.lit(None, pl.UInt64) if known is None else known)
        if (kinds := self._read(cases.select(PLACE).filter(cases["kind"].is_null()))).height:
            cases = cases.with_columns(cases["kind"].clone().scatter(kinds[PLACE], kinds["kind"]))
        firsts = cases.group_by("part", "kind").agg(pl.col(PLACE).min(), number=pl.len()).sort(PLACE)
        examples = self._snapshot.fetch(self._index[firsts[PLACE]], _FIELDS)
        examples = self._prepared(examples).with_columns(firsts["number"])
        left_out = firsts["kind"].filter(examples["is_left_out"])
        return cases.filter(~pl.col("kind").is_in(left_out.implode())) if len(left_out) else cases, examples

    def _read(self, cases: pl.DataFrame) -> pl.DataFrame:
        """Put these cases into the spool. Returns the `place` and `kind` of each."""

        def with_kind(piece: pl.DataFrame) -> pl.DataFrame:
            assert self._form.kind
            piece = self._prepared(piece)
            traits = self._form.kind(piece, self._snapshot.shape).hstack(piece.select("is_left_out", "is_cut"))
            return piece.with_columns(kind=traits.hash_rows())

        kinds = [pl.DataFrame(schema={PLACE: pl.UInt32, "kind": pl.UInt64})]
        pieces = self._snapshot.history.in_pieces(self._index.select(*self._form.reads, PLACE)[cases[PLACE]], _FIELDS)
        for piece in threads.mapped(with_kind, pieces):
            self._spool.add(piece)
            kinds.append(piece.select(PLACE, "kind"))
        self._is_read.scatter(cases[PLACE], True)
        return pl.concat(kinds)

    def _prepared(self, cases: pl.DataFrame) -> pl.DataFrame:
        snapshot = self._snapshot
        cases = self._form.prepare(cases, snapshot.shape, self.policy)
        return cases.with_columns(
            settings=pl.lit(record_settings(snapshot), pl.String),
            is_left_out=self._form.unsupported(cases, snapshot.shape),
            is_cut=_is_cut(cases, snapshot.shape.inputs),
        )


def _is_cut(cases: pl.DataFrame, keys: tuple[str, ...]) -> pl.Series:
    """Marks the cases whose input is still a cut preview. Its length tells, since an edit leaves the metadata."""

    def has_cut_text(given: str) -> bool:
        texts = (cells.loads(given).get(key) for key in keys)
        return any(isinstance(text, str) and len(text) == PREVIEW_LENGTH for text in texts)

    is_preview = cases["metadata"].str.contains('"input_kind":', literal=True).fill_null(False)
    if not is_preview.any():
        return is_preview
    is_preview = cells.member(cases["metadata"], "input_kind").is_not_null()
    places = is_preview.arg_true()
    return is_preview.scatter(
        places, pl.Series([has_cut_text(given) for given in cases["input"][places]], dtype=pl.Boolean)
    )
