"""What the Dagster UI shows of a step's output. No text of a case comes here."""

import polars as pl

from caseline.core.model import fingerprints
from caseline.datasets.snapshot import Snapshot
from caseline.store.records import Figures


def content_hash(index: pl.DataFrame) -> str:
    return fingerprints.of_rows(index.select("id", "digest", "version"))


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
