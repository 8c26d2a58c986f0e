"""What the Dagster UI shows of some dev cases. Holdout cases and evidence never come here."""

import polars as pl

from caseline.base import cells, words
from caseline.dataset.snapshot import Snapshot
from caseline.dataset.visibility import OPEN
from caseline.model import fingerprints
from caseline.rows import labels
from caseline.store.records import Figures

_PREVIEW = 5


def content_hash(index: pl.DataFrame, *columns: str) -> str:
    return fingerprints.of_rows(index.select("id", "digest", "version", *columns))


def of_whole(snapshot: Snapshot, rows: int) -> Figures:
    """The size and version of a step's output, with each column's type and description."""
    shape = snapshot.shape
    given = {f"input.{key}": "image" if key in shape.images else "text or JSON" for key in shape.inputs}
    columns = {
        "id": ("text", "The same in every version."),
        **{name: (kind, "Given to the model.") for name, kind in given.items()},
        f"expected.{shape.output}": ("text or JSON", "The expected answer. Empty while it is pending."),
        "metadata": ("JSON", "Kept, and never graded."),
        "failure_class": ("text", "One of the project's failure classes, or empty."),
    }
    return {"dagster/row_count": rows, "version": snapshot.version, "dagster/column_schema": columns}


def of_dev(snapshot: Snapshot, index: pl.DataFrame) -> Figures:
    """The label balance and a short preview."""
    shown = snapshot.fetch(index.filter(OPEN), ["expected"])
    preview = snapshot.fetch(shown.head(_PREVIEW), ["input"]).select("id", "input", "expected").rows()
    figures: Figures = {
        "preview": [{"id": id_, "input": _short(given), "expected": _short(answer)} for id_, given, answer in preview]
    }
    if labels.are_classes(shown["expected"]):
        balance = shown["expected"].drop_nulls().value_counts().sort("count", "expected", descending=[True, False])
        figures["label_balance"] = [
            {"label": _short(label), "cases": number, "share": f"{number / shown.height:.1%}"}
            for label, number in balance.head(20).rows()
        ]
        figures["labels"] = balance.height
    return figures


def _short(cell: str | None) -> str:
    return words.shorten(cells.plain(cell))
