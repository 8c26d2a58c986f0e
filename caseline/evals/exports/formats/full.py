"""The full case record, which Caseline can import again."""

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.evals.exports.formats import fields
from caseline.evals.exports.formats.base import Format, LoadImage


def lines(cases: pl.DataFrame, shape: Shape, load_image: LoadImage) -> pl.Series:
    return fields.finish(
        cases,
        {
            "id": _text("id"),
            "input": _json("input"),
            "expected": _json("expected"),
            "metadata": pl.col("metadata").fill_null("{}"),
            "failure_class": _text("failure_class"),
            "trace_id": _text("trace_id"),
            "source": _json("source"),
            "release": _text("release"),
            "prompt": _json("prompt"),
            "added": cells.encode(pl.col("added").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")),
            "holdout": _json("holdout"),
            "version": _json("version"),
            "from_evidence": _json("from_evidence"),
            **{name: pl.col(name) for name in ("grading", "settings") if name in cases.columns},
        },
    )


def _text(column: str) -> pl.Expr:
    return cells.encode(pl.col(column))


def _json(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).fill_null("null")


def kind(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    return cases.select(is_case=pl.repeat(True, pl.len()))


FORMAT = Format(lines, image_files=True, kind=kind, reads=("seq", "id", "trace_id", "added", "holdout", "version"))
