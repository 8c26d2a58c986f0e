"""The append-only inbox of traced cases. A source's position commits with its rows."""

from typing import Any, NamedTuple

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.ingest.rows.layouts import names
from caseline.store import evidence
from caseline.store.files import Fingerprints
from caseline.store.layout import DatasetFolder
from caseline.store.log import Log, Schema
from caseline.store.root import Store

TRACED: Schema = dict.fromkeys(
    ["id", "trace_id", "text", "chat", "evidence", "metadata", "failure_class", "source", "release", "prompt"],
    pl.String,
)
ARRIVING: Schema = {**TRACED, "evidence_parts": pl.String}
"""The rows to deliver. Their evidence is still content, and the inbox keeps only a reference to it."""
_IS_CASE = pl.col("id").is_not_null()


class Mark(NamedTuple):
    """How far a source is read."""

    position: Any = None
    place: str | None = None
    """The `place` of the store that the position is from. It is kept in the column `source`."""
    passed: tuple[str, ...] = ()
    """Short hashes of the traces that a pick has weighed, and that the store will list again. In `metadata`."""


class Inbox(Log):
    """The table in which traces wait until the merge makes cases of them."""

    def __init__(self, folder: DatasetFolder) -> None:
        super().__init__(folder.inbox, {**TRACED, "reader": pl.String, "position": pl.String}, folder)

    def ids(self) -> pl.Series:
        return self.scan().filter(_IS_CASE).select("id").collect()["id"]

    def mark(self, reader: str) -> Mark:
        last = (
            self.scan()
            .filter(reader=reader)
            .select("seq", "position", "source", "metadata")
            .top_k(1, by="seq")
            .collect()
        )
        if last.is_empty():
            return Mark()
        return Mark(cells.loads(last["position"][0]), last["source"][0], tuple(cells.loads(last["metadata"][0]) or ()))

    def head(self, fingerprints: Fingerprints) -> int:
        """The `seq` of the newest case."""
        newest = pl.col("seq").max().fill_null(0)
        return self.recall(fingerprints, lambda: self.scan().filter(_IS_CASE).select(newest).collect().item())

    def after(self, seq: int) -> pl.DataFrame:
        return self.scan().filter(_IS_CASE, pl.col("seq") > seq).collect().sort("seq")

    def deliver(
        self, store: Store, cases: pl.DataFrame, reader: str | None = None, mark: Mark | None = None
    ) -> pl.DataFrame:
        """Append the cases that are not here yet, and return them. They come as `ARRIVING`."""
        references = evidence.put(store, cases["evidence"], cases["evidence_parts"])
        cases = cases.with_columns(evidence=references).drop("evidence_parts")

        def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
            new = cases.lazy().join(present.select("id"), on="id", how="anti", maintain_order="left").collect()
            if mark is None:
                return new, new
            row = {"reader": reader, "position": cells.dumps(mark.position), "source": mark.place}
            row["metadata"] = cells.dumps(mark.passed) if mark.passed else None
            marked = pl.DataFrame([row], dict.fromkeys(row, pl.String))
            return pl.concat([new, marked], how="diagonal"), new

        new = self.change(decide)
        evidence.erase(store, cases.join(new, on="id", how="anti")["evidence"])  # Another writer's copy stands.
        return new

    def forget_passed(self, reader: str) -> None:
        """Only a source's last mark is read, so the earlier ones need not keep their hashes."""
        own = pl.col("reader") == reader
        last = self.scan().filter(own).select(pl.col("seq").max()).collect().item()
        is_stale = own & (pl.col("seq") < last) & pl.col("metadata").is_not_null()
        self.rewrite(is_stale, lambda rows: rows.with_columns(metadata=None))


def question_key(shape: Shape) -> str:
    """The input key that is for what is asked, and not for what it is about."""
    for_text = [key for key in shape.inputs if key not in (*shape.images, shape.choices, shape.tools)]
    return names.of_the_question(for_text or shape.inputs)


def as_cases(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """The rows with an `input`, which holds the user's message or chat."""
    key = question_key(shape)
    inputs = {other: pl.lit('""') for other in shape.inputs} | {key: pl.coalesce("chat", cells.encode(pl.col("text")))}
    return rows.with_columns(input=cells.pack(inputs))
